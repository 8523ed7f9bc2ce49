import asyncio
import math
import shutil
import threading

import pytest

from gepa_tui.errors import InputError, RunFailed
from gepa_tui.evaluation.evaluator import BadScore
from gepa_tui.evaluation.functions import FunctionEvaluator
from gepa_tui.journal import commands as c
from gepa_tui.journal import events as e
from gepa_tui.journal.summary import summary_json
from gepa_tui.journal.writer import JournalWriter
from harnesses import LiteLLM, SessionError
from tests.engine import toy
from tests.rig import LM_MODEL, Reply, in_order

pytestmark = pytest.mark.usefixtures("quick_retries")
both_schedules = pytest.mark.parametrize("schedule", ["rounds", "pipeline"])


def answer(request):
    return toy.reflect(request.prompt)


def events_of(folder, kind):
    return [event for _, _, event in toy.Cockpit(folder).journal.events() if isinstance(event, kind)]


@both_schedules
@pytest.mark.parametrize("fault", [Reply(status=401), Reply(status=500), Reply(status=429), Reply(fault="break")])
def test_a_reflector_that_always_fails_leaves_the_budget_for_resume(tmp_path, server, clean_env, schedule, fault):
    server.script = fault
    evaluator = toy.Recording(toy.evaluate)
    with pytest.raises(RunFailed, match="Reflector lm:"):
        toy.run(tmp_path, evaluator, LiteLLM(LM_MODEL), schedule=schedule, width=2)
    assert len(server.requests) < 40
    assert len(evaluator.calls) <= 12 + 2 * 6
    server.script = answer
    view = toy.run(tmp_path, evaluator, LiteLLM(LM_MODEL), schedule=schedule, width=2)
    assert (view.status, view.meter.calls) == ("finished", len(evaluator.calls))
    assert view.proposals[1].after is not None


def test_a_watched_run_pauses_with_the_cause_and_goes_on(tmp_path, server, clean_env):
    server.script = Reply(status=401)
    with toy.live(tmp_path, toy.problem(reflector=LiteLLM(LM_MODEL), proposals=2), paused=False) as cockpit:
        assert "Reflector lm:" in cockpit.wait(lambda view: view.pause).pause.reason
        assert len(server.requests) == 3
        server.script = answer
        cockpit.do(c.Continue())
        assert cockpit.wait(lambda view: view.ended).status == "finished"


def test_rate_limits_are_waited_out_without_buying_the_parent_again(tmp_path, server, clean_env):
    server.script = in_order(Reply(status=429), Reply(status=429, retry_after=1), "```\nnew\n```")
    view = toy.run(tmp_path, reflector=LiteLLM(LM_MODEL), proposals=1)
    failures = events_of(tmp_path, e.TurnFailed)
    assert len(failures) == 2
    assert all(failure.retry_at for failure in failures)
    assert view.proposals[1].changed_at >= failures[1].retry_at - 0.01
    assert view.meter.calls == 12 + 3 + 3


def test_a_subscription_limit_pauses_until_it_lifts(tmp_path):
    limits = [SessionError("quota", "You have hit your limit", retry_after=0.05)]

    def limited(request):
        if limits:
            raise limits.pop()
        return toy.reflect(request)

    assert toy.run(tmp_path, reflector=limited).status == "finished"
    (pause,) = events_of(tmp_path, e.Paused)
    assert pause.until
    assert "goes on by itself at" in pause.reason


@both_schedules
def test_an_outage_of_the_task_model_is_never_a_score(tmp_path, schedule):
    state = {"calls": 0, "is_down": True}

    def flaky(candidate, example):
        state["calls"] += 1
        if state["is_down"] and state["calls"] > 20:
            raise ConnectionError("refused")
        return toy.evaluate(candidate, example)

    reflector = toy.Recording(toy.reflect)
    with toy.live(
        tmp_path, toy.problem(flaky, reflector, schedule=schedule, search={"cache": True}), paused=False
    ) as cockpit:
        assert "The evaluator" in cockpit.wait(lambda view: view.pause).pause.reason
        assert state["calls"] < 40
        state["is_down"] = False
        cockpit.do(c.Continue())
        view = cockpit.wait(lambda view: view.ended)
    for candidate in view.candidates:
        assert candidate.scores == [toy.evaluate(candidate.components, row)[0] for row in toy.rows(12, "val")]
    assert "refused" not in str(reflector.calls)
    assert view.meter.calls == state["calls"]


