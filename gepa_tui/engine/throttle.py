"""Backs off from a provider that is failing, and recovers when it answers again."""

import asyncio
import math

from gepa_tui import display
from gepa_tui.engine.control import Control
from harnesses.errors import FailureKind, SessionError

WAITS = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 30.0, 30.0)
"""Between tries. Together they outlast an outage of a minute."""
_RETRIES: dict[FailureKind, int] = {"setup": 0, "auth": 2, "rate_limit": 14, "quota": 14}
_LONG_WAIT = 120.0
_UNKNOWN_QUOTA_WAIT = 900.0


class Throttle:
    def __init__(self, subject: str, control: Control) -> None:
        self._subject = subject
        self._control = control
        self._limit = math.inf
        self._is_waiting = False
        self._failures = 0
        self._wave = 0
        self.busy = 0

    @property
    def has_room(self) -> bool:
        return not self._is_waiting and self.busy + 1 <= self._limit

    def enter(self) -> int:
        """Returns a ticket for `failed`."""
        self.busy += 1
        return self._wave

    def leave(self) -> None:
        self.busy -= 1

    def succeeded(self) -> None:
        # After an outage the limit doubles with each wave of answers; near a rate limit that would only hit it again.
        self._limit += 1.0 if self._limit < 4 else 2 / self._limit
        self._failures = 0

    def failed(self, ticket: int, error: SessionError) -> float | None:
        """Returns the wait before the next try, or None where the run pauses or another call has set the wait."""
        if ticket != self._wave:  # Calls that were in flight together fail together, and count once.
            return None
        self._wave += 1
        self._failures += 1
        self._limit = max(1.0, min(self._limit, self.busy + 1) / 2) if error.kind == "rate_limit" else 1.0
        cause = f"{self._subject}: {display.one_line(str(error), 400).rstrip('.')}."
        wait = max(error.retry_after or 0.0, WAITS[min(self._failures, len(WAITS)) - 1])
        if self._failures > _RETRIES.get(error.kind, len(WAITS)):
            self._failures = 0
            self._control.fault(cause)
            return None
        if error.kind == "quota" or wait > _LONG_WAIT:
            self._control.wait_out(cause, _UNKNOWN_QUOTA_WAIT if error.retry_after is None else wait)
            return None
        self._is_waiting = True
        asyncio.get_running_loop().call_later(wait, self._end_wait)
        return wait

    def _end_wait(self) -> None:
        self._is_waiting = False
        self._control.notify()
