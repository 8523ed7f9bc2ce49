"""The steps of a proposal, shared by both schedules. Each may be repeated: what was paid for comes from the journal."""

import itertools
from collections.abc import Sequence
from typing import Any

from gepa_tui.engine.budget import OutOfBudget
from gepa_tui.engine.control import SearchOver
from gepa_tui.engine.reflecting import Reflecting, minibatch_result
from gepa_tui.engine.rollouts import Request
from gepa_tui.engine.run import Run
from gepa_tui.engine.trial import Trial
from gepa_tui.engine.trials import Trials
from gepa_tui.evaluation.evaluator import BadScore, Job, Rollout
from gepa_tui.journal import events as e


class Steps:
    def __init__(self, run: Run) -> None:
        self._run, self._view = run, run.view
        self.trials = Trials(run)
        self.reflecting = Reflecting(run, self.trials)
        self._is_announced = False
        if e.SEED_PROPOSAL not in self._view.proposals:
            self.trials.start("seed", [], "engine")

    async def validate_seed(self) -> None:
        run = self._run
        if trial := self.trials.open.get(e.SEED_PROPOSAL):
            choose = getattr(run.search.validation_policy, "get_seed_eval_batch", None)
            positions = run.val.positions(choose(run.val.loader)) if choose else run.val.all_positions()
            await self.validate({trial: positions})
            self._warn_of_broken_seed(list(trial.validation.values()))
            self.trials.join(trial)
        if not self._is_announced:
            self._is_announced = True
            run.observer.pool_ready(run.pool.state)

    def _warn_of_broken_seed(self, rollouts: list[Rollout]) -> None:
        if all(rollout.score is None for rollout in rollouts):
            cause = " ".join(self._run.problem.evaluator.describe(rollouts[0])[1].split())[-300:]
            self._run.emit(e.Noticed(f"The seed crashed or timed out on every validation example: {cause}"))

    async def may_begin(self, asks_stoppers: bool = True) -> None:
        """Raises `SearchOver` unless the strategy may begin another iteration."""
        run = self._run
        await self.trials.progress.check(run.control)
        limit = self._view.settings.proposals
        if limit is not None and self._view.proposal_count >= limit:
            raise OutOfBudget(f"The budget of {limit} proposals is used up.")
        if reason := run.budget.lateness():
            raise SearchOver(reason)
        if not self._view.candidates:
            return
        if self.is_perfect(0):
            raise SearchOver("The seed already has the perfect score on every validation example.")
        for stopper in run.search.stoppers if asks_stoppers else ():
            if stopper(run.pool.state):
                raise SearchOver(f"{type(stopper).__name__} ended the search.")

    def is_perfect(self, index: int) -> bool:
        perfect, candidate = self._run.perfect_score, self._view.candidates[index]
        return perfect is not None and not candidate.excluded and min(self._view.filled(candidate.scores)) >= perfect

    def begin_iteration(self) -> None:
        state = self._run.pool.state
        state.i += 1
        state.full_program_trace.append({"i": state.i})
        self._run.observer.iteration_started()

    def admit(self, trial: Trial, draws: int = 1) -> None:
        """Give a queued proposal its minibatch, made of this many draws."""
        run = self._run
        if trial.proposal.kind == "edit":
            self.trials.assign(trial, [])
            self.trials.advance(trial, "validating")
        else:
            drawn = [run.minibatches.next_minibatch_ids(run.train.loader, run.pool.state) for _ in range(draws)]
            ids = drawn[0] if draws == 1 else list(dict.fromkeys(itertools.chain(*drawn)))
            self.trials.assign(trial, run.train.positions(ids))
            run.observer.sampled([trial])

    def begin_merge(self) -> Trial | None:
        if not (merger := self._run.merger) or not (merge := merger.find()):
            return None
        self._run.budget.require(self._run.calls_for(len(merge.examples) + self.validation_size()))
        trial = self.trials.start("merge", merge.parents, child=merge.components)
        self.trials.assign(trial, merge.examples)
        return trial

    async def judge_merge(self, trial: Trial) -> None:
        """A merge goes on to validation if it does as well as both its parents on a few validation examples."""
        merger, proposal = self._run.merger, trial.proposal
        assert merger
        rivals = [[merger.scores(parent)[example] for example in proposal.minibatch] for parent in proposal.parents]
        trial.before = [Rollout(score) for score in max(rivals, key=sum)]
        await self.evaluate_children([trial])
        if sum(self._view.filled(proposal.after or [])) >= max(map(sum, rivals)):
            self.trials.advance(trial, "validating")
        else:
            self.reject(trial, "It does worse than the better of its parents")

    async def evaluate_parents(self, trials: Sequence[Trial]) -> None:
        run = self._run
        requests = {
            trial: Request(trial.proposal.id, "parent", trial.parent, run.train, trial.proposal.minibatch)
            for trial in trials
        }
        firsts: dict[Any, Request] = {}
        shared = {trial: firsts.setdefault((each.digest, *each.positions), each) for trial, each in requests.items()}
        fresh = [trial for trial in trials if trial.proposal.stage in ("queued", "parent")]
        for trial in fresh:
            self.trials.advance(trial, "parent")
        run.observer.evaluating(trials, "parent")
        results = dict(zip(firsts.values(), await self._evaluate(trials, list(firsts.values())), strict=False))
        for trial in trials if results else []:
            trial.before = results[shared[trial]]
            if shared[trial] is not requests[trial]:
                self._copy(requests[trial], trial)
        self._conclude(trials if results else [], "parent")

    def _copy(self, request: Request, trial: Trial) -> None:
        for index, (example, rollout) in enumerate(zip(trial.examples, trial.before, strict=True)):
            job = Job(trial.parent, example, request.positions[index], request.split.name, request, True)
            self._run.store.add(request, index, job, rollout)

    async def evaluate_children(self, trials: Sequence[Trial]) -> None:
        run, requests = self._run, []
        for trial in trials:
            proposal = trial.proposal
            split = run.val if proposal.kind == "merge" else run.train
            requests.append(Request(proposal.id, "child", trial.child, split, proposal.minibatch))
            self.trials.advance(trial, "child")
        run.observer.evaluating(trials, "child")
        for trial, rollouts in zip(trials, await self._evaluate(trials, requests), strict=False):
            if trial.is_open:
                trial.after = rollouts
                before, after = ([rollout.score for rollout in each] for each in (trial.before, trial.after))
                run.emit(e.ProposalScored(trial.proposal.id, before, after))
        self._conclude([trial for trial in trials if trial.after], "child")

    def _conclude(self, trials: Sequence[Trial], stage: e.RolloutStage) -> None:
        if trials:
            self._run.observer.evaluated(trials, stage)
        self.trials.book_calls()

    def reject(self, trial: Trial, why: str) -> None:
        result = minibatch_result(self._run, trial.proposal.before, trial.proposal.after)
        self.trials.finish(trial, "rejected", f"{why} ({result}).")

    def why_not_accepted(self, trial: Trial) -> str:
        if explain := getattr(self._run.acceptance, "reject_reason", None):
            return str(explain(trial.for_gepa(self._view.failure_score), self._run.pool.state)).rstrip(".")
        if self._view.mean(trial.proposal.after or []) <= self._view.mean(trial.proposal.before or []):
            return "It does no better than its parent"
        return f"{type(self._run.acceptance).__name__} did not accept it"

    def validation_size(self) -> int:
        """A policy may choose fewer examples, and asking it has side effects: the last choice stands for the next."""
        if self._run.search.validation_policy is None or not self._view.candidates:
            return len(self._run.val)
        return len(self._view.candidates[-1].scores) if len(self._view.candidates) > 1 else 1

    def validation_examples(self) -> list[int]:
        run, policy = self._run, self._run.search.validation_policy
        return (
            run.val.positions(policy.get_eval_batch(run.val.loader, run.pool.state))
            if policy
            else run.val.all_positions()
        )

    def unpaid(self, trial: Trial, positions: Sequence[int]) -> int:
        paid = {example for example, _ in self._run.recorder.journal.scores(trial.proposal.id, "val")}
        return self._run.calls_for(len(set(positions) - paid))

    async def validate(self, wanted: dict[Trial, list[int]]) -> None:
        requests = [Request(each.proposal.id, "val", each.child, self._run.val, rows) for each, rows in wanted.items()]
        for trial, positions in wanted.items():
            self.trials.advance(trial, "validating")
            trial.requested += len(positions)
        for (trial, positions), rollouts in zip(
            wanted.items(), await self._evaluate(list(wanted), requests), strict=False
        ):
            trial.validation.update(zip(positions, rollouts, strict=True))

    async def _evaluate(self, trials: Sequence[Trial], requests: list[Request]) -> list[list[Rollout]]:
        """Empty where the evaluator raised and the run goes on without these proposals."""
        run = self._run
        try:
            return await run.dispatcher.evaluate(requests)
        except SearchOver:
            raise
        except Exception as error:
            is_seed = trials[0].proposal.kind == "seed"
            goes_on = run.problem.evaluator.keeps_going and not is_seed and not isinstance(error, BadScore)
            run.observer.error(error, goes_on)
            if not goes_on:
                raise
            self.trials.fail(trials, error)
            return []