def test_concurrency_backs_off_under_a_rate_limit_and_recovers(tmp_path):
    busy, widths = [0], []

    async def limited(candidate, example):
        busy[0] += 1
        widths.append(busy[0])
        try:
            await asyncio.sleep(0.005)
            if 100 < len(widths) < 300 and busy[0] > 3:
                raise SessionError("rate_limit", "slow down")
        finally:
            busy[0] -= 1
        return toy.evaluate(candidate, example)

    toy.run(tmp_path, limited, val=300, workers=16, metric_calls=1000)
    assert max(widths[200:280]) <= 6 < max(widths[400:])


@pytest.mark.parametrize("value", [math.nan, None, "good", math.inf])
def test_a_score_that_is_no_number_names_its_example(tmp_path, value):
    with pytest.raises(BadScore, match="val-row-3"):
        toy.run(tmp_path, lambda candidate, example: value if example["id"] == "val-row-3" else 0.0)
    assert (toy.read(tmp_path).status, toy.read(tmp_path).candidates) == ("failed", [])


@both_schedules
@pytest.mark.parametrize(("scale", "offset"), [(100, 0), (5, -1000), (1e12, -3e12)])
def test_the_search_proceeds_on_any_scale(tmp_path, schedule, scale, offset):
    def scaled(candidate, example):
        score, feedback = toy.evaluate(candidate, example)
        return score * scale + offset + 2, feedback

    view = toy.run(tmp_path, scaled, schedule=schedule, metric_calls=400)
    assert view.best.rank > view.candidates[0].rank
    assert "budget" in view.stop_reason


def test_with_negative_scores_a_crash_ranks_below_every_working_candidate(tmp_path):
    def slow_or_broken(candidate, example):
        if candidate["text"] == "start":
            raise ValueError("does not compile")
        return -5000.0 - len(candidate["text"]), {"Feedback": "slow"}

    view = toy.run(tmp_path, slow_or_broken, lambda request: f"```\nv{len(str(request))}\n```", val=1, proposals=3)
    assert view.best.index > 0
    assert view.front == [view.best.index]
    assert summary_json(view)["candidates"][0]["val_score"] is None


def test_the_best_file_follows_when_the_first_negative_score_changes_the_ranking(tmp_path):
    def evaluate(candidate, example):
        if (candidate["text"], example["id"]) == ("second", "val-row-0"):
            raise ValueError("crashed")
        return {"start": 1.0, "second": 2.0, "third": -1.0}[candidate["text"]], {"Feedback": "go on"}

    replies = iter(["second", "third"])
    view = toy.run(
        tmp_path, evaluate, lambda _: f"```\n{next(replies)}\n```", proposals=2, search={"perfect_score": None}
    )
    assert (len(view.candidates), view.best.index) == (2, 0)
    assert (tmp_path / "best" / "text.txt").read_text() == "start"


def test_a_stand_in_for_a_key_is_not_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "000000000000")
    toy.run(tmp_path, lambda candidate, example: 0.1 + 0.2, proposals=1)
    assert toy.read(tmp_path).candidates[0].scores[0] == 0.1 + 0.2


def test_a_perfect_seed_stops_the_run(tmp_path):
    view = toy.run(tmp_path, lambda candidate, example: 1.0)
    assert (view.status, view.meter.calls) == ("finished", 12)
    assert "perfect score" in view.stop_reason


@both_schedules
def test_twenty_duplicates_converge_and_twenty_apologies_fail(tmp_path, schedule):
    view = toy.run(tmp_path / "same", reflector=lambda request: "```\nstart\n```", schedule=schedule, metric_calls=900)
    assert view.stop_reason.startswith("Converged")
    assert {each.outcome for each in view.proposals.values() if each.id} == {"duplicate"}
    assert all(each.after is None for each in view.proposals.values())
    reopened = toy.run(tmp_path / "same", reflector=lambda request: "", schedule=schedule, metric_calls=900)
    assert (reopened.meter.calls, reopened.stop_reason) == (view.meter.calls, view.stop_reason)
    assert toy.run(tmp_path / "same", schedule=schedule, metric_calls=901).best.index > 0
    with pytest.raises(RunFailed, match="no new text"):
        toy.run(tmp_path / "sorry", reflector=lambda request: "Sorry.", schedule=schedule, metric_calls=900)


