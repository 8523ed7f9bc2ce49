"""Whether a difference in held-out scores is more than noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gepa_tui import display
from gepa_tui.journal.view import RunView
from gepa_tui.student import critical_t


@dataclass(frozen=True)
class Interval:
    """A mean with its 95% confidence interval, which one value cannot give."""

    mean: float
    margin: float | None
    n: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Interval":
        n = len(values)
        mean = math.fsum(values) / n
        if n < 2:
            return cls(mean, None, n)
        error = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (n - 1) / n)
        return cls(mean, critical_t(n - 1) * error, n)

    def bounds(self, sign: str = "") -> str:
        if self.margin is None:
            return "no interval"
        return f"{display.score(self.mean - self.margin, sign)} to {display.score(self.mean + self.margin, sign)}"


def is_within_noise(differences: Sequence[float]) -> bool:
    interval = Interval.of(differences)
    # Chance alone makes five paired differences agree in sign one time in sixteen, however tight their interval.
    too_few = sum(difference != 0 for difference in differences) < 6
    return too_few or interval.margin is None or abs(interval.mean) <= interval.margin


@dataclass(frozen=True)
class HeldOut:
    """The seed and the best candidate on the test split, in the user's units."""

    candidate: int
    seed_score: float | None
    best_score: float | None
    difference: Interval
    """Paired, over the examples on which both have a score."""
    within_noise: bool

    def __str__(self) -> str:
        seed, best, n = display.score(self.seed_score), display.score(self.best_score), self.difference.n
        if self.candidate == 0:
            return f"Held-out: the seed scores {seed} (n={n}), and no candidate beat it."
        change = f"{display.score(self.difference.mean, '+')}, 95% CI {self.difference.bounds('+')}, n={n}"
        looks_clear = self.difference.margin is not None and abs(self.difference.mean) > self.difference.margin
        noise = ": within noise, as too few examples differ" if looks_clear else ": within noise"
        return f"Held-out: seed {seed}, best {best} ({change}){noise if self.within_noise else ''}."


def held_out(view: RunView) -> HeldOut | None:
    if view.best is None or 0 not in view.held_out or view.best.index not in view.held_out:
        return None
    seed, best = view.held_out[0], view.held_out[view.best.index]
    pairs = [pair for pair in zip(seed, best, strict=True) if not (view.failure_score and None in pair)]
    differences = [view.shown((after or 0.0) - (before or 0.0)) or 0.0 for before, after in pairs]
    interval = Interval.of(differences) if differences else Interval(0.0, None, 0)
    within_noise = not differences or is_within_noise(differences)
    return HeldOut(view.best.index, view.shown_mean(seed), view.shown_mean(best), interval, within_noise)
