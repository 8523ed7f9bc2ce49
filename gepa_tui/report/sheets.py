"""Scores as CSV, in the user's units. A crash is an empty score."""

import codecs
import csv
import functools
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from gepa_tui import display
from gepa_tui.journal.entities import Candidate
from gepa_tui.journal.events import RolloutStage
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.view import RunView

Row = Sequence[str | float | None]

_LONGEST_TEXT = 500
# Where the comma is the decimal sign, a spreadsheet also begins a cell after each semicolon, quoted or not.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[-=+@－＝＋＠])')


def encode(rows: Iterable[Row]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # Excel takes a file without one for the local code page.
    line = io.StringIO()
    writer = csv.writer(line)
    for row in rows:
        writer.writerow([_inert(cell) if isinstance(cell, str) else cell for cell in row])
        yield line.getvalue().encode()
        line.seek(0)
        line.truncate()


@functools.lru_cache(4096)
def _inert(text: str) -> str:
    return _FORMULA_START.sub(r"\1'", display.one_line(text, _LONGEST_TEXT))


def candidate_rows(view: RunView) -> Iterator[Row]:
    yield "candidate parents kind session val_score test_score best excluded metric_calls cost_usd seconds".split()  # noqa: SIM905
    for each in view.candidates:
        origin = (each.index, " ".join(map(str, each.parents)), each.proposal.kind, each.proposal.session)
        scores = (view.val_score(each), view.shown_mean(view.held_out.get(each.index, [])))
        spent = (each.calls, None if view.cost_usd is None else each.usd, each.seconds)
        yield (*origin, *scores, int(each is view.best), int(each.excluded), *spent)


def score_rows(journal: JournalReader, view: RunView) -> Iterator[Row]:
    yield "candidate", "split", "example", "score", "input", "output", "feedback"
    example = functools.cache(journal.example)
    for candidate in view.candidates:
        for split, scores in _splits(view, candidate):
            rollouts = journal.rollouts(candidate.proposal.id, split) if scores else []
            texts = {rollout.example: (rollout.output, rollout.feedback) for rollout in rollouts}
            for at, score in scores.items():
                yield candidate.index, split, at, view.shown(score), example(split, at), *texts.get(at, ("", ""))


def _splits(view: RunView, candidate: Candidate) -> Iterator[tuple[RolloutStage, dict[int, float | None]]]:
    yield "val", candidate.scores_by_example()
    yield "test", dict(enumerate(view.held_out.get(candidate.index, [])))
