"""Running a blocking call so that its caller can walk away from it."""

import contextvars
import queue
import threading
from collections.abc import Callable, Generator
from contextlib import closing

from harnesses.limits import TurnLimits
from harnesses.turns import Delta, Turn, Watch

Steps = Generator[Delta | Turn, None, None]
"""A turn as it happens: any number of deltas, then the finished turn."""


def relay(start: Callable[[], Steps], watch: Watch, timeout: float | None) -> Turn:
    """A blocked read cannot be interrupted, so it happens on a thread, which ends at the first step nobody wants."""
    limits = TurnLimits(watch, timeout)
    limits.check()
    inbox: queue.Queue[Delta | Turn | BaseException] = queue.Queue()
    abandoned = threading.Event()

    def produce() -> None:
        try:
            with closing(start()) as steps:
                for step in steps:
                    if abandoned.is_set():
                        return
                    inbox.put(step)
        except BaseException as error:
            inbox.put(error)

    threading.Thread(target=contextvars.copy_context().run, args=(produce,), name="turn", daemon=True).start()
    try:
        while isinstance(step := limits.next_from(inbox), Delta):
            limits.show(step)
    finally:
        abandoned.set()
    if isinstance(step, BaseException):
        raise step
    return step
