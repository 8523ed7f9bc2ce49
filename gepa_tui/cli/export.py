"""`gepa-tui export`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gepa_tui import display
from gepa_tui.cli.consent import require_consent
from gepa_tui.cli.running import RunName
from gepa_tui.errors import InputError


class Format(StrEnum):
    text = "text"
    json = "json"
    jsonl = "jsonl"
    csv = "csv"
    html = "html"


_CONTENTS = {
    Format.text: "The best text",
    Format.json: "gepa's result",
    Format.jsonl: "Every event",
    Format.csv: "The scores",
    Format.html: "The report",
}


def export(
    run: RunName = "last",
    to: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Default: RUN-export, in this folder.")] = None,
    only: Annotated[
        list[Format] | None,
        typer.Option("--format", help="Only the best text, gepa's result, the events, the scores or the report."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files without asking.")] = False,
) -> None:
    """Write a run's results to a folder. They are the best text, gepa's JSON, events, scores and an HTML report."""
    from gepa_tui.journal.folder import RunFolder
    from gepa_tui.journal.reader import JournalReader
    from gepa_tui.report.exporting import exported
    from gepa_tui.report.saving import save_all

    with JournalReader(RunFolder.find(run)) as journal:
        view, folder = journal.view(), to or Path(f"{journal.folder.path.resolve().name}-export")
        if not view.started:
            raise InputError(f"The run has not started, so there is nothing to export. {view.refusal or ''}".strip())
        files = {form: exported(journal, view, form) for form in only or Format}
        if not any(files.values()):
            raise InputError("The run has no best candidate yet.")
        contents = {folder / name: chunks for each in files.values() for name, chunks in each.items()}
        _clear_the_way(folder, list(contents), force)
        save_all(contents)
    for form, names in files.items():
        paths = ", ".join(str(folder / name) for name in names) or "none yet"
        print(display.sanitise(f"{_CONTENTS[form] + ':':<15} {paths}"))
    if view.status != "finished":
        print(f"The run is unfinished ({view.status}), and this is what it has so far.")


def _clear_the_way(folder: Path, paths: list[Path], force: bool) -> None:
    for path in paths:
        if blocked := [parent for parent in path.parents if parent.exists() and not parent.is_dir()]:
            raise InputError(f"{blocked[0]} is a file, and the export needs a folder there. Choose another with --to.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file, and is in the way. Choose another folder with --to.")
    if not force and (taken := [str(path.relative_to(folder)) for path in paths if os.path.lexists(path)]):
        require_consent(display.sanitise(f"Overwrite {', '.join(taken)} in {folder}?"), "--force")
