"""`note.md`: the engine appends what reflectors write, and the user may edit it."""

import contextlib

from gepa_tui.engine.recorder import Recorder
from gepa_tui.files import write_text
from gepa_tui.journal.events import NoteChanged


class Notebook:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._file = recorder.journal.folder.note
        self._seen: int | None = None

    def read(self) -> str:
        with contextlib.suppress(OSError):
            if (changed := self._file.stat().st_mtime_ns) != self._seen:
                self._seen = changed
                text = self._file.read_text(encoding="utf-8-sig", errors="replace")
                if text != self._recorder.view.note:
                    self._recorder.emit(NoteChanged(text))
        return self._recorder.view.note

    def append(self, note: str, author: str) -> None:
        text = self.read()
        if note and note not in text:
            gap = "\n" if text and not text.endswith("\n") else ""
            self._change(NoteChanged(f"{gap}- {note} ({author})\n", appended=True))

    def replace(self, text: str) -> None:
        self._change(NoteChanged(text))

    def _change(self, event: NoteChanged) -> None:
        self._recorder.emit(event)
        with contextlib.suppress(OSError):  # The journal holds the note, and reports a full disk.
            write_text(self._file, self._recorder.view.note)
            self._seen = self._file.stat().st_mtime_ns
