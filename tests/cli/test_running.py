import os
import resource
import signal

import psutil
import pytest

from gepa_tui.journal import log
from tests.engine import toy
from tests.rig import wait_until


def test_a_headless_run_is_logged_summarised_and_extended(project):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    output = project.cli("run", "task.toml", "--run-dir", "run", env=ascii_only)
    assert "accepted as c1" in output
    assert "Held-out: seed 0.000" in output
    assert "start \\u2192" in project.cli("show", "run", env=ascii_only)
    shown = project.show()
    assert (shown["status"], shown["metric_calls"], shown["cost_usd"]) == ("finished", project.calls, None)
    assert (project.run_dir / "best" / "text.txt").read_text() == shown["best"]["components"]["text"]
    assert shown["best"]["components"]["text"].startswith("start → 漢字")

    assert "already holds a run" in project.cli("run", "task.toml", "--run-dir", "run", code=2)
    assert "metric_calls" in project.cli("resume", "run", "--set", "budget.metric_cals=9", code=2)
    assert project.show()["status"] == "finished"
    assert "queued" in project.cli("steer", "run", "fork", "s1", "--hint", "later")
    project.cli("resume", "run", "--set", "budget.metric_calls=250")
    assert 200 < project.calls == project.show()["metric_calls"] <= 250
    assert [each["origin"] for each in project.show()["sessions"] if each["by"] == "user"] == ["fork"]

    (project.path / "val.jsonl").write_text('{"word": "w1", "id": "other"}\n')
    assert "The data changed" in project.cli("resume", "run", code=2)


def test_a_killed_worker_shows_as_crashed_and_resumes(project):
    follower = project.hold()
    assert "already running" in project.cli("resume", "run", code=2)
    worker = psutil.Process(project.show()["worker_pid"])
    children = worker.children(recursive=True)
    worker.kill()
    assert "gepa-tui resume" in follower.communicate()[0]
    assert (follower.returncode, project.show()["status"]) == (1, "crashed")
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in children))
    project.release()
    project.cli("resume", "run")
    shown = project.show()
    assert 1 <= shown["interrupted_calls"] <= 2
    assert project.calls == shown["metric_calls"] <= 150


def test_ctrl_c_stops_a_run_whose_evaluator_hangs(project):
    follower = project.hold()
    follower.send_signal(signal.SIGINT)
    assert "Go on with: gepa-tui resume" in follower.communicate()[0]
    assert (follower.returncode, project.show()["status"]) == (130, "stopped")


def test_a_run_outlives_its_launcher_and_takes_several_steerers_at_once(project):
    project.hold().kill()
    (project.path / "mine.txt").write_text("w1 w2")
    viewer = project.start("open", "run")
    actions = [
        ["fork", "s1"],
        ["reset", "s2"],
        ["ask", "s1", "Why?"],
        ["edit", "c0", "mine.txt"],
        ["hint", "Be brief."],
    ]
    steerers = [project.start("steer", "run", *action) for action in actions]
    answers = [each.communicate()[0] for each in steerers]
    assert [each.returncode for each in steerers] == [0] * 5, answers
    assert "An answer." in answers[2]
    assert "no session 's99'" in project.cli("steer", "run", "fork", "s99", code=2)
    assert "Usage: gepa-tui steer RUN pause" in project.cli("steer", "run", "pause", "--hint", "x", code=2)
    project.cli("steer", "run", "budget", "metric_calls=+50")
    project.release()
    assert "finished" in viewer.communicate()[0]
    shown = project.show()
    assert sorted(each["kind"] for each in shown["proposals"] if each["by"] == "user") == [
        "edit",
        "mutation",
        "mutation",
    ]
    assert 150 < shown["metric_calls"] <= 200
    project.cli("resume", "run", "--set", "budget.metric_calls=150")
    assert project.show()["settings"]["metric_calls"] == 150


def test_an_evaluator_that_exits_the_process_is_a_crash(project):
    (project.path / "mischief.py").write_text("print('last words'); os._exit(3)")
    assert "The worker died" in project.cli("run", "task.toml", "--run-dir", "run", code=1)
    wait_until(lambda: "last words" in (project.run_dir / "log.txt").read_text())
    (project.path / "mischief.py").unlink()
    project.cli("resume", "run")


def test_the_log_is_bounded_and_holds_no_key(project):
    key = "sk-test-0123456789abcdef"
    (project.path / "mischief.py").write_text("os.write(1, b'x' * 2_000_000); print(os.environ['MY_API_KEY'])")
    project.cli("run", "task.toml", "--run-dir", "run", env=os.environ | {"MY_API_KEY": key})
    logs = [path.read_bytes() for path in project.run_dir.glob("log.txt*")]
    assert 0 < sum(map(len, logs)) < 3 * log.LIMIT
    assert b"*" * len(key) in b"".join(logs)
    assert key.encode() not in b"".join(logs)


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="only Linux can limit another process's files")
def test_a_journal_that_cannot_grow_stops_the_spending(project):
    follower = project.hold("--set", "budget.metric_calls=400")
    psutil.Process(project.show()["worker_pid"]).rlimit(resource.RLIMIT_FSIZE, (1, 1))
    project.release()
    assert "cannot be written" in follower.communicate()[0]
    assert follower.returncode == 1
    assert project.calls <= 62
    project.cli("resume", "run")
    assert project.calls == project.show()["metric_calls"] <= 400


def test_a_task_that_cannot_load_leaves_no_run(project):
    (project.path / "val.jsonl").unlink()
    assert "val.jsonl" in project.cli("run", "task.toml", code=2)
    assert not list(project.path.glob(".gepa-tui/runs/*"))


def test_looking_at_a_run_executes_nothing_from_it(project):
    project.cli("run", "task.toml", "--run-dir", "run")
    trap = b"cos\nmkdir\n(V" + str(project.path / "sprung").encode() + b"\ntR."
    with toy.JournalWriter(toy.RunFolder(project.run_dir)) as journal:
        journal._write("UPDATE rollouts SET pickle = ?", trap)
        journal._write("UPDATE checkpoints SET pickle = ?", trap)
        journal.commit()
    (project.path / "evaluate.py").write_text("import os; os.mkdir('sprung')")
    for command in (["show", "run"], ["open", "run"], ["export", "run"], ["steer", "run", "hint", "x"]):
        project.cli(*command)
    assert not (project.path / "sprung").exists()
