"""The tiers that call `function(candidate, example)` once for each pair."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from gepa_tui.errors import InputError, unknown
from gepa_tui.evaluation.calls import CandidateCrashed, Ending, accepts
from gepa_tui.evaluation.digests import digest
from gepa_tui.evaluation.evaluator import Job, Rollout
from gepa_tui.evaluation.executors import Executor, InProcess
from gepa_tui.evaluation.remote import WorkerLost
from gepa_tui.evaluation.scoring import Conventions, ScoringEvaluator
from gepa_tui.evaluation.threads import Threads
from harnesses.errors import SessionError

__all__ = ["EXECUTORS", "CandidateCrashed", "FunctionEvaluator"]

EXECUTORS = ("threads", "processes", "ray")


class FunctionEvaluator(ScoringEvaluator):
    """`function` is sync or async, and returns `score` or `(score, side_info)`. `conventions` are `Conventions`."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        workers: int = 1,
        timeout: float | None = None,
        executor: str = "threads",
        parallel: bool = True,
        capture_stdio: bool = False,
        **conventions: Any,
    ) -> None:
        self._wants_state = accepts(function, "opt_state")
        super().__init__(Conventions(**conventions), self._wants_state)
        self.workers = workers if parallel else 1
        self._example_passing = _example_passing(function, self.conventions.single_task)
        self._executor = _executor(executor, function, self.workers, timeout, parallel, capture_stdio)
        self._lost_once: set[tuple[str, str, int]] = set()

    def open(self) -> None:
        self._executor.open()

    async def run(self, jobs: Sequence[Job], threads: Threads) -> list[Rollout]:
        (job,) = jobs
        arguments: tuple[Any, ...] = (self.candidate_of(job),)
        keywords: dict[str, Any] = {"opt_state": self.opt_state(job)} if self._wants_state else {}
        if self._example_passing:
            example = None if self.conventions.single_task else job.example
            if self._example_passing == "keyword":
                keywords["example"] = example
            else:
                arguments += (example,)
        try:
            ending = await self._executor.call(arguments, keywords, threads)
        except WorkerLost as loss:
            ending = self._after_loss(job, loss)
        return [self.rollout(job, ending)]

    def _after_loss(self, job: Job, loss: WorkerLost) -> Ending:
        """One loss may be the machine's doing, so the engine pays for another call. A second is the candidate's."""
        pair = (digest(job.candidate), job.split, job.position)
        if pair not in self._lost_once:
            self._lost_once.add(pair)
            raise SessionError("unavailable", str(loss), retry_after=0)
        return Ending(error=CandidateCrashed(f"{loss}, twice. It may have run out of memory."))

    def close(self) -> None:
        self._executor.close()


def _example_passing(function: Callable[..., Any], single_task: bool) -> str | None:
    signature = inspect.signature(function)
    keywords = {"opt_state": None} if accepts(function, "opt_state") else {}
    ways: dict[str | None, tuple[list[None], dict[str, None]]] = {
        "keyword": ([None], {"example": None}),
        None: ([None], {}),
        "position": ([None, None], {}),
    }
    for way in (None, "keyword", "position") if single_task else ("keyword", "position", None):
        try:
            signature.bind(*ways[way][0], **ways[way][1], **keywords)
        except TypeError:
            continue
        # As in gepa, a second parameter that has a default and another name keeps its default.
        second = list(signature.parameters.values())[1:2]
        if way != "position" or not second or second[0].default is inspect.Parameter.empty:
            return way
    name = getattr(function, "__name__", "The evaluator")
    raise InputError(f"{name}{signature} must take (candidate, example), or (candidate) for a single task.")


def _executor(
    name: str, function: Callable[..., Any], workers: int, timeout: float | None, parallel: bool, stdio: bool
) -> Executor:
    if name not in EXECUTORS:
        raise unknown("executor", name, EXECUTORS)
    if name == "threads":
        return InProcess(function, on_caller=not parallel, timeout=timeout, stdio=stdio)
    if not parallel:
        raise InputError(f"parallel=False evaluates on the caller's thread, so it cannot go with executor={name!r}.")
    if name == "processes":
        from gepa_tui.evaluation.processes import Processes

        return Processes(function, workers, timeout, stdio)
    from gepa_tui.evaluation.cluster import RayCluster

    return RayCluster(function, workers, timeout, stdio)
