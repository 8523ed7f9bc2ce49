"""A run as a log: one line for each thing worth knowing."""

import contextlib
import os
import shlex
import signal
import sys
import time

import typer

from gepa_tui import display
from gepa_tui.journal import events as e
from gepa_tui.journal.log import LogTail
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.view import RunView
from gepa_tui.report.next_steps import next_steps
from gepa_tui.report.summary import reflector_name, summary_lines

_POLL = 0.05


def line_for(event: e.Event, view: RunView) -> str | None:
    match event:
        case e.RunStarted():
            return f"{event.name}: {event.train_size} train, {event.val_size} val, {event.test_size} test examples"
        case e.SettingsChanged():
            reflectors = event.settings.reflector or ", ".join(map(reflector_name, event.reflectors)) or "its own"
            settings = event.settings
            return f"schedule {settings.schedule}, sessions {settings.session_strategy}, reflector {reflectors}"
        case e.ProposalFinished():
            proposal = view.proposals[event.id]
            if proposal.kind == "seed":
                return f"c0, the seed: {event.reason}"
            kind = "" if proposal.kind == "mutation" else f" {proposal.kind}"
            session = f" in {proposal.session}" if proposal.session else ""
            made = "" if proposal.candidate is None else f" as c{proposal.candidate}"
            best = " New best." if made and view.best and view.best.proposal is proposal else ""
            return f"p{event.id}{kind} from c{proposal.parent}{session}: {event.outcome}{made}. {event.reason}{best}"
        case e.TurnFailed() if event.retry_at:
            wait = display.duration(max(1.0, event.retry_at - view.updated_at))
            return f"{event.session}: {display.one_line(event.error, 200)} (trying again in {wait})"
        case e.Noticed():
            return f"warning: {event.text}" if event.level == "warning" else event.text
        case e.Paused():
            return f"paused: {event.reason}"
        case e.Continued():
            return "running again"
        case e.CommandAnswered():
            return f"{'steered' if event.accepted else 'refused'}: {event.message}"
    return None


class Follower:
    """The `owner` started the worker, so Ctrl-C stops the run. For anyone else it only ends the log."""

    def __init__(self, journal: JournalReader, owner: bool, after: int, relays_output: bool) -> None:
        self._journal, self._owner = journal, owner
        self._view = journal.view(until=after)
        self._output = LogTail(journal.folder, from_start=not after) if relays_output else None
        self._unfinished = ""

    def follow(self) -> RunView:
        watching = self._journal.folder.watch()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(f"Run: {shlex.quote(str(self._journal.folder.path))}")
        try:
            self._print_until_the_worker_ends()
        except KeyboardInterrupt:
            if self._owner:
                print("\nStopping and saving.")
                self._interrupt_worker()
                self._print_until_the_worker_ends()
                self._conclude()
            raise typer.Exit(130) from None
        finally:
            if watching:
                watching.release()
        self._conclude()
        return self._view

    def _interrupt_worker(self) -> None:
        """A signal, where a command would wait for an engine: the worker may be loading, or in a script's own code."""
        view = self._journal.view()
        if view.worker_is_live and view.worker_pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(view.worker_pid, signal.SIGINT)

    def _print_until_the_worker_ends(self) -> None:
        view, folder = self._view, self._journal.folder
        while True:
            # A worker whose folder was deleted holds a lock that nobody can see, and is about to say so.
            is_live = folder.is_live() or (not folder.journal.exists() and self._is_yet_to_notice())
            # Read to the end first: a print can block, and an open read keeps the write-ahead log from being emptied.
            for seq, at, event in list(self._journal.events(view.seq)):
                view.apply(event, at)
                view.seq = seq
                if line := line_for(event, view):
                    print(
                        display.sanitise(
                            f"[{display.duration(view.meter.seconds):>6} {view.meter.calls:>6} calls] {line}"
                        )
                    )
            if self._output:
                self._relay(self._output.read(), is_last=not is_live)
            view.worker_is_live = is_live
            if not is_live:
                return
            time.sleep(_POLL)

    def _relay(self, output: str, is_last: bool) -> None:
        """Whole lines, each as a terminal would leave it: a progress bar redraws its line after every return."""
        *lines, self._unfinished = (self._unfinished + output + "\n" * is_last).split("\n")
        for line in lines[:-1] if is_last and not lines[-1] else lines:
            print(display.sanitise(display.without_escapes(line).rstrip("\r").rpartition("\r")[2]))

    def _is_yet_to_notice(self) -> bool:
        return self._view.ended is None and time.time() - self._view.updated_at < 10

    def _conclude(self) -> None:
        view, folder = self._view, self._journal.folder
        if view.refusal and self._owner:
            return
        print("\n" + "\n".join(summary_lines(view)))
        if view.status in ("failed", "crashed"):
            print(f"error: {display.sanitise(view.stop_reason or '')}", file=sys.stderr)
        if view.status == "crashed" and (last_words := LogTail(folder, from_start=True).read().strip()):
            print(f"{folder.log} ends: {display.one_line(last_words[-600:], 600)}", file=sys.stderr)
        for step in next_steps(folder, view):
            print(display.sanitise(step))
