"""Gives a proposer's blocking code its proposal's session, whether or not that code knows of sessions."""

import asyncio
import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future, wait
from contextvars import ContextVar
from typing import Any, TypeVar

from gepa_tui.engine.budget import OutOfBudget
from gepa_tui.reflection.manager import as_one_turn
from gepa_tui.reflection.proposer import Dialogue
from gepa_tui.reflection.replies import Truncated
from harnesses.errors import SessionError
from harnesses.session import Conversation
from harnesses.turns import Content, Turn

T = TypeVar("T")
_ROUTED_METHODS = ("__call__", "send", "create_session")

_bound: ContextVar[tuple["Line", Sequence[Any], bool] | None] = ContextVar("bound", default=None)
_patching = threading.Lock()


class LoopCaller:
    """Lets blocking code wait for the engine's loop. Make and close it on that loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: set[Future[Any]] = set()
        self._is_closed = False

    def call(self, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        async def unbound() -> T:
            _bound.set(None)  # The harness may call the very object that was routed here.
            if self._is_closed:
                raise asyncio.CancelledError
            return await start()

        if not self._is_closed:
            self._waiting.add(future := asyncio.run_coroutine_threadsafe(unbound(), self._loop))
            while not future.done() and not self._loop.is_closed():
                wait([future], timeout=0.25)
            self._waiting.discard(future)
            if future.done() and not future.cancelled():
                return future.result()
        raise SessionError("cancelled", "The proposal has ended")

    def close(self) -> None:
        self._is_closed = True
        for future in self._waiting.copy():
            future.cancel()


class Line(LoopCaller):
    """A dialogue, as other threads may use it."""

    def __init__(self, dialogue: Dialogue) -> None:
        super().__init__()
        self.dialogue = dialogue
        self._has_spoken = False
        self.failure: Exception | None = None
        """Kept because the proposer may swallow or rewrap it."""

    def ask(self, content: Content, *, follow_up: bool = False) -> Turn:
        try:
            turn = self.call(lambda: self.dialogue.ask(content, follow_up=follow_up))
            if turn.truncated:
                raise Truncated
        except Exception as error:
            self.failure = self.failure if isinstance(self.failure, OutOfBudget) else error
            raise
        self._has_spoken = True
        return turn

    def reflection_lm(self, prompt: str | list[dict[str, Any]]) -> str:
        return self.ask(prompt if isinstance(prompt, str) else as_one_turn(prompt)).reply

    def send(self, content: Content) -> str:
        return self.ask(content, follow_up=self._has_spoken).reply

    def select(self, parent_candidate_idx: int | None) -> None:
        async def move() -> None:
            self.dialogue.select(parent_candidate_idx)

        self.call(move)
        self._has_spoken = False

    def session(self) -> Conversation:
        async def read() -> Conversation:
            return self.dialogue.session

        return self.call(read)


class ProposalSession:
    """The `session` that a proposer asks for. Its forks and resets are the proposer's own, outside the run."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self.send = line.send

    def fork(self) -> Conversation:
        return self._line.session().fork()

    def reset(self) -> Conversation:
        return self._line.session().reset()

    @property
    def session_id(self) -> str:
        return self._line.session().session_id

    @property
    def history(self) -> list[dict[str, Any]]:
        return self._line.session().history


class ProposalSessions:
    """The `session_manager` that a proposer asks for."""

    def __init__(self, line: Line) -> None:
        self._line = line

    def select(self, parent_candidate_idx: int | None = None) -> ProposalSession:
        """The strategy's choice for that candidate, which the proposal moves to. By default, for its own parent."""
        if parent_candidate_idx is not None:
            self._line.select(parent_candidate_idx)
        return ProposalSession(self._line)


def is_routable(model: Any) -> bool:
    return any(inspect.isfunction(getattr(type(model), name, None)) for name in _ROUTED_METHODS)


@contextlib.contextmanager
def routing(models: Sequence[Any], line: Line, flattens: bool) -> Iterator[None]:
    """In this context, a call on one of these very objects is a turn on `line`.

    A turn has no roles, so a call with several messages stays the proposer's own unless it `flattens`.
    """
    for model in models:
        _patch(type(model))
    token = _bound.set((line, models, flattens))
    try:
        yield
    finally:
        _bound.reset(token)


def _patch(kind: type) -> None:
    """For good: outside `routing`, and for every other instance, the methods do what they did."""
    with _patching:
        for name in _ROUTED_METHODS:
            method = inspect.getattr_static(kind, name, None)
            if inspect.isfunction(method) and not hasattr(method, "is_routed"):
                setattr(kind, name, _routed(name, method))


def _routed(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def routed(self: Any, *arguments: Any, **keywords: Any) -> Any:
        return _route(name, method, self, arguments, keywords)

    vars(routed)["is_routed"] = True
    return routed


def _route(name: str, method: Callable[..., Any], model: Any, arguments: Any, keywords: Any) -> Any:
    """Apart from `routed`, which is pickled with a script's class and so must not refer to a context variable."""
    bound = _bound.get()
    if bound and any(model is each for each in bound[1]):
        line, _, flattens = bound
        if name == "create_session":
            return ProposalSession(line)
        if len(arguments) == 1 and not keywords and isinstance(prompt := arguments[0], str | list):
            if name == "send":
                return line.send(prompt)
            if isinstance(prompt, str) or len(prompt) == 1 or flattens:
                return line.reflection_lm(prompt)
    return method(model, *arguments, **keywords)
