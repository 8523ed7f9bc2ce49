"""The `gepa-tui` command. Each subcommand imports what it needs when it runs, so that the others start quickly."""

import io
import sys

import typer

from gepa_tui import display, keys
from gepa_tui.cli import apply, check, compare, doctor, export, init, running, show, steer
from gepa_tui.errors import InputError, RunFailed

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def home(context: typer.Context, version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Optimise a prompt or code with GEPA, and watch and steer it as it goes.

    With no command, opens this folder's runs. New here? Try: gepa-tui demo
    """
    if version:
        from importlib import metadata

        print(metadata.version("gepa-tui"))
        raise typer.Exit
    if context.invoked_subcommand is not None:
        return
    if running.has_terminal():
        from gepa_tui.ui.app import home as open_home

        open_home()
    else:
        show.list_runs()


app.command()(running.demo)
app.command()(init.init)
app.command()(check.check)
app.command()(running.run)
app.command("open")(running.open_run)
app.command()(running.resume)
app.command()(show.show)
app.command()(apply.apply)
app.command()(export.export)
app.command()(compare.compare)
app.command(epilog=steer.ACTIONS_HELP)(steer.steer)
app.command()(doctor.doctor)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        app(prog_name="gepa-tui")
    except (InputError, RunFailed, OSError) as error:
        print(f"error: {display.sanitise(keys.mask(str(error)))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
