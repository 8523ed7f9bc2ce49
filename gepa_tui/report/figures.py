"""Curves as SVG."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gepa_tui.journal.curves import Axis, Curve
from gepa_tui.report.markup import Html, tag

_WIDTH, _HEIGHT = 960, 340
_LEFT, _RIGHT, _TOP, _BOTTOM = 68, 930, 16, 306


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    style: str
    title: str
    link: str


def switchable(axes: Sequence[Axis], draw: Callable[[Axis], Html]) -> Html:
    """One chart for each axis, behind radio buttons, which need no script."""
    buttons = (
        tag("label", tag("input", type="radio", name="axis", checked="" if axis is axes[0] else None), axis.title)
        for axis in axes
    )
    return tag("div.card.charts", buttons, map(draw, axes))


def chart(axis: Axis, curves: Sequence[tuple[Curve, str]], dots: Sequence[Dot] = ()) -> Html:
    """Each curve comes with its style's classes."""
    scores = [score for curve, _ in curves for _, score in curve.steps] + [dot.y for dot in dots]
    frame = _Frame(max([curve.end for curve, _ in curves] + [dot.x for dot in dots]), min(scores), max(scores))
    lines = (tag(f"path.curve.{style}", d=frame.path(curve)) for curve, style in curves)
    # Of thousands of dots, only the last at each place could be seen.
    visible = {(round(frame.x(dot.x) / 3), round(frame.y(dot.y) / 3)): dot for dot in dots}.values()
    marks = (
        tag(
            "a",
            tag(f"circle.{dot.style}", tag("title", dot.title), cx=frame.x(dot.x), cy=frame.y(dot.y), r=4),
            href=dot.link,
        )
        for dot in visible
    )
    label = f"Best validation score against {axis.title.lower()}"
    return tag("svg", frame.grid(axis), lines, marks, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=label)


class _Frame:
    def __init__(self, extent: float, low: float, high: float) -> None:
        margin = (high - low) * 0.06 or abs(high) * 0.1 or 1.0
        self._extent, self._low, self._high = extent or 1.0, low - margin, high + margin

    def x(self, spent: float) -> float:
        return round(_LEFT + spent / self._extent * (_RIGHT - _LEFT), 1)

    def y(self, score: float) -> float:
        return round(_BOTTOM - (score - self._low) / (self._high - self._low) * (_BOTTOM - _TOP), 1)

    def path(self, curve: Curve) -> str:
        (spent, score), *later = curve.steps
        steps = "".join(f"H{self.x(x)}V{self.y(y)}" for x, y in later)
        return f"M{self.x(spent)} {self.y(score)}{steps}H{self.x(curve.end)}"

    def grid(self, axis: Axis) -> Iterator[Html]:
        for score in _round_numbers(self._low, self._high):
            yield tag("path.grid", d=f"M{_LEFT} {self.y(score)}H{_RIGHT}")
            yield tag("text", f"{score:.7g}", x=_LEFT - 10, y=self.y(score) + 4, text_anchor="end")
        for spent in _round_numbers(0, self._extent):
            yield tag("text", axis.write(spent), x=self.x(spent), y=_BOTTOM + 24, text_anchor="middle")


def _round_numbers(low: float, high: float) -> list[float]:
    least = (high - low) / 7
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * multiple for multiple in (1, 2, 5, 10, 20) if unit * multiple >= least)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
