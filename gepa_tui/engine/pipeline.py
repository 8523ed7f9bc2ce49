"""Lanes of proposals with no barrier between them. Those that pass their minibatch wait to be folded or raced."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from gepa_tui.engine.control import SearchOver
from gepa_tui.engine.racing import race
from gepa_tui.engine.run import Run
from gepa_tui.engine.steps import Steps
from gepa_tui.engine.trial import Trial

LANES = 8
FOLD = 4


class Pipeline:
    def __init__(self, run: Run, steps: Steps) -> None:
        self._run, self._view, self._steps, self._trials = run, run.view, steps, steps.trials
        self._lanes: set[Trial] = set()
        self._judged: set[Trial] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._over: SearchOver | None = None
        self._error: BaseException | None = None

    async def search(self) -> None:
        try:
            self._spawn(self._steps.validate_seed())
            await asyncio.sleep(0)
            for trial in self._trials.under_way():
                if trial.proposal.stage != "waiting":
                    self._drive(trial)
            while True:
                await self._run.control.running()
                if self._error:
                    raise self._error
                await self._fill()
                if not self._tasks:
                    break
                await self._run.control.next_change()
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._over:
            raise self._over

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

    async def _fill(self) -> None:
        for trial in self._trials.queued():
            self._steps.begin_iteration()
            self._steps.admit(trial)
            self._drive(trial)
        while (
            not self._over
            and len(self._lanes) < (self._view.settings.width or LANES)
            and self._view.settings.schedule == "pipeline"
        ):
            run = self._run
            try:
                await self._steps.may_begin()
                run.budget.require(run.calls_for(6 * (len(self._lanes) + 1) + 2 * len(run.val)))
            except SearchOver as over:
                self._over = over
                break
            self._steps.begin_iteration()
            trial = self._trials.start("mutation", [run.parents.select_candidate_idx(run.pool.state)])
            self._steps.admit(trial)
            self._drive(trial)
        waiting = [trial for trial in self._trials.open.values() if trial.proposal.stage == "waiting"]
        if waiting and not self._judged and self._view.candidates and (len(waiting) >= FOLD or not self._lanes):
            if self._run.budget.shortfall(len(self._run.val)):
                return
            self._steps.begin_iteration()
            fold = self._trials.start("fold", [self._run.pool.leader], sources=[each.proposal.id for each in waiting])
            self._trials.assign(fold, [])
            for each in waiting:
                self._trials.finish(each, "folded", f"Folded into p{fold.proposal.id}.")
            self._drive(fold)

    def _drive(self, trial: Trial) -> None:
        (self._lanes if trial.proposal.kind == "mutation" else self._judged).add(trial)
        self._spawn(self._carry(trial))

    async def _carry(self, trial: Trial) -> None:
        steps, proposal = self._steps, trial.proposal
        try:
            if proposal.kind == "fold" and proposal.texts is None:
                await steps.reflecting.fold(trial)
            elif proposal.kind == "mutation" and proposal.stage != "validating":
                await steps.evaluate_parents([trial])
                if trial.is_open and proposal.texts is None:
                    await steps.reflecting.prepare(trial)
                if trial.is_open and proposal.texts is None:
                    await steps.reflecting.reflect(trial)
                if trial.is_open:
                    await steps.evaluate_children([trial])
                if trial.is_open and not self._run.acceptance.should_accept(
                    trial.for_gepa(self._view.failure_score), self._run.pool.state
                ):
                    steps.reject(trial, steps.why_not_accepted(trial))
                if proposal.by != "user":
                    return self._trials.advance(trial, "waiting")
            if trial.is_open:
                await race(self._run, steps, trial)
        finally:
            self._lanes.discard(trial)
            self._judged.discard(trial)
