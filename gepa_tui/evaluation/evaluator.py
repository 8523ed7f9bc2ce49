"""What the engine asks of every evaluation tier."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gepa_tui.evaluation.threads import Threads
from harnesses.turns import Usage

ReflectiveDataset = Mapping[str, Sequence[Mapping[str, Any]]]


@dataclass(slots=True)
class Job:
    candidate: dict[str, str]
    example: Any
    position: int
    """Of the example in its split."""
    split: str
    batch: object
    """Equal for the jobs that gepa would give to one `adapter.evaluate`. They come side by side, in order."""
    traces: bool
    """Whether a reflection or a selection strategy may read the traces."""


@dataclass(slots=True)
class Rollout:
    score: float | None
    """Finite, and higher is better. None: the candidate crashed or timed out, and ranks below all that work."""
    output: Any = None
    traces: Sequence[Any] = ()
    """A batch's trajectories are its rollouts' traces, joined."""
    objectives: dict[str, float] | None = None
    calls: int = 1
    cost_usd: float | None = None
    tokens: int = 0
    cacheable: bool = True


class BadScore(ValueError):
    """The evaluator returned something that is no score. The run fails, naming the example."""

    def __init__(self, job: Job, value: object) -> None:
        which = "" if job.example is None else f" for {job.split} example {job.position} ({repr(job.example)[:120]})"
        super().__init__(f"The evaluator returned {repr(value)[:120]}{which}; a score must be a finite number.")


class Evaluator(ABC):
    """The engine queues, budgets, caches, retries and journals. An evaluator only runs jobs."""

    workers: int = 1
    """How many `run` calls may be under way at once."""
    grouped: bool = False
    """Whether `run` gets all the jobs that are waiting, instead of one."""
    one_batch_at_a_time: bool = False
    """Limits a group to one `Job.batch`, so that each batch is journalled as soon as it ends."""
    worst_calls: int = 1
    """The most metric calls that one job can make."""
    refunds_outages: bool = False
    """Whether a job that raises `SessionError` made no metric call: true where we call the task model ourselves."""
    keeps_going: bool = False
    """Whether an exception from `run` fails only the proposals that were waiting for it, instead of the run."""

    @abstractmethod
    async def run(self, jobs: Sequence[Job], threads: Threads) -> list[Rollout]:
        """One rollout for each job. Runs on the engine's loop, so anything that blocks goes through `threads`.

        Raise `SessionError` for an outage that says nothing about the candidate: the engine retries, then pauses.
        """

    @abstractmethod
    async def reflective_dataset(
        self, candidate: dict[str, str], rollouts: Sequence[Rollout], components: list[str], threads: Threads
    ) -> ReflectiveDataset:
        """The records to show the reflector, by component. A crashed rollout's score has been filled in."""

    @abstractmethod
    def describe(self, rollout: Rollout) -> tuple[str, str]:
        """The output and the feedback, as text for the screen. Called for every rollout, so keep it cheap."""

    def take_feedback_costs(self) -> list[Usage]:
        """What `reflective_dataset` has spent on models since this was last asked."""
        return []

    def open(self) -> None:  # noqa: B027
        """Get ready, on the caller's thread. Raise `InputError` or `SessionError` for what is missing."""

    def estimate_usd(self, job: Job) -> float | None:
        """A guess that serves until real costs have been seen."""
        return None

    def save(self) -> Any:
        """State that a resumed run needs, such as `opt_state`. It is pickled."""
        return None

    def restore(self, state: Any) -> None:  # noqa: B027
        pass

    def close(self) -> None:  # noqa: B027
        """End every process that this evaluator started, without waiting for a call that hangs."""
