"""The way into the screen, and what is printed on the way out."""

import gc
import sys

from gepa_tui import display
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.launcher import read_launch
from gepa_tui.journal.verdict import held_out
from gepa_tui.journal.view import RunView
from gepa_tui.report.next_steps import next_steps


def farewell(folder: RunFolder, view: RunView) -> str:
    """Where the run stands, and what to type next. Each command has a line of its own, to be copied unbroken."""
    best = f", best c{view.best.index} {display.score(view.val_score(view.best))}" if view.best else ""
    lines = [f"The run {'is still' if view.status in ('running', 'paused') else 'has'} {view.status}{best}."]
    if verdict := held_out(view):
        lines.append(str(verdict))
    # A script prints its own results, which the screen has kept off the terminal.
    if folder.launch.exists() and read_launch(folder).target.endswith(".py"):
        lines.append(f"What the script prints is in {folder.log}")
    return "\n".join([*lines, *next_steps(folder, view)])


def _run(folder: RunFolder | None) -> None:
    # Textual's modules and a long run live until exit. Scanning them would slow the start, and later stall keys.
    gc.disable()
    from gepa_tui.ui.shell import GepaApp

    app = GepaApp(folder)
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    # Keys are read and frames are written on other threads, which would each wait 5 ms for a busy main thread.
    sys.setswitchinterval(0.001)
    app.run()
    if app.failure:
        raise app.failure
    if app.return_code:
        raise SystemExit(app.return_code)
    if (feed := app.feed) and feed.folder.journal.exists() and (feed.live.started or not feed.live.refusal):
        print(display.sanitise(farewell(feed.folder, feed.live)))


def open_run(folder: RunFolder) -> None:
    _run(folder)


def home() -> None:
    _run(None)
