import json
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gepa_tui.errors import InputError
from gepa_tui.task import snapshot
from gepa_tui.task.printed import printed_score
from tests.rig import wait_until
from tests.rig.environment import ROOT
from tests.task.building import as_csv, evaluate, problem_of

# Starts one ordinary child and one that leaves the process group and ignores SIGTERM, notes all three, and hangs.
SPAWNER = """
import os, subprocess, sys, time
children = [subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 600"], start_new_session=new) for new in (0, 1)]
with open(sys.argv[1] + ".new", "w") as file:
    print(os.getpid(), *(child.pid for child in children), os.getcwd(), file=file)
os.rename(sys.argv[1] + ".new", sys.argv[1])
print(1, flush=True)
time.sleep(float(sys.argv[2]))
"""


def commanded(folder, command, contents=None, data=None, **settings):
    candidate = {"main": {"file": "main.sh"}}
    evaluator = {"command": command, **settings}
    return problem_of(
        folder, {"main.sh": "echo 1\n"} | (contents or {}), candidate=candidate, data=data, evaluator=evaluator
    )


def spawning(folder, seconds, **settings):
    command = [sys.executable, "spawn.py", str(folder / "pids"), str(seconds)]
    return commanded(folder, command, {"spawn.py": SPAWNER}, **settings)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_for_all_to_go(folder):
    *pids, copy = (folder / "pids").read_text().split()
    promised = pids if sys.platform == "linux" else pids[:2]
    wait_until(lambda: all(is_gone(int(pid)) for pid in promised) and not os.access(copy, os.F_OK))


@pytest.mark.parametrize(
    ("script", "score", "told"),
    [
        ("echo working; echo 0.5; echo done", 0.5, "working\ndone"),
        ('echo \'{"score": -2, "feedback": "slow"}\'; exit 1', -2, "slow"),
        ("echo 3; echo oops >&2; exit 1", None, "oops"),
        ("echo nan", None, "not a finite number"),
        ("echo nothing", None, "printed no score"),
        ("kill -SEGV $$", None, "code"),
    ],
)
def test_a_printed_score_counts_and_the_rest_is_feedback(tmp_path, script, score, told):
    problem = commanded(tmp_path, "sh main.sh")
    assert evaluate(problem).score == 1
    rollout = evaluate(problem, main=script)
    assert rollout.score == score
    assert told in "\n".join(problem.evaluator.describe(rollout))


def test_once_the_exit_code_is_the_score_a_candidate_cannot_print_its_own(tmp_path):
    problem = commanded(tmp_path, "sh {main}")
    assert [evaluate(problem, main=script).score for script in ("true", "echo 999", "exit 3")] == [1, 1, 0]
    resumed = commanded(tmp_path, "sh {main}")
    resumed.evaluator.restore(problem.evaluator.save())
    assert evaluate(resumed, main="echo 999").score == 1


def test_a_minimised_score_is_negated_and_silence_is_no_score(tmp_path):
    problem = commanded(tmp_path, "sh main.sh", minimise=True)
    assert [evaluate(problem, main=script).score for script in ("true", "echo 40")] == [None, -40]


def test_the_command_works_in_a_copy_without_secrets_or_answers(tmp_path):
    files = {"lib/a.txt": "a", ".env": "KEY=1", ".git/config": "", "data.csv": "text\nhello\n"}
    script = "# EVOLVE-BLOCK-START\nold\n# EVOLVE-BLOCK-END\necho 1\n"
    (tmp_path / "link").symlink_to(tmp_path / "lib")
    problem = commanded(tmp_path, "sh main.sh", files | {"main.sh": script}, {"path": "data.csv"})
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    rollout = evaluate(problem, main="find . -type f | sort; echo x > link/a.txt; rm -r lib")
    assert (rollout.score, rollout.output["output"].split()) == (1, ["./lib/a.txt", "./link/a.txt", "./main.sh"])
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_listed_files_and_a_candidate_outside_the_folder_keep_their_layout(tmp_path):
    files = {"../src/x.sh": "echo 1", "a.txt": "", "b.md": ""}
    evaluator = {"command": "ls; sh ../src/x.sh; cat note", "files": ["*.txt"]}
    (tmp_path / "task").mkdir()
    candidate = {"x": {"file": "../src/x.sh"}, "note": "a note"}
    problem = problem_of(tmp_path / "task", files, candidate=candidate, data=None, evaluator=evaluator)
    rollout = evaluate(problem, x="echo 7")
    assert (rollout.score, rollout.output["output"]) == (7, "a.txt\nnote\na note")


