"""A comparison as lines for a terminal."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence

import typer

from gepa_tui import display
from gepa_tui.journal.curves import CALLS, Curve, curves_of, mean_curve
from gepa_tui.report.comparison import tables
from gepa_tui.report.comparison.findings import LETTERS, Findings

_COLOURS = ("bright_blue", "yellow", "green", "magenta", "cyan", "red")
_ROWS = 13


def _painted(text: str, letter: str) -> str:
    return typer.style(text, fg=_COLOURS[LETTERS.index(letter) % len(_COLOURS)])


def lines(findings: Findings, width: int) -> Iterator[str]:
    curves = {arm.letter: mean_curve(each) for arm in findings.arms if (each := curves_of(arm.runs.values(), CALLS))}
    if curves:
        yield typer.style(f"Best validation score so far{' (lower is better)' * findings.minimise}", bold=True)
        yield from _plot(curves, width)
        yield ""
    for arm in findings.arms:
        yield f"{_painted(arm.letter, arm.letter)}  {display.one_line(arm.label, 300)}"
    yield ""
    yield from _table(findings)
    yield ""
    for difference in findings.differences:
        yield f"{typer.style(difference.headline, bold=True)}: {difference.detail}."
    for caution in findings.cautions():
        yield typer.style(textwrap.fill(caution, width), fg="yellow")
    yield textwrap.fill(findings.method, width)
    yield textwrap.fill(tables.spending(findings), width)


def _table(findings: Findings) -> Iterator[str]:
    header, rows = tables.header(findings), [tables.cells(findings, arm) for arm in findings.arms]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]

    def aligned(cells: Sequence[str]) -> str:
        return "".join(cell.rjust(width + 2) for cell, width in zip(cells, widths, strict=True))

    yield " " + typer.style(aligned(header), bold=True)
    for arm, row in zip(findings.arms, rows, strict=True):
        yield _painted(arm.letter, arm.letter) + aligned(row)


def _plot(curves: dict[str, Curve], width: int) -> Iterator[str]:
    """Each line carries its letter, in columns of its own, so it can be told apart without colour and under another."""
    scores = [score for curve in curves.values() for _, score in curve.steps]
    low, high, extent = min(scores), max(scores), max(curve.end for curve in curves.values()) or 1
    height = _ROWS if high > low else 1
    labels = {row: display.score(low + (high - low) * row / (_ROWS - 1)) for row in range(0, height, 4)}
    margin = max(map(len, labels.values()))
    columns = max(20, width - margin - len(curves) - 4)
    ends = dict.fromkeys(range(height), " ")
    strokes: dict[tuple[int, int], str] = {}
    letters: dict[tuple[int, int], str] = {}
    for turn, (letter, curve) in enumerate(curves.items()):
        places = (extent * column / (columns - 1) for column in range(round(curve.end / extent * (columns - 1)) + 1))
        rows = [round((curve.at(spent) - low) / (high - low or 1) * (height - 1)) for spent in places]
        strokes |= {cell: _painted(stroke, letter) for cell, stroke in _strokes(rows)}
        for column in range(turn, len(rows), max(9, len(curves) + 3)):
            letters[column, rows[column]] = _painted(letter, letter)
        ends[rows[-1]] += _painted(letter, letter)
    cells = strokes | letters
    for row in reversed(range(height)):
        line = "".join(cells.get((column, row), " ") for column in range(columns))
        yield f"{labels.get(row, ''):>{margin}} {'┤' if row in labels else '│'}{line}{ends[row]}".rstrip()
    yield f"{'':{margin}} ╰{'─' * columns}"
    yield f"{'':{margin}}  0{f'{CALLS.write(extent)} metric calls':>{columns - 1}}"


def _strokes(rows: Sequence[int]) -> Iterator[tuple[tuple[int, int], str]]:
    for column, (before, row) in enumerate(itertools.pairwise([rows[0], *rows])):
        yield from (((column, between), "│") for between in range(min(before, row) + 1, max(before, row)))
        yield (column, before), "╯" if row > before else "╮"
        yield (column, row), "─" if row == before else "╭" if row > before else "╰"
