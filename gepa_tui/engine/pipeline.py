"""Lanes of proposals with no barrier between them. Those that pass their minibatch wait to be folded or raced."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from gepa_tui.engine.budget import OutOfBudget
from gepa_tui.engine.control import SearchOver
from gepa_tui.engine.progress import Converged
from gepa_tui.engine.racing import race
from gepa_tui.engine.run import Run
from gepa_tui.engine.steps import Steps
from gepa_tui.engine.tactics import FOLD_AT_MOST, FOLD_FROM, RACES, Tactics
from gepa_tui.engine.trial import Trial

_UNCLAIMED_MINIBATCHES = {"queued": 2, "parent": 1, "reflecting": 1}


class Pipeline:
    def __init__(self, run: Run, steps: Steps) -> None:
        self._run, self._view, self._steps, self._trials = run, run.view, steps, steps.trials
        self._tactics = Tactics(run)
        self._lanes: set[Trial] = set()
        self._judged: set[Trial] = set()
        """Being folded or validated."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._over: SearchOver | None = None
        self._error: BaseException | None = None
        self._obstacle = ""
        """Why the last attempt to start something failed. It is final only once nothing is under way."""
        self._begun = 0

    async def search(self) -> None:
        """Returns when the user changes the schedule, and otherwise ends by raising `SearchOver`."""
        self._over = None
        try:
            self._spawn(self._steps.validate_seed())
            await asyncio.sleep(0)  # The seed claims its calls before anything else can.
            for trial in self._trials.under_way():
                self._run.observer.iteration_started()
                if trial.proposal.stage != "waiting":
                    self._drive(trial)
            while await self._advance():
                await self._run.control.next_change()
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._view.settings.schedule == "pipeline":
            raise self._over or SearchOver(self._obstacle)

    async def _advance(self) -> bool:
        """Start whatever can start. False once nothing is under way."""
        if self._run.control.is_running and not self._error:
            for trial in self._trials.queued():
                self._begin(trial)
            if not self._has_perfect_candidate():
                self._judge(lanes_will_refill=True)
                await self._fill_lanes()
                self._judge(lanes_will_refill=False)
        if self._error:
            raise self._error
        return bool(self._tasks or self._trials.queued()) or not self._run.control.is_running

    def _has_perfect_candidate(self) -> bool:
        best = self._view.best
        if best is None or not self._steps.is_perfect(best.index):
            return False
        name = f"c{best.index}" if best.index else "The seed already"
        self._obstacle = f"{name} has the perfect score on every validation example."
        return True

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)

    def _reap(self, task: "asyncio.Task[None]") -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, SearchOver):
            self._over = self._over or error
        else:
            self._error = self._error or error
        self._run.control.notify()

    def _waiting(self) -> list[Trial]:
        """The most promising first."""
        taken = {source for trial in self._judged for source in trial.proposal.sources}
        waiting = (each for each in self._trials.open.values() if each.proposal.stage == "waiting")
        return sorted((each for each in waiting if each.proposal.id not in taken), key=self._tactics.promise)[::-1]

    def _affords(self, *, validations: int, minibatches: int = 0, proposals: int = 0) -> bool:
        """Beyond what the proposals under way will still need."""
        run, size, limit = self._run, self._steps.validation_size(), self._view.settings.proposals
        if proposals and limit is not None and self._view.proposal_count + proposals > limit:
            self._obstacle = f"The budget of {limit} proposals is used up."
            return False
        examples = validations * size + minibatches * self._tactics.draws * run.search.minibatch_size
        examples += sum(max(0, size - trial.requested) for trial in self._judged)
        for proposal in (trial.proposal for trial in self._lanes):
            examples += _UNCLAIMED_MINIBATCHES.get(proposal.stage, 0) * len(proposal.minibatch)
            examples += size * (proposal.by == "user")
            proposals += proposal.stage in ("queued", "parent")
        shortfall = run.budget.shortfall(run.calls_for(examples), proposals * run.reflectors.estimate_usd())
        self._obstacle = shortfall or self._obstacle
        return shortfall is None

    async def _fill_lanes(self) -> None:
        lanes = self._tactics.lanes
        while not self._over and self._view.settings.schedule == "pipeline" and len(self._lanes) < lanes:
            waiting = len(self._waiting())
            # Enough is kept for one last fold and its validation.
            proposals = 1 + (self._tactics.folds and bool(self._lanes or waiting))
            if waiting >= self._tactics.backlog or not self._affords(validations=1, minibatches=2, proposals=proposals):
                return
            try:
                # To a stopper that counts iterations without progress, a wave of lanes is one.
                await self._steps.may_begin(asks_stoppers=self._begun % lanes == 0)
            except Converged as converged:  # A reflection that is still in flight may yet show otherwise.
                self._obstacle = str(converged)
                return
            except SearchOver as over:
                self._over = over
                return
            self._begin(None)

    def _begin(self, queued: Trial | None) -> None:
        self._begun += 1
        self._steps.begin_iteration()
        trial = queued or self._trials.start("mutation", [self._tactics.parent()])
        self._steps.admit(trial, 1 if queued else self._tactics.draws)
        self._drive(trial)

    def _judge(self, lanes_will_refill: bool) -> None:
        more_may_come = lanes_will_refill or bool(self._lanes)
        while self._view.candidates and (waiting := self._waiting()):
            # The last validation that the budget allows waits for the lanes, so that it can take in all of them.
            if not self._affords(validations=2 if more_may_come else 1):
                return
            is_folding = any(trial.proposal.kind == "fold" for trial in self._judged)
            if self._tactics.folds and (is_folding or (more_may_come and len(waiting) < FOLD_FROM)):
                return
            may_fold = self._tactics.folds and len(waiting) > 1 and not isinstance(self._over, OutOfBudget)
            if may_fold and self._affords(validations=1, proposals=1):
                self._fold(waiting[:FOLD_AT_MOST])
            elif len(self._judged) < RACES:
                self._tactics.note_single()
                self._trials.advance(waiting[0], "validating")
                self._drive(waiting[0])
            else:
                return

    def _fold(self, sources: list[Trial]) -> None:
        self._steps.begin_iteration()
        fold = self._trials.start("fold", [self._run.pool.leader], sources=sorted(t.proposal.id for t in sources))
        self._trials.assign(fold, [])
        self._drive(fold)

    def _drive(self, trial: Trial) -> None:
        is_lane = trial.proposal.kind != "fold" and trial.proposal.stage != "validating"
        (self._lanes if is_lane else self._judged).add(trial)
        self._spawn(self._carry(trial))

    async def _carry(self, trial: Trial) -> None:
        proposal = trial.proposal
        try:
            if proposal.kind == "fold":
                await self._combine(trial)
            elif proposal.kind == "merge" and trial in self._lanes:  # Left open by the other schedule.
                await self._steps.judge_merge(trial)
            elif trial in self._lanes:
                await self._mutate(trial)
                if trial.is_open and proposal.by != "user":
                    self._trials.advance(trial, "waiting")
                    return
            self._lanes.discard(trial)
            self._judged.add(trial)
            if trial.is_open:
                await race(self._run, self._steps, trial)
            if proposal.kind == "fold":
                self._tactics.note_fold(trial)
            self._run.observer.iteration_ended(proposal.outcome == "accepted")
        finally:
            self._lanes.discard(trial)
            self._judged.discard(trial)

    async def _combine(self, fold: Trial) -> None:
        """Where the reflection gives nothing new, its sources go on waiting."""
        try:
            if fold.proposal.texts is None:
                await self._steps.reflecting.fold(fold)
        except OutOfBudget as shortfall:  # Its prompt is larger than those that the estimate came from.
            self._over = shortfall
            self._trials.finish(fold, "cancelled", str(shortfall))
        if fold.is_open:
            for source in [self._trials.open[each] for each in fold.proposal.sources if each in self._trials.open]:
                self._trials.finish(source, "folded", f"Its edit went into p{fold.proposal.id}.")
                self._run.observer.iteration_ended(False)

    async def _mutate(self, trial: Trial) -> None:
        run, steps, proposal = self._run, self._steps, trial.proposal
        await steps.evaluate_parents([trial])
        if trial.is_open and proposal.texts is None:
            await steps.reflecting.prepare(trial, None if run.search.batch_sampler else run.search.minibatch_size)
            await steps.reflecting.reflect(trial)
            if trial.is_open and proposal.by != "user":
                self._trials.drop_if_twin(trial, self._trials.open.values())
        if trial.is_open:
            await steps.evaluate_children([trial])
        if trial.is_open and not run.acceptance.should_accept(trial.for_gepa(self._view.failure_score), run.pool.state):
            steps.reject(trial, steps.why_not_accepted(trial))
