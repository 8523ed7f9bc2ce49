"""Wrapped text that can be scrolled, followed as it grows, searched and selected."""

from bisect import bisect_right
from collections.abc import Hashable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.selection import Selection
from textual.strip import Strip

from gepa_tui.ui.text import Line, Paragraph, drawn, plain, restyle, wrap
from gepa_tui.ui.widgets.lines import Scroller, Stale


class Document(Scroller):
    ALLOW_SELECT: ClassVar[bool] = True
    BINDINGS: ClassVar[list[BindingType]] = [Binding("n", "match(1)"), Binding("N", "match(-1)")]

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id, classes)
        self.paragraphs: list[Paragraph] = []
        self.is_following = False
        self._key: Hashable = None
        self._wrapped: list[Paragraph] = []
        self._wrapped_for = (0, "")
        self._rows: list[Paragraph] = []
        self._starts = [0]
        """The first row of each wrapped paragraph, and then the number of rows."""
        self._match = -1
        self._opening = 0

    def show(self, key: Hashable, paragraphs: list[Paragraph], *, follow: bool = False, start: int = 0) -> None:
        """Under the same `key` it is the same page, and the scroll position stays."""
        if key != self._key:
            self._key, self.top, self._match, self._opening = key, 0, -1, start
            self.is_following = follow
        self.paragraphs = paragraphs
        self.redraw()

    @property
    def text(self) -> str:
        return "\n".join(each.gutter[0] + plain(each.spans) for each in self.paragraphs).strip("\n")

    def row_count(self) -> int:
        return len(self._rows)

    def slide(self, rows: int) -> None:
        """Moving past the end follows the text as it grows."""
        self.is_following = self.top + rows > self.last_top and (self.last_top > 0 or self.is_following)
        super().slide(rows)

    def _wrap(self, width: int) -> None:
        old, new, starts = self._wrapped, self.paragraphs, self._starts
        if self._wrapped_for != (width, self.query_text):
            self._wrapped_for, old = (width, self.query_text), []
            self._opening = self._opening or (self.top and bisect_right(starts, self.top) - 1)
        elif old == new:
            return
        # A stream changes only at its end, and any other page in a few paragraphs.
        kept = len(old) - 1 if old and old[:-1] == new[: len(old) - 1] else 0
        known = {old[at]: self._rows[starts[at] : starts[at + 1]] for at in range(kept, len(old))}
        del self._rows[starts[kept] :], starts[kept + 1 :]
        for paragraph in new[kept:]:
            self._rows += known.get(paragraph) or wrap(paragraph, width, self.query_text)
            starts.append(len(self._rows))
        self._wrapped = list(new)

    def draw(self, width: int, height: int) -> list[Line]:
        self._wrap(width - 1)
        if self._opening:
            self.top, self._opening = self._starts[min(self._opening, len(self._starts) - 1)], 0
        self.top = self.last_top if self.is_following else min(self.top, self.last_top)
        rows: list[Line] = [drawn(row, width - 1) for row in self._rows[self.top : self.top + height]]
        if selection := self.text_selection:
            for y, row in enumerate(rows):
                if span := selection.get_span(self.top + y):
                    rows[y] = restyle(row, [(span[0], width if span[1] < 0 else span[1])], "selected")
        return self.with_bar(rows)

    def render_line(self, y: int) -> Strip:
        """Selecting needs each segment tagged with its place, which doubles the cost of a row."""
        strip = super().render_line(y)
        return strip.apply_offsets(0, self.top + y) if self.mouse_hover else strip

    def on_enter(self) -> None:
        self.refresh()

    def redraw(self) -> None:
        top = self.top
        super().redraw()
        if self.top != top and self.mouse_hover:
            self.refresh()

    def selection_updated(self, selection: Selection | None) -> None:
        self.redraw()

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        """Rows of one paragraph are joined again, without their gutters."""
        starts, pieces = set(self._starts), []
        for y, row in enumerate(self._rows):
            if span := selection.get_span(y):
                margin, text = len(row.gutter[0]) + row.hang, plain(row.spans)
                end = len(text) if span[1] < 0 else max(0, span[1] - margin)
                pieces += ["\n" * (y in starts), text[max(0, span[0] - margin) : end]]
        return "".join(pieces[1:]), "\n"

    def matches(self) -> list[int]:
        return [y for y, row in enumerate(self._rows) if any(style.endswith("match") for _, style in row.spans)]

    def search(self, query: str) -> None:
        self.query_text = query
        self.redraw()
        self._match = self.top - 1
        self.action_match(1)
        self.post_message(Stale())

    def search_legend(self) -> str:
        return f"/{self.query_text}: {len(self.matches()):,} found, n for the next"

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "match" or bool(self.query_text)

    def action_match(self, direction: int) -> None:
        if rows := self.matches()[::direction]:
            self._match = next((y for y in rows if (y - self._match) * direction > 0), rows[0])
            self.slide(min(self.last_top, self._match - self.page_height // 3) - self.top)
