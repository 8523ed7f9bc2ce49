import json
import signal
import subprocess
from pathlib import Path

import pytest

from gepa_tui.journal import events as e
from gepa_tui.journal.commands import Configure
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.records import Launch
from gepa_tui.report.comparison.plan import Request, make_plan
from gepa_tui.report.comparison.varying import read_varied
from gepa_tui.task.loading import build_problem
from tests.engine import toy
from tests.report.driving import append
from tests.rig import wait_until

TASK = """
name = "words"
candidate = { text = "start" }
data = { path = "words.csv", input = "word" }
evaluator = { python = "own.py:evaluate" }
reflector = { python = "own.py:reflect", price = { input = 0, output = 0 } }
search = { schedule = "rounds" }
budget = { metric_calls = 100 }
"""
OWN = """
import time, uuid
from pathlib import Path

print("Imported.")
HERE = Path(__file__).parent

def evaluate(candidate, example):
    with (HERE / "calls").open("a") as calls:
        calls.write(".")
    return len(candidate["text"]) / 1e4, {"cost_usd": 0.01}

def misbehave(candidate, example):
    return "no number"

def reflect(request, size=[0]):
    while (HERE / "hold").exists():
        (HERE / "held").touch()
        time.sleep(0.01)
    size[0] += 10
    return f"```\\n{uuid.uuid4().hex} {'x' * size[0]}\\n```"
"""
COMPARE = ["compare", "task.toml", "--vary", "search.session_strategy=none,fork", "--json"]


@pytest.fixture(autouse=True)
def task(cli):
    Path("task.toml").write_text(TASK)
    Path("own.py").write_text(OWN)
    Path("words.csv").write_text("word,n\n" + "".join(f"w{number},{number}\n" for number in range(100)))
    yield
    Path("hold").unlink(missing_ok=True)


def calls_made():
    return Path("calls").stat().st_size


def runs():
    return sorted(RunFolder.all(), key=lambda folder: folder.path.name)


def plan(*vary, seeds=2, **shares):
    return make_plan(Request(Launch("task.toml", "."), read_varied(vary), seeds, {}), shares)


def test_values_split_at_commas_outside_tables_and_quotes():
    varied = read_varied(['a={x=1,y=[2,3]}, \'b,c\' ,"d,\\"e"', "b=don't,won't"])
    assert varied == {"a": ["{x=1,y=[2,3]}", "'b,c'", '"d,\\"e"'], "b": ["don't", "won't"]}


def test_a_grid_can_vary_the_reflector():
    arms = plan("reflector=lm:openai/a,lm:openai/b", "search.minibatch=2,4").arms
    assert [(arm.task.reflector[0].model[-1], arm.task.search.minibatch) for arm in arms] == [
        ("a", 2),
        ("a", 4),
        ("b", 2),
        ("b", 4),
    ]


