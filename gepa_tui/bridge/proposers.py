"""The user's own ways of proposing text: a function, `adapter.propose_new_texts`, or a `reflection_strategy`."""

import asyncio
import contextlib
import inspect
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gepa_tui.bridge.binding import Line, ProposalSession, ProposalSessions, routing
from gepa_tui.engine.budget import OutOfBudget
from gepa_tui.reflection.proposer import Draft, Proposer, Reflection

_OFFERED: dict[str, Callable[[Line], Any]] = {
    "reflection_lm": lambda line: line.reflection_lm,
    "session": ProposalSession,
    "session_manager": ProposalSessions,
}


def wanted_by(function: Callable[..., Any]) -> list[str]:
    """One that `functools.partial` or a default has filled is not wanted."""
    parameters = list(inspect.signature(function).parameters.values())[3:]
    return [each.name for each in parameters if each.name in _OFFERED and each.default in (None, each.empty)]


@dataclass(frozen=True)
class Calling:
    concurrent: bool = False
    """Otherwise one at a time on the caller's thread, as in gepa."""
    routed: Sequence[Any] = ()
    flattens: bool = False


class UsersProposer(Proposer):
    def __init__(self, calling: Calling) -> None:
        self._calling = calling

    @abstractmethod
    def write(self, reflection: Reflection, line: Line | None) -> Draft:
        """Runs away from the loop."""

    async def propose(self, reflection: Reflection) -> Draft:
        threads, line = reflection.threads, Line(reflection.dialogue) if reflection.dialogue else None
        run = threads.run if self._calling.concurrent else threads.on_caller
        try:
            draft = await run(self._write_bound, reflection, line)
        except Exception as error:
            if line and line.failure and line.failure is not error:
                raise line.failure from error
            raise
        finally:
            if line:
                line.close()
        if line and isinstance(line.failure, OutOfBudget):
            raise line.failure
        return draft

    def _write_bound(self, reflection: Reflection, line: Line | None) -> Draft:
        with routing(self._calling.routed, line, self._calling.flattens) if line else contextlib.nullcontext():
            return self.write(reflection, line)


def job_of(reflection: Reflection) -> tuple[Any, ...]:
    return dict(reflection.candidate), reflection.dataset, list(reflection.components)


def _call(function: Callable[..., Any], reflection: Reflection, line: Line | None) -> Any:
    offered = {name: _OFFERED[name](line) for name in wanted_by(function)} if line else {}
    return function(*job_of(reflection), **offered)


class FunctionProposer(UsersProposer):
    def __init__(self, function: Callable[..., Any], calling: Calling) -> None:
        super().__init__(calling)
        self._function = function

    def write(self, reflection: Reflection, line: Line | None) -> Draft:
        return Draft(_call(self._function, reflection, line))


class StrategyProposer(UsersProposer):
    """`reflect` returns its successor, so calls keep their order unless they were asked to overlap."""

    def __init__(self, strategy: Any, calling: Calling) -> None:
        super().__init__(calling)
        self._first = self._strategy = strategy
        self._gathering: list[tuple[Reflection, asyncio.Future[Any]]] = []
        self._batches: set[asyncio.Task[None]] = set()

    def write(self, reflection: Reflection, line: Line | None) -> Draft:
        proposal, self._strategy = _call(self._strategy.reflect, reflection, line)
        return _draft(proposal)

    async def propose(self, reflection: Reflection) -> Draft:
        if reflection.dialogue or not hasattr(self._strategy, "reflect_many"):
            return await super().propose(reflection)
        self._gathering.append((reflection, answer := asyncio.get_running_loop().create_future()))
        if len(self._gathering) == 1:
            self._batches.add(task := asyncio.create_task(self._reflect_together()))
            task.add_done_callback(self._batches.discard)
        # As in gepa, the jobs of a batch that failed are tried one by one.
        return await answer or await super().propose(reflection)

    async def _reflect_together(self) -> None:
        await asyncio.sleep(0)
        batch, self._gathering = self._gathering, []
        drafts: Sequence[Draft | None] = [None] * len(batch)
        with contextlib.suppress(Exception):
            drafts = await batch[0][0].threads.on_caller(self._write_many, [reflection for reflection, _ in batch])
        for (_, answer), draft in zip(batch, drafts, strict=True):
            if not answer.done():
                answer.set_result(draft)

    def _write_many(self, reflections: list[Reflection]) -> list[Draft]:
        results = list(self._strategy.reflect_many(list(map(job_of, reflections))))
        drafts = [_draft(proposal) for _, (proposal, _) in zip(reflections, results, strict=True)]
        self._strategy = results[-1][1]
        return drafts

    def save(self) -> Any:
        """Only a successor: the strategy that the user passes is made afresh by the code that resumes."""
        return None if self._strategy is self._first else self._strategy

    def restore(self, state: Any) -> None:
        self._strategy = state


def _draft(proposal: Any) -> Draft:
    reserved = ("prompt:", "raw_lm_output:")
    metadata = {"reflection_meta:" * key.startswith(reserved) + key: v for key, v in (proposal.metadata or {}).items()}
    return Draft(proposal.new_texts, proposal.prompts, proposal.raw_lm_outputs, metadata)
