"""gepa's result JSON, from the journal's events alone."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from gepa.core.result import GEPAResult

from gepa_tui.journal.entities import Candidate
from gepa_tui.journal.view import RunView

Key = TypeVar("Key")

# JSON has no infinity. This is valid, and is read as one.
_MINUS_INFINITY = msgspec.Raw(b"-1e999")


def result_json(view: RunView) -> bytes:
    return msgspec.json.encode(_with_infinities(gepa_result(view).to_dict())) + b"\n"


def gepa_result(view: RunView) -> GEPAResult[Any, int]:
    """As in the engine's state, an excluded candidate has a mean of minus infinity and is on no front."""
    candidates = view.candidates
    scores = [dict(zip(each.scores_by_example(), view.filled(each.scores), strict=True)) for each in candidates]
    objectives = [_unless_excluded(each, _mean_objectives(each)) for each in candidates]
    _, example_leaders = _front([_unless_excluded(each, scores[each.index]) for each in candidates])
    objective_front, objective_leaders = _front(objectives)
    return GEPAResult(
        candidates=[each.components for each in candidates],
        parents=[list(each.parents) or [None] for each in candidates],
        val_aggregate_scores=[-math.inf if each.excluded else each.rank for each in candidates],
        val_subscores=scores,
        per_val_instance_best_candidates=example_leaders,
        discovery_eval_counts=[each.discovered_after_calls for each in candidates],
        val_aggregate_subscores=objectives if objective_front else None,
        per_objective_best_candidates=objective_leaders or None,
        objective_pareto_front=objective_front or None,
        total_metric_calls=view.meter.calls,
        num_full_val_evals=len(candidates),
    )


def _mean_objectives(candidate: Candidate) -> dict[str, float]:
    values: defaultdict[str, list[float]] = defaultdict(list)
    for example in candidate.objectives or ():
        for name, value in example.items():
            values[name].append(value)
    return {name: sum(each) / len(each) for name, each in values.items()}


def _unless_excluded(candidate: Candidate, scores: dict[Key, float]) -> dict[Key, float]:
    return dict.fromkeys(scores, -math.inf) if candidate.excluded else scores


def _front(scores: Sequence[Mapping[Key, float]]) -> tuple[dict[Key, float], dict[Key, set[int]]]:
    """For each key, the best score and the candidates that reach it."""
    best: dict[Key, float] = {}
    leaders: dict[Key, set[int]] = {}
    for index, each in enumerate(scores):
        for key, score in each.items():
            if key not in best or score > best[key]:
                best[key], leaders[key] = score, {index}
            elif score == best[key]:
                leaders[key].add(index)
    return best, leaders


def _with_infinities(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_infinities(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_infinities(each) for each in value]
    return _MINUS_INFINITY if value == -math.inf else value
