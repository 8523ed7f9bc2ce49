"""`gepa-tui show`."""

from typing import Annotated

import typer

from gepa_tui import display
from gepa_tui.cli.running import RunName
from gepa_tui.errors import InputError


def show(
    run: RunName = "last", as_json: Annotated[bool, typer.Option("--json", help="Everything, as JSON.")] = False
) -> None:
    """Summarise a run."""
    import json

    from gepa_tui.journal.folder import RunFolder
    from gepa_tui.journal.reader import JournalReader
    from gepa_tui.journal.summary import summary_json
    from gepa_tui.report.summary import summary_lines

    with JournalReader(RunFolder.find(run)) as journal:
        view = journal.view()
    if as_json:
        print(json.dumps(summary_json(view)))
        return
    print("\n".join(summary_lines(view)))
    for name, text in view.best.components.items() if view.best else ():
        print(display.sanitise(f"\n--- {name} ---\n{text.rstrip()}"))


def list_runs() -> None:
    from gepa_tui.journal.folder import RunFolder
    from gepa_tui.journal.reader import JournalReader

    folders = RunFolder.all()
    for folder in folders:
        try:
            with JournalReader(folder) as journal:
                view = journal.view()
            best = display.score(view.val_score(view.best) if view.best else None)
            state = f"{view.status:<9} best {best}  cost {display.dollars(view.cost_usd)}"
        except InputError as error:
            state = str(error)
        print(display.sanitise(f"{folder.path.name:<36} {state}"))
    if not folders:
        print("No runs in this folder yet. Try `gepa-tui demo`, or see `gepa-tui --help`.")
