"""Editing a text, in place or in the user's own editor."""

import os
import shlex
import tempfile
from pathlib import Path
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import TextArea

from gepa_tui.display import sanitise
from gepa_tui.errors import InputError
from gepa_tui.ui.screens.dialogs import Dialog
from gepa_tui.ui.terminal import hand_over


def edit_outside(app: App[Any], text: str, file_name: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="gepa-tui-") as folder:
        path = Path(folder) / file_name
        path.write_bytes(text.encode())
        try:
            if (finished := hand_over(app, [*shlex.split(editor), str(path)])).returncode:
                raise InputError(f"{editor} exited with code {finished.returncode}, so nothing was changed.")
            edited = path.read_bytes().decode()
        except (OSError, ValueError) as error:
            raise InputError(f"Could not edit with {editor}: {error}") from error
    # Most editors end the file with a newline, which the user did not type.
    return edited if text.endswith("\n") else edited.removesuffix("\n")


class Editor(Dialog[str]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "submit"), Binding("ctrl+o", "outside")]

    def __init__(self, title: str, text: str, file_name: str, draft: str | None = None) -> None:
        super().__init__(
            title, [("ctrl+s", "submit", "submit"), ("ctrl+o", "open in $EDITOR", "outside")], classes="whole"
        )
        self._original, self._file_name, self._warned_about = text, file_name, text
        self._area = TextArea(text if draft is None else draft, show_line_numbers=True, compact=True)

    @staticmethod
    def can_show(text: str) -> bool:
        """A text area would send control characters to the terminal, and removing them would change the text."""
        return sanitise(text) == text.replace("\r\n", "\n")

    def body(self) -> ComposeResult:
        yield self._area

    def action_submit(self) -> None:
        self.answer(self._area.text)

    def action_outside(self) -> None:
        try:
            edited = edit_outside(self.app, self._area.text, self._file_name)
        except InputError as error:
            self.footer.tell(str(error), "bad")
        else:
            self.answer(edited)

    def action_cancel(self) -> None:
        if self._area.text in (self._original, self._warned_about):
            self.answer(None)
        else:
            self._warned_about = self._area.text
            self.footer.tell("Press esc again to discard your changes, or ctrl+s to submit them.", "warn")
