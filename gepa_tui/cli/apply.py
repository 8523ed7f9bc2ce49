"""`gepa-tui apply`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gepa_tui import display
from gepa_tui.cli.consent import require_consent
from gepa_tui.cli.running import RunName
from gepa_tui.errors import InputError

if TYPE_CHECKING:
    from gepa_tui.journal.entities import Candidate
    from gepa_tui.journal.folder import RunFolder
    from gepa_tui.journal.view import RunView
    from gepa_tui.report.applying import Change

_MARKS = {"same": (" ", None), "removed": ("-", "red"), "added": ("+", "green")}


def apply(
    run: RunName = "last",
    candidate: Annotated[
        str | None, typer.Option(metavar="cN", help="Another than the best. c0 puts the seed back.")
    ] = None,
    to: Annotated[
        list[str] | None,
        typer.Option(metavar="[COMPONENT=]FILE", help="Write here instead. Inline text needs it. Can be repeated."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Write the best candidate to the files that it came from. It shows the diff first, and asks."""
    from gepa_tui.journal.folder import RunFolder
    from gepa_tui.journal.reader import JournalReader
    from gepa_tui.report import applying

    with JournalReader(folder := RunFolder.find(run)) as journal:
        view = journal.view()
    chosen = applying.choose(view, candidate)
    if chosen.index == 0 and candidate is None and not to:
        print("No candidate has beaten the seed, so there is nothing to apply.")
        return
    destinations = applying.read_destinations(view, chosen, to or [])
    _spare_the_task(folder, destinations.values())
    if not (changes := applying.plan(view, chosen, destinations)):
        print(f"Nothing to write: the text of c{chosen.index} is there already.")
        return
    for change in changes:
        _print_diff(change)
    print("\n".join(_standing(view, chosen)))
    paths = " and ".join(_plain(change.path) for change in changes)
    if not yes:
        require_consent(f"Write c{chosen.index} to {paths}?", "--yes")
    applying.carry_out(changes)
    print(f"Wrote c{chosen.index} to {paths}.")


def _spare_the_task(folder: "RunFolder", paths: Iterable[Path]) -> None:
    from gepa_tui.journal.launcher import read_launch

    task = Path(read_launch(folder).target) if folder.launch.exists() else None
    for path in paths:
        if task and task.exists() and path.exists() and path.samefile(task):
            raise InputError(f"{path} is the task itself, and --to would replace all of it. Name a new file.")


def _plain(name: object) -> str:
    """On one line, so that a name from someone else's run cannot pass for more of our output."""
    return display.sanitise(str(name)).replace("\n", "\\n")


def _print_diff(change: "Change") -> None:
    from gepa_tui import diffs

    remark = " (a new file)" if change.old is None else ""
    remark += f" (by the link {_plain(change.named)})" if change.named.is_symlink() else ""
    typer.secho(f"{_plain(change.component)} -> {_plain(change.path)}{remark}", bold=True)
    for hunk in diffs.hunks(diffs.diff(change.old_text, change.new_text)):
        typer.secho(f"@@ line {hunk[0].number}", fg="cyan")
        for line in hunk:
            sign, colour = _MARKS[line.kind]
            pieces = [(f"{sign} ", False), *line.pieces]
            typer.echo("".join(typer.style(display.sanitise(text), colour, reverse=new) for text, new in pieces))
    print()


def _standing(view: "RunView", chosen: "Candidate") -> Iterator[str]:
    from gepa_tui.journal.verdict import held_out

    score, seed = (display.score(view.val_score(each)) for each in (chosen, view.candidates[0]))
    yield f"Validation: c{chosen.index} scores {score}" + (f"; the seed scores {seed}." if chosen.index else ".")
    if (verdict := held_out(view)) and chosen is view.best:
        yield str(verdict)
    elif chosen.index not in view.held_out:
        yield f"c{chosen.index} has no held-out score, and validation flatters a candidate that was chosen on it."
    if chosen.excluded:
        yield f"c{chosen.index} was excluded from this run."
    if view.status in ("running", "paused"):
        yield f"The run is still {view.status}, and may find a better one."
    if chosen.index and view.started and view.started.sources:
        yield "Once a file of its seed has changed, a run cannot be resumed. --candidate c0 puts the seed back."
