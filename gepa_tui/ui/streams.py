"""Text that grows while it is watched: a turn in flight, and the run's log."""

import codecs
import os
from collections.abc import Iterable
from pathlib import Path

from gepa_tui.display import without_escapes
from gepa_tui.ui.text import Paragraph, say

_LOOKS = {
    "text": (("", ""), ""),
    "thinking": (("┆ ", "faint"), "muted italic"),
    "tool": (("▸ ", "info"), "info"),
    "retry": (("! ", "warn"), "warn"),
}
_LOG_BYTES = 400_000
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
    """The end of the worker's output. However much was printed, one look reads a bounded amount."""

    def __init__(self, path: Path) -> None:
        self.paragraphs: list[Paragraph] = []
        self._path = path
        self._offset = 0
        self._unfinished = ""
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def read(self) -> bool:
        """Whether there was more."""
        try:
            # Someone else's run may hold a link or a pipe under this name.
            descriptor = os.open(self._path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return False
        with os.fdopen(descriptor, "rb") as file:
            size = os.fstat(descriptor).st_size
            if size == self._offset:
                return False
            start = max(self._offset if self._offset < size else 0, size - _LOG_BYTES)
            file.seek(start)
            text = self._decode(file.read(size - start))
        if start > self._offset:
            text = f"\n[{start - self._offset:,} bytes are left out here. See {self._path.name}]\n{text}"
        self._offset = size
        self._append(text)
        return True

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
