"""Text that grows while it is watched: a turn in flight, and the run's log."""

from collections.abc import Iterable

from gepa_tui.display import without_escapes
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.log import LogTail
from gepa_tui.ui.text import Paragraph, say

_LOOKS = {
    "text": (("", ""), ""),
    "thinking": (("┆ ", "faint"), "muted italic"),
    "tool": (("▸ ", "info"), "info"),
    "retry": (("! ", "warn"), "warn"),
}
_LOG_CHARACTERS = 100_000
_LOG_LINES = 10_000
_LONGEST_LOG_LINE = 10_000


class Stream:
    def __init__(self, activity: Iterable[tuple[str, str]] = ()) -> None:
        self.paragraphs: list[Paragraph] = []
        self._open_kind = ""
        for kind, text in activity:
            self.add(kind, text)

    def add(self, kind: str, text: str) -> None:
        gutter, style = _LOOKS.get(kind, _LOOKS["text"])
        if kind == self._open_kind:
            text = self.paragraphs.pop().spans[0][0] + text
        elif self._open_kind and not self.paragraphs[-1].spans[0][0]:
            self.paragraphs.pop()
        self._open_kind = kind if kind in ("text", "thinking") else ""
        self.paragraphs += [Paragraph(((line, style),), gutter) for line in text.replace("\r\n", "\n").split("\n")]


class Log:
    """The end of the worker's output."""

    def __init__(self, folder: RunFolder) -> None:
        self.paragraphs: list[Paragraph] = []
        self._path = folder.log
        self._tail = LogTail(folder, from_start=True)
        self._unfinished = ""

    def read(self) -> bool:
        """Whether there was more."""
        # Someone else's run may hold a link or a pipe under this name.
        text = self._tail.read() if self._path.is_file() and not self._path.is_symlink() else ""
        if (left_out := len(text) - _LOG_CHARACTERS) > 0:
            text = f"\n[{left_out:,} characters are left out here. See {self._path.name}]\n{text[left_out:]}"
        if text:
            self._append(text)
        return bool(text)

    def _append(self, text: str) -> None:
        if self._unfinished:
            self.paragraphs.pop()
        lines = (self._unfinished + text).split("\n")
        self._unfinished = lines[-1][-_LONGEST_LOG_LINE:]
        for line in lines if self._unfinished else lines[:-1]:
            # A progress bar redraws its line after a carriage return.
            self.paragraphs.append(say(without_escapes(line.rstrip("\r").rpartition("\r")[2])))
        if len(self.paragraphs) > 2 * _LOG_LINES:
            del self.paragraphs[:-_LOG_LINES]
