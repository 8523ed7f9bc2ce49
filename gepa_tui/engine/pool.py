"""The validated candidates, as the `GEPAState` that gepa's strategies, stoppers and results read."""

import math
from typing import Any

from gepa.core.state import GEPAState, ValsetEvaluation

from gepa_tui.engine.front import Front
from gepa_tui.engine.problem import Problem
from gepa_tui.engine.recorder import Recorder
from gepa_tui.engine.rollouts import RolloutStore
from gepa_tui.engine.splits import Split
from gepa_tui.evaluation.evaluator import Rollout
from gepa_tui.journal.entities import Candidate
from gepa_tui.journal.events import CandidateAdded, FrontChanged

# What describes the search so far, as opposed to the candidates, and so survives a rebuild.
_PROGRESS = ("i", "total_num_evals", "full_program_trace", "adapter_state")


class State(GEPAState[Any, Any]):
    """gepa averages every candidate's scores again on each read of these two."""

    ranks: list[float]

    @property
    def program_full_scores_val_set(self) -> list[float]:
        return self.ranks.copy()

    @property
    def per_program_tracked_scores(self) -> list[float]:
        return self.ranks.copy()


class Pool:
    def __init__(self, problem: Problem, recorder: Recorder, store: RolloutStore, val: Split) -> None:
        self._search, self._recorder, self._view = problem.search, recorder, recorder.view
        self._store, self._val = store, val
        self._front = Front()
        self._failure_score = self._view.failure_score
        self.weights = {0: 1}
        """The Pareto front, with each candidate's share of the draws."""
        # Until the seed has its scores, the pipeline proposes from this stand-in.
        self._state = State(problem.seed, ValsetEvaluation({}, {}))
        self._state.ranks, self._state.total_num_evals, self._state.num_full_ds_evals = [-math.inf], 0, 0
        if self._view.candidates:
            self.rebuild()

    @property
    def state(self) -> State:
        if self._failure_score != self._view.failure_score and self._view.candidates:
            self.rebuild()
        return self._state

    def add(self, proposal: int, rollouts: dict[int, Rollout], discovered_after_calls: int) -> Candidate:
        state, positions = self.state, list(rollouts)
        has_objectives = any(rollout.objectives is not None for rollout in rollouts.values())
        needs_objectives = self._search.frontier_type != "instance" and bool(self._view.candidates)
        event = CandidateAdded(
            index=len(self._view.candidates),
            proposal=proposal,
            scores=[rollout.score for rollout in rollouts.values()],
            discovered_after_calls=discovered_after_calls,
            examples=None if positions == list(range(len(positions))) else positions,
            objectives=[each.objectives or {} for each in rollouts.values()]
            if has_objectives or needs_objectives
            else None,
        )
        outputs = dict(zip(self._val.ids(positions), (each.output for each in rollouts.values()), strict=True))
        if event.index == 0:
            # Raises before anything is recorded where the frontier type needs objectives and there are none.
            objectives = dict(enumerate(event.objectives or []))
            GEPAState({}, ValsetEvaluation({}, {}, objectives), frontier_type=self._search.frontier_type)
        self._recorder.emit(event)
        candidate = self._view.candidates[-1]
        if event.index == 0:
            self.rebuild()
            if self._search.track_best_outputs:
                state.best_outputs_valset = {example: [(0, output)] for example, output in outputs.items()}
        else:
            self._extend(state, candidate, outputs)
            self._refresh_front(candidate.index)
        return candidate

    def rebuild(self) -> None:
        """From the view, in place, since observers hold the state. An excluded candidate is on no front."""
        self._failure_score = self._view.failure_score
        seed, *others = self._view.candidates
        fresh = State(seed.components, self._evaluation(seed, {}), frontier_type=self._search.frontier_type)
        fresh.ranks, fresh.num_full_ds_evals = [self._rank(seed)], 1
        for candidate in others:
            self._extend(fresh, candidate, {})
        for candidate in self._view.candidates:
            if candidate.excluded:
                fresh.prog_candidate_val_subscores[candidate.index] = self._scores(candidate)
        turns = self._state.named_predictor_id_to_update_next_for_program_candidate
        fresh.named_predictor_id_to_update_next_for_program_candidate[: len(turns)] = turns
        fresh.best_outputs_valset = self._best_outputs(fresh) if self._search.track_best_outputs else None
        vars(self._state).update({name: value for name, value in vars(fresh).items() if name not in _PROGRESS})
        self._refresh_front(None)

    def _best_outputs(self, state: State) -> dict[Any, list[tuple[int, Any]]]:
        held = self._state.best_outputs_valset or {}
        outputs = {(index, example): output for example, pairs in held.items() for index, output in pairs}
        for index in set().union(*state.program_at_pareto_front_valset.values()):
            stored = self._store.stored(self._view.candidates[index].proposal.id, "val")
            for example, rollout in zip(self._val.ids(stored), stored.values(), strict=True):
                outputs.setdefault((index, example), rollout.output)
        return {
            example: [
                (index, outputs[index, example]) for index in sorted(front) if outputs.get((index, example)) is not None
            ]
            for example, front in state.program_at_pareto_front_valset.items()
        }

    def _extend(self, state: State, candidate: Candidate, outputs: dict[Any, Any]) -> None:
        evaluation = self._evaluation(candidate, outputs)
        if state.best_outputs_valset is not None:
            for example in evaluation.scores_by_val_id.keys() - state.best_outputs_valset.keys():
                state.best_outputs_valset[example] = []
        state.update_state_with_new_program(
            candidate.parents, candidate.components, evaluation, None, candidate.discovered_after_calls
        )
        state.ranks.append(self._rank(candidate))
        state.num_full_ds_evals += 1

    def _rank(self, candidate: Candidate) -> float:
        return -math.inf if candidate.excluded else candidate.rank

    def _scores(self, candidate: Candidate) -> dict[Any, float]:
        ids = self._val.ids(candidate.examples or range(len(candidate.scores)))
        return dict(zip(ids, self._view.filled(candidate.scores), strict=True))

    def _evaluation(self, candidate: Candidate, outputs: dict[Any, Any]) -> ValsetEvaluation[Any, Any]:
        scores = self._scores(candidate)
        objectives = dict(zip(scores, candidate.objectives, strict=True)) if candidate.objectives else None
        if candidate.excluded:
            scores = dict.fromkeys(scores, -math.inf)
            objectives = objectives and {key: dict.fromkeys(each, -math.inf) for key, each in objectives.items()}
        return ValsetEvaluation(outputs, scores, objectives)

    def _refresh_front(self, newcomer: int | None) -> None:
        state = self._state
        by_example, by_objective = state.program_at_pareto_front_valset, state.program_at_pareto_front_objectives
        fronts: dict[Any, set[int]] = by_example
        if state.frontier_type == "objective":
            fronts = by_objective
        elif state.frontier_type == "cartesian":
            fronts = state.program_at_pareto_front_cartesian
        elif state.frontier_type == "hybrid" and by_objective:
            fronts = by_example | {("objective", name): front for name, front in by_objective.items()}
        self._front.update(fronts, newcomer)
        self.weights = self.weights_among(None)
        if sorted(self.weights) != self._view.front:
            self._recorder.emit(FrontChanged(sorted(self.weights)))

    def weights_among(self, among: set[int] | None) -> dict[int, int]:
        weights = self._front.weights(self._state.ranks, among)
        allowed = {index: weight for index, weight in weights.items() if not self._view.candidates[index].excluded}
        return allowed or {self.leader: 1}

    @property
    def leader(self) -> int:
        return self._view.best.index if self._view.best else 0
