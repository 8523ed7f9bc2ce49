"""What to type once a run's screen or log has ended."""

import shlex
from collections.abc import Iterator

from gepa_tui.journal.folder import RUNS, RunFolder
from gepa_tui.journal.view import RunView
from gepa_tui.report.saving import is_ours


def next_steps(folder: RunFolder, view: RunView) -> Iterator[str]:
    name = shlex.quote(folder.path.name if folder.path.parent == RUNS.absolute() else str(folder.path))
    if view.status in ("running", "paused"):
        yield f"Come back with: gepa-tui open {name}"
        return
    if view.best and folder.best.exists():
        yield f"The best text is in {folder.best}"
    if view.status != "finished" and folder.launch.exists():
        yield f"Go on with: gepa-tui resume {name}"
        return
    yield f"Look through it with: gepa-tui open {name}"
    sources = view.started.sources.values() if view.started else ()
    if view.best and view.best.index and any(not is_ours(source.path) for source in sources):
        yield f"Put it in your files with: gepa-tui apply {name}"
