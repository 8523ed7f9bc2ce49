"""Guesses what a table's columns are for, and which metric fits its answers."""

import re
from dataclasses import dataclass

from gepa_tui.task.columns import as_text, find_column, placeholders, plain
from gepa_tui.task.tables import Table

_ANSWER_NAMES = (
    *("answer", "label", "category", "expected", "expectedoutput", "expectedanswer", "target", "gold", "groundtruth"),
    *("class", "intent", "sentiment", "output", "ideal", "reference", "completion", "response", "solution", "result"),
)
_INPUT_NAMES = ("input", "question", "text", "problem", "prompt", "query", "message", "sentence", "review", "ticket")
_SUPPORT_NAMES = ("context", "passage", "document", "choices", "options", "title", "subject", "body", "instruction")
_NUMBER = re.compile(r"[-+−$€£ ]*\d[\d.,' \u00a0\u202f]*[%€]?|(?s:.*####\s*-?[\d.,]+\s*)")
_SAMPLED_ROWS = 2000


@dataclass(frozen=True)
class Guess:
    input: list[str]
    answer: str | None
    metric: str


def guess_columns(table: Table, prompt: str = "", answer: str | None = None) -> Guess:
    """Columns that `prompt` has placeholders for are inputs. Give `answer` where the user has chosen it."""
    rows = table.rows[:: len(table.rows) // _SAMPLED_ROWS + 1]
    cells = {name: [text for row in rows if (text := as_text(row.get(name)))] for name in table.columns}
    useful = [name for name in table.columns if cells[name] and not _is_an_id(name)] or table.columns
    inputs = [found for name in placeholders(prompt) if (found := find_column(name, table.columns))]
    inputs = [name for name in inputs if name != answer]
    others = [name for name in useful if name not in (*inputs, answer)]
    answer = answer or _named(_ANSWER_NAMES, others if inputs or others[1:] else [])
    others = [name for name in others if name != answer]
    if not inputs and others:
        main = _named(_INPUT_NAMES, others) or max(others, key=lambda name: sum(map(len, cells[name])))
        inputs = [name for name in others if name == main or plain(name) in _SUPPORT_NAMES]
    answer = answer or next((name for name in reversed(others) if name not in inputs), None)
    return Guess(inputs, answer, _metric(cells[answer]) if answer else "judge")


def _is_an_id(name: str) -> bool:
    return re.fullmatch(r"(?i)(.*[_ -])?(id|idx|index|uuid)|column \d+|unnamed.*|#", name) is not None


def _named(names: tuple[str, ...], columns: list[str]) -> str | None:
    return next((column for name in names if (column := find_column(name, columns))), None)


def _metric(answers: list[str]) -> str:
    kinds, count = len(set(answers)), len(answers)
    is_short = sum(len(answer.split()) for answer in answers) <= 6 * count
    if all(answer.startswith("{") for answer in answers):
        return "json"
    if all(_NUMBER.fullmatch(answer) for answer in answers) and not any(re.match(r"0\d", each) for each in answers):
        return "label" if kinds <= 10 and 3 * kinds <= count and all(map(str.isdecimal, answers)) else "numeric"
    if is_short:
        return "label" if kinds <= 0.7 * count else "contains"
    return "judge"
