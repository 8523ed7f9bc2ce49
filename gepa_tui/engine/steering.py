"""Carries out commands, from any viewer, and answers each."""

import asyncio
import dataclasses

from gepa_tui import display
from gepa_tui.engine.budget import OutOfBudget
from gepa_tui.engine.opening import require_prices
from gepa_tui.engine.reflectors import session_named
from gepa_tui.engine.run import Run
from gepa_tui.engine.steps import Steps
from gepa_tui.errors import InputError, unknown
from gepa_tui.journal import commands as c
from gepa_tui.journal import events as e
from gepa_tui.journal.entities import Candidate, SessionEntry
from gepa_tui.journal.settings import changed


class Steering:
    def __init__(self, run: Run, steps: Steps) -> None:
        self._run, self._view, self._steps, self._trials = run, run.view, steps, steps.trials
        self._last = max(run.view.answers, default=0)
        self._made: str | None = None
        self.questions: set[asyncio.Task[None]] = set()
        for entry in run.view.sessions.values():
            if entry.question and not entry.own_turns and not entry.dropped:
                self._answer_later(entry.id, entry.question)

    async def obey(self) -> None:
        for number, command in self._run.recorder.journal.commands(self._last):
            self._last, self._made = number, None
            try:
                accepted, message = True, await self._carry_out(command)
                self._trials.progress.reset()
            except (InputError, OutOfBudget) as refusal:
                accepted, message = False, str(refusal)
            self._run.emit(e.CommandAnswered(self._last, accepted, message, self._made))

    async def _carry_out(self, command: c.Command) -> str:
        match command:
            case c.Pause() | c.Continue() | c.Step() | c.Stop() | c.Finish():
                return self._control(command)
            case c.Fork():
                return self._fork(command)
            case c.Reset():
                return self._reset(command)
            case c.Ask():
                return self._ask(command)
            case c.Hint():
                return self._hint(command)
            case c.Edit():
                return self._edit(command)
            case c.Exclude():
                return self._exclude(command)
            case c.Propose():
                return self._propose(command)
            case c.Cancel():
                return self._cancel(command)
            case c.Configure():
                return await self._configure(command)
        assert isinstance(command, c.SetNote)
        self._run.notebook.replace(command.text)
        return "The note is saved."

    def _control(self, command: c.Command) -> str:
        control, pause = self._run.control, self._view.pause
        if isinstance(command, c.Stop):
            control.end("stopped", "Stopped by the user.")
            return "Stopping."
        if isinstance(command, c.Pause):
            if pause and pause.until is None:
                raise InputError("The run is already paused.")
            control.pause("Paused by the user.", "user")
            return "Paused. Calls in flight will finish."
        if isinstance(command, c.Continue) and not pause and not control.stepping:
            raise InputError("The run is not paused.")
        control.stepping = isinstance(command, c.Step)
        control.carry_on()
        if isinstance(command, c.Finish):
            control.finish("Finished by the user.")
            return "Finishing."
        return "Running until the next proposal ends." if control.stepping else "Running."

    def _require_sessions(self) -> None:
        if not self._run.reflectors.active:
            raise InputError(
                "This run has no sessions: its proposer calls a model by itself. Start it with --reflector."
            )

    def _session(self, session_id: str, turn: int | None = None) -> SessionEntry:
        self._require_sessions()
        if (entry := self._view.sessions.get(session_id)) is None:
            known = f"s1 to s{len(self._view.sessions)}" if self._view.sessions else "none yet"
            raise InputError(f"There is no session {session_id!r} (sessions: {known}).")
        if turn is not None and not 0 <= turn <= entry.turn_count:
            raise InputError(f"{session_id} has {entry.turn_count} turns, so there is no turn {turn}.")
        return entry

    def _candidate(self, index: int) -> Candidate:
        if not 0 <= index < len(self._view.candidates):
            known = (
                f"c0 to c{len(self._view.candidates) - 1}" if self._view.candidates else "the seed is being validated"
            )
            raise InputError(f"There is no candidate c{index} ({known}).")
        return self._view.candidates[index]

    def _require_funds(self, reflects: bool) -> None:
        run, limit = self._run, self._view.settings.proposals
        if run.control.finish_reason:
            raise InputError(f"The search is over: {run.control.finish_reason} Resume the run to go on.")
        if limit is not None and self._view.proposal_count >= limit:
            raise OutOfBudget(f"The budget of {limit} proposals is used up.")
        calls = self._steps.validation_size() + 2 * run.search.minibatch_size * reflects
        run.budget.require(run.calls_for(calls), run.reflectors.estimate_usd() * reflects)

    def _starting_point(self, entry: SessionEntry, turn: int | None) -> int:
        """The candidate that this turn made, or else the one that it was trying to improve."""
        view = self._view
        made = [view.turns[each].proposal for each in view.history(entry.id)]
        is_at_end = turn is None and entry.proposals
        chosen = entry.proposals[-1:] if is_at_end else [each for each in made[:turn] if each is not None][-1:]
        chosen = chosen or [each for each in made if each is not None][:1] or entry.proposals[:1]
        if not chosen:
            return self._run.pool.leader
        proposal = view.proposals[chosen[0]]
        index = proposal.parents[0] if proposal.candidate is None or turn == 0 else proposal.candidate
        return self._run.pool.leader if view.candidates and view.candidates[index].excluded else index

    def _fork(self, command: c.Fork) -> str:
        entry, sessions = self._session(command.session, command.turn), self._run.sessions
        self._require_funds(reflects=True)
        parent, fork = self._starting_point(entry, command.turn), sessions.get(entry.id).fork(command.turn)
        self._made = sessions.register(fork, "user", reason=command.hint)
        trial = self._trials.start("mutation", [parent], "user", session=self._made, hint=command.hint)
        made = f"It makes p{trial.proposal.id}, from c{parent}."
        return f"Forked {entry.id} at turn {len(fork.turns)} as {self._made}. {made}"

    def _reset(self, command: c.Reset) -> str:
        entry, sessions = self._session(command.session), self._run.sessions
        self._require_funds(reflects=True)
        parent, empty = self._starting_point(entry, None), sessions.get(entry.id).reset()
        self._made = sessions.register(empty, "user", notes=command.notes, replaces=True, reason=command.hint)
        self._rebind()
        trial = self._trials.start("mutation", [parent], "user", session=self._made, hint=command.hint)
        return f"Reset {entry.id} as {self._made}. It makes p{trial.proposal.id}, from c{parent}."

    def _rebind(self) -> None:
        for candidate in self._view.candidates if self._run.reflectors.active else []:
            self._run.sessions.bind(candidate)

    def _ask(self, command: c.Ask) -> str:
        entry, run = self._session(command.session, command.turn), self._run
        if not command.question.strip():
            raise InputError("The question is empty.")
        run.budget.require(0, run.reflectors.estimate_usd())
        fork = run.sessions.get(entry.id).fork(command.turn)
        self._made = run.sessions.register(fork, "user", reason="A question")
        run.emit(e.QuestionAsked(self._made, command.question))
        self._answer_later(self._made, command.question)
        return f"Asked {self._made}, a throw-away fork of {entry.id}."

    def _answer_later(self, session_id: str, question: str) -> None:
        async def answer() -> None:
            try:
                await self._run.speaker.take_turn(session_id, question, None)
            except Exception as error:
                self._run.emit(e.QuestionDropped(session_id, display.one_line(str(error), 400)))

        task = asyncio.create_task(answer())
        self.questions.add(task)
        task.add_done_callback(self.questions.discard)

    def _hint(self, command: c.Hint) -> str:
        self._require_sessions()
        self._run.emit(e.HintGiven(command.text.strip(), command.lasting))
        if not command.text.strip():
            return "The hints are cleared."
        return f"The hint goes to {'every later' if command.lasting else 'the next'} reflection."

    def _edit(self, command: c.Edit) -> str:
        parent, problem = self._candidate(command.candidate), self._run.problem
        for name in command.texts.keys() - parent.components.keys():
            raise unknown("component", name, parent.components)
        child = parent.components | command.texts
        if (twin := self._trials.twin_of(child)) is not None:
            raise InputError(f"That text is the same as c{twin}'s.")
        if objection := problem.guards.objection(problem.seed, command.texts):
            raise InputError(objection)
        self._require_funds(reflects=False)
        trial = self._trials.start("edit", [parent.index], "user", child=child)
        return f"Your text is p{trial.proposal.id}, and will be validated."

    def _exclude(self, command: c.Exclude) -> str:
        candidate = self._candidate(command.candidate)
        if candidate.excluded != command.undo:
            raise InputError(f"c{candidate.index} is {'already' if candidate.excluded else 'not'} excluded.")
        if not command.undo and sum(not each.excluded for each in self._view.candidates) == 1:
            raise InputError(f"c{candidate.index} is the only candidate left.")
        self._run.emit(e.CandidateExcluded(candidate.index, not command.undo))
        self._run.pool.rebuild()
        self._rebind()
        self._trials.write_best()
        return f"c{candidate.index} is back in the pool." if command.undo else self._disown(candidate)

    def _disown(self, excluded: Candidate) -> str:
        """What is being made from a candidate that games the metric would inherit the trick."""
        view, index = self._view, excluded.index
        for trial in list(self._trials.open.values()):
            origins = [trial.proposal, *(view.proposals[source] for source in trial.proposal.sources)]
            if trial.proposal.kind != "edit" and any(index in origin.parents for origin in origins):
                self._trials.cancel(trial, f"It came from c{index}, which was excluded.")
        children = [each.candidate for each in excluded.attempts if each.candidate is not None]
        remaining = ", ".join(f"c{child}" for child in children if not view.candidates[child].excluded)
        return f"c{index} is excluded." + (f" Its children are not: {remaining}." if remaining else "")

    def _propose(self, command: c.Propose) -> str:
        parent = self._candidate(command.candidate)
        if parent.excluded:
            raise InputError(f"c{parent.index} is excluded. Undo that first.")
        if command.hint:
            self._require_sessions()
        self._require_funds(reflects=True)
        trial = self._trials.start("mutation", [parent.index], "user", hint=command.hint)
        return f"p{trial.proposal.id} is next, from c{parent.index}."

    def _cancel(self, command: c.Cancel) -> str:
        trial = self._trials.open.get(command.proposal)
        if trial is None or trial.proposal.kind == "seed":
            raise InputError(f"p{command.proposal} is not a proposal in progress.")
        self._trials.cancel(trial, "Cancelled by the user.")
        return f"p{command.proposal} is cancelled."

    async def _configure(self, command: c.Configure) -> str:
        run, before = self._run, self._view.settings
        settings = changed(before, command.changes)
        if settings.reflector and settings.reflector not in run.reflectors.by_label:
            self._require_sessions()
            run.reflectors.add(await run.threads.run(session_named, settings.reflector, run.folder), settings.reflector)
        if settings.usd is not None:
            chosen = run.reflectors.by_label.get(settings.reflector or "")
            problem = dataclasses.replace(run.problem, reflectors=[chosen.prototype]) if chosen else run.problem
            await run.threads.run(require_prices, problem)
        run.configure(settings)
        differences = [name for name in settings.__struct_fields__ if getattr(settings, name) != getattr(before, name)]
        return (
            ", ".join(f"{name} is now {getattr(settings, name) or 'unset'}" for name in differences)
            or "Nothing changed."
        )
