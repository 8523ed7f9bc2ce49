"""A list with a cursor. The cursor holds a key, not a position, so it stays on its row when rows come and go."""

from collections.abc import Hashable
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType

from gepa_tui.journal.trees import Branch
from gepa_tui.ui.text import Line, Paragraph, drawn, fit, plain, say, wrap
from gepa_tui.ui.widgets.lines import Moved, Scroller

Key = TypeVar("Key", bound=Hashable)


class RowList(Scroller, Generic[Key]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.do('open')")]
    header_rows = 1
    resting_cursor = "linked"
    """The style of the cursor's row while the focus is elsewhere."""

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id, classes)
        self.cursor: Key | None = None
        self.keys: list[Key] = []
        self.all_keys: list[Key] = []
        self._places: dict[Key | None, int] = {}
        self._shows_cursor = True

    def header(self, width: int) -> Line:
        return ()

    def row(self, key: Key, width: int) -> Line:
        return ()

    def when_empty(self) -> str:
        return ""

    def searchable(self, key: Key) -> str:
        return plain(self.row(key, 200))

    def row_count(self) -> int:
        return len(self.keys)

    def set_keys(self, keys: list[Key]) -> None:
        old, query = self._places.get(self.cursor), self.query_text.lower()
        self.all_keys = keys
        self.keys = [key for key in keys if query in self.searchable(key).lower()] if query else keys
        anchor = self.cursor if self._shows_cursor else self._key_at_top()
        before, self._places = self._places, {key: place for place, key in enumerate(self.keys)}
        if anchor in before and anchor in self._places and self.last_top:
            self.top = max(0, self.top + self._places[anchor] - before[anchor])
        if self.cursor not in self._places and self.keys:
            self.cursor = self.keys[min(old or 0, len(self.keys) - 1)]

    def _key_at_top(self) -> Key | None:
        return next((key for key, place in self._places.items() if place == self.top), None)

    def set_query(self, query: str) -> None:
        self.query_text = query
        self.set_keys(self.all_keys)

    def search(self, query: str) -> None:
        self.set_query(query)
        self.action_move(0)

    def put_cursor(self, key: Key) -> None:
        if key in self._places:
            self.cursor, self._shows_cursor = key, True
            if self.size.height:
                self._scroll_to_cursor(margin=min(2, (self.page_height - 1) // 2))

    def _scroll_to_cursor(self, margin: int) -> None:
        place = self._places[self.cursor]
        self.top = max(min(self.top, place - margin), place + margin + 1 - self.page_height)
        self.top = max(0, min(self.top, self.last_top))

    def action_move(self, rows: int) -> None:
        if self.keys:
            self.put_cursor(self.keys[max(0, min(self._places[self.cursor] + rows, len(self.keys) - 1))])
        self.post_message(Moved(self))
        self.redraw()

    def reshape(self) -> None:
        if self._shows_cursor and self.keys:
            self._scroll_to_cursor(margin=min(1, (self.page_height - 1) // 2))

    def on_focus(self) -> None:
        self.call_next(self.redraw)

    def on_blur(self) -> None:
        self.call_next(self.redraw)

    async def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at is None or at.x == self.size.width - 1 or at.y < self.header_rows:
            return
        if (place := self.top + at.y - self.header_rows) < len(self.keys):
            self.cursor = self.keys[place]
            self.redraw()
            self.post_message(Moved(self))
            if event.button == 3 or event.chain == 2:
                await self.screen.run_action("do('menu')" if event.button == 3 else "do('open')")

    def highlighted(self, line: Line) -> Line:
        highlight = "cursor" if self.has_focus else self.resting_cursor
        return [(text, style if style.endswith("caret") else f"{style} {highlight}") for text, style in line]

    def draw(self, width: int, height: int) -> list[Line]:
        if not self.keys:
            message = f"Nothing matches {self.query_text!r}. Press esc." if self.all_keys else self.when_empty()
            paragraphs: list[Paragraph] = [say(line, "muted") for line in message.split("\n")]
            return [drawn(row, width) for paragraph in paragraphs for row in wrap(paragraph, width)]
        self.top = min(self.top, max(self.last_top, self._places[self.cursor]))
        self._shows_cursor = 0 <= self._places[self.cursor] - self.top < self.page_height
        rows: list[Line] = []
        for key in self.keys[self.top : self.top + self.page_height]:
            line = fit(self.row(key, width - 1), width - 1)
            rows.append(self.highlighted(line) if key == self.cursor else line)
        return [self.header(width - 1)] * self.header_rows + self.with_bar(rows)


class TreeList(RowList[Key]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("h,left", "fold"), Binding("l,right", "unfold")]

    def __init__(self, id: str) -> None:
        super().__init__(id, "pane")
        self.folded: set[Key] = set()
        self.branches: dict[Key, Branch[Key]] = {}
        self.deepest = 0

    def lay_out(self) -> list[Branch[Key]]:
        return []

    def rebuild(self) -> None:
        self.branches = {branch.key: branch for branch in self.lay_out()}
        self.deepest = max((len(branch.guides) for branch in self.branches.values()), default=0)
        self.set_keys(list(self.branches))

    def reveal(self, key: Key) -> None:
        if key not in self.branches:
            self.rebuild()
        if key not in self.branches:
            self.folded.clear()
            self.rebuild()
        self.put_cursor(key)

    def guides(self, key: Key, room: int) -> str:
        guides = "" if self.query_text else self.branches[key].guides
        return guides if len(guides) <= room else "…" + guides[len(guides) - room + 1 :]

    def fold_mark(self, key: Key) -> str:
        return f" +{self.branches[key].descendants}" if key in self.folded else ""

    def action_fold(self) -> None:
        if self.cursor is None or not self.keys:
            return
        branch = self.branches[self.cursor]
        if branch.descendants and self.cursor not in self.folded:
            self.folded.add(self.cursor)
            self.rebuild()
        elif branch.parent is not None:
            self.put_cursor(branch.parent)
        self.action_move(0)

    def action_unfold(self) -> None:
        if self.cursor in self.folded:
            self.folded.remove(self.cursor)
            self.rebuild()
            self.redraw()
