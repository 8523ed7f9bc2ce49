"""A run as a fold over its events. The engine, the screen, the log and replay all read this one model."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

from gepa_tui.journal import events as e
from gepa_tui.journal.entities import Candidate, Proposal, ReflectorTally, SessionEntry, add_cost

Status = Literal["running", "paused", "finished", "stopped", "failed", "crashed"]


class RunView:
    def __init__(self) -> None:
        self.seq = 0
        self.created_at = 0.0
        self.updated_at = 0.0
        self.started: e.RunStarted | None = None
        self.worker: e.WorkerStarted | None = None
        self.worker_pid = 0
        self.worker_is_live = True
        self.launching = False
        """A worker has been started, and is still loading the task."""
        self.refusal: str | None = None
        self.pause: e.Paused | None = None
        self.ended: e.RunEnded | None = None
        self.last_ending: e.RunEnded | None = None
        """Unlike `ended`, it outlasts the start of the next worker."""
        self.script_exit_code: int | None = None
        self.settings = e.Settings()
        self.reflectors: list[e.ReflectorInfo] = []
        self.meter = e.Metered()
        self.notices: list[tuple[float, e.Noticed]] = []
        self.proposals: dict[int, Proposal] = {}
        """The seed's validation is proposal 0."""
        self.open_proposals: dict[int, Proposal] = {}
        self.candidates: list[Candidate] = []
        self.best: Candidate | None = None
        self.front: list[int] = []
        self.failure_score = 0.0
        self.held_out: dict[int, e.Scores] = {}
        self.sessions: dict[str, SessionEntry] = {}
        self.turns: dict[int, e.TurnTaken] = {}
        self.tallies: defaultdict[str, ReflectorTally] = defaultdict(ReflectorTally)
        self.hints: list[e.HintGiven] = []
        self.note = ""
        self.answers: dict[int, e.CommandAnswered] = {}

    @property
    def status(self) -> Status:
        if self.ended and not (self.launching and self.worker_is_live):
            return self.ended.status
        if self.refusal and not self.started:
            return "failed"
        if not self.worker_is_live:
            return "crashed"
        return "paused" if self.pause else "running"

    @property
    def stop_reason(self) -> str | None:
        match self.status:
            case "running":
                return None
            case "paused":
                return self.pause.reason if self.pause else None
            case "crashed":
                return "The worker died. Its finished work is saved."
        return self.ended.reason if self.ended else self.refusal

    @property
    def proposal_count(self) -> int:
        return max(0, len(self.proposals) - 1)

    @property
    def cost_usd(self) -> float | None:
        """None where nothing has a price, or where a reflector's price is unknown."""
        meter = self.meter
        is_known = (meter.priced_calls or meter.priced_turns or meter.usd) and not meter.unpriced_turns
        return meter.usd if is_known else None

    @property
    def cost_is_reflection_only(self) -> bool:
        return not self.meter.priced_calls

    def filled(self, scores: e.Scores) -> list[float]:
        return [self.failure_score if score is None else score for score in scores]

    def mean(self, scores: e.Scores) -> float:
        return sum(self.filled(scores)) / len(scores)

    def shown(self, score: float | None) -> float | None:
        """A stored score or difference in the user's units."""
        return 0.0 - score if score is not None and self.started and self.started.minimise else score

    def shown_mean(self, scores: e.Scores) -> float | None:
        """None where a crash leaves no honest mean."""
        return None if not scores or (self.failure_score and None in scores) else self.shown(self.mean(scores))

    def val_score(self, candidate: Candidate) -> float | None:
        return self.shown_mean(candidate.scores) if self.failure_score else self.shown(candidate.rank)

    def components_of(self, index: int | None) -> e.Components:
        """Of a candidate. The seed's are known before it has been validated."""
        assert self.started
        return self.candidates[index].components if index else self.started.seed

    def child_of(self, proposal: Proposal) -> e.Components:
        return self.components_of(proposal.parent) | (proposal.texts or {})

    def history(self, session: str) -> list[int]:
        """The ids of a session's turns, inherited ones first."""
        entry = self.sessions[session]
        newest_first, wanted = entry.own_turns[::-1], entry.opened.inherited
        while wanted and entry.opened.parent:
            entry = self.sessions[entry.opened.parent]
            newest_first += entry.own_turns[: max(0, wanted - entry.opened.inherited)][::-1]
            wanted = min(wanted, entry.opened.inherited)
        return newest_first[::-1]

    def apply(self, event: e.Event, at: float) -> None:
        self.created_at = self.created_at or at
        self.updated_at = at
        _FOLDS[type(event)](self, event, at)

    def _fold_run(self, event: e.Event, at: float) -> None:
        match event:
            case e.Metered():
                self.meter = event
            case e.WorkerLaunched():
                self.launching, self.refusal, self.pause, self.script_exit_code = True, None, None, None
                self.worker_pid = event.pid
            case e.WorkerRefused():
                self.launching, self.refusal = False, event.reason
            case e.RunStarted():
                self.started = event
            case e.WorkerStarted():
                self.worker, self.launching, self.refusal, self.pause, self.ended = event, False, None, None, None
                self.worker_pid = event.pid
            case e.SettingsChanged():
                self.settings, self.reflectors = event.settings, event.reflectors
            case e.Paused():
                self.pause = event
            case e.Continued():
                self.pause = None
            case e.RunEnded():
                self.ended, self.last_ending, self.launching, self.pause = event, event, False, None
            case e.ScriptExited():
                self.script_exit_code = event.code
            case e.Noticed():
                self.notices.append((at, event))
            case e.HintGiven():
                self.hints = [*self.hints, event] if event.text else []
            case e.NoteChanged():
                self.note = self.note + event.text if event.appended else event.text
            case e.CommandAnswered():
                self.answers[event.command] = event

    def _start_proposal(self, event: e.ProposalStarted, at: float) -> None:
        hints = [event.hint] if event.hint else []
        proposal = Proposal(event.id, event.kind, event.parents, event.by, None, hints, event.sources, at, at)
        self.proposals[event.id] = self.open_proposals[event.id] = proposal
        self._seat(proposal, event.session)
        if event.parents and self.candidates:
            self.candidates[event.parents[0]].attempts.append(proposal)

    def _seat(self, proposal: Proposal, session: str | None) -> None:
        if session and session != proposal.session:
            proposal.session = session
            self.sessions[session].proposals.append(proposal.id)

    def _fold_proposal(self, event: e.Event, at: float) -> None:
        match event:
            case e.ProposalAdvanced():
                proposal = self.proposals[event.id]
                proposal.stage, proposal.changed_at = event.stage, at
            case e.ProposalSampled():
                proposal = self.proposals[event.id]
                proposal.round, proposal.minibatch = event.round, event.minibatch
            case e.ReflectionPlanned():
                proposal = self.proposals[event.id]
                proposal.components, proposal.hints = event.components, event.hints
                self._seat(proposal, event.session)
                self.hints = [hint for hint in self.hints if hint.lasting or hint.text not in event.hints]
            case e.ProposalDrafted():
                proposal = self.proposals[event.id]
                proposal.texts, proposal.copied = event.texts, event.copied
            case e.ProposalScored():
                proposal = self.proposals[event.id]
                proposal.before, proposal.after = event.before, event.after
            case e.ProposalFinished():
                proposal = self.open_proposals.pop(event.id)
                proposal.outcome, proposal.reason, proposal.changed_at = event.outcome, event.reason, at
                proposal.failure = None
                if proposal.session:
                    tally = self.tallies[self.sessions[proposal.session].opened.reflector]
                    tally.proposals += 1
                    tally.accepted += event.outcome == "accepted"
                    tally.folded += event.outcome == "folded"

    def _fold_pool(self, event: e.Event, at: float) -> None:
        match event:
            case e.CandidateAdded():
                self._add_candidate(event)
            case e.FrontChanged():
                self.front = event.front
            case e.CandidateExcluded():
                self.candidates[event.index].excluded = event.excluded
                self._elect(self.candidates)
            case e.FailureScoreSet():
                self.failure_score = event.score
                for candidate in self.candidates:
                    candidate.rank = self.mean(candidate.scores)
                self._elect(self.candidates)
            case e.HeldOutScored():
                self.held_out[event.candidate] = event.scores

    def _add_candidate(self, event: e.CandidateAdded) -> None:
        proposal, meter = self.proposals[event.proposal], self.meter
        proposal.candidate, session = event.index, proposal.session
        while session and (replacement := self.sessions[session].replaced_by):
            session = replacement
        candidate = Candidate(
            event.index,
            proposal,
            self.child_of(proposal),
            event.scores,
            event.examples,
            event.objectives,
            event.discovered_after_calls,
            self.mean(event.scores),
            session,
            meter.calls,
            meter.usd,
            meter.seconds,
        )
        if not self.candidates:  # The pipeline proposes from the seed while it is still being validated.
            candidate.attempts = [attempt for attempt in self.proposals.values() if attempt.parents]
        self.candidates.append(candidate)
        self._elect([self.best, candidate] if self.best else [candidate])

    def _elect(self, contenders: list[Candidate]) -> None:
        self.best = max((each for each in contenders if not each.excluded), key=lambda each: each.rank, default=None)

    def _open_session(self, event: e.SessionOpened, at: float) -> None:
        entry = self.sessions[event.id] = SessionEntry(event)
        if event.parent is None:
            return
        parent = self.sessions[event.parent]
        parent.children.append(event.id)
        if event.inherited == parent.turn_count:
            entry.context_tokens = parent.context_tokens
        elif event.inherited:
            entry.context_tokens = self.turns[self.history(event.id)[-1]].context_tokens
        if event.replaces_parent:
            parent.replaced_by = event.id
            for candidate in self.candidates:
                if candidate.session == parent.id:
                    candidate.session = event.id

    def _fold_turn(self, event: e.TurnTaken | e.TurnFailed, at: float) -> None:
        entry = self.sessions[event.session]
        tally = self.tallies[entry.opened.reflector]
        add_cost(entry, event)
        add_cost(tally, event)
        if isinstance(event, e.TurnTaken):
            self.turns[event.id] = event
            entry.own_turns.append(event.id)
            entry.context_tokens = event.context_tokens
            tally.turns += 1
        if event.proposal is not None:
            proposal = self.proposals[event.proposal]
            add_cost(proposal, event)
            proposal.failure = event if isinstance(event, e.TurnFailed) else None
            if isinstance(event, e.TurnTaken):
                proposal.turns.append(event.id)

    def _fold_question(self, event: e.QuestionAsked | e.QuestionDropped, at: float) -> None:
        if isinstance(event, e.QuestionAsked):
            self.sessions[event.session].question = event.question
        else:
            self.sessions[event.session].dropped = event.reason


_FOLDS: dict[type, Callable[[RunView, Any, float], None]] = dict.fromkeys(e.Event.__subclasses__(), RunView._fold_run)
for _fold, _kinds in (
    (RunView._start_proposal, [e.ProposalStarted]),
    (RunView._fold_proposal, [e.ProposalAdvanced, e.ProposalSampled, e.ReflectionPlanned]),
    (RunView._fold_proposal, [e.ProposalDrafted, e.ProposalScored, e.ProposalFinished]),
    (RunView._fold_pool, [e.CandidateAdded, e.FrontChanged, e.CandidateExcluded, e.FailureScoreSet, e.HeldOutScored]),
    (RunView._open_session, [e.SessionOpened]),
    (RunView._fold_turn, [e.TurnTaken, e.TurnFailed]),
    (RunView._fold_question, [e.QuestionAsked, e.QuestionDropped]),
):
    _FOLDS.update(dict.fromkeys(_kinds, _fold))
