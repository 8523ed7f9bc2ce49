"""Pane 3: every candidate's score, and the best so far, against calls, dollars or time."""

from collections.abc import Callable
from itertools import pairwise
from typing import ClassVar

from textual.binding import Binding, BindingType

from gepa_tui import display
from gepa_tui.journal.curves import plotted, records_among
from gepa_tui.journal.entities import Candidate
from gepa_tui.ui import wording
from gepa_tui.ui.feed import Feed, Subject
from gepa_tui.ui.text import Line, spread
from gepa_tui.ui.widgets.lines import Lines, Moved

# The attribute that a candidate and the meter share, and how to write it.
AXES: dict[str, tuple[str, Callable[[float], str]]] = {
    "calls": ("calls", lambda calls: f"{calls:,.0f} calls"),
    "dollars": ("usd", display.dollars),
    "time": ("seconds", display.duration),
}
_NO_DOTS = 0x2800
_DOT_BITS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))


class Plot:
    """In braille: two by four dots to a cell, counted from the bottom left."""

    def __init__(
        self,
        scores: dict[Candidate, float],
        records: list[Candidate],
        attribute: str,
        extent: float,
        width: int,
        rows: int,
    ) -> None:
        low, high = min(scores.values()), max(scores.values())
        self._labels = [display.score(low), *[""] * (rows - 2), display.score(high) if high > low else ""]
        self.margin = max(map(len, self._labels))
        columns = max(1, width - self.margin - 1)
        across, up = (columns * 2 - 1) / extent, (rows * 4 - 1) / (high - low or 1)
        self._places = {
            candidate: (round(min(extent, getattr(candidate, attribute)) * across), round((score - low) * up))
            for candidate, score in scores.items()
        }
        self._best = records[-1]
        self._cells = [[(" ", "")] * columns for _ in range(rows)]
        for x, y in set(self._places.values()):
            self._dot(x, y, "muted")
        steps = [self._places[record] for record in records]
        for (x, y), (next_x, next_y) in pairwise([*steps, (columns * 2 - 1, steps[-1][1])]):
            for along in range(x, next_x + 1):
                self._dot(along, y, "good")
            for rise in range(min(y, next_y), max(y, next_y)):
                self._dot(next_x, rise, "good")

    def _dot(self, x: int, y: int, style: str) -> None:
        dots = max(_NO_DOTS, ord(self._cells[y // 4][x // 2][0])) | _DOT_BITS[x % 2][3 - y % 4]
        self._cells[y // 4][x // 2] = chr(dots), style

    def lines(self, selected: Candidate | None) -> list[Line]:
        cells = [list(row) for row in self._cells]
        for candidate, mark in ((selected, ("●", "key")), (self._best, ("★", "warn"))):
            if candidate in self._places:
                x, y = self._places[candidate]
                cells[y // 4][x // 2] = mark
        return [
            [(label.rjust(self.margin), "muted"), ("┤" if label else "│", "faint"), *row]
            for label, row in zip(self._labels[::-1], cells[::-1], strict=True)
        ]


class ScoreChart(Lines, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("h,left,k,up", "move(-1)"),
        Binding("l,right,j,down", "move(1)"),
        Binding("enter", "screen.do('open')"),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__("score", "pane")
        self.feed = feed
        self.axis = "calls"
        self._subject = Subject()
        self._scores: dict[Candidate, float] = {}
        self._records: list[Candidate] = []
        self._pool: object = None
        self._plotted_for: object = None

    def subject(self) -> Subject:
        return self._subject

    def follow(self, subject: Subject) -> None:
        self._subject = subject

    def legend(self) -> Line:
        return [(f" {axis} ", f"{'bold underline' if axis == self.axis else 'muted'} @axis:{axis}") for axis in AXES]

    def turn(self, direction: int) -> None:
        names = list(AXES)
        self.axis = names[(names.index(self.axis) + direction) % len(names)]

    def action_move(self, direction: int) -> None:
        """From one record to the next."""
        here = self.feed.view.proposals.get(self._subject.proposal or 0)
        index = (here and here.candidate) or 0
        ahead = [each for each in self._records[::direction] if (each.index - index) * direction > 0]
        if ahead:
            self._subject = self.feed.subject_of(ahead[0].proposal.id)
            self.post_message(Moved(self))

    def sync(self) -> None:
        view = self.feed.view
        if (pool := (view, len(view.candidates), view.best, view.failure_score, len(view.answers))) != self._pool:
            self._pool, self._scores = pool, dict(plotted(view))
            self._records = records_among(self._scores)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        attribute, written = AXES[self.axis]
        extent = getattr(self.feed.view.meter, attribute)
        if not self._scores or height < 3:
            return [[("The curve starts once the seed is scored.", "muted")]]
        if not extent:
            return [[(f"No {self.axis} recorded. ] changes the axis.", "muted")]]
        # Thousands of candidates take milliseconds to plot, and one more call moves nothing that can be seen.
        if (state := (self._pool, attribute, f"{extent:.3g}", width, height)) != self._plotted_for:
            self._plotted_for = state
            self._plot = Plot(self._scores, self._records, attribute, extent, width - 1, height - 1)
        selected = wording.candidate_of(self.feed.view, self.feed.view.proposals.get(self._subject.proposal or 0))
        axis = [(" " * self._plot.margin + "╰" + "─" * (width - self._plot.margin - len(written(extent)) - 3), "faint")]
        return [*self._plot.lines(selected), spread(axis, [(f"{written(extent)} ", "muted")], width)]
