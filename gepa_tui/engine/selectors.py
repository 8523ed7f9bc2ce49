"""Chooses parents and minibatches, drawing on the shared random state exactly as gepa does."""

import bisect
import heapq
import itertools
import math
from types import SimpleNamespace
from typing import Any

from gepa.core.data_loader import DataLoader
from gepa.strategies.batch_sampler import EpochShuffledBatchSampler
from gepa.strategies.candidate_selector import (
    CurrentBestCandidateSelector,
    EpsilonGreedyCandidateSelector,
    ParetoCandidateSelector,
    TopKParetoCandidateSelector,
)

from gepa_tui.engine.pool import Pool, State
from gepa_tui.engine.problem import Search
from gepa_tui.errors import unknown


def named_selector(search: Search) -> Any:
    if not isinstance(search.candidate_selector, str):
        return search.candidate_selector
    selectors = {
        "pareto": ParetoCandidateSelector(search.rng),
        "current_best": CurrentBestCandidateSelector(),  # type: ignore[no-untyped-call]
        "epsilon_greedy": EpsilonGreedyCandidateSelector(0.1, search.rng),
        "top_k_pareto": TopKParetoCandidateSelector(5, search.rng),
    }
    if search.candidate_selector not in selectors:
        raise unknown("candidate selector", search.candidate_selector, selectors)
    return selectors[search.candidate_selector]


class ParentSelector:
    """Stands in front of any selector: it never gives an excluded candidate, and makes gepa's Pareto picks quickly."""

    def __init__(self, selector: Any, pool: Pool) -> None:
        self.selector = selector
        self._pool = pool

    def select_candidate_idx(self, state: State) -> int:
        selector = self.selector
        if not state.pareto_front_valset:
            return 0
        if type(selector) is ParetoCandidateSelector:
            return _draw(self._pool.weights, selector.rng)
        if type(selector) is TopKParetoCandidateSelector:
            best = set(heapq.nlargest(selector.k, range(len(state.ranks)), key=state.ranks.__getitem__))
            if any(not best.isdisjoint(front) for front in state.get_pareto_front_mapping().values()):
                return _draw(self._pool.weights_among(best), selector.rng)
            return self._pool.leader
        index: int = selector.select_candidate_idx(state)
        return self._pool.leader if state.ranks[index] == -math.inf else index


def _draw(weights: dict[int, int], rng: Any) -> int:
    bounds = list(itertools.accumulate(weights.values()))
    return list(weights)[bisect.bisect_right(bounds, rng.choice(range(bounds[-1])))]


class FreshMinibatches:
    """gepa's sampler moves on by one minibatch an iteration, so a wide round repeats all but one of the last round's.

    This moves on by one a draw. With one draw an iteration the two are the same.
    """

    def __init__(self, sampler: EpochShuffledBatchSampler[Any, Any]) -> None:
        self._sampler = sampler
        self._iteration: int | None = None
        self._ahead = 0

    def next_minibatch_ids(self, loader: DataLoader[Any, Any], state: State) -> list[Any]:
        self._ahead += state.i == self._iteration
        self._iteration = state.i
        return self._sampler.next_minibatch_ids(loader, SimpleNamespace(i=state.i + self._ahead))  # type: ignore[arg-type]
