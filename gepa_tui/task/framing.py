"""Where only a region of a file evolves, the evaluator and the reflector both need the rest of the file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gepa_tui import display
from gepa_tui.evaluation.evaluator import Evaluator, Job, ReflectiveDataset, Rollout
from gepa_tui.evaluation.threads import Threads
from gepa_tui.reflection.fences import fence
from gepa_tui.task.sources import Source, whole_texts

_SHOWN_CHARACTERS = 20_000


def surroundings(sources: Mapping[str, Source]) -> list[str]:
    """For the reflection prompt's background."""
    return [
        f"`{name}` is the marked region of {Path(source.record.path).name}. Write only that region, indented to fit."
        f" The rest cannot change:\n{fence(display.clip(source.whole(f'<{name} goes here>'), _SHOWN_CHARACTERS))}"
        for name, source in sources.items()
        if source.record.marked_region
    ]


class Framed(Evaluator):
    """Gives another evaluator whole files in place of regions."""

    def __init__(self, inner: Evaluator, sources: Mapping[str, Source]) -> None:
        self._inner, self._sources = inner, sources
        for setting in Evaluator.__annotations__:
            setattr(self, setting, getattr(inner, setting))

    def _whole(self, job: Job) -> Job:
        return replace(job, candidate=whole_texts(job.candidate, self._sources))

    async def run(self, jobs: Sequence[Job], threads: Threads) -> list[Rollout]:
        return await self._inner.run([self._whole(job) for job in jobs], threads)

    async def reflective_dataset(
        self, candidate: dict[str, str], rollouts: Sequence[Rollout], components: list[str], threads: Threads
    ) -> ReflectiveDataset:
        whole = whole_texts(candidate, self._sources)
        return await self._inner.reflective_dataset(whole, rollouts, components, threads)

    def describe(self, rollout: Rollout) -> tuple[str, str]:
        return self._inner.describe(rollout)

    def open(self) -> None:
        self._inner.open()

    def estimate_usd(self, job: Job) -> float | None:
        return self._inner.estimate_usd(self._whole(job))

    def save(self) -> Any:
        return self._inner.save()

    def restore(self, state: Any) -> None:
        self._inner.restore(state)

    def close(self) -> None:
        self._inner.close()
