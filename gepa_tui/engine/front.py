"""gepa's Pareto selection, with the same picks, in time that does not grow with the size of the fronts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any


class Front:
    """Keeps, for each candidate, a bit for every key (an example or an objective) on which it is among the best."""

    def __init__(self) -> None:
        self._keys: list[Any] = []
        self._fronts: list[set[int]] = []
        self._masks: dict[int, int] = {}

    def update(self, fronts: Mapping[Any, set[int]], newcomer: int | None) -> None:
        """`fronts` holds gepa's own sets, which it replaces when a key's best score rises and adds to on a tie."""
        if newcomer is None or list(fronts) != self._keys:
            self._keys, self._fronts, self._masks = list(fronts), [set() for _ in fronts], {}
        masks, tied = self._masks, 0
        for position, front in enumerate(fronts.values()):
            if front is not self._fronts[position]:
                bit = 1 << position
                for index in self._fronts[position]:
                    masks[index] ^= bit
                    if not masks[index]:
                        del masks[index]
                for index in front:
                    masks[index] = masks.get(index, 0) | bit
                self._fronts[position] = front
            elif newcomer in front:
                tied |= 1 << position
        if tied and newcomer is not None:
            masks[newcomer] = masks.get(newcomer, 0) | tied

    def weights(self, ranks: Sequence[float], among: set[int] | None = None) -> dict[int, int]:
        """The candidates that no others cover, with how many keys each leads, in the order of gepa's sampling list."""
        masks = self._masks if among is None else {i: self._masks[i] for i in among if i in self._masks}
        weakest_first = sorted(masks, key=ranks.__getitem__)
        weakest_first = self._break_ties(self._undominated_by_betters(weakest_first, ranks), ranks, among)
        kept = self._prune(weakest_first)
        ordered = self._in_order_met(kept, lambda front: {index for index in _as_seen(front, among) if index in kept})
        return {index: masks[index].bit_count() for index in ordered}

    def _undominated_by_betters(self, weakest_first: list[int], ranks: Sequence[float]) -> list[int]:
        """Those covered by strictly better candidates go whatever the order of ties, and never save another."""
        survivors, covered = [], 0
        everything = (1 << len(self._fronts)) - 1
        for _, tied in groupby(reversed(weakest_first), key=ranks.__getitem__):
            group = [index for index in tied if self._masks[index] & ~covered]
            survivors += group
            for index in group:
                covered |= self._masks[index]
            if covered == everything:
                break
        return survivors[::-1]

    def _break_ties(self, weakest_first: list[int], ranks: Sequence[float], among: set[int] | None) -> list[int]:
        ordered = []
        for _, tied in groupby(weakest_first, key=ranks.__getitem__):
            ordered += self._in_order_met(tied, lambda front: _as_seen(front, among))
        return ordered

    def _in_order_met(self, candidates: Iterable[int], members: Callable[[set[int]], set[int]]) -> list[int]:
        """The order in which gepa meets them as it walks the fronts: by key, then as that key's set iterates."""

        def first_key(index: int) -> int:
            return (self._masks[index] & -self._masks[index]).bit_length() - 1

        ordered: list[int] = []
        for position, together in groupby(sorted(candidates, key=first_key), key=first_key):
            group = set(together)
            ordered += group if len(group) == 1 else [i for i in members(self._fronts[position]) if i in group]
        return ordered

    def _prune(self, weakest_first: list[int]) -> set[int]:
        stronger = [0]
        for index in reversed(weakest_first[1:]):
            stronger.append(stronger[-1] | self._masks[index])
        kept, covered = set(), 0
        for index in weakest_first:
            if self._masks[index] & ~(covered | stronger.pop()):
                kept.add(index)
                covered |= self._masks[index]
        return kept


def _as_seen(front: set[int], among: set[int] | None) -> set[int]:
    """gepa iterates over copies, and a copy of a set can iterate in another order."""
    return set(front) if among is None else set(front) & among
