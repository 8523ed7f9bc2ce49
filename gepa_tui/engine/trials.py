"""The beginning and the end of every proposal, whoever makes it."""

import asyncio
from collections.abc import Iterable, Sequence

from gepa_tui import display
from gepa_tui.engine.progress import Progress
from gepa_tui.engine.run import Run
from gepa_tui.engine.trial import Trial
from gepa_tui.files import file_names, write_text
from gepa_tui.journal import events as e
from gepa_tui.journal.entities import Candidate, Proposal


def _identity(components: dict[str, str]) -> tuple[str, ...]:
    return tuple(text.replace("\r\n", "\n").rstrip().lstrip("\n") for text in components.values())


class Trials:
    def __init__(self, run: Run) -> None:
        self._run, self._view = run, run.view
        self._known = {_identity(each.components): each.index for each in reversed(run.view.candidates)}
        self._known[_identity(run.problem.seed)] = 0
        self.open = {number: self._revive(proposal) for number, proposal in run.view.open_proposals.items()}
        self.tasks: dict[int, asyncio.Task[None]] = {}
        """What to cancel along with a proposal."""
        self._written: Candidate | None = None
        self.progress = Progress()
        run.checkpoint.keep_object("progress", self.progress)

    def _revive(self, proposal: Proposal) -> Trial:
        trial = Trial(proposal, self._view.components_of(proposal.parent))
        self._fetch_minibatch(trial)
        if proposal.session and self._run.reflectors.active:
            self._run.sessions.lend(proposal, proposal.session)
        return trial

    def _fetch_minibatch(self, trial: Trial) -> None:
        split = self._run.val if trial.proposal.kind == "merge" else self._run.train
        trial.example_ids = split.ids(trial.proposal.minibatch)
        trial.examples = split.fetch(trial.proposal.minibatch) if trial.example_ids else []

    def start(
        self,
        kind: e.ProposalKind,
        parents: list[int],
        by: e.Actor = "strategy",
        *,
        session: str | None = None,
        hint: str = "",
        sources: Sequence[int] = (),
        child: dict[str, str] | None = None,
    ) -> Trial:
        number = len(self._view.proposals)
        self._run.emit(e.ProposalStarted(number, kind, parents, by, session, hint, list(sources)))
        trial = self.open[number] = self._revive(self._view.proposals[number])
        if child is not None:
            self._run.emit(e.ProposalDrafted(number, trial.changes(child)))
        self._run.control.notify()
        return trial

    def assign(self, trial: Trial, minibatch: list[int]) -> None:
        """Give a proposal its place in the search. Until then it is only queued."""
        self._run.emit(e.ProposalSampled(trial.proposal.id, self._run.pool.state.i, minibatch))
        self._fetch_minibatch(trial)
        self._run.checkpoint.touch()

    def queued(self) -> list[Trial]:
        return [each for each in self.open.values() if each.proposal.round is None and each.proposal.kind != "seed"]

    def under_way(self) -> list[Trial]:
        return [each for each in self.open.values() if each.proposal.round is not None]

    def advance(self, trial: Trial, stage: e.Stage) -> None:
        if trial.is_open and trial.proposal.stage != stage:
            self._run.emit(e.ProposalAdvanced(trial.proposal.id, stage))

    def twin_of(self, components: dict[str, str]) -> int | None:
        return self._known.get(_identity(components))

    def same(self, one: Trial, other: Trial) -> bool:
        return _identity(one.child) == _identity(other.child)

    def drop_if_twin(self, trial: Trial, others: Iterable[Trial] = ()) -> None:
        """End a proposal whose text is that of a candidate, or of one of these other proposals."""
        drafted = (other for other in others if other is not trial and other.proposal.texts)
        if (candidate := self.twin_of(trial.child)) is not None:
            self.finish(trial, "duplicate", f"Its text is the same as c{candidate}'s.")
        elif twin := next((other for other in drafted if self.same(trial, other)), None):
            self.finish(trial, "duplicate", f"Its text is the same as p{twin.proposal.id}'s.")

    def finish(self, trial: Trial, outcome: e.Outcome, reason: str, *, raised: bool = False) -> None:
        if not trial.is_open:
            return
        run, proposal = self._run, trial.proposal
        run.emit(e.ProposalFinished(proposal.id, outcome, reason))
        del self.open[proposal.id]
        if proposal.kind != "seed":
            run.sessions.release(proposal)
            self.progress.note(proposal, raised)
            run.observer.finished(trial)
            if run.control.stepping and outcome not in ("skipped", "folded"):
                run.control.pause(f"Stepped: p{proposal.id} was {outcome}.", "user")
        run.checkpoint.touch()
        run.control.notify()

    def fail(self, trials: Sequence[Trial], error: Exception) -> None:
        for trial in trials:
            self.finish(trial, "failed", display.one_line(f"{type(error).__name__}: {error}", 400), raised=True)

    def cancel(self, trial: Trial, reason: str) -> None:
        self.finish(trial, "cancelled", reason)
        self._run.dispatcher.drop(trial.proposal.id)
        if task := self.tasks.get(trial.proposal.id):
            task.cancel()

    def join(self, trial: Trial, validation_calls: int | None = None) -> None:
        """A fully validated proposal becomes a candidate. `validation_calls` are booked after its discovery."""
        run, view, proposal = self._run, self._view, trial.proposal
        run.budget.record()
        discovered = run.pool.state.total_num_evals if proposal.parents else 0
        self.book_calls(validation_calls)
        candidate = run.pool.add(proposal.id, dict(sorted(trial.validation.items())), discovered)
        self._known.setdefault(_identity(candidate.components), candidate.index)
        if run.reflectors.active:
            run.sessions.bind(candidate)
        reason = f"It scores {display.score(view.val_score(candidate))} on validation"
        if proposal.parents:
            reason += (
                f"; c{proposal.parent} scores {display.score(view.val_score(view.candidates[proposal.parents[0]]))}"
            )
            trace = run.pool.state.full_program_trace[-1]
            trace |= {
                "new_program_idx": candidate.index,
                "evaluated_val_indices": run.val.ids(sorted(trial.validation)),
            }
            trace.setdefault("new_program_indices", []).append(candidate.index)
        if run.merger and proposal.parents:
            run.merger.note_accepted() if proposal.kind == "merge" else run.merger.note_discovery()
        self.finish(trial, "accepted", reason + ".")
        self.write_best()

    def book_calls(self, calls: int | None = None) -> None:
        """Move calls that have been made into gepa's count, whose hooks are its budget events. None moves all."""
        state, budget = self._run.pool.state, self._run.budget
        unbooked = budget.calls - budget.calls_in_flight - state.total_num_evals
        state.increment_evals(unbooked if calls is None else min(calls, unbooked))

    def write_best(self) -> None:
        if self._view.best and self._view.best is not self._written and self._run.recorder.durable:
            self._written, components = self._view.best, self._view.best.components
            try:
                for name, file in file_names(components).items():
                    write_text(self._run.folder.best / file, components[name])
            except OSError as error:
                self._written = None
                self._run.control.fault(f"The best text cannot be written: {error.strerror}.")
