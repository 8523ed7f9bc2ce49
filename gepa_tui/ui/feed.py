"""Everything that the screen knows of one run: the view, live or replayed, and what is streaming."""

import time
from dataclasses import dataclass
from functools import lru_cache

from gepa_tui.errors import InputError
from gepa_tui.journal import events as e
from gepa_tui.journal.entities import Proposal
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.view import RunView
from gepa_tui.ui.streams import Log, Stream

_TURN_ENDS = (e.TurnTaken, e.TurnFailed)
_STEPS = (e.ProposalAdvanced, e.ProposalFinished, e.CommandAnswered, e.Paused, e.RunEnded)


@dataclass(frozen=True)
class Subject:
    """What the cursor is on. A candidate is named by the proposal that made it."""

    proposal: int | None = None
    session: str | None = None
    turn: int | None = None
    """A place in the session's history, from 1."""


class Replay:
    def __init__(self, reader: JournalReader, until: int) -> None:
        """`until` is the live view's last event. The replay looks ahead in that view, so must not get past it."""
        self._reader = reader
        self._steps = [seq for seq, _, event in reader.events(until=until) if isinstance(event, _STEPS)]
        if not self._steps:
            raise InputError("Nothing has happened yet, so there is nothing to replay.")
        self.last = self.step = len(self._steps) - 1
        self.playing = False
        self.view = RunView()

    def go(self, step: int) -> None:
        self.step = max(0, min(step, self.last))
        self.playing = self.playing and self.step < self.last

    @property
    def is_caught_up(self) -> bool:
        return self.view.seq == self._steps[self.step]

    def catch_up(self) -> bool:
        """Apart from `go`, so that a drag along the timeline folds the run once a frame."""
        if self.is_caught_up:
            return False
        if self._steps[self.step] < self.view.seq:
            self.view = RunView()
        self._reader.refresh(self.view, until=self._steps[self.step])
        return True


class Feed:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.reader = JournalReader(folder)
        self.live = RunView()
        self.replay: Replay | None = None
        self.log = Log(folder)
        self.turn = lru_cache(256)(self.reader.turn)
        self.revision = 0
        """Rises whenever `view` changes."""
        self._streams: dict[str, Stream] = {}
        self._last_delta = 0
        self.past_stream = lru_cache(64)(self._read_past_stream)
        self._viewer = folder.watch()
        self.poll()

    def stop_watching(self) -> None:
        if self._viewer:
            self._viewer.release()

    @property
    def view(self) -> RunView:
        return self.replay.view if self.replay else self.live

    @property
    def is_ticking(self) -> bool:
        return not self.replay and self.live.status in ("running", "paused")

    @property
    def now(self) -> float:
        return time.time() if self.is_ticking else self.view.updated_at

    def set_replay(self, replay: Replay | None) -> None:
        self.replay = replay
        self.revision += 1
        if replay:
            replay.catch_up()

    def poll(self) -> bool:
        """Whether anything changed."""
        was_live = self.live.worker_is_live
        events = self.reader.refresh(self.live)
        changed = self.replay.catch_up() if self.replay else bool(events) or was_live != self.live.worker_is_live
        self.revision += changed
        return self._read_deltas(events) or changed

    def _read_deltas(self, events: list[e.Event]) -> bool:
        ended = {event.session for event in events if isinstance(event, _TURN_ENDS)}
        if any(isinstance(event, e.WorkerStarted) for event in events):
            ended.update(self._streams)
        # The session's next turn may have begun since we last looked, so what remains of it is read afresh.
        stale = {session for session in ended if self._streams.pop(session, None)}
        deltas = self.reader.deltas(0 if stale else self._last_delta)
        for number, session, kind, text in deltas:
            if number > self._last_delta or session in stale:
                self._streams.setdefault(session, Stream()).add(kind, text)
            self._last_delta = max(self._last_delta, number)
        return bool(deltas)

    def streaming(self, session: str | None) -> Stream | None:
        return None if self.replay or session is None else self._streams.get(session)

    def writing(self, proposal: Proposal) -> Stream | None:
        """Its reply so far. The pieces are not kept, so a replay shows the whole of what it went on to write."""
        if proposal.outcome or proposal.stage != "reflecting":
            return None
        later = self.live.proposals[proposal.id].turns[len(proposal.turns) :] if self.replay else []
        return self.past_stream(later[0]) if later else self.streaming(proposal.session)

    def _read_past_stream(self, turn: int) -> Stream:
        record = self.turn(turn)
        stream = Stream(record.activity)
        if record.reply.strip() not in "".join(text for kind, text in record.activity if kind == "text"):
            stream.add("text", record.reply)
        return stream

    def progress(self, proposal: Proposal, stage: e.RolloutStage) -> list[tuple[int, float | None]]:
        """Scores so far. A replay must not show those that arrived later."""
        is_ahead = self.replay and proposal.outcome is None
        return [] if is_ahead else self.reader.scores(proposal.id, stage)

    def scores(self, proposal: Proposal, stage: e.RolloutStage) -> list[tuple[int, float | None]]:
        """(example, score): from the events where they hold them, as a result taken from a cache has no row."""
        if stage == "val" and proposal.candidate is not None:
            return list(self.view.candidates[proposal.candidate].scores_by_example().items())
        if stage == "test":
            return list(enumerate(self.view.held_out.get(-1 if proposal.candidate is None else proposal.candidate, [])))
        recorded = {"parent": proposal.before, "child": proposal.after}.get(stage)
        return list(zip(proposal.minibatch, recorded, strict=False)) if recorded else self.progress(proposal, stage)

    def subject_of(self, number: int | None) -> Subject:
        """By number, since a replay may just have gone back to before a pane's proposal was accepted, or began."""
        if number is None or (proposal := self.view.proposals.get(number)) is None:
            return Subject()
        is_candidate = proposal.candidate is not None
        session = self.view.candidates[proposal.candidate or 0].session if is_candidate else proposal.session
        return Subject(proposal.id, session)
