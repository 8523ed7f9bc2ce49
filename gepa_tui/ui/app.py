"""The way into the screen, and the line that is printed on the way out."""

import gc
import shlex
import sys

from gepa_tui import display
from gepa_tui.journal.folder import RUNS, RunFolder
from gepa_tui.journal.view import RunView


def farewell(folder: RunFolder, view: RunView) -> str:
    """One line on where the run stands, and how to come back to it."""
    name = shlex.quote(folder.path.name if folder.path.parent == RUNS.absolute() else str(folder.path))
    best = f", best c{view.best.index} {display.score(view.val_score(view.best))}" if view.best else ""
    if view.status in ("running", "paused"):
        return f"The run is still {view.status}{best}. Come back with: gepa-tui open {name}"
    if view.status == "finished" or not folder.launch.exists():
        return f"The run has {view.status}{best}. Open it again with: gepa-tui open {name}"
    return f"The run has {view.status}{best}. Go on with: gepa-tui resume {name}"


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
