"""Styled text as plain tuples. It is never parsed as markup, and `fit` sanitises whatever reaches the screen."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from gepa_tui.display import sanitise

Span = tuple[str, str]
"""(text, style). A style is names from `Ink`, and `@action` for what a click on it does."""
Line = Sequence[Span]


class Paragraph(NamedTuple):
    spans: tuple[Span, ...] = ()
    gutter: Span = ("", "")
    """Stands before each of its rows."""
    fill: Span = (" ", "")
    """Pads each of its rows."""
    hang: int = 0
    """The indent of the rows after the first."""


BLANK = Paragraph()


def say(text: str, style: str = "") -> Paragraph:
    return Paragraph(((text, style),))


def heading(title: str, remark: str = "") -> list[Paragraph]:
    return [BLANK, Paragraph(((f"{title} ", "title"), (remark and f"{remark} ", "muted")), fill=("─", "faint"))]


def labelled(label: str, *spans: Span, width: int = 12) -> Paragraph:
    return Paragraph(((label.ljust(width - 1) + " ", "muted"), *spans), hang=width)


@lru_cache(64)
def block(text: str, style: str = "") -> list[Paragraph]:
    return [say(line, style) for line in sanitise(text).split("\n")]


def plain(line: Line) -> str:
    return "".join([text for text, _ in line])


def width_of(line: Line) -> int:
    return cell_len(plain(line))


def joined(parts: Iterable[Line], separator: str = "  ") -> list[Span]:
    return [span for part in parts if part for span in ((separator, "faint"), *part)][1:]


def _printable(text: str) -> str:
    return text if text.isprintable() else sanitise(text).replace("\t", "    ").replace("\n", " ")


def fit(line: Line, width: int, fill: Span = (" ", "")) -> list[Span]:
    """Exactly `width` cells, cut with an ellipsis or padded."""
    spans = [span for span in line if span[0]]
    if not (whole := plain(spans)).isprintable():
        whole = plain(spans := [(_printable(text), style) for text, style in spans])
    spare = width - (len(whole) if whole.isascii() else cell_len(whole))
    if spare >= 0:
        return [*spans, (fill[0] * spare, fill[1])] if spare else spans
    kept: list[Span] = []
    for text, style in spans:
        if cell_len(text) >= width:
            return [*kept, (set_cell_size(text, width - 1) + "…", style)] if width > 0 else kept
        kept.append((text, style))
        width -= cell_len(text)
    return kept


def spread(left: Line, right: Line, width: int) -> list[Span]:
    return [*fit(left, width - width_of(right)), *right]


def _cut(line: Line, start: int, end: int) -> list[Span]:
    spans, at = [], 0
    for text, style in line:
        if at < end and at + len(text) > start:
            spans.append((text[max(0, start - at) : end - at], style))
        at += len(text)
    return spans


def restyle(line: Line, ranges: Iterable[tuple[int, int]], style: str) -> Line:
    """Add a style to stretches of characters."""
    for start, end in ranges:
        inside = [(text, f"{old} {style}") for text, old in _cut(line, start, end)]
        line = [*_cut(line, 0, start), *inside, *_cut(line, end, len(plain(line)))]
    return line


def find(text: str, query: str) -> list[tuple[int, int]]:
    return [match.span() for match in re.finditer(re.escape(query), text, re.IGNORECASE)] if query else []


def _breaks(text: str, width: int, hang: int) -> Iterator[tuple[int, int]]:
    start, room = 0, width
    while True:
        ahead = text[start : start + room]
        end = start + (len(ahead) if ahead.isascii() else len(chop_cells(ahead, room)[0]) or 1)
        if end >= len(text):
            yield start, len(text)
            return
        if (space := text.rfind(" ", start + room // 3, end)) >= 0:
            end = space + 1
        yield start, end
        start, room = end, width - hang


def wrap(paragraph: Paragraph, width: int, query: str = "") -> list[Paragraph]:
    """One paragraph for each row. Matches of `query` are marked first, so they may cross rows."""
    spans: Line = [(_printable(text), style) for text, style in paragraph.spans]
    text, room = plain(spans), max(4, width - cell_len(paragraph.gutter[0]))
    spans = restyle(spans, find(text, query), "match")
    if len(text) <= room and text.isascii():
        return [Paragraph(tuple(spans), paragraph.gutter, paragraph.fill)]
    hang = min(paragraph.hang, room // 2)
    return [
        Paragraph(tuple(_cut(spans, start, end)), paragraph.gutter, paragraph.fill, hang if start else 0)
        for start, end in _breaks(text, room, hang)
    ]


def drawn(row: Paragraph, width: int) -> list[Span]:
    return fit([row.gutter, (" " * row.hang, ""), *row.spans], width, row.fill)
