"""`gepa-tui init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from gepa_tui import display
from gepa_tui.cli.running import Reflector
from gepa_tui.errors import InputError


def init(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Data, and the prompt or code to improve. Default: this folder's data.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The model that the prompt is for, by its litellm name.")] = None,
    api_base: Annotated[str | None, typer.Option(help="That model's address, if it is your own server.")] = None,
    command: Annotated[str | None, typer.Option(help="Score with this command instead of a model.")] = None,
    minimise: Annotated[bool, typer.Option("--minimise", help="A lower score is better.")] = False,
    inputs: Annotated[list[str] | None, typer.Option("--input", help="An input column. May be repeated.")] = None,
    answer: Annotated[str | None, typer.Option(help="The column of right answers.")] = None,
    metric: Annotated[str | None, typer.Option(help="exact, label, numeric, contains, regex, json or judge.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The spreadsheet's sheet, if it has several.")] = None,
    reflector: Reflector = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The task file to write.")] = Path("task.toml"),
    force: Annotated[bool, typer.Option("--force", help="Overwrite it.")] = False,
) -> None:
    """Write a task file from your own files. Give a prompt and a spreadsheet, or a file and a command."""
    from gepa_tui.task.drafting import TaskDraft
    from gepa_tui.task.forecast import forecast_from_list_prices
    from gepa_tui.task.inference import complete

    if output.exists() and not force:
        raise InputError(f"{output} exists. Choose another name with --output, or overwrite it with --force.")
    given = {"model": model, "api_base": api_base, "command": command, "metric": metric, "answer": answer}
    draft = TaskDraft(input=inputs or [], minimise=minimise, sheet=sheet, **given)  # type: ignore[arg-type]
    complete(draft, files or [], reflector, output.absolute().parent)
    buys = forecast_from_list_prices(draft.task(output))
    draft.save(output, overwrite=force)
    chosen = {
        "improves": ", ".join(map(str, draft.candidate.values())) or "a first prompt, written in the task file",
        "input": ", ".join(draft.input),
        "answer": draft.answer,
        "scored by": draft.command or draft.python or f"{draft.model}, with the {draft.metric} metric",
        "reflector": draft.reflector,
        "budget": str(buys),
    }
    typer.echo(f"Wrote {output}. Read it over: the choices are guesses.")
    for name, value in chosen.items():
        if value:
            typer.echo(f"  {name:10} {display.one_line(value, 200)}")
    path = shlex.quote(str(output))
    typer.echo(f"Next: gepa-tui check {path}, then gepa-tui run {path}")
