"""Runs blocking work away from the engine's loop."""

import asyncio
import contextlib
import contextvars
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_Work = tuple["asyncio.Future[Any]", Callable[[], Any]]


class Threads:
    """The threads are daemons, so a call that hangs blocks neither the run nor its exit.

    Work sees the context variables of the task that sent it. Cancelling the wait abandons the work.
    """

    def __init__(self) -> None:
        self._work: queue.SimpleQueue[_Work | None] = queue.SimpleQueue()
        self._callers_work: queue.SimpleQueue[_Work | None] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._started = 0

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        if not self._idle.acquire(blocking=False):
            self._started += 1
            threading.Thread(target=self._serve, name=f"gepa-tui-{self._started}", daemon=True).start()
        return await self._send(self._work, function, arguments)

    async def on_caller(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run on the thread that started the run, one call at a time."""
        return await self._send(self._callers_work, function, arguments)

    def _send(
        self, to: "queue.SimpleQueue[_Work | None]", function: Callable[..., T], arguments: tuple[Any, ...]
    ) -> "asyncio.Future[T]":
        future, context = asyncio.get_running_loop().create_future(), contextvars.copy_context()
        to.put((future, lambda: context.run(function, *arguments)))
        return future

    def _serve(self) -> None:
        while work := self._work.get():
            _perform(work, self._idle.release)
            del work

    def serve_as_caller(self) -> None:
        """Do the work of `on_caller` until `close`. Ctrl-C passes through."""
        while work := self._callers_work.get():
            _perform(work, lambda: None)

    def close(self) -> None:
        self._callers_work.put(None)
        for _ in range(self._started):
            self._work.put(None)


def _perform(work: _Work, before_reporting: Callable[[], None]) -> None:
    future, call = work
    result, error = None, None
    try:
        if not future.cancelled():
            result = call()
    except KeyboardInterrupt:
        raise
    except BaseException as raised:
        # SystemExit would end the loop, and a future cannot hold StopIteration.
        is_plain = isinstance(raised, Exception) and not isinstance(raised, StopIteration)
        error = raised if is_plain else RuntimeError(f"the call raised {raised!r}")
    before_reporting()
    with contextlib.suppress(RuntimeError):  # The run ended, and its loop closed, while this call went on.
        future.get_loop().call_soon_threadsafe(_settle, future, result, error)


def _settle(future: "asyncio.Future[Any]", result: Any, error: BaseException | None) -> None:
    if future.done():
        return
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)
