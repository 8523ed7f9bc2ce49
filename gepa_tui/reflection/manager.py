"""Which session makes each proposal. There is no current session: `select` returns one, and it travels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from gepa_tui.reflection.strategies import SessionContext, SessionRecord, SessionStrategy, resolve_session_strategy
from harnesses.session import Session


class SessionManager:
    def __init__(self, create: Callable[[], Session], strategy: SessionStrategy | str) -> None:
        self.create = create
        self.strategy = resolve_session_strategy(strategy)
        self.iteration = 0
        self._store: dict[int | str, SessionRecord] = {}
        self._lent: list[Session] = []

    @property
    def sessions(self) -> Mapping[int | str, SessionRecord]:
        return MappingProxyType(self._store.copy())

    def select(self, parent_candidate_idx: int | None = None) -> Session:
        """A session that is the caller's alone until `observe`. One that is already lent out is forked."""
        session = self.strategy.select(SessionContext(parent_candidate_idx, self.iteration, self.sessions, self.create))
        if not is_session(session):
            raise TypeError(
                f"{type(self.strategy).__name__}.select returned {type(session).__name__}, not a Session (send, fork,"
                " reset, session_id, history). Return ctx.create(), or a fork or reset of a record's session."
            )
        self.iteration += 1
        return self.lend(session.fork() if self._is_lent(session) else session)

    def lend(self, session: Session) -> Session:
        if not self._is_lent(session):
            self._lent.append(session)
        return session

    def _is_lent(self, session: Session) -> bool:
        return any(session is lent for lent in self._lent)

    def observe(
        self,
        candidate_idx: int | str | None,
        accepted: bool,
        val_score: float | None = None,
        session: Session | None = None,
    ) -> None:
        """Record how a proposal ended. `session` may be left out while only one is lent."""
        if session is None:
            if len(self._lent) != 1:
                raise ValueError(f"{len(self._lent)} sessions are in use: pass observe() the one that select() gave.")
            session = self._lent[0]
        self._lent = [lent for lent in self._lent if lent is not session]
        if accepted and candidate_idx is not None:
            self._store[candidate_idx] = SessionRecord(session, val_score)

    def record(self, candidate_idx: int | str) -> SessionRecord | None:
        return self._store.get(candidate_idx)

    def forget(self, candidate_idx: int | str) -> None:
        self._store.pop(candidate_idx, None)


def is_session(thing: object) -> bool:
    # Not isinstance(thing, Session), which on Python 3.11 builds the whole history to see that there is one.
    members = ("send", "fork", "reset", "session_id", "history")
    return all(hasattr(type(thing), member) or hasattr(thing, member) for member in members)


def make_session_lm(session: Session) -> Callable[[Any], str]:
    """A gepa language model whose every call is a turn of this session."""
    if not is_session(session):
        raise TypeError(f"make_session_lm takes a Session, not {type(session).__name__}.")
    return SessionLM(session)


@dataclass(frozen=True)
class SessionLM:
    session: Session

    def __call__(self, prompt: str | list[dict[str, Any]]) -> str:
        return self.session.send(prompt if isinstance(prompt, str) else as_one_turn(prompt))


def as_one_turn(messages: list[dict[str, Any]]) -> Any:
    """Chat messages as the content of one user turn, images included."""
    contents = [message["content"] for message in messages]
    if all(isinstance(content, str) for content in contents):
        return "\n\n".join(contents)
    return [part for each in contents for part in ([{"type": "text", "text": each}] if isinstance(each, str) else each)]
