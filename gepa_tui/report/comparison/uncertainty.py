"""Intervals that count both kinds of luck: which search a seed led to, and which examples were drawn.

Each gives the variance of a mean, and the sum takes Welch and Satterthwaite's degrees of freedom. The noise of a single
evaluation shows in both, so the intervals err on the wide side.
"""

import math
from collections.abc import Sequence
from statistics import fmean, variance

from gepa_tui.journal.verdict import Interval, is_within_noise
from gepa_tui.student import critical_t

Grid = Sequence[Sequence[float]]
"""The scores of one arm: a row for each run, and a column for each example."""


def _by_run(grid: Grid) -> list[float]:
    return [fmean(row) for row in grid]


def _by_example(grid: Grid) -> list[float]:
    return [fmean(column) for column in zip(*grid, strict=True)]


def _margin(samples: Sequence[Sequence[float]], level: float) -> float | None:
    if not (parts := [(variance(sample) / len(sample), len(sample) - 1) for sample in samples if len(sample) > 1]):
        return None
    if not (total := sum(spread for spread, _ in parts)):
        return 0.0
    freedom = 1 / sum((spread / total) ** 2 / count for spread, count in parts)
    return critical_t(int(freedom + 1e-9), level) * math.sqrt(total)


def score(grid: Grid) -> Interval:
    return Interval(fmean(_by_run(grid)), _margin([_by_run(grid), _by_example(grid)], 0.95), len(grid[0]))


def difference(base: Grid, other: Grid, *, paired: bool, comparisons: int = 1) -> tuple[Interval, bool]:
    """`other` minus `base`, and whether that is within noise. All `comparisons` hold together at 95% (Bonferroni)."""
    runs, examples = [_by_run(base), _by_run(other)], [_by_example(base), _by_example(other)]
    n = min(map(len, examples))
    if paired:
        examples = [[after - before for before, after in zip(*examples, strict=True)]]
    interval = Interval(fmean(runs[1]) - fmean(runs[0]), _margin(runs + examples, 1 - 0.05 / comparisons), n)
    if n == 1:  # Two coins against two can agree by chance, and then show no spread at all.
        too_few = min(len(base), len(other)) < 3
    elif paired:
        too_few = is_within_noise(examples[0])
    else:
        too_few = n < 6
    return interval, too_few or interval.margin is None or abs(interval.mean) <= interval.margin
