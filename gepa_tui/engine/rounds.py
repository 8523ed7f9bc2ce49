"""GEPA as published: sample, reflect, select and validate, one round at a time."""

import asyncio
from typing import Any

from gepa.strategies.proposal_sampling import PxNSampling
from gepa.strategies.proposal_selection import AllImprovements, BestImprovement, TopKImprovements

from gepa_tui.engine.budget import OutOfBudget
from gepa_tui.engine.run import Run
from gepa_tui.engine.steps import Steps
from gepa_tui.engine.trial import Trial
from gepa_tui.journal.settings import SAMPLING, SELECTION


class _AskedOnce:
    """A criterion may be random or costly, and both the selection strategy and the reason for a rejection ask it."""

    def __init__(self, criterion: Any) -> None:
        self._criterion = criterion
        self._verdicts: dict[int, bool] = {}

    def should_accept(self, proposal: Any, state: Any) -> bool:
        if id(proposal) not in self._verdicts:
            self._verdicts[id(proposal)] = self._criterion.should_accept(proposal, state)
        return self._verdicts[id(proposal)]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._criterion, name)


class Rounds:
    def __init__(self, run: Run, steps: Steps) -> None:
        self._run, self._view, self._steps, self._trials = run, run.view, steps, steps.trials
        self._order: list[int] = []
        run.checkpoint.keep("order of selection", lambda: self._order, self._order.extend)

    async def search(self) -> None:
        """Returns when the user changes the schedule, and otherwise ends by raising `SearchOver`."""
        await self._steps.validate_seed()
        for trial in self._trials.under_way():
            if trial.proposal.kind == "fold" and trial.proposal.texts is None:
                self._trials.finish(trial, "cancelled", "The schedule changed to rounds.")
        if reopened := self._trials.under_way():
            self._run.observer.iteration_started()
            await self._play(reopened)
        while self._view.settings.schedule == "rounds":
            await self._run.control.running()
            await self._play(await self._begin())

    async def _begin(self) -> list[Trial]:
        if not self._trials.queued():
            await self._steps.may_begin()
        if queued := self._trials.queued():
            self._steps.begin_iteration()
            for trial in queued:
                self._steps.admit(trial)
            return queued
        self._require_funds(1, 2 * self._run.search.minibatch_size * (self._run.search.batch_sampler is None))
        self._steps.begin_iteration()
        try:
            return [merge] if (merge := self._steps.begin_merge()) else self._sample()
        except OutOfBudget:
            self._run.observer.iteration_ended(False)
            raise

    def _require_funds(self, proposals: int, minibatch_calls: int) -> None:
        """A round whose best child could not be validated would spend for nothing."""
        run = self._run
        calls = run.calls_for(minibatch_calls + self._steps.validation_size())
        # The guess that stands in for the first reflection's cost is too rough to multiply by a whole round.
        run.budget.require(calls, (proposals if self._view.turns else 1) * run.reflectors.estimate_usd())

    def _sample(self) -> list[Trial]:
        run, state, limit = self._run, self._run.pool.state, self._view.settings.proposals
        tasks = self._sampling().sample_tasks(state, run.parents, run.minibatches, run.train.loader)
        tasks = tasks if limit is None else tasks[: limit - self._view.proposal_count]
        if not tasks:
            self._trials.progress.barren += 1
            return []
        parents = {(task.parent_idx, *task.minibatch_ids): len(task.minibatch_ids) for task in tasks}
        self._require_funds(len(tasks), sum(parents.values()) + sum(len(task.minibatch_ids) for task in tasks))
        trials = [self._trials.start("mutation", [task.parent_idx]) for task in tasks]
        for trial, task in zip(trials, tasks, strict=True):
            self._trials.assign(trial, run.train.positions(task.minibatch_ids))
        state.full_program_trace[-1] |= {
            "selected_program_candidate": tasks[0].parent_idx,
            "subsample_ids": tasks[0].minibatch_ids,
            "n_tasks": len(tasks),
            "tasks": [{"parent_idx": task.parent_idx, "subsample_ids": list(task.minibatch_ids)} for task in tasks],
        }
        run.observer.sampled(trials)
        return trials

    def _sampling(self) -> Any:
        name, own = self._view.settings.sampling, self._run.search.sampling
        shape = SAMPLING.fullmatch(name)
        if own is not None and (not shape or name == self._run.problem.settings.sampling):
            return own
        return PxNSampling(*map(int, shape.groups())) if shape else PxNSampling(1, 1)

    def _selection(self) -> Any:
        name, own = self._view.settings.selection, self._run.search.selection
        known = SELECTION.fullmatch(name)
        if own is not None and (not known or name == self._run.problem.settings.selection):
            return own
        if known and known[1]:
            return TopKImprovements(int(known[1]))
        return BestImprovement() if name == "best" else AllImprovements()

    async def _play(self, trials: list[Trial]) -> None:
        try:
            undecided = [trial for trial in trials if trial.proposal.stage != "validating"]
            for merge in [trial for trial in undecided if trial.proposal.kind == "merge"]:
                await self._steps.judge_merge(merge)
            shortfall = await self._mutate([trial for trial in undecided if trial.proposal.kind == "mutation"])
            await self._validate(
                [t for t in trials if t.is_open and (t.proposal.stage == "validating" or t.proposal.kind == "fold")]
            )
            if shortfall:
                raise shortfall
        finally:
            self._run.observer.iteration_ended(any(trial.proposal.outcome == "accepted" for trial in trials))

    async def _mutate(self, trials: list[Trial]) -> OutOfBudget | None:
        """Where dollars run out among the reflections, those that were paid for are still judged."""
        if not trials:
            return None
        await self._steps.evaluate_parents(trials)
        undrafted = [trial for trial in trials if trial.proposal.texts is None]
        for trial in undrafted:
            if trial.is_open:
                await self._steps.reflecting.prepare(trial)
        reflections = [self._steps.reflecting.reflect(trial) for trial in undrafted]
        errors = [error for error in await asyncio.gather(*reflections, return_exceptions=True) if error]
        for error in errors:
            if not isinstance(error, OutOfBudget):
                raise error
        if drafted := [trial for trial in trials if trial.is_open and trial.proposal.texts is not None]:
            await self._steps.evaluate_children(drafted)
            self._select([trial for trial in drafted if trial.is_open])
        return next((error for error in errors if isinstance(error, OutOfBudget)), None)

    def _select(self, trials: list[Trial]) -> None:
        if not trials:
            return
        state, criterion = self._run.pool.state, _AskedOnce(self._run.acceptance)
        strategy = AllImprovements() if trials[0].proposal.by == "user" else self._selection()
        offers = {trial: trial.for_gepa(self._view.failure_score) for trial in trials}
        by_identity = {id(offer): trial for trial, offer in offers.items()}
        picked = [
            by_identity[id(each)]
            for each in strategy.select(list(offers.values()), state, criterion)
            if id(each) in by_identity
        ]
        chosen: list[Trial] = []
        for trial in picked:
            if not any(self._trials.same(trial, other) for other in chosen):
                chosen.append(trial)
        for trial in trials:
            if trial in chosen:
                continue
            if trial in picked:
                self._trials.drop_if_twin(trial, chosen)
            elif criterion.should_accept(offers[trial], state):
                self._steps.reject(trial, f"It passed, but {type(strategy).__name__} did not select it")
            else:
                self._steps.reject(trial, self._steps.why_not_accepted(trial))
        for trial in chosen:
            self._trials.advance(trial, "validating")
        self._order[:] = [trial.proposal.id for trial in chosen]
        self._run.checkpoint.touch()

    async def _validate(self, trials: list[Trial]) -> None:
        """As many as the budget allows, in the order of their selection, which is the order of their indices."""
        trials.sort(key=lambda trial: self._order.index(trial.proposal.id) if trial.proposal.id in self._order else -1)
        wanted: dict[Trial, list[int]] = {}
        calls, shortfall = 0, None
        for trial in trials:
            examples = self._steps.validation_examples()
            calls += self._steps.unpaid(trial, examples)
            if shortfall := self._run.budget.shortfall(calls):
                break
            wanted[trial] = examples
        if wanted:
            await self._steps.validate(wanted)
        joining = [trial for trial in wanted if trial.is_open]
        for trial in joining:
            own_calls = sum(rollout.calls for rollout in trial.validation.values())
            self._trials.join(trial, None if trial is joining[-1] else own_calls)
        if shortfall:
            raise OutOfBudget(shortfall)
