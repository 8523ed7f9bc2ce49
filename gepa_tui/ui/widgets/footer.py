"""The bottom line: the keys that apply here, or for a moment the answer to the last one pressed."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Input

from gepa_tui import display
from gepa_tui.errors import InputError
from gepa_tui.ui.text import Line, Paragraph, drawn, joined, spread, width_of, wrap
from gepa_tui.ui.widgets.lines import Lines, Scroller

Hint = tuple[str, str, str]
"""(key, label, action)."""
_MARKS = {"good": "✓ ", "bad": "✗ ", "muted": "… ", "warn": "! "}


def hint_line(hints: Sequence[Hint]) -> Line:
    return joined([(key, f"key @{action}"), (f" {label}", f"muted @{action}")] for key, label, action in hints)


class Footer(Lines):
    def __init__(self, hints: Callable[[], tuple[list[Hint], list[Hint]]]) -> None:
        """`hints` gives those for the left, of which the last are dropped when room is short, and for the right."""
        super().__init__("footer")
        self._hints = hints
        self._timer: Timer | None = None
        self.message: tuple[str, str] | None = None

    def tell(self, text: str, style: str = "good") -> None:
        self.message = (display.one_line(text, 400), style)
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(4 if style == "good" else 12, self.hush)
        self.redraw()

    async def reporting(self, work: Awaitable[None]) -> None:
        """Do it, and give the reason if it is refused."""
        try:
            await work
        except InputError as refusal:
            self.tell(str(refusal), "bad")

    def copy(self, text: str, what: str) -> None:
        self.app.copy_to_clipboard(text)
        self.tell(f"Copied {what}: {len(text):,} characters.")

    def hush(self) -> None:
        self.message = None
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        rows: list[Line]
        if self.message:
            text, style = self.message
            rows = [drawn(row, width) for row in wrap(Paragraph(((_MARKS[style] + text, style),), hang=2), width)]
        else:
            left, right = self._hints()
            while left and width_of(hint_line(left + right)) > width:
                left = left[:-1]
            rows = [spread(hint_line(left), hint_line(right), width)]
        if len(rows) != height:
            self.styles.height = len(rows)
        return rows


class SearchBox(Input):
    """Searches the pane that opened it, as the user types."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "abandon")]

    def __init__(self, target: Scroller) -> None:
        super().__init__(target.query_text, placeholder="Search: enter keeps it, esc ends it", compact=True)
        self._target = target

    async def open(self, footer: Footer) -> None:
        """It takes the footer's place until it loses the focus."""
        assert isinstance(footer.parent, Widget)
        self._footer, footer.display = footer, False
        await footer.parent.mount(self, after=footer)
        self.screen.set_focus(self)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._target.search(event.value)

    def on_input_submitted(self) -> None:
        self._target.focus()

    def action_abandon(self) -> None:
        self._target.search("")
        self._target.focus()

    def on_blur(self) -> None:
        self._footer.display = True
        self.remove()
