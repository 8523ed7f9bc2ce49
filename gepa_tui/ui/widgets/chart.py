"""Pane 3: every candidate's score, and the best so far, against calls, dollars or time."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType

from gepa_tui import display
from gepa_tui.journal.entities import Candidate
from gepa_tui.ui.feed import Feed, Subject
from gepa_tui.ui.text import Line, Span, spread
from gepa_tui.ui.widgets.lines import Lines, Moved

# The attribute that a candidate and the meter share, and how to write it.
AXES: dict[str, tuple[str, Callable[[float], str]]] = {
    "calls": ("calls", lambda calls: f"{calls:,.0f} calls"),
    "dollars": ("usd", display.dollars),
    "time": ("seconds", display.duration),
}
_DOT_BITS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))


class Braille:
    """Two by four dots to a cell, counted from the bottom left."""

    def __init__(self, columns: int, rows: int) -> None:
        self.columns, self.rows = columns, rows
        self._bits: dict[tuple[int, int], int] = {}
        self._styles: dict[tuple[int, int], str] = {}
        self._marks: dict[tuple[int, int], Span] = {}

    def dot(self, x: int, y: int, style: str) -> None:
        cell = (x // 2, y // 4)
        self._bits[cell] = self._bits.get(cell, 0) | _DOT_BITS[x % 2][3 - y % 4]
        self._styles[cell] = style

    def mark(self, x: int, y: int, span: Span) -> None:
        self._marks[x // 2, y // 4] = span

    def _cell(self, cell: tuple[int, int]) -> Span:
        dots = (chr(0x2800 + self._bits[cell]), self._styles[cell]) if cell in self._bits else (" ", "")
        return self._marks.get(cell, dots)

    def lines(self) -> list[list[Span]]:
        return [[self._cell((x, y)) for x in range(self.columns)] for y in reversed(range(self.rows))]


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
        self._drawn_for: object = None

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
        ahead = [each for each in self._records()[::direction] if (each.index - index) * direction > 0]
        if ahead:
            self._subject = self.feed.subject_of(ahead[0].proposal)
            self.post_message(Moved(self))

    def _plotted(self) -> list[Candidate]:
        view = self.feed.view
        return [each for each in view.candidates if not each.excluded and view.val_score(each) is not None]

    def _records(self) -> list[Candidate]:
        records: list[Candidate] = []
        for candidate in self._plotted():
            if not records or candidate.rank > records[-1].rank:
                records.append(candidate)
        return records

    def _extent(self) -> float:
        return float(getattr(self.feed.view.meter, AXES[self.axis][0]))

    def sync(self) -> None:
        view = self.feed.view
        # Thousands of candidates take milliseconds to plot, and one more call moves nothing that can be seen.
        progress = f"{self._extent():.3g}"
        state = (view, len(view.candidates), view.best, view.status, self.axis, self._subject.proposal, progress)
        if state != self._drawn_for:
            self._drawn_for = state
            self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        view, plotted = self.feed.view, self._plotted()
        if not plotted or height < 3:
            return [[("The curve starts once the seed is scored.", "muted")]]
        if not self._extent():
            return [[(f"No {self.axis} recorded. ] changes the axis.", "muted")]]
        scores = [view.val_score(each) or 0.0 for each in plotted]
        low, high = min(scores), max(scores)
        labels = {height - 2: display.score(low), 0: display.score(high) if high > low else ""}
        margin = max(map(len, labels.values()))
        canvas = self._plot(Braille(max(1, width - margin - 2), height - 1), plotted, low, high)
        rows: list[Line] = [
            [(labels.get(y, "").rjust(margin), "muted"), ("┤" if labels.get(y) else "│", "faint"), *row]
            for y, row in enumerate(canvas.lines())
        ]
        end = AXES[self.axis][1](self._extent())
        axis = [(" " * margin + "╰" + "─" * max(0, width - margin - len(end) - 3), "faint")]
        return [*rows, spread(axis, [(f"{end} ", "muted")], width)]

    def _plot(self, canvas: Braille, plotted: list[Candidate], low: float, high: float) -> Braille:
        view, attribute, extent = self.feed.view, AXES[self.axis][0], self._extent()
        across, up = (canvas.columns * 2 - 1) / extent, (canvas.rows * 4 - 1) / (high - low or 1)

        def place(candidate: Candidate) -> tuple[int, int]:
            x, y = min(extent, getattr(candidate, attribute)), (view.val_score(candidate) or 0.0) - low
            return round(x * across), round(y * up)

        for x, y in set(map(place, plotted)):
            canvas.dot(x, y, "muted")
        steps = [place(record) for record in self._records()]
        now = (round(extent * across), steps[-1][1])
        for (x, y), (next_x, next_y) in zip(steps, [*steps[1:], now], strict=True):
            for along in range(x, next_x + 1):
                canvas.dot(along, y, "good")
            for rise in range(min(y, next_y), max(y, next_y)):
                canvas.dot(next_x, rise, "good")
        canvas.mark(*steps[-1], ("★", "warn"))
        for candidate in plotted:
            if candidate.proposal.id == self._subject.proposal and candidate is not view.best:
                canvas.mark(*place(candidate), ("●", "key"))
        return canvas
