"""gepa's logger and its W&B and MLflow tracker."""

import asyncio
import functools
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from gepa.core.engine import GEPAEngine
from gepa.core.state import ValsetEvaluation
from gepa.logging.utils import log_detailed_metrics_after_discovering_new_program
from gepa.visualization import candidate_tree_html

from gepa_tui import keys
from gepa_tui.bridge.callbacks import iteration_of, total
from gepa_tui.engine.observer import Observer
from gepa_tui.engine.trial import Trial
from gepa_tui.evaluation.threads import Threads
from gepa_tui.journal.events import RolloutStage

_CONFIGURATION = (
    "seed",
    "perfect_score",
    "frontier_type",
    "track_best_outputs",
    "use_cloudpickle",
    "raise_on_exception",
)


class DeferredTracker:
    """Calls the tracker on the caller's thread: it waits on the network, and MLflow takes tables from no other."""

    def __init__(self, tracker: Any, threads: Threads) -> None:
        self._tracker, self._threads = tracker, threads
        self.is_on = bool(tracker.use_wandb or tracker.use_mlflow)
        self._waiting: deque[Callable[[], None]] = deque()
        self._sending: asyncio.Task[None] | None = None

    def __getattr__(self, method: str) -> Callable[..., None]:
        return functools.partial(self._defer, getattr(self._tracker, method))

    def _defer(self, method: Callable[..., None], *arguments: Any, **keywords: Any) -> None:
        if self.is_on:
            self._waiting.append(functools.partial(method, *_masked(arguments), **_masked(keywords)))
            if self._sending is None or self._sending.done():
                self._sending = asyncio.create_task(self._threads.on_caller(self.flush))

    def flush(self) -> None:
        while self._waiting:
            self._waiting.popleft()()


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_masked, value))
    return keys.mask(value) if isinstance(value, str) else value


class Tracking(Observer):
    state: Any

    def __init__(self, parts: Any, policy: Any, tracker: DeferredTracker) -> None:
        self._parts, self._policy, self.experiment_tracker = parts, policy, tracker

    def log(self, message: str) -> None:
        self._parts.logger.log(keys.mask(message))

    def _say(self, trial: Trial | None, message: str) -> None:
        self.log(f"Iteration {iteration_of(trial) if trial else self.state.i + 1}: {message}")

    def pool_ready(self, state: Any) -> None:
        self.state, parts, size = state, self._parts, len(self._parts.valset)
        self.experiment_tracker.log_config(
            {name: getattr(parts, name) for name in _CONFIGURATION}
            | {
                "trainset_size": len(parts.reflective_proposer.trainset),
                "valset_size": size,
                "seed_candidate_components": sorted(parts.seed_candidate),
                "val_evaluation_policy": type(parts.val_evaluation_policy).__name__,
                "has_merge_proposer": parts.merge_proposer is not None,
                "run_dir": parts.run_dir,
            }
        )
        score, covered = state.get_program_average_val_subset(0)
        metrics = {
            **dict.fromkeys(("val_program_average", "best_score_on_valset"), score),
            **dict.fromkeys(("new_program_idx", "linear_pareto_front_program_idx"), 0),
            "best_program_as_per_agg_score_valset": 0,
            "val_evaluated_count_new_program": covered,
            "val_total_count": size,
            "total_metric_calls": state.total_num_evals,
            "valset_pareto_front_agg": sum(state.pareto_front_valset.values()) / len(state.pareto_front_valset),
        }
        self.experiment_tracker.log_metrics(metrics, step=state.i + 1)
        self._say(None, f"Base program full valset score: {score} over {covered} / {size} examples")

    def evaluated(self, trials: Sequence[Trial], stage: RolloutStage) -> None:
        first, parent = trials[0], trials[0].proposal.parents[0]
        metrics: dict[str, Any]
        if stage == "parent":
            self._say(first, f"Selected program {parent} score: {self.state.ranks[parent]}")
            metrics = {"iteration": iteration_of(first), "selected_program_candidate": parent}
        elif first.proposal.kind != "merge":
            metrics = dict.fromkeys(("subsample_score", "subsample/before"), total(first.before))
            metrics |= dict.fromkeys(("new_subsample_score", "subsample/after"), total(first.after))
        else:
            return
        # The engine books a stage's calls just after it has reported the stage.
        stages = {id(each): each for trial in trials for each in (trial.before if stage == "parent" else trial.after)}
        calls = self.state.total_num_evals + sum(rollout.calls for rollout in stages.values())
        self.experiment_tracker.log_metrics(metrics | {"total_metric_calls": calls}, step=self.state.i + 1)

    def drafted(self, trial: Trial) -> None:
        for name, text in (trial.proposal.texts or {}).items():
            self._say(trial, f"Proposed new text for {name}: {text}")

    def finished(self, trial: Trial) -> None:
        proposal = trial.proposal
        self._say(trial, f"Proposal {proposal.id}: {proposal.outcome}. {proposal.reason}")
        if proposal.candidate is not None:
            self._log_candidate(trial, proposal.candidate)
        if self.experiment_tracker.is_on and trial.draft and trial.after:
            index = -1 if proposal.candidate is None else proposal.candidate
            engine: Any = GEPAEngine
            engine._log_proposal_lm_calls(self, iteration_of(trial), trial.for_gepa(0.0), index)

    def _log_candidate(self, trial: Trial, index: int) -> None:
        state, policy, tracker = self.state, self._policy, self.experiment_tracker
        best, score = policy.get_best_program(state), policy.get_valset_score(index, state)
        if best == index:
            self._say(trial, f"Found a better program on the valset with score {score}.")
        if not tracker.is_on:
            # gepa's full report spells out every front, so its cost grows with the pool.
            self._say(trial, f"Valset score for new program: {score}")
            self._say(trial, f"Best score on valset: {policy.get_valset_score(best, state)}")
            return
        evaluation: Any = ValsetEvaluation({}, state.prog_candidate_val_subscores[index])
        objectives, size = state.prog_candidate_objective_scores[index], len(self._parts.valset)
        log_detailed_metrics_after_discovering_new_program(
            self, state, index, evaluation, objectives, tracker, best, size, policy
        )
        row = {"iteration": iteration_of(trial), "candidate_idx": index, "parent_ids": str(trial.proposal.parents)}
        row |= {"valset_score": score, "is_best": best == index}
        row |= {f"text:{name}": text for name, text in sorted(trial.child.items())}
        tracker.log_table("candidates", columns=list(row), data=[list(row.values())])
        tracker.log_html(candidate_tree_html(state), key="candidate_tree")

    def error(self, exception: Exception, will_continue: bool) -> None:
        self._say(None, f"Exception during optimization: {exception}")

    def run_ended(self) -> None:
        state, best = self.state, self._policy.get_best_program(self.state)
        summary = {
            "best_candidate_idx": best,
            "best_valset_score": self._policy.get_valset_score(best, state),
            "total_iterations": state.i,
            "total_candidates": len(state.program_candidates),
        }
        for name, text in sorted(self._parts.seed_candidate.items()):
            summary |= {f"seed/{name}": text, f"best/{name}": state.program_candidates[best][name]}
        self.experiment_tracker.log_summary(summary)
