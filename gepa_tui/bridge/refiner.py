"""`optimize_anything`'s refiner: gepa's own loop, around our tiers."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from gepa.adapters.optimize_anything_adapter.optimize_anything_adapter import OptimizeAnythingAdapter
from gepa.optimize_anything import RefinerConfig

from gepa_tui import keys
from gepa_tui.bridge.binding import LoopCaller
from gepa_tui.evaluation.calls import outage_in
from gepa_tui.evaluation.evaluator import BadScore, Evaluator, Job, ReflectiveDataset, Rollout
from gepa_tui.evaluation.scoring import ScoringEvaluator
from gepa_tui.evaluation.threads import Threads
from harnesses.errors import SessionError
from harnesses.harness import Harness
from harnesses.turns import Usage, Watch


class RefiningEvaluator(Evaluator):
    def __init__(self, inner: ScoringEvaluator, model: Harness, refinements: int) -> None:
        self.inner, self.model = inner, model
        self.workers, self.worst_calls = inner.workers, 1 + refinements

    def open(self) -> None:
        self.inner.open()

    async def run(self, jobs: Sequence[Job], threads: Threads) -> list[Rollout]:
        (job,) = jobs
        refinement = _Refinement(self, job, threads)
        try:
            return [await threads.run(refinement.run)]
        finally:
            refinement.close()

    async def reflective_dataset(
        self, candidate: dict[str, str], rollouts: Sequence[Rollout], components: list[str], threads: Threads
    ) -> ReflectiveDataset:
        return await self.inner.reflective_dataset(candidate, rollouts, components, threads)

    def describe(self, rollout: Rollout) -> tuple[str, str]:
        return self.inner.describe(rollout)

    def save(self) -> Any:
        return self.inner.save()

    def restore(self, state: Any) -> None:
        self.inner.restore(state)

    def close(self) -> None:
        self.inner.close()
        self.model.close()


class _Refinement:
    """gepa's loop takes any exception for a failed refinement, so what must not pass for one is raised after it."""

    def __init__(self, owner: RefiningEvaluator, job: Job, threads: Threads) -> None:
        self._owner, self._job, self._threads = owner, job, threads
        self._caller, self._watch = LoopCaller(), Watch()
        self._calls = 0
        self._cacheable = True
        self._spent: list[Usage] = []
        self._failure: Exception | None = None

    def run(self) -> Rollout:
        config = RefinerConfig(self._ask, self._owner.worst_calls - 1)
        adapter = OptimizeAnythingAdapter(self._evaluate, parallel=False, refiner_config=config, cache_mode="off")
        batch = adapter.evaluate([None], self._job.candidate, capture_traces=True)
        if self._failure:
            raise self._failure
        costs = [usage.cost_usd for usage in self._spent if usage.cost_usd is not None]
        return Rollout(
            None if batch.scores[0] == -math.inf else float(batch.scores[0]),
            batch.outputs[0],
            batch.trajectories or (),
            (batch.objective_scores or [{}])[0],
            self._calls,
            sum(costs) if costs else None,
            sum(usage.input_tokens + usage.output_tokens for usage in self._spent),
            self._cacheable,
        )

    def _evaluate(self, candidate: dict[str, str], **unused: Any) -> tuple[float, None, dict[str, Any]]:
        inner, job = self._owner.inner, dataclasses.replace(self._job, candidate=candidate)
        inner.candidate_of(job)  # A refinement that renames the text is no call.
        self._calls += 1
        try:
            (rollout,) = self._caller.call(lambda: inner.run([job], self._threads))
        except (SessionError, BadScore) as error:
            self._failure = error
            raise
        self._spent.append(Usage(rollout.tokens, cost_usd=rollout.cost_usd))
        self._cacheable &= rollout.cacheable
        return -math.inf if rollout.score is None else rollout.output[0], None, rollout.traces[0]

    def _ask(self, prompt: Any) -> str:
        try:
            turn = self._owner.model.complete([], keys.mask(prompt), self._watch)
        except SessionError as error:
            self._failure = outage_in(error)
            raise
        self._spent.append(turn.usage)
        return turn.reply

    def close(self) -> None:
        self._watch.cancelled.set()
        self._caller.close()
