"""Whether the run may spend: pausing, stepping and ending."""

import asyncio
import time
from collections.abc import Callable

from gepa_tui.engine.recorder import Recorder
from gepa_tui.journal import events as e


class SearchOver(Exception):
    """A good end: a limit was reached, or there is nothing left to find."""


class Control:
    def __init__(self, recorder: Recorder, attended: bool) -> None:
        self._recorder = recorder
        self._attended = attended
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._seconds = recorder.view.meter.seconds
        self._running_since: float | None = self._loop.time()
        self.paused_since = 0.0
        self.stepping = False
        self.on_change: list[Callable[[], None]] = []
        self.ending: asyncio.Future[e.RunEnded] = self._loop.create_future()
        self.finish_reason: str | None = None
        """Set to end the search early and go on to the held-out scores."""
        self.error: BaseException | None = None

    @property
    def is_running(self) -> bool:
        return self._running_since is not None and not self._recorder.is_blocked and not self.ending.done()

    @property
    def seconds(self) -> float:
        """Paused time does not count."""
        return self._seconds + (0.0 if self._running_since is None else self._loop.time() - self._running_since)

    def notify(self) -> None:
        """Something that others wait for may have changed."""
        self._changed.set()
        self._changed.clear()
        for listener in self.on_change:
            listener()

    async def next_change(self) -> None:
        await self._changed.wait()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self.next_change()

    async def running(self) -> None:
        await self.until(lambda: self.is_running)

    def pause(self, reason: str, by: e.Actor, wait: float | None = None) -> None:
        self._seconds, self._running_since, self.stepping = self.seconds, None, False
        self.paused_since = self._loop.time()
        event = e.Paused(reason, by, None if wait is None else time.time() + wait)
        self._recorder.emit(event)
        if wait is not None:
            self._loop.call_later(wait, lambda: self.carry_on() if self._recorder.view.pause is event else None)

    def carry_on(self) -> None:
        if self._running_since is None and not self.ending.done():
            self._running_since = self._loop.time()
            self._recorder.take_ballast()
            self._recorder.emit(e.Continued())
            self.notify()

    def wait_out(self, reason: str, seconds: float) -> None:
        if self._running_since is not None:
            until = time.strftime("%a %H:%M", time.localtime(time.time() + seconds))
            self.pause(f"{reason} The run goes on by itself at {until}.", "engine", seconds)

    def fault(self, reason: str) -> None:
        """Something that only the user can mend: wait for them if they are there."""
        if self.ending.done():
            return
        if self._attended:
            self.pause(reason, "engine")
        else:
            self.end("failed", reason)

    def finish(self, reason: str) -> None:
        self.finish_reason = self.finish_reason or reason
        self.notify()

    def end(self, status: e.Ending, reason: str, error: BaseException | None = None) -> None:
        if not self.ending.done():
            self.error = error
            self.ending.set_result(e.RunEnded(status, reason))
            self.notify()
