"""Lanes of proposals with no barrier between them. Those that pass their minibatch wait to be folded or raced."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from gepa_tui.engine.budget import OutOfBudget
from gepa_tui.engine.control import SearchOver
from gepa_tui.engine.folding import FoldRecord
from gepa_tui.engine.racing import P, race
from gepa_tui.engine.run import Run
from gepa_tui.engine.steps import Steps
from gepa_tui.engine.trial import Trial

_CHEAP_VALIDATION = 8


class Pipeline:
    def __init__(self, run: Run, steps: Steps) -> None:
        self._run, self._view, self._steps, self._trials = run, run.view, steps, steps.trials
        self._lanes: set[Trial] = set()
        self._judged: set[Trial] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._over: SearchOver | None = None
        self._error: BaseException | None = None
        self._shortfall: str | None = None
        self._folds = FoldRecord()
        run.checkpoint.keep_object("record of folds", self._folds)

    async def search(self) -> None:
        """Returns when the user changes the schedule, and otherwise ends by raising `SearchOver`."""
        self._over = self._shortfall = None
        try:
            self._spawn(self._steps.validate_seed())
            await asyncio.sleep(0)  # The seed claims its calls before anything else can.
            for trial in self._trials.under_way():
                if trial.proposal.stage != "waiting":
                    self._run.observer.iteration_started()
                    self._drive(trial)
            while await self._advance():
                await self._run.control.next_change()
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._view.settings.schedule == "pipeline":
            raise self._over or OutOfBudget(self._shortfall)

    async def _advance(self) -> bool:
        """Start whatever can start. False once nothing is under way."""
        if self._error:
            raise self._error
        if not self._run.control.is_running:
            return True
        for trial in self._trials.queued():
            self._begin(trial)
        self._judge()
        await self._fill_lanes()
        self._judge()
        return bool(self._tasks or self._trials.queued())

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

    @property
    def _width(self) -> int:
        return self._view.settings.width or P.get("lanes", 8)

    def _waiting(self) -> list[Trial]:
        """The most promising first."""
        taken = {source for trial in self._judged for source in trial.proposal.sources}
        waiting = [t for t in self._trials.open.values() if t.proposal.stage == "waiting" and t not in self._judged]
        return sorted((trial for trial in waiting if trial.proposal.id not in taken), key=self._promise, reverse=True)

    def _promise(self, trial: Trial) -> float:
        view, proposal = self._view, trial.proposal
        parent = view.candidates[proposal.parents[0]].rank if view.candidates else 0.0
        return parent * P.get("pw", 1) + P.get("gw", 0.1) * (
            view.mean(proposal.after or []) - view.mean(proposal.before or [])
        )

    def _affords(self, minibatches: int, validations: int, reflections: int) -> bool:
        """Beyond what the proposals under way will still need."""
        run, size = self._run, self._steps.validation_size()
        minibatches += sum({"queued": 2, "parent": 1, "reflecting": 1}.get(t.proposal.stage, 0) for t in self._lanes)
        reflections += sum(trial.proposal.stage in ("queued", "parent") for trial in self._lanes)
        validations += sum(trial.proposal.by == "user" for trial in self._lanes)
        unclaimed = sum(max(0, size - trial.requested) for trial in self._judged)
        calls = run.calls_for(
            minibatches * P.get("draws", 1) * run.search.minibatch_size + validations * size + unclaimed
        )
        shortfall = run.budget.shortfall(calls, reflections * run.reflectors.estimate_usd())
        self._shortfall = shortfall or self._shortfall
        return shortfall is None

    async def _fill_lanes(self) -> None:
        view = self._view
        while len(self._lanes) < self._width and len(self._waiting()) < P.get("backlog", 8):
            if self._over or view.settings.schedule != "pipeline":
                return
            if view.best and view.best.index and self._steps.is_perfect(view.best.index):
                self._shortfall = f"c{view.best.index} has the perfect score on every validation example."
                return
            if not self._has_proposals(1) or not self._affords(minibatches=2, validations=1, reflections=1):
                return
            try:
                await self._steps.may_begin()
            except SearchOver as over:
                self._over = over
                return
            self._begin(None)

    def _has_proposals(self, count: int) -> bool:
        limit = self._view.settings.proposals
        if limit is None or self._view.proposal_count + count <= limit:
            return True
        self._shortfall = f"The budget of {limit} proposals is used up."
        return False

    def _begin(self, queued: Trial | None) -> None:
        run = self._run
        self._steps.begin_iteration()
        trial = queued or self._trials.start(
            "mutation",
            [
                max(
                    (run.parents.select_candidate_idx(run.pool.state) for _ in range(P.get("tour", 1))),
                    key=run.pool.state.ranks.__getitem__,
                )
            ],
        )
        self._steps.admit(trial, P.get("draws", 1))
        self._drive(trial)

    def _judge(self) -> None:
        while self._view.candidates and (waiting := self._waiting()):
            # The last validation that the budget allows waits for the lanes, so that it can take in all of them.
            if not self._affords(0, 2 if self._lanes else 1, 0):
                return
            if self._may_fold() and not (len(waiting) == 1 and not self._lanes):
                if (
                    (any(trial.proposal.kind == "fold" for trial in self._judged)
                    and sum(t.proposal.kind == "fold" for t in self._judged) >= P.get("folds", 1))
                    or (len(waiting) < P.get("fold", 4) and self._lanes)
                ):
                    return
                self._fold(waiting[: P.get("most", 8)])
            elif len(self._judged) < P.get("races", 3):
                self._folds.singles_due = max(0, self._folds.singles_due - 1)
                self._trials.advance(waiting[0], "validating")
                self._drive(waiting[0])
            else:
                return

    def _may_fold(self) -> bool:
        run = self._run
        is_worth_it = self._steps.validation_size() > _CHEAP_VALIDATION and not self._folds.singles_due
        return is_worth_it and run.problem.proposer.can_fold and self._has_proposals(1) and self._affords(0, 1, 1)

    def _fold(self, sources: list[Trial]) -> None:
        self._steps.begin_iteration()
        fold = self._trials.start("fold", [self._run.pool.leader], sources=[each.proposal.id for each in sources])
        self._trials.assign(fold, [])
        self._drive(fold)

    def _drive(self, trial: Trial) -> None:
        is_lane = trial.proposal.kind in ("mutation", "merge") and trial.proposal.stage != "validating"
        (self._lanes if is_lane else self._judged).add(trial)
        self._spawn(self._carry(trial))

    async def _carry(self, trial: Trial) -> None:
        steps, proposal = self._steps, trial.proposal
        try:
            if proposal.kind == "fold":
                await self._combine(trial)
            elif proposal.kind == "mutation" and proposal.stage != "validating":
                await self._mutate(trial)
                if proposal.by != "user":
                    return self._trials.advance(trial, "waiting")
            self._lanes.discard(trial)
            self._judged.add(trial)
            if trial.is_open:
                await race(self._run, steps, trial)
            if proposal.kind == "fold":
                self._folds.note(trial, self._view)
        finally:
            self._lanes.discard(trial)
            self._judged.discard(trial)

    async def _combine(self, fold: Trial) -> None:
        if fold.proposal.texts is None:
            await self._steps.reflecting.fold(fold)
        if fold.proposal.texts is not None and fold.proposal.outcome in (None, "duplicate"):
            for source in fold.proposal.sources:
                if trial := self._trials.open.get(source):
                    self._trials.finish(trial, "folded", f"Folded into p{fold.proposal.id}.")

    async def _mutate(self, trial: Trial) -> None:
        steps, proposal = self._steps, trial.proposal
        await steps.evaluate_parents([trial])
        if trial.is_open and proposal.texts is None:
            await steps.reflecting.prepare(trial, self._run.search.minibatch_size)
        if trial.is_open and proposal.texts is None:
            await steps.reflecting.reflect(trial)
        if trial.is_open:
            await steps.evaluate_children([trial])
        if trial.is_open and not self._run.acceptance.should_accept(
            trial.for_gepa(self._view.failure_score), self._run.pool.state
        ):
            steps.reject(trial, steps.why_not_accepted(trial))
