"""gepa's callbacks, in gepa's order and with its payloads."""

from collections.abc import Sequence
from typing import Any

from gepa.core.callbacks import notify_callbacks

from gepa_tui.engine.observer import Observer
from gepa_tui.engine.trial import Trial, summarise
from gepa_tui.journal.events import RolloutStage


class Ranking:
    """gepa's `FullEvaluationPolicy` averages every candidate's scores again whenever it is asked."""

    def get_best_program(self, state: Any) -> int:
        ranks: list[float] = state.ranks
        return ranks.index(max(ranks))

    def get_valset_score(self, index: int, state: Any) -> float:
        return float(state.ranks[index])


def iteration_of(trial: Trial) -> int:
    return (trial.proposal.round or 0) + 1


def total(rollouts: list[Any]) -> float:
    return sum(summarise(rollouts, 0.0).scores)


class Callbacks(Observer):
    """`parts` are what gepa would have built its engine from."""

    state: Any

    def __init__(self, parts: Any, policy: Any) -> None:
        self._parts, self._policy = parts, policy
        self._train = parts.reflective_proposer.trainset
        self._limit: int | None = None
        self._front: set[int] = set()
        self._merge: Trial | None = None
        self._drafted: list[Trial] = []

    def _fire(self, name: str, trial: Trial | None = None, /, **event: Any) -> None:
        if not name.startswith("optimization"):
            event.setdefault("iteration", iteration_of(trial) if trial else self.state.i + 1)
        notify_callbacks(self._parts.callbacks, f"on_{name}", event)

    def run_started(self) -> None:
        parts = self._parts
        self._fire(
            "optimization_start",
            seed_candidate=parts.seed_candidate,
            trainset_size=len(self._train),
            valset_size=len(parts.valset),
            config={name: getattr(parts, name) for name in ("perfect_score", "seed", "track_best_outputs")},
        )

    def pool_ready(self, state: Any) -> None:
        self.state, self._front = state, set().union(*state.get_pareto_front_mapping().values())
        self._validated(0, 0, [], None)
        state.add_budget_hook(self._budget_updated)

    def calls_spent(self, total: int, limit: int | None) -> None:
        self._limit = limit

    def _budget_updated(self, used: int, delta: int) -> None:
        remaining = None if self._limit is None else max(0, self._limit - used)
        if delta:
            calls = {"metric_calls_used": used, "metric_calls_delta": delta, "metric_calls_remaining": remaining}
            self._fire("budget_updated", **calls)
        merge, self._merge = self._merge, None
        if merge:
            self._fire("merge_attempted", merge, parent_ids=merge.proposal.parents, merged_candidate=merge.child)

    def iteration_started(self) -> None:
        self._fire("state_saved", iteration=self.state.i, run_dir=self._parts.run_dir)
        self._fire("iteration_start", state=self.state, trainset_loader=self._train)

    def sampled(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            index = trial.proposal.parents[0]
            score = self.state.ranks[index]
            self._fire("candidate_selected", trial, candidate_idx=index, candidate=trial.parent, score=score)
            self._fire("minibatch_sampled", trial, minibatch_ids=trial.example_ids, trainset_size=len(self._train))

    def _subject(self, trial: Trial, stage: RolloutStage) -> dict[str, Any]:
        index = trial.proposal.parent if stage == "parent" else None
        parents = trial.proposal.parents if index is None else self.state.parent_program_for_candidate[index]
        known = [parent for parent in parents if parent is not None]
        return {"candidate_idx": index, "parent_ids": known, "is_seed_candidate": index == 0}

    def evaluating(self, trials: Sequence[Trial], stage: RolloutStage) -> None:
        self._report_drafts()
        for trial in trials:
            batch = {"batch_size": len(trial.examples), "capture_traces": trial.proposal.kind != "merge"}
            self._fire("evaluation_start", trial, inputs=trial.examples, **batch, **self._subject(trial, stage))

    def evaluated(self, trials: Sequence[Trial], stage: RolloutStage) -> None:
        for trial in trials:
            result = vars(summarise(trial.before if stage == "parent" else trial.after, 0.0)).copy()
            if trial.proposal.kind == "merge":
                self._merge, result["trajectories"] = trial, None
            traced = bool(result["trajectories"])
            self._fire("evaluation_end", trial, has_trajectories=traced, **result, **self._subject(trial, stage))

    def reflecting(self, trial: Trial) -> None:
        dataset = {name: [dict(record) for record in records] for name, records in trial.dataset.items()}
        names = trial.proposal.components
        self._fire(
            "reflective_dataset_built", trial, candidate_idx=trial.proposal.parent, components=names, dataset=dataset
        )
        self._fire("proposal_start", trial, parent_candidate=trial.parent, components=names, reflective_dataset=dataset)

    def drafted(self, trial: Trial) -> None:
        self._drafted.append(trial)

    def _report_drafts(self) -> None:
        """Reflections end in any order, and only the order of these events says whose each is."""
        drafted, self._drafted = sorted(self._drafted, key=lambda trial: trial.proposal.id), []
        for trial in drafted:
            draft = trial.draft
            assert draft
            texts = {"new_instructions": draft.texts, "prompts": draft.prompts, "raw_lm_outputs": draft.replies}
            self._fire("proposal_end", trial, **texts)
            if not trial.is_open:
                self.finished(trial)

    def finished(self, trial: Trial) -> None:
        if trial in self._drafted:
            return
        proposal = trial.proposal
        if proposal.candidate is not None:
            self._accepted(trial, proposal.candidate)
        elif proposal.kind == "merge":
            self._fire("merge_rejected", trial, parent_ids=proposal.parents, reason=proposal.reason)
        elif proposal.texts is not None and proposal.outcome != "folded":
            scores = {"old_score": total(trial.before), "new_score": total(trial.after or trial.before)}
            self._fire("candidate_rejected", trial, reason=proposal.reason, **scores)
        elif trial.before and proposal.components is None and proposal.outcome in ("skipped", "failed"):
            self._fire(
                "evaluation_skipped",
                trial,
                candidate_idx=proposal.parent,
                reason="all_scores_perfect" if proposal.outcome == "skipped" else "no_trajectories",
                scores=summarise(trial.before, 0.0).scores,
                is_seed_candidate=proposal.parent == 0,
            )

    def _accepted(self, trial: Trial, index: int) -> None:
        before, self._front = self._front, set().union(*self.state.get_pareto_front_mapping().values())
        displaced, parents = sorted(before - self._front), trial.proposal.parents
        self._fire("pareto_front_updated", trial, new_front=sorted(self._front), displaced_candidates=displaced)
        self._validated(
            iteration_of(trial), index, parents, [each.output for _, each in sorted(trial.validation.items())]
        )
        if trial.proposal.kind == "merge":
            self._fire("merge_accepted", trial, new_candidate_idx=index, parent_ids=parents)
        self._fire(
            "candidate_accepted", trial, new_candidate_idx=index, new_score=total(trial.after), parent_ids=parents
        )

    def _validated(self, iteration: int, index: int, parents: list[int], outputs: list[Any] | None) -> None:
        scores = dict(self.state.prog_candidate_val_subscores[index])
        self._fire(
            "valset_evaluated",
            iteration=iteration,
            candidate_idx=index,
            candidate=self.state.program_candidates[index],
            scores_by_val_id=scores,
            average_score=self._policy.get_valset_score(index, self.state),
            num_examples_evaluated=len(scores),
            total_valset_size=len(self._parts.valset),
            parent_ids=parents,
            is_best_program=index == 0 or index == self._policy.get_best_program(self.state),
            outputs_by_val_id=outputs and dict(zip(scores, outputs, strict=True)),
        )

    def error(self, exception: Exception, will_continue: bool) -> None:
        self._fire("error", exception=exception, will_continue=will_continue)

    def iteration_ended(self, accepted: bool) -> None:
        self._report_drafts()
        self._fire("iteration_end", state=self.state, proposal_accepted=accepted)

    def run_ended(self) -> None:
        self._fire(
            "optimization_end",
            best_candidate_idx=self._policy.get_best_program(self.state),
            total_iterations=self.state.i,
            total_metric_calls=self.state.total_num_evals,
            final_state=self.state,
        )