def test_arms_with_different_budgets_keep_their_ratio_and_share_their_splits():
    planned = plan("budget.metric_calls=200,600", metric_calls=400)
    assert [arm.task.budget.metric_calls for arm in planned.arms] == [100, 300] and planned.caps["metric_calls"] == 800
    assert len({build_problem(arm.task).fingerprint["data"] for arm in planned.arms}) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["task.toml"], "--vary"),
        (["task.toml", "--vary", "search.schedule=rounds"], "two or more values"),
        (["task.toml", "--vary", "search.schedule=rounds,pipelin"], "pipeline"),
        (["task.toml", "--vary", "search.seed=1,2"], "--seeds"),
        (["task.toml", "--vary", "search.minibatch=2,2"], "repeats"),
        (["own.py", "--vary", "search.minibatch=2,3"], "not a task file"),
        ([*COMPARE[1:], "--calls", "30"], "cannot validate one candidate"),
        ([*COMPARE[1:], "--usd", "nan"], "above 0"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(cli, arguments, message):
    refused = cli("compare", *arguments, "--yes")
    assert refused.code == 2 and message in refused.err and not runs()


def test_it_shows_the_cost_and_spends_nothing_without_consent(cli):
    refused = cli("compare", "demo", "--vary", "search.schedule=rounds,pipeline", "--usd", "12", "--calls", "6000")
    assert refused.code == 2 and "--yes" in refused.err and not Path(".gepa-tui").exists()
    assert "6 runs" in refused.err and "each run up to 1,000 metric calls or $2.00" in refused.err
    assert "Total cap: 6,000 metric calls and $12.00." in refused.err


def test_arms_are_ordinary_runs_within_one_cap_and_are_paid_for_once(cli):
    first = cli(*COMPARE, "--seeds", "2", "--usd", "2.4", "--yes")
    result, views = json.loads(first.out), [toy.read(folder.path) for folder in runs()]
    assert first.code == 0 and 200 < calls_made() <= 240
    assert [view.settings.session_strategy for view in views] == ["none", "none", "fork", "fork"]
    assert len({view.started.fingerprint["data"] for view in views}) == 1
    assert len({tuple(view.proposals[1].minibatch) for view in views}) == 2
    assert sum(run["cost_usd"] for arm in result["arms"] for run in arm["runs"]) == pytest.approx(calls_made() / 100)
    assert result["differences"][0]["within_noise"] and result["differences"][0]["counts_seeds"]
    assert "within noise" in next(Path(".gepa-tui/runs").glob("*/comparison.html")).read_text()

    paid = calls_made()
    assert json.loads(cli(*COMPARE, "--seeds", "2").out) == result
    more = cli(*COMPARE, "--seeds", "3", "--usd", "2.4", "--yes")
    assert more.code == 1 and "Raise it with --usd" in more.err and calls_made() == paid
    assert "budget changed" in cli(*COMPARE, "--seeds", "2", "--calls", "300").err
    Path("task.toml").write_text(TASK.replace('"start"', '"another"'))
    assert "seed changed" in cli(*COMPARE, "--yes").err
    fresh = cli(*COMPARE, "--fresh")
    assert "Start?" in fresh.err and "Going on" not in fresh.err


def start_and_hold():
    """The first run waits in its first reflection."""
    Path("hold").touch()
    process = subprocess.Popen(["gepa-tui", *COMPARE, "--seeds", "1", "--yes"], stdout=subprocess.DEVNULL)
    wait_until(Path("held").exists)
    return process


def test_ctrl_c_stops_the_run_and_the_same_command_goes_on(cli):
    process = start_and_hold()
    assert "another terminal" in cli(*COMPARE, "--seeds", "1", "--yes").err
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert [toy.read(folder.path).status for folder in runs()] == ["stopped"]
    Path("hold").unlink()
    resumed = cli(*COMPARE, "--seeds", "1", "--yes")
    first, second = (arm["metric_calls"] for arm in json.loads(resumed.out)["arms"])
    assert resumed.code == 0 and first == second == calls_made() / 2


def test_after_a_kill_it_rejoins_the_live_run_and_holds_it_to_the_cap(cli):
    process = start_and_hold()
    process.kill()
    process.wait()
    (folder,) = runs()
    with JournalReader(folder) as journal:
        raised = journal.submit(Configure({"metric_calls": "5000"}))
        wait_until(lambda: raised in journal.view().answers)
        again = subprocess.Popen(["gepa-tui", *COMPARE, "--seeds", "1", "--yes"], stdout=subprocess.DEVNULL)
        wait_until(lambda: journal.view().settings.metric_calls == 200)
        Path("hold").unlink()
        assert again.wait(60) == 1
        assert sum(isinstance(event, e.WorkerLaunched) for _, _, event in journal.events()) == 1
    assert 100 < calls_made() <= 200 and len(runs()) == 1


def test_a_run_gets_only_what_the_others_left(cli):
    cli(*COMPARE, "--seeds", "1", "--yes")
    first, second = runs()
    second.journal.unlink()
    append(first.path, e.Metered(calls=108))
    cli(*COMPARE, "--seeds", "1", "--yes")
    assert toy.read(second.path).settings.metric_calls == 92


def test_a_failed_run_ends_it_and_what_there_is_is_shown(cli):
    ended = cli("compare", "task.toml", "--vary", "evaluator.python=own.py:misbehave,own.py:evaluate", "--yes")
    assert ended.code == 1 and "error: evaluator.python=own.py:misbehave" in ended.err
    assert "B: 0 of 3 runs have finished" in ended.out and "the same command again" in ended.err
    assert len(runs()) == 1
