"""Runs async evaluators on a loop of their own, so that one that blocks cannot stall the engine.

All calls share the loop, because the clients and semaphores that they share belong to one.
"""

import asyncio
import contextlib
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from harnesses.errors import SessionError

T = TypeVar("T")
_BLOCKED_AFTER_SECONDS = 0.5


class _Visit:
    """One call's stay on one loop."""

    def __init__(self, start: Callable[[], Awaitable[Any]]) -> None:
        self.start = start
        self.started: Future[float] = Future()
        self.result: Future[Any] = Future()
        self.task: asyncio.Task[Any] | None = None
        self.stranded: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        if not self.started.set_running_or_notify_cancel():
            return
        self.task = asyncio.current_task()
        self.started.set_result(time.monotonic())
        # At once: a task's own result is passed on in a later turn of the loop, which a neighbour may block.
        try:
            self.result.set_result(await self.start())
        finally:
            self.result.cancel()


class SideLoop:
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._visits: set[_Visit] = set()

    async def run(self, start: Callable[[], Awaitable[T]], timeout: float | None) -> T:
        """The timeout counts from the call's start, which a blocking neighbour may delay."""
        loop, visit = self._running_loop(), _Visit(start)
        result, scheduled = asyncio.wrap_future(visit.result), asyncio.run_coroutine_threadsafe(visit.run(), loop)
        self._visits.add(visit)
        try:
            await self._wait(loop, visit, result, timeout)
            if result.cancelled():
                raise RuntimeError("The evaluator raised CancelledError.")
            if result.done():
                answer: T = result.result()
                return answer
            if not visit.started.cancel():
                raise SessionError("unavailable", "Another evaluation blocked the event loop of this one")
        finally:
            self._visits.discard(visit)
            scheduled.cancel()
        return await self.run(start, timeout)

    async def _wait(
        self, loop: asyncio.AbstractEventLoop, visit: _Visit, result: asyncio.Future[Any], timeout: float | None
    ) -> None:
        patience, ends = timeout, [result, visit.stranded]
        while not (await asyncio.wait(ends, timeout=patience, return_when=asyncio.FIRST_COMPLETED))[0]:
            assert timeout is not None
            patience = visit.started.result() + timeout - time.monotonic() if visit.started.done() else timeout
            if patience > 0:
                continue
            is_blocked = not await _answers(loop)
            if result.done() or visit.stranded.done():
                return
            blocker = asyncio.current_task(loop)
            if is_blocked and any(blocker is other.task for other in self._visits - {visit} if other.task):
                continue
            if is_blocked:
                self._abandon()
            raise TimeoutError

    def _running_loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=[self._loop], name="gepa-tui-async", daemon=True).start()
        return self._loop

    def _abandon(self) -> None:
        for visit in self._visits:
            visit.stranded.set_result(None)
        self._visits.clear()
        self.close()

    def close(self) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._loop = None


async def _answers(loop: asyncio.AbstractEventLoop) -> bool:
    ping = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop))
    return bool((await asyncio.wait([ping], timeout=_BLOCKED_AFTER_SECONDS))[0])


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with contextlib.suppress(RuntimeError), asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()
