"""Session strategies. Each built-in one starts a new session where it has none to go on from."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from gepa_tui.errors import unknown
from harnesses.session import Session


@dataclass(frozen=True)
class SessionRecord:
    session: Session
    val_score: float | None = None


@dataclass(frozen=True)
class SessionContext:
    parent_candidate_idx: int | None
    iteration: int
    sessions: Mapping[int | str, SessionRecord]
    """A read-only snapshot: the session of each accepted candidate, oldest first."""
    create: Callable[[], Session]


@runtime_checkable
class SessionStrategy(Protocol):
    def select(self, ctx: SessionContext) -> Session: ...


def _from_latest(ctx: SessionContext, fork: bool) -> Session:
    if not ctx.sessions:
        return ctx.create()
    session = ctx.sessions[list(ctx.sessions)[-1]].session
    return session.fork() if fork else session.reset()


class Stateless:
    """Every reflection starts from nothing: no history, notes or workspace."""

    def select(self, ctx: SessionContext) -> Session:
        return ctx.create()


class AlwaysFork:
    def select(self, ctx: SessionContext) -> Session:
        return _from_latest(ctx, fork=True)


class AlwaysReset:
    def select(self, ctx: SessionContext) -> Session:
        return _from_latest(ctx, fork=False)


class RandomStrategy:
    """Forks the latest session with probability `p`, and otherwise resets it."""

    def __init__(self, p: float = 0.5, seed: int = 0) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"RandomStrategy's p is a probability, from 0 to 1; got {p}.")
        self.p = p
        self._rng = random.Random(seed)

    def select(self, ctx: SessionContext) -> Session:
        return _from_latest(ctx, fork=self._rng.random() < self.p)


class RoundRobin:
    """Forks and resets the latest session in turn."""

    def __init__(self) -> None:
        self._forked_last = False

    def select(self, ctx: SessionContext) -> Session:
        self._forked_last = bool(ctx.sessions) and not self._forked_last
        return _from_latest(ctx, fork=self._forked_last)


class ParentLinked:
    """Forks the session that made the parent, so that the session tree mirrors the candidate tree."""

    def select(self, ctx: SessionContext) -> Session:
        record = None if ctx.parent_candidate_idx is None else ctx.sessions.get(ctx.parent_candidate_idx)
        return record.session.fork() if record else ctx.create()


class BestScore:
    def select(self, ctx: SessionContext) -> Session:
        scored = [record for record in ctx.sessions.values() if record.val_score is not None]
        return max(scored, key=lambda record: record.val_score or 0.0).session.fork() if scored else ctx.create()


_BY_NAME: dict[str, Callable[[], SessionStrategy]] = {
    "none": Stateless,
    "fork": AlwaysFork,
    "reset": AlwaysReset,
    "random": RandomStrategy,
    "round_robin": RoundRobin,
    "parent_linked": ParentLinked,
    "best_score": BestScore,
}


def resolve_session_strategy(strategy: object, seed: int = 0) -> SessionStrategy:
    if strategy is None or isinstance(strategy, str):
        name = strategy or "none"
        if name not in _BY_NAME:
            raise unknown("session strategy", name, _BY_NAME)
        return RandomStrategy(seed=seed) if name == "random" else _BY_NAME[name]()
    if isinstance(strategy, type):
        raise TypeError(f"session_strategy takes an instance: write {strategy.__name__}().")
    if not callable(getattr(strategy, "select", None)):
        raise TypeError(
            f"session_strategy must be one of {', '.join(_BY_NAME)}, or an object with select(ctx);"
            f" got {type(strategy).__name__}."
        )
    return strategy  # type: ignore[return-value]


def strategy_name(strategy: object) -> str:
    return next((name for name, kind in _BY_NAME.items() if type(strategy) is kind), type(strategy).__name__)