def test_a_truncated_reply_and_a_lost_placeholder_are_not_evaluated(tmp_path, server, clean_env):
    server.script = in_order(Reply("```\n{question} cut\n```", truncated=True), "```\nno placeholder\n```")
    view = toy.run(tmp_path, reflector=LiteLLM(LM_MODEL), proposals=2, parts={"seed": {"text": "Say {question}"}})
    assert "truncated" in view.proposals[1].reason
    assert "{question}" in view.proposals[2].reason
    assert view.meter.calls == 12 + 3 + 3


def test_the_cache_never_serves_a_training_score_for_a_validation_row(tmp_path):
    evaluator = toy.Recording(toy.evaluate)
    view = toy.run(tmp_path, evaluator, val=60, metric_calls=900, sampling="1x4", search={"cache": True})
    pairs = [(candidate["text"], example["id"]) for candidate, example in evaluator.calls]
    assert len(pairs) == len(set(pairs)) == view.meter.calls
    for candidate in view.candidates:
        assert candidate.scores == [toy.evaluate(candidate.components, row)[0] for row in toy.rows(60, "val")]


@both_schedules
def test_a_finished_run_reopens_for_free_and_a_changed_one_is_refused(tmp_path, schedule):
    before = summary_json(toy.run(tmp_path, test=5, schedule=schedule))
    evaluator, reflector = toy.Recording(toy.evaluate), toy.Recording(toy.reflect)
    with pytest.raises(InputError, match="The data changed"):
        toy.run(tmp_path, evaluator, test=5, parts={"fingerprint": {"seed": "a", "data": "other"}})
    after = summary_json(toy.run(tmp_path, evaluator, reflector, test=5, schedule=schedule))
    assert not evaluator.calls
    assert not reflector.calls
    assert after | {"seconds": 0} == before | {"seconds": 0}


def test_an_evaluator_that_hangs_does_not_block_the_run(tmp_path):
    release = threading.Event()

    def hanging(candidate, example):
        return release.wait() if example["id"] == "val-row-0" else toy.evaluate(candidate, example)

    view = toy.run(tmp_path, FunctionEvaluator(hanging, timeout=0.3), proposals=1)
    release.set()
    assert (view.status, view.candidates[0].scores[0]) == ("finished", None)


def test_a_deleted_folder_ends_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("gepa_tui.engine.lifecycle.TICK", 0.01)
    release = threading.Event()

    def vandal(request):
        shutil.rmtree(tmp_path / "run")
        release.wait()

    with pytest.raises(RunFailed, match="deleted or moved"):
        toy.run(tmp_path / "run", reflector=vandal)
    release.set()


def test_keys_reach_no_file_and_no_reflector(tmp_path, monkeypatch):
    key = "sk-test-0123456789abcdef"
    monkeypatch.setenv("SOME_API_KEY", key)

    def leaky(candidate, example):
        score, feedback = toy.evaluate(candidate, example)
        return score, feedback | {"Environment": key}

    def streaming(request):
        assert key not in toy.last_prompt(request)
        yield from (key[:9], key[9:], f"<note>{key}</note>\n", toy.reflect(request))

    assert toy.run(tmp_path, leaky, streaming, metric_calls=80).turns
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


@both_schedules
def test_a_full_disk_pauses_the_run_and_loses_nothing(tmp_path, monkeypatch, schedule):
    commit, ballast = JournalWriter.commit, tmp_path / "journal.db.ballast"
    evaluator, disk = toy.Recording(toy.evaluate), {"is_full": True}

    def commit_to_a_small_disk(journal):
        is_full = disk["is_full"] and len(evaluator.calls) > 20 and ballast.exists()
        journal._database.execute(f"PRAGMA max_page_count = {1 if is_full else 10**6}")
        commit(journal)

    monkeypatch.setattr(JournalWriter, "commit", commit_to_a_small_disk)
    with toy.live(tmp_path, toy.problem(evaluator, schedule=schedule), paused=False) as cockpit:
        assert "disk is full" in cockpit.wait(lambda view: view.pause).pause.reason
        disk["is_full"] = False
        cockpit.do(c.Continue())
        view = cockpit.wait(lambda view: view.ended)
    assert (view.status, view.meter.calls) == ("finished", len(evaluator.calls))
