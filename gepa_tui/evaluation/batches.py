"""The tier that gives every waiting pair to one call of `function(pairs)`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from gepa_tui.errors import InputError
from gepa_tui.evaluation.calls import Ending, accepts
from gepa_tui.evaluation.evaluator import Job, Rollout
from gepa_tui.evaluation.executors import InProcess
from gepa_tui.evaluation.scoring import TRANSIENT, Conventions, ScoringEvaluator
from gepa_tui.evaluation.threads import Threads


class BatchEvaluator(ScoringEvaluator):
    """One call at a time, on the caller's thread, but for a `timeout` (of the whole call) or more `workers`."""

    grouped = True

    def __init__(
        self, function: Callable[..., Any], *, workers: int = 1, timeout: float | None = None, **conventions: Any
    ) -> None:
        self._wants_states = accepts(function, "opt_states")
        super().__init__(Conventions(**conventions), self._wants_states)
        self.workers = workers

        def listed(*arguments: Any, **keywords: Any) -> Any:
            results = function(*arguments, **keywords)
            is_lazy = hasattr(results, "__next__")  # A generator does its work, and fails, only when it is read.
            return list(results) if is_lazy else results

        self._executor = InProcess(listed, on_caller=workers == 1 and timeout is None, timeout=timeout)

    async def run(self, jobs: Sequence[Job], threads: Threads) -> list[Rollout]:
        pairs = [(self.candidate_of(job), None if self.conventions.single_task else job.example) for job in jobs]
        keywords = {"opt_states": [self.opt_state(job) for job in jobs]} if self._wants_states else {}
        ending = await self._executor.call((pairs,), keywords, threads)
        if ending.error:
            return [self._transient_failure(job, ending) for job in jobs]
        if not isinstance(ending.value, Iterable):
            raise InputError(f"The batch evaluator must return a list, not {type(ending.value).__name__}.")
        results = list(ending.value)
        if len(results) != len(jobs):
            raise InputError(f"The batch evaluator returned {len(results)} results for {len(jobs)} pairs.")
        return [self.rollout(job, Ending(_as_pair(result))) for job, result in zip(jobs, results, strict=True)]

    def _transient_failure(self, job: Job, ending: Ending) -> Rollout:
        rollout = self.rollout(job, ending)
        rollout.traces[0][TRANSIENT] = True
        return rollout

    def close(self) -> None:
        self._executor.close()


def _as_pair(result: Any) -> Any:
    """gepa also takes a list, a lone score in a tuple, and `(score, output, side_info)`."""
    if not isinstance(result, list | tuple) or not result:
        return result
    return result[0], result[:3][-1] if len(result) > 1 else None
