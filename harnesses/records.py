"""Agents' native transcripts, kept with the run. A record holds one turn and names the record before it."""

import gzip
import json
import re
import uuid
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harnesses.turns import Content, Turn, parts_of, text_of

Entries = list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Transcript:
    """An agent's own entries for a conversation, up to and including the turn saved as `record`."""

    record: str
    entries: Entries


class RecordStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, before: Transcript | None, entries: Entries) -> str | None:
        """None if the disk refuses: the turn is paid for, and its conversation can go on as text."""
        record = uuid.uuid4().hex
        content = json.dumps({"before": before.record if before else None, "entries": entries})
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._path(record).write_bytes(gzip.compress(content.encode(), compresslevel=3))
        except OSError:
            return None
        return record

    def load(self, record: str) -> Transcript | None:
        """None if any part is missing or damaged."""
        turns: dict[str, Entries] = {}
        current = record
        try:
            while current is not None and current not in turns:
                content = json.loads(gzip.decompress(self._path(current).read_bytes()))
                turns[current], current = content["entries"], content["before"]
        except (OSError, EOFError, ValueError, KeyError, zlib.error):
            return None
        return Transcript(record, [entry for entries in reversed(turns.values()) for entry in entries])

    def _path(self, record: str) -> Path:
        if not re.fullmatch("[0-9a-f]{32}", record):
            raise ValueError(f"{record!r} is not the name of a record")
        return self._folder / f"{record}.json.gz"


def restate(history: Sequence[Turn], content: Content) -> Content:
    """One prompt that carries a history which the model has no native record of."""
    if not history:
        return content
    exchanges = "".join(
        f"<user>\n{text_of(turn.prompt)}\n</user>\n<assistant>\n{turn.reply}\n</assistant>\n" for turn in history
    )
    preface = f"Our conversation so far:\n<conversation>\n{exchanges}</conversation>\n\n"
    return preface + content if isinstance(content, str) else [*parts_of(preface), *content]
