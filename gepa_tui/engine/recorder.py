"""The engine's one way to change its state: an event goes to the journal and to the engine's own view."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import Callable

from gepa_tui.journal.events import Event
from gepa_tui.journal.writer import JournalWriter

_BALLAST_BYTES = 1 << 20


class Recorder:
    """Whatever is emitted between two awaits is committed together, so a crash never splits it."""

    def __init__(self, journal: JournalWriter, durable: bool) -> None:
        self.journal = journal
        self.view = journal.view()
        self.durable = durable
        """False for a run with no folder of its own, which nobody can resume."""
        self.before_commit: list[Callable[[], None]] = []
        self.on_write_error: Callable[[str], None] = lambda reason: None
        self.is_blocked = False
        self._scheduled = False
        self._ballast = journal.folder.path / "journal.db.ballast"

    def emit(self, event: Event) -> None:
        at = time.time()
        self.journal.append(event, at)
        self.view.apply(event, at)
        self.commit_soon()

    def commit_soon(self) -> None:
        if not self._scheduled:
            self._scheduled = True
            asyncio.get_running_loop().call_soon(lambda: self._scheduled and self.commit())

    def commit(self) -> bool:
        """Paid work starts only after this has returned True."""
        self._scheduled = True
        for prepare in self.before_commit:
            prepare()
        self._scheduled = False
        try:
            self.journal.commit()
        except sqlite3.DatabaseError as error:
            if not self.is_blocked:
                self.is_blocked = True
                self.drop_ballast()
                self.on_write_error(f"The journal cannot be written: {error}.")
            return False
        self.is_blocked = False
        return True

    def take_ballast(self) -> None:
        """Space to give up when the disk fills, so that the calls in flight and the pause can still be recorded."""
        if self.durable:
            with contextlib.suppress(OSError):
                self._ballast.write_bytes(bytes(_BALLAST_BYTES))

    def drop_ballast(self) -> None:
        with contextlib.suppress(OSError):
            self._ballast.unlink()
