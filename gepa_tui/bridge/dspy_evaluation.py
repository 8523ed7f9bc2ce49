"""`dspy.GEPA`'s adapter, with what DSPy hides brought out: its models' outages and their cost."""

from collections.abc import Mapping, Sequence
from typing import Any

import dspy
from dspy.utils.callback import BaseCallback

from gepa_tui import keys
from gepa_tui.evaluation.adapters import AdapterEvaluator
from gepa_tui.evaluation.calls import outage_in
from gepa_tui.evaluation.evaluator import Job, ReflectiveDataset, Rollout
from gepa_tui.evaluation.scoring import as_text
from gepa_tui.evaluation.threads import Threads
from harnesses.errors import SessionError
from harnesses.redaction import secrets_in
from harnesses.turns import Usage

_RECENT_CALLS = 2_000


def usage_of(lm: Any, answer: Any) -> Usage:
    """From DSPy's history, where an answer from its cache has a cost but no usage."""
    entries = reversed(lm.history[-_RECENT_CALLS:])
    entry = next((each for each in entries if answer is each["response"] or answer is each["outputs"]), None)
    if entry is None:
        return Usage()
    used = entry["usage"] or {}
    tokens_in, tokens_out = used.get("prompt_tokens") or 0, used.get("completion_tokens") or 0
    cost = entry["cost"] if used or entry["cost"] is None else 0.0
    return Usage(tokens_in, tokens_out, 0, cost, tokens_in + tokens_out)


def combined(spent: Sequence[Usage]) -> Usage:
    costs = [usage.cost_usd for usage in spent if usage.cost_usd is not None]
    tokens = sum(usage.input_tokens for usage in spent), sum(usage.output_tokens for usage in spent)
    return Usage(*tokens, cost_usd=sum(costs) if costs else None)


class _ModelCalls(BaseCallback):  # type: ignore[misc]
    def __init__(self) -> None:
        self._models: dict[str, Any] = {}
        self.spent: list[Usage] = []
        self.outages: list[SessionError] = []

    def on_lm_start(self, call_id: str, instance: Any, inputs: Any) -> None:
        self._models[call_id] = instance

    def on_lm_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
        model = self._models.pop(call_id)
        if exception is None:
            self.spent.append(usage_of(model, outputs))
        elif outage := outage_in(exception):
            self.outages.append(outage)


class DspyEvaluator(AdapterEvaluator):
    def __init__(self, adapter: Any, **settings: Any) -> None:
        super().__init__(adapter, **settings)
        self._has_worked = self._has_given_feedback = False
        self._feedback_calls = _ModelCalls()
        models = [dspy.settings.lm, *(predictor.lm for predictor in adapter.student.predictors())]
        for model in filter(None, [*models, adapter.reflection_lm]):
            keys.remember(*secrets_in(model.kwargs))
        self.code = [adapter.metric_fn, adapter.student, *(model and model.model for model in models)]

    def evaluate(self, items: list[tuple[dict[str, str], list[Any]]], traced: list[bool]) -> list[Any]:
        """DSPy scores an example whose model call failed as 0, and leaves it out of the trajectories."""
        calls = _ModelCalls()
        with dspy.context(callbacks=[*dspy.settings.callbacks, calls]):
            results = super().evaluate(items, [True] * len(items))
        size, usage = sum(len(batch) for _, batch in items), combined(calls.spent)
        lost = size - sum(len(result.trajectories or ()) for result in results)
        self._has_worked |= lost < size
        for outage in calls.outages:
            # A request that is malformed for some examples only would be so on every try.
            if lost and (outage.kind != "setup" or lost == size > 1 or not self._has_worked):
                outage.usage = usage if calls.spent else outage.usage
                raise outage
        for result in results:
            result.usage_share = usage, size
        return results

    def rollouts(self, jobs: list[Job], result: Any) -> list[Rollout]:
        rollouts, (usage, size) = super().rollouts(jobs, result), result.usage_share
        for rollout in rollouts:
            rollout.cost_usd = None if usage.cost_usd is None else usage.cost_usd / size
            rollout.tokens = round((usage.input_tokens + usage.output_tokens) / size)
            rollout.cacheable = bool(rollout.traces)
        return rollouts

    def traces_by_example(self, trajectories: list[Any], size: int) -> list[Sequence[Any]]:
        by_slot = {trajectory["example_ind"]: (trajectory,) for trajectory in trajectories}
        return [by_slot.get(slot, ()) for slot in range(size)]

    async def reflective_dataset(
        self, candidate: dict[str, str], rollouts: Sequence[Rollout], components: list[str], threads: Threads
    ) -> ReflectiveDataset:
        """DSPy gets the feedback by calling the metric again, and the metric may be a model."""
        try:
            with dspy.context(callbacks=[*dspy.settings.callbacks, self._feedback_calls]):
                dataset = await super().reflective_dataset(candidate, rollouts, components, threads)
        except Exception as error:
            # DSPy has no class for this. In a program that otherwise works, it is only a branch that was not taken.
            if self._has_given_feedback and str(error).startswith("No valid predictions found"):
                return {}
            raise
        self._has_given_feedback = True
        return dataset

    def take_feedback_costs(self) -> list[Usage]:
        spent = self._feedback_calls.spent  # Another proposal's thread may be adding to it.
        return [spent.pop() for _ in range(len(spent))]

    def describe(self, rollout: Rollout) -> tuple[str, str]:
        if not rollout.traces:
            return super().describe(rollout)[0], "The program or its metric raised an error. The log has it."
        prediction, score = rollout.output, rollout.traces[0].get("score")
        fields = dict(prediction.items()) if isinstance(prediction, dspy.Example | Mapping) else prediction
        return as_text(fields), as_text(getattr(score, "feedback", None))
