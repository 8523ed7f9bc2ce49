"""The journal's SQLite file."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from gepa_tui.errors import InputError
from gepa_tui.journal.events import FORMAT_VERSION

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE events (seq INTEGER PRIMARY KEY, at REAL NOT NULL, data BLOB NOT NULL);
CREATE TABLE commands (id INTEGER PRIMARY KEY AUTOINCREMENT, data BLOB NOT NULL);
CREATE TABLE turns (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE deltas (id INTEGER PRIMARY KEY, session TEXT NOT NULL, kind TEXT NOT NULL, text BLOB NOT NULL);
CREATE TABLE examples (split TEXT, position INTEGER, text BLOB NOT NULL, PRIMARY KEY (split, position));
CREATE TABLE rollouts (
    proposal INTEGER NOT NULL, stage TEXT NOT NULL, slot INTEGER NOT NULL, example INTEGER NOT NULL,
    score REAL, shown BLOB NOT NULL, cache_key TEXT, pickle BLOB, UNIQUE (proposal, stage, slot)
);
CREATE INDEX cached_rollouts ON rollouts (cache_key) WHERE cache_key IS NOT NULL;
CREATE TABLE checkpoints (name TEXT PRIMARY KEY, pickle BLOB NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


@contextmanager
def readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_BUSY")):
            raise InputError(f"The journal {path} cannot be used: {error}. Is the disk full or read-only?") from error
        raise InputError(f"The journal {path} is damaged: {error}.") from error


def create(path: Path) -> None:
    """Built under another name, so that no viewer or crash ever meets half a journal."""
    draft = path.with_name(path.name + ".new")
    draft.unlink(missing_ok=True)
    draft.touch(mode=0o600)
    database = sqlite3.connect(draft)
    database.executescript(_SCHEMA)
    database.close()
    draft.rename(path)


def connect(path: Path) -> sqlite3.Connection:
    # In a read-only folder SQLite cannot make a write-ahead log, and `immutable` would ignore one that is there.
    read_only = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    mode = "mode=rw" if os.access(path.parent, os.W_OK) else read_only
    with readable(path):
        database = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, timeout=30, check_same_thread=False)
        database.execute("PRAGMA trusted_schema = OFF")
        # Commits then survive any crash of a process without waiting for the disk.
        database.execute("PRAGMA synchronous = NORMAL")
        (version,) = database.execute("PRAGMA user_version").fetchone()
    if version != FORMAT_VERSION:
        database.close()
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path.parent.name} was written by a newer gepa-tui (format {version}; this one reads"
                f" {FORMAT_VERSION}). Upgrade gepa-tui to open it."
            )
        raise InputError(f"The journal {path} is damaged: it has no format version.")
    return database
