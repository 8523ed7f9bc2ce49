import asyncio
import math
import pickle
import sys
import threading
from fractions import Fraction

import httpx
import pytest
from gepa import optimize_anything as oa

from gepa_tui.errors import InputError
from gepa_tui.evaluation.capture import KEPT_CHARACTERS
from gepa_tui.evaluation.evaluator import BadScore
from gepa_tui.evaluation.functions import CandidateCrashed, FunctionEvaluator
from harnesses.errors import SessionError
from tests.evaluation.driving import evaluate, job, jobs, records
from tests.rig import Reply


@pytest.fixture
def never():
    event = threading.Event()
    yield event
    event.set()


def test_without_parallel_every_call_is_on_the_callers_thread_in_order():
    seen = []

    def score(candidate, example):
        seen.append((threading.current_thread(), example))
        return example

    evaluate(FunctionEvaluator(score, workers=8, parallel=False), jobs(range(5)))
    assert seen == [(threading.current_thread(), number) for number in range(5)]


def logs_and_prints(example):
    oa.log("log", example)
    print("out", example)
    print("err", example, file=sys.stderr)


def expected_capture(number):
    return {"n": number, "log": f"log {number}\n", "stdout": f"out {number}\n", "stderr": f"err {number}\n"}


def test_threads_overlap_and_keep_their_output_apart():
    together, stdout = threading.Barrier(8), sys.stdout

    def score(candidate, example):
        together.wait()
        logs_and_prints(example)
        together.wait()
        return 1, {"n": example}

    rollouts = evaluate(FunctionEvaluator(score, workers=8, capture_stdio=True), jobs(range(8)))
    assert [rollout.output for rollout in rollouts] == [expected_capture(number) for number in range(8)]
    assert sys.stdout is stdout


def test_coroutines_share_a_loop_and_keep_their_output_apart():
    together = asyncio.Barrier(8)

    async def score(candidate, example):
        await together.wait()
        await asyncio.to_thread(logs_and_prints, example)
        await together.wait()
        return 1, {"n": example}

    rollouts = evaluate(FunctionEvaluator(score, workers=8, capture_stdio=True), jobs(range(8)))
    assert [rollout.output for rollout in rollouts] == [expected_capture(number) for number in range(8)]


def test_a_child_thread_logs_through_gepas_context_and_the_users_own_key_survives():
    def score(candidate, example):
        context = oa.get_log_context()
        child = threading.Thread(target=lambda: (oa.set_log_context(context), oa.log("from a child")))
        child.start()
        child.join()
        return 1, {"log": "mine"}

    assert evaluate(FunctionEvaluator(score), [job()])[0].output == {"log": "mine", "_gepa_log": "from a child\n"}


def test_a_flood_keeps_its_start_and_end():
    def score(candidate):
        print("first")
        for _ in range(300):
            print("x" * 1_000_000)
        print("last")
        return 1

    printed = evaluate(FunctionEvaluator(score, capture_stdio=True), [job()])[0].output["stdout"]
    assert printed.startswith("first") and printed.endswith("last\n") and "characters clipped" in printed
    assert len(printed) < 2 * KEPT_CHARACTERS


@pytest.mark.parametrize(
    "failure", [ValueError("broken"), SystemExit(3), CandidateCrashed("it broke"), SessionError("context", "too long")]
)
def test_a_crash_spoils_only_its_own_pair(failure):
    def score(candidate, example):
        oa.log("so far")
        if example == 1:
            raise failure
        return -5

    evaluator = FunctionEvaluator(score, workers=3)
    rollouts = evaluate(evaluator, jobs(range(3)))
    assert [(each.score, each.cacheable) for each in rollouts] == [(-5, True), (None, False), (-5, True)]
    shown = records(evaluator, rollouts)[1]
    assert str(failure) in shown["error"] and shown["log"] == "so far\n" and shown["example"] == 1


def test_raise_on_exception_gives_the_very_exception():
    failure = KeyError("answer")

    def score(candidate):
        raise failure

    assert evaluate(FunctionEvaluator(score, raise_on_exception=True), [job()]) == [failure]


@pytest.mark.parametrize(("status", "kind"), [(503, "unavailable"), (429, "rate_limit"), (401, "auth")])
def test_a_providers_outage_is_never_a_score(server, status, kind):
    server.script = lambda request: Reply(status=status)

    def score(candidate):
        httpx.post(f"{server.api_base}/chat/completions", json={"model": "m", "messages": []}).raise_for_status()

    (failure,) = evaluate(FunctionEvaluator(score), [job()])
    assert isinstance(failure, SessionError) and failure.kind == kind


