"""The best validation score so far, against what has been spent."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from gepa_tui import display
from gepa_tui.journal.entities import Candidate
from gepa_tui.journal.view import RunView


@dataclass(frozen=True)
class Axis:
    title: str
    attribute: str
    """Of a candidate and of the meter."""
    write: Callable[[float], str]


CALLS = Axis("Metric calls", "calls", lambda calls: f"{calls:,.0f}")
DOLLARS = Axis("Dollars", "usd", display.dollars)
TIME = Axis("Time", "seconds", lambda seconds: f"{seconds:.2g}s" if seconds < 10 else display.duration(seconds))


def axes_for(views: Sequence[RunView]) -> list[Axis]:
    is_priced = all(view.cost_usd is not None for view in views) and any(view.cost_usd for view in views)
    return [CALLS, DOLLARS, TIME] if is_priced else [CALLS, TIME]


@dataclass(frozen=True)
class Curve:
    steps: list[tuple[float, float]]
    """(spent, score in the user's units). A score holds until the next step."""
    end: float

    def at(self, spent: float) -> float:
        return self.steps[max(0, bisect_right(self.steps, (spent, math.inf)) - 1)][1]


def plotted(view: RunView) -> list[tuple[Candidate, float]]:
    scored = ((each, view.val_score(each)) for each in view.candidates if not each.excluded)
    return [(candidate, score) for candidate, score in scored if score is not None]


def spent_on(candidate: Candidate, axis: Axis) -> float:
    return getattr(candidate, axis.attribute) if candidate.index else 0.0


def records_among(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those that beat all before them."""
    records: list[Candidate] = []
    for candidate in candidates:
        if not records or candidate.rank > records[-1].rank:
            records.append(candidate)
    return records


def best_so_far(view: RunView, axis: Axis) -> Curve | None:
    scores = dict(plotted(view))
    steps = [(spent_on(record, axis), scores[record]) for record in records_among(scores)]
    # Refunded calls can take the meter back a little.
    steps = [(min(x for x, _ in steps[at:]), score) for at, (_, score) in enumerate(steps)]
    return Curve(steps, max(steps[-1][0], getattr(view.meter, axis.attribute))) if steps else None


def curves_of(views: Iterable[RunView], axis: Axis) -> list[Curve]:
    return [curve for view in views if (curve := best_so_far(view, axis))]


def mean_curve(curves: Sequence[Curve]) -> Curve:
    """From where all have a score. One that ends early keeps its last."""
    start = max(curve.steps[0][0] for curve in curves)
    places = sorted({spent for curve in curves for spent, _ in curve.steps if spent >= start})
    steps = [(spent, math.fsum(curve.at(spent) for curve in curves) / len(curves)) for spent in places]
    return Curve(steps, max(curve.end for curve in curves))
