"""The files of an export."""

from collections.abc import Iterable, Iterator

import msgspec

from gepa_tui.files import file_names
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.view import RunView
from gepa_tui.report import sheets
from gepa_tui.report.result import result_json
from gepa_tui.report.run_page import run_page


def exported(journal: JournalReader, view: RunView, form: str) -> dict[str, Iterable[bytes]]:
    """By relative path, and empty where the run has nothing of the kind yet. A live run is taken as `view` has it."""
    match form:
        case "text" if view.best:
            texts = view.best.components
            return {f"best/{file}": [texts[name].encode(errors="replace")] for name, file in file_names(texts).items()}
        case "json" if view.candidates:
            return {"result.json": [result_json(view)]}
        case "jsonl":
            return {"events.jsonl": _event_lines(journal, view)}
        case "csv":
            return {
                "candidates.csv": sheets.encode(sheets.candidate_rows(view)),
                "scores.csv": sheets.encode(sheets.score_rows(journal, view)),
            }
        case "html":
            return {"report.html": [run_page(view).encode()]}
    return {}


def _event_lines(journal: JournalReader, view: RunView) -> Iterator[bytes]:
    for seq, at, event in journal.events(until=view.seq):
        # The journal leaves out fields at their default, which a reader of this file could not know.
        fields = msgspec.structs.asdict(event)
        yield msgspec.json.encode({"seq": seq, "at": at, "event": type(event).__name__} | fields) + b"\n"
