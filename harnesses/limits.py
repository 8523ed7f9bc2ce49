"""What ends a turn early, the same for every harness."""

import math
import queue
import threading
import time
from typing import TypeVar

from harnesses.errors import SessionError
from harnesses.turns import Delta, Watch

DEFAULT_TIMEOUT = 600.0
MAX_OUTPUT_CHARACTERS = 2_000_000
POLL_SECONDS = 0.05

Item = TypeVar("Item")


class TurnLimits:
    """One turn's deadline, cancellation and output cap. Each method raises `SessionError` once one is reached."""

    def __init__(self, watch: Watch, timeout: float | None, revoked: threading.Event | None = None) -> None:
        self._watch = watch
        self._cancellations = [watch.cancelled, *([revoked] if revoked else [])]
        self._characters = 0
        self.set_clock(timeout)

    def set_clock(self, timeout: float | None) -> None:
        self._timeout = math.inf if timeout is None else timeout
        self._started = time.monotonic()

    def check(self) -> None:
        if any(event.is_set() for event in self._cancellations):
            raise SessionError("cancelled", "The turn was cancelled")
        if time.monotonic() - self._started > self._timeout:
            raise SessionError("timeout", f"No complete reply within {self._timeout:g} s")

    def show(self, delta: Delta) -> None:
        self._characters += len(delta.text)
        if self._characters > MAX_OUTPUT_CHARACTERS:
            raise SessionError("runaway", f"The reply passed {MAX_OUTPUT_CHARACTERS:,} characters")
        self._watch.on_delta(delta)

    def next_from(self, inbox: "queue.Queue[Item]") -> Item:
        while True:
            self.check()
            try:
                return inbox.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
