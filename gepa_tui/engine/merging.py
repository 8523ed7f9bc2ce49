"""gepa's merge of two lineages, without its faults."""

from dataclasses import dataclass, field
from typing import Any

from gepa.proposer.merge import MergeProposer, sample_and_attempt_merge_programs_by_common_predictors

from gepa_tui.engine.pool import Pool
from gepa_tui.engine.problem import Merging, Search
from gepa_tui.journal.view import RunView


@dataclass
class MergeLog:
    due: int = 0
    accepted: int = 0
    follows_discovery: bool = False
    tried: tuple[list[Any], list[Any]] = field(default_factory=lambda: ([], []))


@dataclass(frozen=True)
class Merge:
    parents: list[int]
    ancestor: int
    components: dict[str, str]
    examples: list[int]


class Merger:
    def __init__(self, merging: Merging, search: Search, pool: Pool, view: RunView) -> None:
        self._merging, self._rng, self._pool, self._view = merging, search.rng, pool, view
        self.log = MergeLog()

    def note_discovery(self) -> None:
        self.log.follows_discovery = True
        self.log.due += self.log.accepted < self._merging.limit

    def note_accepted(self) -> None:
        self.log.due -= 1
        self.log.accepted += 1

    def find(self) -> Merge | None:
        is_due = self.log.follows_discovery and self.log.due > 0 and self.log.accepted < self._merging.limit
        self.log.follows_discovery = False
        if not is_due:
            return None
        state, candidates = self._pool.state, self._view.candidates
        state.full_program_trace[-1]["invoked_merge"] = True
        names = list(candidates[0].components)
        # gepa walks a set of component names, whose order changes with PYTHONHASHSEED. That of small integers does not.
        numbered: Any = [dict(enumerate(candidate.components.values())) for candidate in candidates]
        found: Any = sample_and_attempt_merge_programs_by_common_predictors(
            agg_scores=_as_weights([candidate.rank for candidate in candidates]),
            rng=self._rng,
            merge_candidates=list(set(list(self._pool.weights))),  # noqa: C414 (the order that gepa's set gives)
            merges_performed=self.log.tried,
            program_candidates=numbered,
            parent_program_for_candidate=state.parent_program_for_candidate,
            has_val_support_overlap=self._overlap_enough,
        )
        if found is None:
            return None
        merged, first, second, ancestor = found
        self.log.tried[0].append((first, second, ancestor))
        state.full_program_trace[-1] |= {"merged": True, "merged_entities": (first, second, ancestor)}
        components = {name: merged[number] for number, name in enumerate(names)}
        return Merge([first, second], ancestor, components, self._examples(first, second))

    def _overlap_enough(self, first: int, second: int) -> bool:
        one, other = (self._view.candidates[index].scores_by_example() for index in (first, second))
        return len(one.keys() & other.keys()) >= self._merging.overlap_floor

    def _examples(self, first: int, second: int) -> list[int]:
        unused: Any = None
        chooser: MergeProposer[int] = MergeProposer(unused, unused, unused, True, 0, rng=self._rng)
        return chooser.select_eval_subsample_for_merged_program(self.scores(first), self.scores(second))

    def scores(self, index: int) -> dict[int, float]:
        candidate = self._view.candidates[index]
        return dict(zip(candidate.scores_by_example(), self._view.filled(candidate.scores), strict=True))


def _as_weights(ranks: list[float]) -> list[float]:
    """gepa draws ancestors with their scores as weights, which fails unless those are above zero."""
    lowest = min(ranks)
    if lowest > 0:
        return ranks
    margin = (max(ranks) - lowest) * 1e-9 or 1.0
    return [rank - lowest + margin for rank in ranks]
