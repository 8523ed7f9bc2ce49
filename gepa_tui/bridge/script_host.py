"""Gives each of a script's calls a run, and stands in for the engine while none is at work on the first."""

import contextlib
import itertools
import os
import shlex
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gepa_tui.bridge.allowance import Allowance
from gepa_tui.bridge.options import Options
from gepa_tui.bridge.overrides import Overrides
from gepa_tui.bridge.run_files import holds_gepas_run
from gepa_tui.bridge.venue import Venue, in_this_process
from gepa_tui.journal import events as e
from gepa_tui.journal import launcher
from gepa_tui.journal.commands import Stop
from gepa_tui.journal.folder import Lock, RunFolder
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.records import Launch
from gepa_tui.journal.writer import JournalWriter

_POLL = 0.1


class ScriptHost:
    """A journal holds one search. The first call gets the run's own, and each later one a run in a folder inside."""

    def __init__(self, launch: Launch, folder: RunFolder, lock: Lock, attended: bool) -> None:
        self._launch, self._folder, self._lock, self._attended = launch, folder, lock, attended
        self._overrides = Overrides(launch)
        self._allowance = Allowance()
        self._numbers = itertools.count(1)
        self._pid = os.getpid()
        self._journal_in_use = threading.Lock()
        self._ended = threading.Event()
        self.has_begun = self.was_stopped = False

    @contextlib.contextmanager
    def __call__(self, given: Any, options: Options) -> Iterator[Venue]:
        if os.getpid() != self._pid:  # A fork of the script holds neither the run's lock nor the count of calls.
            with in_this_process(given, options) as venue:
                yield venue
            return
        if self.was_stopped:
            raise SystemExit(0)
        number = next(self._numbers)
        venue = Venue(options, Path(self._launch.target).stem, files=_files_of(given), has_console=False)
        venue.is_over = self._folder_of(number + 1).journal.exists()
        self._overrides.apply(given, venue)
        venue.folder = self._folder_of(number)
        hosting = self._as_first(venue) if number == 1 else self._as_later(venue, number)
        with self._allowance.lent_to(venue, [self._folder_of(earlier) for earlier in range(1, number)]), hosting:
            yield venue
            with JournalReader(venue.folder) as journal:
                ending = journal.view().ended
        self.was_stopped |= bool(ending and ending.status == "stopped")

    def _folder_of(self, number: int) -> RunFolder:
        return self._folder if number == 1 else RunFolder(self._folder.path / f"call-{number}")

    @contextlib.contextmanager
    def _as_first(self, venue: Venue) -> Iterator[None]:
        venue.lock, venue.attended, venue.on_accepted = self._lock, self._attended, self._accept
        try:
            with self._journal_in_use:
                yield
        finally:
            if not self.has_begun:  # The script may catch the refusal and try again.
                self._numbers = itertools.count(1)

    def _accept(self) -> None:
        launcher.save(self._folder, self._launch)
        self.has_begun = True

    @contextlib.contextmanager
    def _as_later(self, venue: Venue, number: int) -> Iterator[None]:
        assert venue.folder
        venue.name += f", call {number}"
        venue.folder.create()
        notice = f"The script's call {number} is a run of its own: gepa-tui open {shlex.quote(str(venue.folder.path))}"
        if not self.record(e.Noticed(notice, "info")):
            print(notice)
        yield

    def record(self, event: e.Event) -> bool:
        """False while the first call's engine has the journal."""
        if not self._journal_in_use.acquire(timeout=5 * _POLL):
            return False
        try:
            with JournalWriter(self._folder) as journal:
                journal.append(event)
                journal.commit()
        finally:
            self._journal_in_use.release()
        return True

    @contextlib.contextmanager
    def obeying_stops(self) -> Iterator[None]:
        """Any other command waits for an engine."""
        listener = threading.Thread(target=self._listen, daemon=True)
        listener.start()
        try:
            yield
        finally:
            self._ended.set()
            listener.join()

    def _listen(self) -> None:
        last = 0
        with JournalWriter(self._folder) as journal:
            while not self._ended.wait(_POLL):
                if self._journal_in_use.locked() or not (commands := journal.commands(last)):
                    continue
                last, stops = commands[-1][0], {number for number, command in commands if isinstance(command, Stop)}
                if stops and (unanswered := stops - journal.view().answers.keys()):
                    for number in sorted(unanswered):
                        self.record(e.CommandAnswered(number, True, "Stopping the script."))
                    self.was_stopped = True
                    os.kill(os.getpid(), signal.SIGINT)


def _files_of(given: Any) -> Path | None:
    if given.run_dir is None:
        return None
    run_dir = Path(given.run_dir).absolute()
    if holds_gepas_run(run_dir):
        print(f"warning: {run_dir} holds a run of gepa itself. It is neither resumed nor changed.")
        return None
    run_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    return run_dir
