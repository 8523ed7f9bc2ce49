"""A bounded number of turns at once, and a queue for the rest."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from harnesses.errors import SessionError
from harnesses.failures import NOTHING_BILLED
from harnesses.limits import POLL_SECONDS
from harnesses.turns import Watch


@dataclass(eq=False)
class Ticket:
    watch: Watch
    revoked: threading.Event = field(default_factory=threading.Event)

    @property
    def cancelled(self) -> bool:
        return self.watch.cancelled.is_set() or self.revoked.is_set()


class Pool:
    """First come, first served."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._tickets: list[Ticket] = []
        self._changed = threading.Condition()

    @contextmanager
    def admit(self, watch: Watch) -> Iterator[Ticket]:
        ticket = Ticket(watch)
        try:
            with self._changed:
                self._tickets.append(ticket)
                while not ticket.cancelled and self._tickets.index(ticket) >= self._size:
                    self._changed.wait(POLL_SECONDS)
            if ticket.cancelled:
                raise SessionError("cancelled", "The turn was cancelled", usage=NOTHING_BILLED)
            yield ticket
        finally:
            with self._changed:
                self._tickets.remove(ticket)
                self._changed.notify_all()

    def cancel_all(self) -> None:
        with self._changed:
            for ticket in self._tickets:
                ticket.revoked.set()
