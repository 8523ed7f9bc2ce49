"""The engine's end of the journal. Writes wait in memory until `commit`, which stores all of them or none."""

import time
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from gepa_tui import keys
from gepa_tui.journal import database
from gepa_tui.journal.codec import decode_command, encode
from gepa_tui.journal.commands import Command, Stop
from gepa_tui.journal.events import Event, Metered, RolloutStage
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.records import TurnRecord


class JournalWriter(JournalReader):
    """Only the holder of the run's lock makes one."""

    def __init__(self, folder: RunFolder) -> None:
        if not folder.journal.exists():
            database.create(folder.journal)
        super().__init__(folder)
        self._pending: list[tuple[str, tuple[Any, ...]]] = []
        self._seq: int = self._rows("SELECT coalesce(max(seq), 0) FROM events")[0][0]
        self._ends_on_meter = False
        # Rising across workers, so that a viewer that stays open sees the next worker's deltas.
        self._delta = time.time_ns() // 1000
        self._file = folder.journal.stat().st_ino
        self._write("DELETE FROM deltas")

    def _write(self, statement: str, *parameters: object) -> None:
        self._pending.append((statement, parameters))

    @property
    def has_pending(self) -> bool:
        return bool(self._pending)

    def commit(self) -> None:
        """After a failure, such as a full disk, the same writes can be committed again."""
        with self._database:
            for statement, writes in groupby(self._pending, key=lambda write: write[0]):
                self._database.executemany(statement, [parameters for _, parameters in writes])
        self._pending.clear()

    def is_in_place(self) -> bool:
        """SQLite goes on writing to a deleted file without complaint."""
        try:
            return self.folder.journal.stat().st_ino == self._file
        except OSError:
            return False

    def append(self, event: Event, at: float | None = None) -> None:
        is_meter = isinstance(event, Metered)
        if is_meter and self._ends_on_meter:
            self._write("DELETE FROM events WHERE seq = ?", self._seq)
        self._ends_on_meter = is_meter
        self._seq += 1
        self._write("INSERT INTO events VALUES (?, ?, ?)", self._seq, at or time.time(), encode(event))

    def add_turn(self, turn: int, record: TurnRecord) -> None:
        self._write("INSERT INTO turns VALUES (?, ?)", turn, encode(record))

    def add_delta(self, session: str, kind: str, text: str) -> None:
        self._delta += 1
        self._write("INSERT INTO deltas VALUES (?, ?, ?, ?)", self._delta, session, kind, encode(text))

    def drop_deltas(self, session: str) -> None:
        self._write("DELETE FROM deltas WHERE session = ?", session)

    def add_example(self, split: str, position: int, text: str) -> None:
        self._write("INSERT OR IGNORE INTO examples VALUES (?, ?, ?)", split, position, encode(text))

    def add_rollout(
        self,
        key: tuple[int, RolloutStage, int],
        example: int,
        score: float | None,
        shown: tuple[str, str],
        cache_key: str | None,
        pickle: bytes | None,
    ) -> None:
        """`key` is (proposal, stage, slot), and `shown` is (output, feedback)."""
        row = (*key, example, score, encode(shown), cache_key, pickle and keys.mask_bytes(pickle))
        self._pending.append(("INSERT OR REPLACE INTO rollouts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row))

    def stored_rollouts(self, proposal: int, stage: RolloutStage) -> Iterable[tuple[int, float | None, bytes | None]]:
        """(slot, score, pickle) of what has been committed."""
        return self._rows("SELECT slot, score, pickle FROM rollouts WHERE proposal = ? AND stage = ?", proposal, stage)

    def cached_rollout(self, cache_key: str) -> tuple[float | None, bytes | None] | None:
        rows = self._rows("SELECT score, pickle FROM rollouts WHERE cache_key = ? LIMIT 1", cache_key)
        return rows[0] if rows else None

    def save_checkpoint(self, name: str, pickle: bytes) -> None:
        self._write("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)", name, keys.mask_bytes(pickle))

    def checkpoint(self, name: str) -> bytes | None:
        rows = self._rows("SELECT pickle FROM checkpoints WHERE name = ?", name)
        return rows[0][0] if rows else None

    def forget_stops(self) -> None:
        """An order to stop that was left for a worker that has gone is not meant for the next."""
        self._write("DELETE FROM commands WHERE data = ?", encode(Stop()))
        self.commit()

    def commands(self, after: int) -> list[tuple[int, Command]]:
        rows = self._rows("SELECT id, data FROM commands WHERE id > ? ORDER BY id", after)
        return [(number, decode_command(data)) for number, data in rows]
