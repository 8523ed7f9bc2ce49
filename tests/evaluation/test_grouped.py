import math
import threading

import pytest
from gepa import EvaluationBatch

from gepa_tui.errors import InputError
from gepa_tui.evaluation.adapters import AdapterEvaluator
from gepa_tui.evaluation.batches import BatchEvaluator
from gepa_tui.evaluation.evaluator import BadScore
from harnesses.errors import SessionError
from tests.evaluation.driving import evaluate, job, jobs, records

TWO_BATCHES = [*jobs([1, 2], text="a", batch="a"), *jobs([3], text="b", batch="b", traces=False)]


def test_a_batch_function_gets_every_pair_in_one_call_on_the_callers_thread():
    calls = []

    def score(pairs, opt_states):
        calls.append((pairs, [state.best_example_evals for state in opt_states], threading.current_thread()))
        yield from [1, [2, {"k": "v"}], (3, "ignored", {"k": "w"})]

    rollouts = evaluate(BatchEvaluator(score, only_component="prompt", as_gepa=True), TWO_BATCHES)
    assert calls == [([("a", 1), ("a", 2), ("b", 3)], [[], [], []], threading.current_thread())]
    assert [(each.score, *each.traces) for each in rollouts] == [(1, {}), (2, {"k": "v"}), (3, {"k": "w"})]


def test_a_single_tasks_example_is_none_and_the_batch_function_may_be_async():
    async def score(pairs):
        return [example is None for _, example in pairs]

    assert evaluate(BatchEvaluator(score, single_task=True), [job("placeholder")])[0].score == 1


def test_a_failed_batch_is_transient_and_never_cached():
    def score(pairs):
        raise OSError("queue is full")

    rollouts = evaluate(BatchEvaluator(score, as_gepa=True), TWO_BATCHES)
    side_info = {"error": "queue is full", "_gepa_transient_failure": True}
    assert [(each.score, each.cacheable, *each.traces) for each in rollouts] == [(None, False, side_info)] * 3
    assert isinstance(evaluate(BatchEvaluator(score, raise_on_exception=True), TWO_BATCHES)[0], OSError)


@pytest.mark.parametrize(("results", "kind"), [([1], InputError), (None, InputError), ([1, math.nan, 1], BadScore)])
def test_a_batch_that_does_not_answer_every_pair_is_an_error(results, kind):
    assert isinstance(evaluate(BatchEvaluator(lambda pairs: results), TWO_BATCHES)[0], kind)


class Adapter:
    def __init__(self, during=lambda batch: None, **fields):
        self.calls, self.during, self.fields = [], during, fields

    def evaluate(self, batch, candidate, capture_traces=False):
        self.calls.append((batch, capture_traces, threading.current_thread()))
        self.during(batch)
        traces = [{"feedback": f"saw {n}"} for n in batch] if capture_traces else None
        return EvaluationBatch(**{"outputs": batch, "scores": batch, "trajectories": traces} | self.fields)

    def make_reflective_dataset(self, candidate, batch, components):
        return {"prompt": [{"scores": batch.scores, "traces": batch.trajectories}]}


def test_a_plain_adapter_gets_gepas_batches_on_the_callers_thread():
    evaluator = AdapterEvaluator(adapter := Adapter(), minimise=True)
    rollouts = evaluate(evaluator, TWO_BATCHES)
    assert adapter.calls == [([1, 2], True, threading.current_thread()), ([3], False, threading.current_thread())]
    assert [rollout.score for rollout in rollouts] == [-1, -2, -3]
    assert evaluator.describe(rollouts[1]) == ("2", "saw 2")
    assert records(evaluator, rollouts[:2])[0]["scores"] == [1, 2]


def test_workers_give_an_adapter_one_example_a_call_side_by_side():
    together = threading.Barrier(3)
    evaluate(AdapterEvaluator(adapter := Adapter(lambda batch: together.wait()), workers=3), TWO_BATCHES)
    assert sorted(batch for batch, _, _ in adapter.calls) == [[1], [2], [3]]


def test_batch_evaluate_gets_all_the_batches_at_once():
    adapter, calls = Adapter(), []
    adapter.batch_evaluate = lambda items: calls.append(items) or [adapter.evaluate(b, c, True) for c, b in items]
    assert [rollout.score for rollout in evaluate(AdapterEvaluator(adapter), TWO_BATCHES)] == [1, 2, 3]
    assert calls == [[({"prompt": "a"}, [1, 2]), ({"prompt": "b"}, [3])]]


def test_an_adapters_own_count_and_unaligned_traces_are_kept():
    evaluator = AdapterEvaluator(Adapter(trajectories=["only one"], num_metric_calls=5))
    rollouts = evaluate(evaluator, jobs([1, 2]))
    assert sum(rollout.calls for rollout in rollouts) == 5 and not any(rollout.cacheable for rollout in rollouts)
    assert records(evaluator, rollouts)[0]["traces"] == ["only one"]


def test_an_adapters_timeout_reaches_the_reflector_and_its_outage_is_no_score():
    never = threading.Event()
    evaluator = AdapterEvaluator(Adapter(lambda batch: batch == [2] and never.wait()), workers=2, timeout=0.5)
    rollouts = evaluate(evaluator, jobs([1, 2]))
    never.set()
    assert [rollout.score for rollout in rollouts] == [1, None]
    assert "timed out" in records(evaluator, rollouts)[1]["error"]

    def refuse(batch):
        raise ConnectionRefusedError

    assert isinstance(evaluate(AdapterEvaluator(Adapter(refuse)), [job(1)])[0], SessionError)


def test_an_adapter_that_drops_a_score_is_an_error():
    assert "1 scores for 2 examples" in str(evaluate(AdapterEvaluator(Adapter(scores=[1])), jobs([1, 2]))[0])


def test_a_batch_of_the_adapters_own_class_comes_back_whole():
    class Timed(EvaluationBatch):
        seconds = 7

    adapter = Adapter()
    adapter.evaluate = lambda batch, candidate, capture_traces: Timed(batch, batch, batch)
    adapter.make_reflective_dataset = lambda candidate, batch, components: {"prompt": [{"seconds": batch.seconds}]}
    evaluator = AdapterEvaluator(adapter)
    assert records(evaluator, evaluate(evaluator, jobs([1, 2]))) == [{"seconds": 7}]
