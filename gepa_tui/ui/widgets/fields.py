"""A form field that steps through a list of options."""

from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from gepa_tui.ui.text import Line, spread
from gepa_tui.ui.widgets.lines import Lines


class Switcher(Lines, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l,space", "switch(1)"),
        Binding("left,h", "switch(-1)"),
        Binding("pagedown", "switch(10)"),
        Binding("pageup", "switch(-10)"),
    ]

    class Changed(Message):
        pass

    def __init__(self, options: dict[str, str], value: str, name: str, shows_place: bool) -> None:
        super().__init__(classes="field", name=name)
        self._shows_place = shows_place
        self.options, self.value = options, value if value in options else next(iter(options))

    def offer(self, options: dict[str, str], value: str) -> None:
        self.options, self.value = options, value if value in options else next(iter(options))
        self.redraw()

    def action_switch(self, steps: int) -> None:
        values = list(self.options)
        self.value = values[(values.index(self.value) + steps) % len(values)]
        self.redraw()
        self.post_message(self.Changed())

    async def on_click(self, event: events.Click) -> None:
        self.action_switch(-1 if event.x < 2 else 1)

    def draw(self, width: int, height: int) -> list[Line]:
        place = f" {list(self.options).index(self.value) + 1}/{len(self.options)} " * self._shows_place
        return [spread([("‹ ", "key"), (self.options[self.value], "")], [(place, "muted"), ("›", "key")], width)]
