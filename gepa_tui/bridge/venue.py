"""Where one call of an entry point keeps its run, and what the command line has changed about it."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gepa_tui.bridge.options import Options
from gepa_tui.bridge.run_files import refuse_gepas_run
from gepa_tui.journal.folder import Lock, RunFolder
from harnesses.session import Conversation


@dataclass
class Venue:
    options: Options
    name: str = "optimize"
    folder: RunFolder | None = None
    lock: Lock | None = None
    files: Path | None = None
    """Where gepa's own files go."""
    has_console: bool = True
    attended: bool = False
    reflector: Conversation | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    is_over: bool = False
    """A resumed script has already gone on from this call's result, which must therefore stay as it was."""
    on_accepted: Callable[[], None] = lambda: None


Host = Callable[[Any, Options], AbstractContextManager[Venue]]
"""Takes the call's arguments, which it may change, and holds the venue for as long as the call lasts."""


@contextlib.contextmanager
def in_this_process(given: Any, options: Options) -> Iterator[Venue]:
    if given.run_dir is None:
        yield Venue(options)
        return
    folder = RunFolder(given.run_dir)
    refuse_gepas_run(folder.path)
    folder.create()
    lock = folder.claim()
    try:
        yield Venue(options, folder.path.name, folder, lock, folder.path)
    finally:
        lock.release()


host: Host = in_this_process
