"""The base of every pane: it draws only the rows in view, and repaints only those that changed.

It scrolls by itself because a `ScrollView` lays the whole screen out again each time a stream gains a row.
"""

from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from gepa_tui.ui.ink import Ink, ink_for
from gepa_tui.ui.text import Line, fit


class Moved(Message):
    """The user moved a cursor."""

    def __init__(self, source: Widget) -> None:
        super().__init__()
        self.source = source


class Stale(Message):
    """A pane's size or search has changed, and with it what its border should say."""


class Clickable(Widget):
    """Runs the `@action` of a clicked span, in its text or its border."""

    _titles: tuple[object, ...] = ()

    @property
    def ink(self) -> Ink:
        return ink_for(self.app.current_theme)

    async def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("action"):
            event.stop()
            await self.screen.run_action(f"do({action!r})")

    def entitle(self, title: Line, subtitle: Line = ()) -> None:
        if self._titles != (title, subtitle, self.ink):
            self._titles = (title, subtitle, self.ink)
            self.border_title, self.border_subtitle = self.ink.content(title), self.ink.content(subtitle)


class Lines(Clickable):
    ALLOW_SELECT: ClassVar[bool] = False

    def __init__(self, id: str | None = None, classes: str | None = None, name: str | None = None) -> None:
        super().__init__(id=id, classes=classes, name=name)
        self.auto_links = False
        self._frame: list[Line] = []
        self._frame_size = Size()

    def draw(self, width: int, height: int) -> list[Line]:
        """The rows in view."""
        return []

    def reshape(self) -> None:
        """Called before it is drawn at a new size."""

    def _draw_frame(self) -> None:
        # A pane keeps its size for a moment after it is hidden, but is no longer kept in step with the run.
        size = self.size if all(node.display for node in self.ancestors_with_self) else Size()
        size_before, self._frame_size = self._frame_size, size
        if size.area:
            if size != size_before:
                self.reshape()
            self._frame = self.draw(*size)

    def redraw(self) -> None:
        width, height = self.size
        old = self._frame
        self._draw_frame()
        changed = [y for y in range(height) if old[y : y + 1] != self._frame[y : y + 1]]
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def on_resize(self) -> None:
        self.post_message(Stale())

    @cached_property
    def _canvas(self) -> tuple[Style, Ink, int]:
        """Looking these up takes longer than drawing a row, so it is done once a repaint."""
        return self.rich_style, self.ink, self.size.width

    def render_lines(self, crop: Region) -> list[Strip]:
        self.__dict__.pop("_canvas", None)
        # The Resize event comes only after this repaint, which would show the old rows for a frame.
        if self.size != self._frame_size:
            self._draw_frame()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        base, ink, width = self._canvas
        line = fit(self._frame[y] if y < len(self._frame) else (), width)
        runs = groupby(line, key=itemgetter(1))
        return Strip([Segment("".join(map(itemgetter(0), run)), base + ink.style(names)) for names, run in runs], width)


class Scroller(Lines, can_focus=True):
    """Its last column is a scroll bar."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "move(1)"),
        Binding("k,up", "move(-1)"),
        Binding("pagedown,ctrl+d", "page(1)"),
        Binding("pageup,ctrl+u", "page(-1)"),
        Binding("g,home", "move(-1000000000)"),
        Binding("G,end", "move(1000000000)"),
    ]
    header_rows = 0
    top = 0
    query_text = ""

    def row_count(self) -> int:
        return 0

    def search(self, query: str) -> None:
        self.query_text = query

    def search_legend(self) -> str:
        return f"/{self.query_text}: {self.row_count():,} found"

    @property
    def page_height(self) -> int:
        return max(1, self.size.height - self.header_rows)

    @property
    def last_top(self) -> int:
        return max(0, self.row_count() - self.page_height)

    def slide(self, rows: int) -> None:
        self.top = max(0, min(self.top + rows, self.last_top))
        self.redraw()

    def action_move(self, rows: int) -> None:
        self.slide(rows)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.page_height - 1))

    def with_bar(self, rows: list[Line]) -> list[Line]:
        if not self.last_top:
            return rows
        height = self.page_height
        length = max(1, height**2 // self.row_count())
        start = round((height - length) * min(1, self.top / self.last_top))
        return [[*row, ("▐" if start <= y < start + length else " ", "faint")] for y, row in enumerate(rows)]

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.slide(3)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.slide(-3)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        at = event.get_content_offset(self)
        if at is not None and at.x == self.size.width - 1 and self.last_top:
            self.capture_mouse()
            self._drag(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._drag(event)

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def _drag(self, event: events.MouseEvent) -> None:
        share = (event.get_content_offset_capture(self).y - self.header_rows) / max(1, self.page_height - 1)
        self.screen.clear_selection()
        self.slide(round(share * self.last_top) - self.top)
