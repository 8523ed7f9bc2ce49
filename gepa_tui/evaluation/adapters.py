"""The tier for a `GEPAAdapter`."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

from gepa.core.adapter import EvaluationBatch

from gepa_tui.errors import InputError
from gepa_tui.evaluation.calls import CandidateCrashed
from gepa_tui.evaluation.evaluator import Evaluator, Job, ReflectiveDataset, Rollout
from gepa_tui.evaluation.executors import InProcess
from gepa_tui.evaluation.scoring import as_text, checked_objectives, checked_score, split_for_screen
from gepa_tui.evaluation.threads import Threads

_MOST_OPEN_MINIBATCHES = 512


class AdapterEvaluator(Evaluator):
    """An adapter gets gepa's batches, on the caller's thread. `workers` says that it is thread-safe, and each example
    then gets an `evaluate` of its own. `timeout` is for one call of the adapter, which it moves to another thread.
    """

    def __init__(
        self,
        adapter: Any,
        *,
        workers: int | None = None,
        timeout: float | None = None,
        minimise: bool = False,
        raise_on_exception: bool = True,
    ) -> None:
        for method in ("evaluate", "make_reflective_dataset"):
            if not callable(getattr(adapter, method, None)):
                raise InputError(f"{type(adapter).__name__} is not a GEPAAdapter: it has no {method} method.")
        self.adapter, self._minimise = adapter, minimise
        self.workers = workers or 1
        self.grouped = self.workers == 1
        self.keeps_going = not raise_on_exception
        self.on_caller = self.grouped and timeout is None
        self._batches_itself = self.grouped and getattr(adapter, "batch_evaluate", None) is not None
        self.one_batch_at_a_time = not self._batches_itself
        self._executor = InProcess(self.evaluate, on_caller=self.on_caller, timeout=timeout)
        self._custom_batches: deque[tuple[Sequence[Any], Any]] = deque(maxlen=_MOST_OPEN_MINIBATCHES)
        """Of the adapter's own class, whose further fields `make_reflective_dataset` may read."""
        self._turn = asyncio.Lock() if self.grouped else contextlib.nullcontext()

    async def run(self, jobs: Sequence[Job], threads: Threads) -> list[Rollout]:
        batches = [list(batch) for _, batch in groupby(jobs, key=lambda job: job.batch)]
        items = [(dict(batch[0].candidate), [job.example for job in batch]) for batch in batches]
        async with self._turn:
            ending = await self._executor.call((items, [batch[0].traces for batch in batches]), {}, threads)
        if isinstance(ending.error, CandidateCrashed):
            return [Rollout(None, ending.error, cacheable=False) for batch in batches for _ in batch]
        if ending.error:
            raise ending.outage or ending.error
        results = ending.value
        if len(results) != len(batches):
            raise InputError(f"The adapter's batch_evaluate returned {len(results)} results for {len(batches)} items.")
        return [each for batch, result in zip(batches, results, strict=True) for each in self.rollouts(batch, result)]

    def evaluate(self, items: list[tuple[dict[str, str], list[Any]]], traced: list[bool]) -> list[Any]:
        if self._batches_itself:
            return list(self.adapter.batch_evaluate(items))
        pairs = zip(items, traced, strict=True)
        return [self.adapter.evaluate(batch, candidate, capture_traces=traces) for (candidate, batch), traces in pairs]

    def rollouts(self, jobs: list[Job], result: Any) -> list[Rollout]:
        size = len(jobs)
        if not hasattr(result, "scores") or not hasattr(result, "outputs"):
            raise InputError(f"The adapter must return an EvaluationBatch, not {type(result).__name__}.")
        objectives = getattr(result, "objective_scores", None) or [None] * size
        for name, values in (("scores", result.scores), ("outputs", result.outputs), ("objective_scores", objectives)):
            if len(values) != size:
                raise InputError(f"The adapter returned {len(values)} {name} for {size} examples.")
        counted = getattr(result, "num_metric_calls", None)
        calls, extra = divmod(size if counted is None else counted, size)
        traces = self.traces_by_example(list(result.trajectories or ()), size)
        if traces and jobs[0].traces and type(result) is not EvaluationBatch:
            self._custom_batches.append((traces[0], result))
        return [
            Rollout(
                checked_score(job, result.scores[slot], self._minimise),
                result.outputs[slot],
                traces[slot] if traces else result.trajectories if slot == 0 else (),
                None if objectives[slot] is None else checked_objectives(job, objectives[slot]),
                calls + (slot < extra),
                cacheable=traces is not None,
            )
            for slot, job in enumerate(jobs)
        ]

    def traces_by_example(self, trajectories: list[Any], size: int) -> list[Sequence[Any]] | None:
        """None where nothing says which example each belongs to."""
        if len(trajectories) == size:
            return [(trajectory,) for trajectory in trajectories]
        return [trajectories] * size if size == 1 or not trajectories else None

    async def reflective_dataset(
        self, candidate: dict[str, str], rollouts: Sequence[Rollout], components: list[str], threads: Threads
    ) -> ReflectiveDataset:
        crashes = [each.output.side_info for each in rollouts if isinstance(each.output, CandidateCrashed)]
        working = [each for each in rollouts if not isinstance(each.output, CandidateCrashed)]
        dataset: ReflectiveDataset = {}
        if working:
            make = self.adapter.make_reflective_dataset
            dataset = await self.call(threads, make, dict(candidate), self._as_batch(working), components)
        return {**dataset, **{name: [*dataset.get(name, ()), *crashes] for name in components if crashes}}

    async def call(self, threads: Threads, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call another of the adapter's methods, never beside an `evaluate` that is not thread-safe."""
        run: Callable[..., Awaitable[Any]] = threads.on_caller if self.on_caller else threads.run
        async with contextlib.nullcontext() if self.on_caller else self._turn:
            return await run(method, *arguments)

    def _as_batch(self, rollouts: Sequence[Rollout]) -> Any:
        for first_traces, batch in self._custom_batches:
            if first_traces is rollouts[0].traces and len(batch.scores) == len(rollouts):
                return batch
        scores = [rollout.score or 0.0 for rollout in rollouts]
        has_objectives = any(rollout.objectives is not None for rollout in rollouts)
        return EvaluationBatch(
            [rollout.output for rollout in rollouts],
            [0.0 - score for score in scores] if self._minimise else scores,
            [trace for rollout in rollouts for trace in rollout.traces],
            [rollout.objectives or {} for rollout in rollouts] if has_objectives else None,
            sum(rollout.calls for rollout in rollouts),
        )

    def describe(self, rollout: Rollout) -> tuple[str, str]:
        if isinstance(rollout.output, CandidateCrashed):
            return split_for_screen(rollout.output.side_info)
        trace = rollout.traces[0] if len(rollout.traces) == 1 else None
        output = (
            next(filter(None, split_for_screen(rollout.output)), "") if isinstance(rollout.output, Mapping) else None
        )
        feedback = split_for_screen(trace)[1] if isinstance(trace, Mapping) else as_text(trace)
        return as_text(rollout.output) if output is None else output, feedback

    def save(self) -> Any:
        getter = getattr(self.adapter, "get_adapter_state", None)
        return dict(getter()) if getter else None

    def restore(self, state: Any) -> None:
        if state is not None and (setter := getattr(self.adapter, "set_adapter_state", None)):
            setter(state)

    def close(self) -> None:
        self._executor.close()
