"""This folder's runs and task files, for the home screen. Reading them can be slow, so it happens on a thread."""

import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

from gepa_tui import display
from gepa_tui.errors import InputError
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.view import RunView
from gepa_tui.report.summary import summary_lines
from gepa_tui.ui import wording
from gepa_tui.ui.text import Span


@dataclass(frozen=True)
class RunCard:
    status: str
    summary: list[str]
    best: str = "-"
    gain: Span = ("", "")
    calls: str = "-"
    cost: str = "-"
    updated_at: float = 0.0


def _card(view: RunView) -> RunCard:
    objective = [view.started.objective] if view.started and view.started.objective else []
    return RunCard(
        view.status,
        objective + summary_lines(view),
        wording.val_score(view, view.best) if view.best else "-",
        wording.gain(view, view.best, view.candidates[0]) if view.best else ("", ""),
        f"{view.meter.calls:,}",
        display.dollars(view.cost_usd),
        view.updated_at,
    )


class Catalogue:
    """Keeps a card for each run, and a whole view only for those that are live."""

    def __init__(self) -> None:
        self._cards: dict[Path, tuple[int, RunCard]] = {}
        self._live: dict[Path, RunView] = {}

    def card(self, folder: RunFolder) -> RunCard:
        try:
            with JournalReader(folder) as journal:
                seq, card = self._cards.get(folder.path, (0, None))
                if card and folder.path not in self._live and next(journal.events(seq), None) is None:
                    return card
                journal.refresh(view := self._live.pop(folder.path, None) or RunView())
        except InputError as error:
            return RunCard("unreadable", [str(error)])
        if view.worker_is_live:
            self._live[folder.path] = view
        self._cards[folder.path] = view.seq, (card := _card(view))
        return card


def task_files() -> dict[Path, str]:
    """Each with its text."""
    found = {}
    for path in sorted(Path().glob("*.toml")):
        try:
            if {"candidate", "evaluator"} <= tomllib.loads(text := path.read_text(encoding="utf-8-sig")).keys():
                found[path] = text
        except (OSError, ValueError):
            continue
    return found


def delete(folder: RunFolder) -> None:
    try:
        lock = folder.claim()
        try:
            # Moved away first: a reader that opened the journal meanwhile would make new files beside it.
            with tempfile.TemporaryDirectory(prefix=".deleted-", dir=folder.path.parent) as waste:
                folder.path.rename(Path(waste, "run"))
        finally:
            lock.release()
    except OSError as error:
        raise InputError(f"Could not delete {folder.path.name}: {error}") from error
