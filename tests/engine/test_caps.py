"""Caps hold, and what is reported is what was spent, whatever the width, the failures, the steering and the resumes."""

import random
import threading
import warnings

import pytest

from gepa_tui.engine.entry import run_problem
from gepa_tui.errors import InputError
from gepa_tui.evaluation.functions import FunctionEvaluator
from gepa_tui.journal import commands as c
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from harnesses import LiteLLM, Price
from tests.engine import toy
from tests.rig import LM_MODEL, PRICE, Reply

pytestmark = pytest.mark.usefixtures("quick_retries")


def random_command(rng):
    session, candidate = f"s{rng.randint(1, 4)}", rng.randint(0, 2)
    commands = [c.Fork(session), c.Reset(session), c.Ask(session, "Why?"), c.Propose(candidate), c.Exclude(candidate)]
    commands += [c.Edit(candidate, {"text": f"w{rng.randrange(40)}"}), c.Cancel(rng.randint(1, 20)), c.Stop()]
    changes = [{"width": str(rng.randint(1, 9))}, {"sampling": "3x2"}, {"schedule": "pipeline"}, {"schedule": "rounds"}]
    return rng.choice([*commands, c.Configure(rng.choice(changes))])


@pytest.mark.parametrize("seed", range(40))
def test_evaluator_calls_never_pass_the_cap(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("gepa_tui.engine.lifecycle.POLL", 0.001)
    rng, calls, lock = random.Random(seed), [], threading.Lock()
    val, test = rng.choice([1, 7, 30, 60]), rng.choice([0, 9])
    cap = val + 2 * test + rng.randint(0, 500)
    options = {
        "val": val,
        "test": test,
        "workers": rng.choice([1, 3, 16]),
        "schedule": rng.choice(["rounds", "pipeline"]),
        "sampling": rng.choice(["1x1", "2x2", "4x4"]),
        "width": rng.choice([None, 1, 12]),
    }
    toy.queue(tmp_path)
    viewer = JournalReader(RunFolder(tmp_path))

    def unreliable(candidate, example):
        with lock:
            calls.append(example["id"])
            luck = rng.random()
            if rng.random() < 0.03:
                viewer.submit(random_command(rng))
        if luck < 0.02 and len(calls) > val:
            raise ConnectionError("reset by peer")
        if luck < 0.04:
            raise ValueError("a bug")
        return toy.evaluate(candidate, example)

    for limit in (cap, cap, cap + rng.randint(0, 150)):
        task = toy.problem(unreliable, metric_calls=limit, search={"cache": seed % 4 == 0}, **options)
        with warnings.catch_warnings(action="ignore"):
            view = run_problem(task, RunFolder(tmp_path)).view
        assert len(calls) == view.meter.calls <= limit
        assert view.meter.calls_in_flight == view.meter.interrupted_calls == 0
        assert all(len(candidate.scores) == val for candidate in view.candidates)
        if view.status == "finished" and test and not view.answers:
            assert {0, view.best.index} <= view.held_out.keys()


@pytest.mark.parametrize("seed", range(6))
def test_dollars_equal_the_servers_ledger_and_stay_under_the_cap(tmp_path, server, clean_env, seed):
    rng = random.Random(seed)
    model = LiteLLM(LM_MODEL, price=Price(**PRICE))

    def script(request):
        if rng.random() < 0.05:
            return Reply(status=rng.choice([429, 500]))
        return toy.reflect(request.prompt) if "```" in request.prompt else "an answer"

    def paid(candidate, example):
        usage = model.chat([{"role": "user", "content": "A question. " * 120}]).usage
        score, feedback = toy.evaluate(candidate, example)
        return score, feedback | {"cost_usd": usage.cost_usd}

    server.script = script
    shape = [{"schedule": "pipeline"}, {"sampling": "2x2"}, {}][seed % 3]
    for cap in (0.15, 0.15 + 0.05 * rng.random()):
        view = toy.run(tmp_path, paid, model, workers=8, test=4, metric_calls=None, usd=cap, **shape)
        assert view.cost_usd - view.meter.estimated_usd == pytest.approx(server.usd)
        assert cap / 3 < view.cost_usd <= cap * 1.05
        assert "$" in view.stop_reason
        assert 0 in view.held_out


def test_a_budget_that_cannot_validate_one_candidate_says_so_before_spending(tmp_path):
    evaluator = toy.Recording(toy.evaluate)
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="cannot validate one candidate"):
        toy.run(tmp_path / "a", evaluator, val=50, metric_calls=60, sampling="4x4")
    with pytest.raises(InputError, match="That takes 196"):
        toy.run(tmp_path / "b", evaluator, val=50, metric_calls=49, sampling="4x4")
    assert not evaluator.calls
    with pytest.warns(UserWarning, match="Only the seed"):
        view = toy.run(tmp_path / "c", evaluator, val=50, metric_calls=60, sampling="4x4")
    assert len(evaluator.calls) == view.meter.calls == 50


def test_a_dollar_cap_without_a_price_is_refused(tmp_path):
    with pytest.raises(InputError, match="`price"):
        toy.run(tmp_path, usd=1.0)
    assert toy.run(tmp_path).cost_usd is None


@pytest.mark.parametrize("shape", [{"sampling": "2x2"}, {"schedule": "pipeline"}])
def test_the_proposal_cap_is_exact(tmp_path, shape):
    view = toy.run(tmp_path, metric_calls=None, proposals=10, **shape)
    assert view.proposal_count == 10
    assert not view.open_proposals


def test_the_time_cap_ends_a_reflection_and_ignores_paused_time(tmp_path):
    release = threading.Event()
    task = toy.problem(FunctionEvaluator(toy.evaluate), lambda request: release.wait(), minutes=1e-4, metric_calls=None)
    with toy.live(tmp_path, task) as cockpit:
        for _ in range(3):
            cockpit.do(c.Hint("still paused"))
        assert cockpit.view.status == "paused"
        cockpit.do(c.Continue())
        view = cockpit.wait(lambda view: view.ended)
    release.set()
    assert (view.status, view.stop_reason) == ("finished", "The budget of 0.0001 minutes is used up.")
