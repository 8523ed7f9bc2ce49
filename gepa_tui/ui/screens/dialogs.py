"""Small windows over the screen: a choice by key, a form, and a page to read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Label, Static

from gepa_tui.display import one_line, sanitise
from gepa_tui.errors import InputError
from gepa_tui.ui.text import Line, Paragraph
from gepa_tui.ui.widgets.document import Document
from gepa_tui.ui.widgets.fields import Switcher
from gepa_tui.ui.widgets.footer import Footer, Hint, SearchBox
from gepa_tui.ui.widgets.rows import RowList

Result = TypeVar("Result")
Values = dict[str, str]
FIELD_KEYS: list[BindingType] = [
    # With priority it would overtake letters that were typed just before it.
    Binding("enter", "submit"),
    Binding("down", "app.focus_next", priority=True),
    Binding("up", "app.focus_previous", priority=True),
]


class Dialog(ModalScreen[Result | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "cancel")]

    def __init__(self, title: str, hints: list[Hint], text: str = "", classes: str = "") -> None:
        super().__init__(classes=classes)
        self._heading, self._text = title, text
        self.footer = Footer(lambda: (hints, [("esc", "close" if classes else "cancel", "cancel")]))

    def body(self) -> ComposeResult:
        yield from ()

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as window:
            window.border_title = Content(one_line(self._heading))
            if self._text:
                yield Static(Content(sanitise(self._text)), id="explanation")
            yield from self.body()
            yield self.footer

    async def action_do(self, action: str) -> None:
        await self.run_action(action)

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input.has_class("field"):
            await self.run_action("submit")

    def action_cancel(self) -> None:
        self.answer(None)

    def answer(self, result: Result | None) -> None:
        if self.is_active:
            self.dismiss(result)


class _Options(RowList[str]):
    header_rows = 0

    def __init__(self, options: dict[str, str]) -> None:
        super().__init__("options")
        self._options = options
        self.styles.height = len(options)
        self.set_keys(list(options))

    def row(self, key: str, width: int) -> Line:
        return [(f" {key}  ", "key"), (self._options[key], "")]

    async def on_click(self, event: events.Click) -> None:
        self.call_next(self.screen.run_action, "open")


class Choice(Dialog[str]):
    """Answers with the key of the option that was pressed, clicked or entered."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "interrupt")]

    def __init__(self, title: str, options: dict[str, str], text: str = "", on_interrupt: str | None = None) -> None:
        super().__init__(title, [("enter", "choose", "open")], text)
        self._list = _Options(options)
        for key in options:
            self._bindings.bind(key, f"choose({key!r})", priority=True)
        self._on_interrupt = on_interrupt

    def body(self) -> ComposeResult:
        yield self._list

    def action_choose(self, key: str) -> None:
        self.answer(key)

    def action_interrupt(self) -> None:
        self.answer(self._on_interrupt)

    def action_open(self) -> None:
        self.answer(self._list.cursor)


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    value: str = ""
    placeholder: str = ""
    options: dict[str, str] | None = None
    """Value to label. Without them it takes any text."""
    shows_place: bool = True
    """Options that carry numbers of their own do without a second one."""

    def row(self) -> Widget:
        control: Widget
        if self.options:
            control = Switcher(self.options, self.value, self.name, self.shows_place)
        else:
            control = Input(sanitise(self.value), self.placeholder, name=self.name, compact=True, classes="field")
        return Horizontal(Label(Content(self.label)), control, classes="row")


def values_of(form: Widget) -> Values:
    fields = (each for each in form.query(".field") if isinstance(each, Input | Switcher))
    return {each.name or "": each.value.strip() if isinstance(each, Input) else each.value for each in fields}


class Form(Dialog[Values]):
    """`check` may raise InputError, which is shown, and the form stays open."""

    BINDINGS: ClassVar[list[BindingType]] = FIELD_KEYS
    AUTO_FOCUS = ".field"

    def __init__(
        self, title: str, text: str, fields: Sequence[Field], verb: str, check: Callable[[Values], object] = len
    ) -> None:
        hints = [("enter", verb, "submit"), *[("↑↓", "field", "app.focus_next")] * (len(fields) > 1)]
        super().__init__(title, hints, text)
        self._fields, self._check = fields, check

    def body(self) -> ComposeResult:
        yield VerticalScroll(*(field.row() for field in self._fields), id="fields", can_focus=False)

    def action_submit(self) -> None:
        try:
            self._check(values := values_of(self))
        except InputError as error:
            self.footer.tell(str(error), "bad")
        else:
            self.answer(values)


class Reader(Dialog[None]):
    """A page on the whole screen. One that `is_live` is read again as it is shown."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,question_mark", "cancel"),
        Binding("slash", "search"),
        Binding("y", "copy"),
    ]

    def __init__(self, title: str, read: Callable[[], list[Paragraph]], start: int = 0, is_live: bool = False) -> None:
        super().__init__(title, [("/", "search", "search"), ("y", "copy", "copy")], classes="whole")
        self._read, self._start, self._is_live = read, start, is_live
        self.page = Document()

    def body(self) -> ComposeResult:
        yield self.page

    def on_mount(self) -> None:
        self._show()
        if self._is_live:
            self.set_interval(0.1, self._show)

    def _show(self) -> None:
        self.page.show("page", self._read(), start=self._start)

    async def action_search(self) -> None:
        await SearchBox(self.page).open(self.footer)

    def action_copy(self) -> None:
        self.footer.copy(self.get_selected_text() or self.page.text, "the text")
