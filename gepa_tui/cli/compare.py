"""`gepa-tui compare`."""

import contextlib
import json
import math
import shlex
import shutil
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gepa_tui import display, keys
from gepa_tui.cli.consent import require_consent
from gepa_tui.cli.running import Overrides, Reflector
from gepa_tui.errors import InputError

if TYPE_CHECKING:
    from gepa_tui.journal.view import RunView
    from gepa_tui.report.comparison.experiment import Experiment
    from gepa_tui.report.comparison.findings import Findings

_USAGE = (
    "Name two or more runs, or a task and what to vary: gepa-tui compare TASK --vary search.schedule=pipeline,rounds"
)
_SEEDS = 3


def compare(
    targets: Annotated[list[str], typer.Argument(metavar="TASK | RUN RUN...", help="A task file or `demo`, or runs.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,C", help="A setting, or `reflector`, and its values. Repeat it for a grid."),
    ] = None,
    seeds: Annotated[int | None, typer.Option(min=1, max=100, help=f"Runs for each arm. Default: {_SEEDS}.")] = None,
    usd: Annotated[float | None, typer.Option(help="Total cap in dollars. Default: the runs' budgets.")] = None,
    calls: Annotated[int | None, typer.Option(min=1, help="Total cap in metric calls.")] = None,
    overrides: Overrides = None,
    reflector: Reflector = None,
    run_dir: Annotated[Path | None, typer.Option(help="Where to keep the runs. Default: .gepa-tui/runs/.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Begin again, instead of going on.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before spending or overwriting.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the HTML page here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The result as JSON.")] = False,
) -> None:
    """Compare settings over several seeds, or compare existing runs. The same command again resumes."""
    if html and html.is_dir():
        raise InputError(f"--html takes a file, and {html} is a folder.")
    if html and html.exists() and not yes:
        require_consent(f"Overwrite {html}?", "--yes")
    if not vary:
        if len(targets) < 2 or any([seeds, usd, calls, overrides, reflector, run_dir, fresh]):
            raise InputError(_USAGE)
        _present(_of_runs(targets), html, as_json)
        return
    if usd is not None and not 0 < usd < math.inf:
        raise InputError(f"--usd must be above 0; got {usd:g}.")
    from gepa_tui.journal.folder import RUNS
    from gepa_tui.journal.records import Launch
    from gepa_tui.report.comparison.experiment import Experiment
    from gepa_tui.report.comparison.plan import Request
    from gepa_tui.report.comparison.varying import read_varied

    caps = {limit: cap for limit, cap in (("metric_calls", calls), ("usd", usd)) if cap}
    common = Launch(_task(targets), str(Path.cwd()), overrides or [], reflector)
    with contextlib.redirect_stdout(sys.stderr):  # Loading a task imports the user's code, which may print.
        experiment = Experiment(Request(common, read_varied(vary), seeds or _SEEDS, caps), run_dir or RUNS, fresh)
    _conduct(experiment, yes, html, as_json)


def _task(targets: list[str]) -> str:
    if len(targets) > 1:
        raise InputError(f"--vary takes one task, and its values have no spaces between them. {_USAGE}")
    if targets[0] == "demo":
        return "demo"
    if (path := Path(targets[0])).suffix == ".py" or not path.is_file():
        raise InputError(f"{path} is not a task file. For scripts, make the runs yourself and compare those.")
    return str(path.parent.resolve() / path.name)


def _of_runs(names: list[str]) -> "Findings":
    from gepa_tui.journal.folder import RunFolder
    from gepa_tui.journal.reader import JournalReader
    from gepa_tui.report.comparison.findings import LETTERS, Arm, Findings

    folders = [RunFolder.find(name) for name in names]
    if len({folder.path.resolve() for folder in folders}) < len(folders) or len(folders) > len(LETTERS):
        raise InputError(f"Name each run once, and at most {len(LETTERS)} of them.")
    has_namesakes = len({folder.path.name for folder in folders}) < len(folders)
    arms = []
    for letter, name, folder in zip(LETTERS, names, folders, strict=False):
        with JournalReader(folder) as journal:
            view = journal.view()
        arms.append(
            Arm(letter, name if has_namesakes else folder.path.name, {folder.path: view} if view.started else {})
        )
    return Findings(f"{len(arms)} runs", arms)


def _conduct(experiment: "Experiment", yes: bool, html: Path | None, as_json: bool) -> None:
    from gepa_tui.report.comparison.estimate import estimate_lines

    if experiment.unfinished():
        _say("\n".join(estimate_lines(experiment)))
        if not yes:
            require_consent("Start?", "--yes")
    else:
        _say("These runs have finished, and nothing more is spent. --fresh begins again.")
    lock = experiment.claim()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _make_runs(experiment)
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
    finally:
        lock.release()
        if (findings := experiment.findings()).views:
            _present(findings, html or experiment.page, as_json)
        if experiment.unfinished():
            _say("To go on without paying twice, give the same command again, without --fresh.")


def _make_runs(experiment: "Experiment") -> None:
    from gepa_tui.journal.folder import RUNS
    from gepa_tui.report.comparison.runner import make_run, stop_run

    for slot in experiment.unfinished():
        place = f"[{experiment.slots.index(slot) + 1}/{len(experiment.slots)}]"
        path = slot.folder.path
        shown = path.name if path.parent == RUNS.absolute() else path
        _say(f"{place} {slot.arm.letter}, seed {slot.seed}. Watch: gepa-tui open {shlex.quote(str(shown))}")
        try:
            view = make_run(experiment, slot, lambda view: _overwrite_line(_progress(view)))
        except KeyboardInterrupt:
            _say("\nStopping and saving.")
            stop_run(experiment, slot)
            raise
        finally:
            _overwrite_line("")
        _say(_progress(view))
        if view.status != "finished":
            return


def _progress(view: "RunView") -> str:
    best = display.score(view.val_score(view.best) if view.best else None)
    spent = f"{view.meter.calls:,} calls, cost {display.dollars(view.cost_usd)}, {display.duration(view.meter.seconds)}"
    return f"      {view.status}: {spent}, validation {best}" + (f". {view.pause.reason}" if view.pause else "")


def _overwrite_line(text: str) -> None:
    if sys.stderr.isatty():
        line = display.sanitise(keys.mask(text)).replace("\n", " ")[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)


def _say(text: str) -> None:
    print(display.sanitise(keys.mask(text)), file=sys.stderr)


def _present(findings: "Findings", html: Path | None, as_json: bool) -> None:
    from gepa_tui.report.comparison import tables, terminal
    from gepa_tui.report.comparison.page import comparison_page
    from gepa_tui.report.saving import save_all

    if as_json:
        print(keys.mask(json.dumps(tables.as_json(findings))))
    else:
        typer.echo(keys.mask("\n" + "\n".join(terminal.lines(findings, min(shutil.get_terminal_size().columns, 120)))))
    if html:
        save_all({html: [keys.mask(comparison_page(findings)).encode()]})
        _say(f"The page is {html}")
