"""Reads a journal, live or finished. It decodes JSON and nothing else."""

from collections.abc import Iterator
from typing import Any, Self

import msgspec

from gepa_tui.journal import database
from gepa_tui.journal.codec import decode_event, encode
from gepa_tui.journal.commands import Command
from gepa_tui.journal.events import Event, RolloutStage
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.records import RolloutRecord, TurnRecord
from gepa_tui.journal.view import RunView


class JournalReader:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self._database = database.connect(folder.journal)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        with database.readable(self.folder.journal):
            return self._database.execute(query, parameters).fetchall()

    def events(self, after: int = 0, until: int | None = None) -> Iterator[tuple[int, float, Event]]:
        """(sequence number, time, event), in order. The numbers rise, with gaps."""
        query = "SELECT seq, at, data FROM events WHERE seq > ? AND seq <= coalesce(?, seq) ORDER BY seq"
        with database.readable(self.folder.journal):
            for seq, at, data in self._database.execute(query, (after, until)):
                yield seq, at, decode_event(data)

    def view(self, until: int | None = None) -> RunView:
        """The run as it is now or, for replay, as it was at an event."""
        view = RunView()
        self.refresh(view, until)
        return view

    def refresh(self, view: RunView, until: int | None = None) -> list[Event]:
        """Bring `view` up to date, and return what happened since it was last refreshed."""
        # Asked on both sides of the read: a worker that starts or ends in between has not crashed.
        was_live = self.folder.is_live()
        events = []
        for seq, at, event in self.events(view.seq, until):
            view.apply(event, at)
            view.seq = seq
            events.append(event)
        view.worker_is_live = until is not None or was_live or self.folder.is_live()
        return events

    def deltas(self, after: int = 0) -> list[tuple[int, str, str, str]]:
        """(id, session, kind, text) of the turns in flight. A turn's deltas are removed when it ends or fails."""
        rows = self._rows("SELECT id, session, kind, text FROM deltas WHERE id > ? ORDER BY id", after)
        return [(number, session, kind, msgspec.json.decode(text)) for number, session, kind, text in rows]

    def turn(self, turn: int) -> TurnRecord:
        with database.readable(self.folder.journal):
            rows = self._rows("SELECT data FROM turns WHERE id = ?", turn)
            return msgspec.json.decode(rows[0][0] if rows else b"", type=TurnRecord)

    def example(self, split: str, position: int) -> str:
        """An example of the `train`, `val` or `test` split as text, once it has been evaluated."""
        rows = self._rows("SELECT text FROM examples WHERE split = ? AND position = ?", split, position)
        return msgspec.json.decode(rows[0][0], type=str) if rows else ""

    def rollouts(self, proposal: int, stage: RolloutStage, example: int | None = None) -> list[RolloutRecord]:
        query = """SELECT example, score, shown FROM rollouts
                   WHERE proposal = ? AND stage = ? AND example = coalesce(?, example) ORDER BY slot"""
        return [
            RolloutRecord(proposal, stage, position, score, *msgspec.json.decode(shown))
            for position, score, shown in self._rows(query, proposal, stage, example)
        ]

    def scores(self, proposal: int, stage: RolloutStage) -> list[tuple[int, float | None]]:
        """(example, score) of what has been evaluated so far."""
        query = "SELECT example, score FROM rollouts WHERE proposal = ? AND stage = ? ORDER BY slot"
        return self._rows(query, proposal, stage)

    def submit(self, command: Command) -> int:
        """Queue a command for the engine, now or when it next runs. `RunView.answers` gets its answer by this id."""
        with database.readable(self.folder.journal), self._database:
            number = self._database.execute("INSERT INTO commands (data) VALUES (?)", (encode(command),)).lastrowid
        assert number is not None
        return number
