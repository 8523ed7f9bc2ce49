"""Text files as people save them."""

import codecs
import difflib
import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from gepa_tui.errors import InputError

MEGABYTE = 1_000_000
_LINE_ENDING = re.compile(r"\r\n|\r|\n")
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5"),
)


@dataclass(frozen=True)
class TextFile:
    exact: str
    encoding: str
    is_big_endian: bool = False

    @property
    def text(self) -> str:
        return with_plain_newlines(self.exact)

    @property
    def is_guessed(self) -> bool:
        """Unicode proves itself, while one Windows code page can pass for another."""
        return not self.encoding.startswith("utf")

    def rewritten(self, text: str, kept_above: int = 0, kept_below: int = 0) -> bytes:
        """The file with `text` between the lines that it keeps, in its own encoding and commonest line ending."""
        lines = io.StringIO(self.exact, newline="").readlines()
        endings = Counter(_LINE_ENDING.findall(self.exact))
        middle = with_plain_newlines(text).replace("\n", max(endings, key=endings.__getitem__, default="\n"))
        whole = "".join([*lines[:kept_above], middle, *lines[len(lines) - kept_below :]])
        return codecs.BOM_UTF16_BE + whole.encode("utf-16-be") if self.is_big_endian else whole.encode(self.encoding)


def with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def nearest_file(missing: Path) -> str:
    """A question to end a message with, if something of much the same name lies beside the missing one."""
    names = [path.name for path in missing.parent.glob("*") if path != missing]
    nearest = difflib.get_close_matches(missing.name, names, n=1, cutoff=0.75)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file.")
        if (size := path.stat().st_size) > limit:
            raise InputError(f"{path} has {size / MEGABYTE:,.1f} MB, and the limit is {limit // MEGABYTE} MB.")
        return path.read_bytes()
    except FileNotFoundError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.{nearest_file(path)}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def decode(data: bytes, name: str, encoding: str | None = None) -> TextFile:
    import chardet

    encoding = encoding or chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS)["encoding"]
    encoding = "utf-8" if encoding == "ascii" else encoding  # A proposal may well bring other letters.
    if encoding is None:
        raise InputError(f"{name} is not a text file.")
    try:
        return TextFile(data.decode(encoding), codecs.lookup(encoding).name, data.startswith(codecs.BOM_UTF16_BE))
    except (UnicodeDecodeError, LookupError) as error:
        raise InputError(f"Cannot read {name} as {encoding} ({error}). Save it as UTF-8.") from error


def read_text(path: Path, limit: int = 2 * MEGABYTE, encoding: str | None = None) -> TextFile:
    return decode(read_bytes(path, limit), str(path), encoding)