@pytest.mark.parametrize("value", [math.nan, math.inf, None, "0.5", (None, {}), (1, 2, 3), {"score": 1}])
def test_what_is_no_score_names_the_example(value):
    (failure,) = evaluate(FunctionEvaluator(lambda candidate, example: value), [job("the row", position=7)])
    assert isinstance(failure, BadScore) and "train example 7 ('the row')" in str(failure)


def test_minimised_scores_are_negated_and_the_worst_infinity_is_a_crash():
    evaluator = FunctionEvaluator(lambda candidate, example: example, minimise=True)
    rollouts = evaluate(evaluator, jobs([True, Fraction(1, 2), math.inf]))
    assert [rollout.score for rollout in rollouts] == [-1, -0.5, None]
    assert records(evaluator, rollouts)[1]["score (lower is better)"] == 0.5


def test_spending_is_reported_and_kept_from_the_reflector():
    evaluator = FunctionEvaluator(
        lambda candidate: (1, {"cost_usd": 0.25, "tokens": 9, "output": "o", "feedback": "f"})
    )
    (rollout,) = evaluate(evaluator, [job()])
    assert (rollout.cost_usd, rollout.tokens, evaluator.describe(rollout)) == (0.25, 9, ("o", "f"))
    assert records(evaluator, [rollout]) == [{"output": "o", "feedback": "f", "score": 1}]


def test_a_hung_thread_times_out_with_what_it_logged(never):
    def score(candidate, example):
        oa.log("began")
        return 1 if example else never.wait()

    hung, after = evaluate(FunctionEvaluator(score, timeout=0.5), jobs([False, True]))
    assert (hung.score, after.score) == (None, 1)
    assert "timed out after 0.5 s" in hung.output["error"] and hung.output["log"] == "began\n"


def test_a_coroutine_that_blocks_for_ever_does_not_take_its_neighbours_scores(never):
    async def score(candidate, example):
        if example == "blocks":
            never.wait()
        if example == "awaits":
            await asyncio.Event().wait()
        return 1

    rollouts = evaluate(FunctionEvaluator(score, workers=3, timeout=0.5), jobs(["blocks", "quick", "quick"]))
    assert [rollout.score for rollout in rollouts] == [None, 1, 1]
    rollouts = evaluate(FunctionEvaluator(score, workers=3, timeout=0.5), jobs(["awaits", "quick"]))
    assert [rollout.score for rollout in rollouts] == [None, 1]


def test_opt_state_holds_each_examples_best_and_survives_a_restore():
    seen = []

    def score(candidate, example, opt_state):
        seen.append([entry["score"] for entry in opt_state.best_example_evals])
        return int(candidate["prompt"])

    first = FunctionEvaluator(score, best_evals_kept=2)
    evaluate(first, [job("a", text) for text in "132"] + [job("b", "9", position=1)])
    second = FunctionEvaluator(score)
    second.restore(pickle.loads(pickle.dumps(first.save())))
    evaluate(second, [job("a", "0")])
    assert seen == [[], [1], [3, 1], [], [3, 2]]


@pytest.mark.parametrize(
    ("function", "single_task", "expected"),
    [
        (lambda candidate, row: row, False, 4),
        (lambda candidate, *, example: example, False, 4),
        (lambda candidate, **more: more["example"], False, 4),
        (lambda candidate, scale=2: scale, False, 2),
        (lambda candidate, **more: "example" in more, True, 0),
        (lambda candidate, example: example is None, True, 1),
    ],
)
def test_the_example_goes_where_the_function_takes_it(function, single_task, expected):
    assert evaluate(FunctionEvaluator(function, single_task=single_task), [job(4)])[0].score == expected


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda a, b, c: 1, {}, "must take"),
        (lambda a: 1, {"executor": "process"}, "Did you mean 'processes'"),
        (lambda a: 1, {"executor": "ray", "parallel": False}, "parallel=False"),
        (lambda a: 1, {"timeout": 1, "parallel": False}, "parallel=False"),
    ],
)
def test_what_cannot_work_is_refused_at_once(function, options, message):
    with pytest.raises(InputError, match=message):
        FunctionEvaluator(function, **options)
