"""The commands that start a worker or attach to one."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gepa_tui.errors import InputError

if TYPE_CHECKING:
    from gepa_tui.journal.folder import RunFolder

RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's folder or name, or `last`.")]
Headless = Annotated[bool, typer.Option("--headless", help="Print a log instead of opening the screen.")]
RunDir = Annotated[Path | None, typer.Option(help="Where to keep the run. Default: under .gepa-tui/runs/.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Override a setting.")]
Reflector = Annotated[
    str | None, typer.Option(metavar="HARNESS[:MODEL]", help="Reflect with claude_code, opencode or lm:MODEL.")
]


def has_terminal() -> bool:
    return sys.stdout.isatty() and sys.stdin.isatty()


def demo(
    headless: Headless = False, run_dir: RunDir = None, overrides: Overrides = None, reflector: Reflector = None
) -> None:
    """Run a whole optimisation that needs no key and no network."""
    _start("demo", [], headless, run_dir, overrides or [], reflector)


def run(
    task: Annotated[Path, typer.Argument(help="A task file, or a script that calls gepa or dspy.GEPA.")] = Path(
        "task.toml"
    ),
    arguments: Annotated[list[str] | None, typer.Argument(help="For the script, after --.")] = None,
    headless: Headless = False,
    run_dir: RunDir = None,
    overrides: Overrides = None,
    reflector: Reflector = None,
) -> None:
    """Start a run from a task file or a script."""
    if not task.is_file():
        from gepa_tui.task.texts import nearest_file

        fault = f"{task} is a folder, not a task file." if task.is_dir() else f"There is no file {task}."
        raise InputError(fault + (nearest_file(task) or " Write a task file with: gepa-tui init"))
    if task.suffix != ".py":
        from gepa_tui.task.spec import read_task

        if arguments:
            raise InputError(f"Only a script takes arguments; got {' '.join(arguments)}.")
        read_task(task, overrides or [], reflector)
    _start(str(task.absolute()), arguments or [], headless, run_dir, overrides or [], reflector)


def _start(
    target: str, arguments: list[str], headless: bool, run_dir: Path | None, overrides: list[str], reflector: str | None
) -> None:
    from gepa_tui.journal import launcher
    from gepa_tui.journal.records import Launch

    attended = has_terminal() and not headless
    folder = launcher.start(
        Launch(target, str(Path.cwd()), overrides, reflector, arguments), run_dir, attended=attended
    )
    try:
        _attach(folder, attended, owner=True, relays_output=target.endswith(".py"))
    finally:
        if run_dir is None:
            launcher.discard_if_refused(folder)


def resume(run: RunName, headless: Headless = False, overrides: Overrides = None, reflector: Reflector = None) -> None:
    """Go on after a stop or a crash, or with more budget. This runs the task's code."""
    from gepa_tui.journal import launcher
    from gepa_tui.journal.folder import RunFolder
    from gepa_tui.journal.reader import JournalReader

    folder, attended = RunFolder.find(run), has_terminal() and not headless
    with JournalReader(folder) as journal:
        seen = journal.view().seq
    launcher.resume(folder, overrides, reflector, attended=attended)
    _attach(folder, attended, owner=True, after=seen, relays_output=launcher.read_launch(folder).target.endswith(".py"))


def open_run(run: RunName = "last", headless: Headless = False) -> None:
    """Watch and steer a live run, or browse and replay a finished one."""
    from gepa_tui.journal.folder import RunFolder

    _attach(RunFolder.find(run), has_terminal() and not headless, owner=False)


def _attach(folder: "RunFolder", screen: bool, *, owner: bool, after: int = 0, relays_output: bool = False) -> None:
    from gepa_tui.cli.headless import Follower
    from gepa_tui.journal.reader import JournalReader

    with JournalReader(folder) as journal:
        if screen:
            from gepa_tui.ui.app import open_run as open_screen

            open_screen(folder)
            view = journal.view()
        else:
            view = Follower(journal, owner, after, relays_output).follow()
    if owner and view.refusal:
        raise InputError(view.refusal)
    if owner:
        raise typer.Exit(view.script_exit_code or int(view.status in ("failed", "crashed")))