def test_an_example_reaches_the_command_as_data(tmp_path):
    text = f"$(touch {tmp_path}/ran); `id` 'a' \"b\" *"
    data = {"data.csv": as_csv([{"Some Text": text}])}
    script = 'printf "%s\\n" "$1" "$EXAMPLE_SOME_TEXT"; cat; cat "$GEPA_EXAMPLE"'
    problem = commanded(tmp_path, "sh main.sh --text={some_text}", data, {"path": "data.csv"})
    as_json = json.dumps({"Some Text": text})
    assert evaluate(problem, main=script).output["output"].splitlines() == [f"--text={text}", text, as_json, as_json]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "command", ["echo {text} | wc", ["bash", "-lc", "{text}"], "python -c \"f('{text}')\"", "{text}"]
)
def test_a_column_is_never_put_into_code(tmp_path, command):
    with pytest.raises(InputError, match=r'write "\$EXAMPLE_TEXT"'):
        commanded(tmp_path, command, data={"path": "data.csv"})


def test_keys_are_withheld_unless_passed_on_and_even_then_masked(tmp_path, monkeypatch):
    secrets = {"OPENAI_API_KEY": "first-secret-value", "AWS_ACCESS_KEY_ID": "second", "MY_TOKEN": "third-secret-value"}
    for name, value in (secrets | {"COLOUR": "green"}).items():
        monkeypatch.setenv(name, value)
    printed = evaluate(commanded(tmp_path, "env", pass_env=["MY_TOKEN"])).output["output"]
    assert "COLOUR=green" in printed and "MY_TOKEN=****" in printed
    assert "OPENAI" not in printed and "AWS" not in printed


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"command": "no-such-program"}, "no program"),
        ({"command": "sh 'a"}, "quotation"),
        ({"files": "*.c"}, "nothing matches"),
    ],
)
def test_a_command_that_cannot_work_is_refused_at_the_start(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        commanded(tmp_path, **{"command": "true"} | settings).evaluator.open()


def test_too_much_to_copy_is_refused(tmp_path):
    with (tmp_path / "weights.bin").open("wb") as file:
        file.truncate(snapshot.SIZE_LIMIT + 1)
    with pytest.raises(InputError, match=r"weights.bin.*evaluator.files"):
        commanded(tmp_path, "true")


def test_the_fingerprint_covers_the_scorer_but_not_a_new_note(tmp_path):
    first = commanded(tmp_path, "sh score.sh", {"score.sh": "echo 1\n"}).fingerprint
    assert commanded(tmp_path, "sh score.sh", {"score.sh": "echo 1\r\n", "notes.md": "hi"}).fingerprint == first
    assert commanded(tmp_path, "sh score.sh", {"score.sh": "echo 2\n"}).fingerprint != first


def test_a_flood_of_output_takes_little_memory_and_keeps_its_score(tmp_path):
    problem = commanded(tmp_path, "head -c 300000000 /dev/zero; echo; echo 5")
    tracemalloc.start()
    try:
        rollout, (_, peak) = evaluate(problem), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert rollout.score == 5 and len(rollout.output["output"]) < 13_000
    assert peak < 60_000_000


def test_no_child_outlives_a_timeout(tmp_path):
    rollout = evaluate(spawning(tmp_path, 600, timeout=3))
    assert rollout.score is None and "timed out after 3 s" in rollout.output["error"]
    wait_for_all_to_go(tmp_path)


def test_no_child_outlives_its_command(tmp_path):
    assert evaluate(spawning(tmp_path, 0)).score == 1
    wait_for_all_to_go(tmp_path)


def test_no_child_outlives_a_stop(tmp_path):
    problem = spawning(tmp_path, 600)
    with ThreadPoolExecutor() as threads:
        threads.submit(evaluate, problem)
        wait_until((tmp_path / "pids").exists)
        problem.evaluator.close()
    wait_for_all_to_go(tmp_path)


def test_no_child_outlives_a_killed_worker(tmp_path):
    code = "import pathlib, sys, tests.task.test_commands as t; t.evaluate(t.spawning(pathlib.Path(sys.argv[1]), 600))"
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], cwd=ROOT) as worker:
        try:
            wait_until((tmp_path / "pids").exists)
        finally:
            worker.kill()
    wait_for_all_to_go(tmp_path)


FORMS = [
    repr,
    "  {!r} ".format,
    "Score: {!r}".format,
    lambda x: json.dumps({"score": x}),
    lambda x: json.dumps({"score": x, "a": [1]}, indent=2),
]


@given(
    st.text("".join(map(chr, range(256))) + "\u2028٣"),
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from(FORMS),
    st.sampled_from(["", "\n", "\r\n\r\n"]),
)
def test_the_last_score_is_found_after_any_output(noise, score, form, ending):
    assert printed_score(f"{noise}\n{form(score)}{ending}").score == score


@given(
    st.lists(
        st.sampled_from(["{", "}", "\n", '"score"', ":", "1", "e999", "9" * 5000, "NaN", "null", '"1"', "[", "-", "."])
    )
)
def test_any_output_gives_a_finite_score_or_none(pieces):
    printed = printed_score("".join(pieces))
    assert printed is None or printed.score is None or abs(printed.score) < float("inf")


@pytest.mark.parametrize("text", ["3 passed in 0.1s", "1_000", "1,5", '{"loss": 1}', "[1]", ""])
def test_what_only_resembles_a_score_is_none(text):
    assert printed_score(text) is None
