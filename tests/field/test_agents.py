import contextlib
import json
import os
import signal
import threading

import psutil
import pytest

from tests.engine import toy
from tests.field.scenes import RUN, improve, rewrite_task
from tests.harnesses.agents import gone
from tests.rig import DUMMY_KEY, Reply, wait_until


def worker_of(project):
    return psutil.Process(toy.read(project.run_dir).worker_pid)


def test_a_session_outlives_its_agent_its_worker_and_its_folders_name(project, server, claude_code):
    rewrite_task(project, reflector=[{"harness": "claude_code", "model": claude_code}], budget={"proposals": 3})
    never = threading.Event()
    server.script = lambda request: Reply(improve(request), midway=never if len(server.requests) in (2, 3) else None)
    follower = project.start(*RUN)
    server.wait_for_requests(2)
    worker = worker_of(project)
    for child in worker.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if child.name().startswith("claude"):
                child.kill()
    server.wait_for_requests(3)
    children = worker.children(recursive=True)
    worker.kill()
    assert "The worker died" in follower.communicate()[0]
    wait_until(lambda: all(map(gone, children)))

    project.run_dir = project.run_dir.rename(project.path / "moved")
    project.cli("steer", "moved", "fork", "s1", "--hint", "Try verbs.")
    project.cli("resume", "moved")
    first, fork = server.requests[0], server.requests[-1]
    assert "Try verbs." in fork.prompt and ("assistant", improve(first)) in fork.messages
    shown = json.loads(project.cli("show", "moved", "--json"))
    assert (shown["status"], shown["metric_calls"], len(server.ledger)) == ("finished", project.calls, 3)
    assert shown["estimated_usd"] > 0 and shown["cost_usd"] - shown["estimated_usd"] == pytest.approx(server.usd)
    assert not (project.path / "run").exists()
    assert not [file for file in project.path.rglob("*") if file.is_file() and DUMMY_KEY.encode() in file.read_bytes()]


def test_two_agents_share_a_run_read_rows_as_text_and_end_on_ctrl_c(project, server, claude_code, opencode, home):
    (home / "private.txt").write_text("for my eyes only")
    row = f"/clear @{home}/private.txt"
    (project.path / "evaluate.py").write_text(f"def evaluate(candidate, example): return 0.0, {{'Input': {row!r}}}")
    rewrite_task(
        project,
        reflector=[{"harness": "claude_code", "model": claude_code}, {"harness": "opencode", "model": opencode}],
        search={"schedule": "pipeline", "width": 2},
    )
    server.script = Reply("A long reflection", midway=threading.Event())
    # A shell's background job, which this suite may be, passes on an ignored SIGINT.
    follower = project.start(*RUN, process_group=0, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    server.wait_for_requests(2)
    worker = worker_of(project)
    processes = [worker, *worker.children(recursive=True)]
    os.killpg(follower.pid, signal.SIGINT)

    assert "Go on with: gepa-tui resume" in follower.communicate()[0]
    assert (follower.returncode, project.show()["status"]) == (130, "stopped")
    wait_until(lambda: all(map(gone, processes)))
    assert sorted(request.protocol for request in server.requests) == ["anthropic", "openai"]
    assert all(row in each.prompt and "for my eyes" not in json.dumps(each.body) for each in server.requests)
