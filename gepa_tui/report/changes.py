"""Diffs as HTML."""

from collections.abc import Iterator

from gepa_tui import diffs
from gepa_tui.journal.events import Components
from gepa_tui.report.markup import Html, tag


def changes(old: Components, new: Components) -> Iterator[Html]:
    """One box for each component that differs."""
    for name, text in new.items():
        if text != old.get(name):
            lines = diffs.diff(old.get(name, ""), text)
            added, removed = diffs.counts(lines)
            title = tag("header", tag("b", name), tag("span.good", f"+{added}"), tag("span.bad", f"−{removed}"))
            yield tag("div.diff", title, (tag("div.hunk", map(_line, hunk)) for hunk in diffs.hunks(lines)))


def _line(line: diffs.DiffLine) -> Html:
    words = (tag("mark", text) if changed else text for text, changed in line.pieces)
    return tag(f"div.{line.kind}", words, data_line=line.number)
