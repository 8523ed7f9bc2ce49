"""Components that come from files, whole or as the marked region of one."""

import hashlib
import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from gepa_tui.errors import InputError
from gepa_tui.journal.events import SourceFile
from gepa_tui.task.schema import Component, Task
from gepa_tui.task.texts import MEGABYTE, TextFile, decode, read_bytes, with_plain_newlines

_START, _END = "EVOLVE-BLOCK-START", "EVOLVE-BLOCK-END"
# A marker has a line to itself, behind any comment sign, so that a sentence about markers is none.
_MARKER = re.compile(r"^[^\w\n]*(?:REM )?(EVOLVE-BLOCK-(?:START|END))[^\w\n]*$\n?", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """A component's file, as it was when it was read."""

    record: SourceFile
    file: TextFile
    before: str
    seed: str
    after: str

    def whole(self, text: str) -> str:
        """The file's text with `text` as the component."""
        return self.before + self._fitted(text) + self.after

    def _fitted(self, text: str) -> str:
        """A reflector may have repeated the markers."""
        if not self.record.marked_region:
            return text
        text = _MARKER.sub("", with_plain_newlines(text))
        return text if not text or text.endswith("\n") else text + "\n"

    def filled(self, text: str) -> bytes:
        """`whole`, as it is saved. Raises `InputError` if the file's encoding cannot hold it."""
        above, below = (len(io.StringIO(part).readlines()) for part in (self.before, self.after))
        try:
            return self.file.rewritten(self._fitted(text), above, below)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.record.path} is saved as {self.file.encoding}, which cannot hold {error.object[error.start]!r}."
            ) from error


def parse_source(data: bytes, path: str, region: bool | None = None) -> Source:
    file = decode(data, path)
    text, digest = file.text, hashlib.sha256(data).hexdigest()
    markers = list(_MARKER.finditer(text))
    if region is False or not (region or markers):
        return Source(SourceFile(path, digest), file, "", text, "")
    if (found := [marker[1] for marker in markers]) != [_START, _END]:
        raise InputError(
            f"{path} must have one {_START} line and then one {_END} line, but has {', '.join(found) or 'neither'}. "
            "To evolve the whole file, give its component region = false."
        )
    start, end = markers[0].end(), markers[1].start()
    return Source(SourceFile(path, digest, marked_region=True), file, text[:start], text[start:end], text[end:])


def read_source(task: Task, component: Component) -> Source:
    assert component.file is not None
    path = task.locate(component.file)
    return parse_source(read_bytes(path, 2 * MEGABYTE), os.path.normpath(path), component.region)


def read_sources(task: Task) -> dict[str, Source]:
    sources = {name: read_source(task, part) for name, part in task.candidate.items() if part.file is not None}
    if len({source.record.path for source in sources.values()}) < len(sources):
        raise InputError("Two components name the same file, so one would overwrite the other.")
    return sources


def seed_of(task: Task, sources: dict[str, Source]) -> dict[str, str]:
    return {name: sources[name].seed if name in sources else part.text or "" for name, part in task.candidate.items()}


def whole_texts(candidate: Mapping[str, str], sources: Mapping[str, Source]) -> dict[str, str]:
    return {name: sources[name].whole(text) if name in sources else text for name, text in candidate.items()}
