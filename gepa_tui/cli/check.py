"""`gepa-tui check`."""

from pathlib import Path
from typing import Annotated

import typer

from gepa_tui import display, keys
from gepa_tui.cli.running import Overrides, Reflector

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def check(
    task: Annotated[Path, typer.Argument(help="A task file.")] = Path("task.toml"),
    overrides: Overrides = None,
    reflector: Reflector = None,
) -> None:
    """Try a task once, and say what its budget buys. It evaluates one example and asks each reflector once."""
    from gepa_tui.task.checking import check_task
    from gepa_tui.task.spec import read_task

    has_failed = False
    for finding in check_task(read_task(str(task), overrides or [], reflector)):
        has_failed |= finding.level == "failed"
        mark = typer.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
        typer.echo(f"{mark}{finding.subject:11}{display.one_line(keys.mask(finding.text), 500)}")
        for label, text in finding.details.items():
            if text:
                typer.echo(f"{'':19}{label}: {display.one_line(keys.mask(text), 300)}")
    if has_failed:
        raise typer.Exit(1)
