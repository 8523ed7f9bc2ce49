"""The built-in metrics. Each gives a score from 0 to 1, and tells the reflector why."""

import json
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from gepa_tui import display
from gepa_tui.errors import InputError
from gepa_tui.task.columns import as_text
from gepa_tui.task.dataset import Dataset, Example
from gepa_tui.task.labels import Labels, words_of
from gepa_tui.task.numerals import final_number, with_decimal_points, written
from gepa_tui.task.schema import Task

_MOST_LABELS_LISTED = 150
_MOST_JSON_STARTS = 200
# Chinese and Japanese put no spaces between words, so their characters bound a word as a space does.
_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"


class Mark(NamedTuple):
    score: float
    feedback: str


RIGHT = Mark(1.0, "Correct.")


class Metric(ABC):
    @abstractmethod
    def mark(self, reply: str, answer: Any) -> Mark: ...

    def objection(self, answer: Any) -> str | None:
        """Why this answer could never be matched."""
        return None


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _accepted(answer: Any) -> list[str]:
    """A JSON list holds answers that are equally right."""
    return [as_text(each) for each in (answer if isinstance(answer, list) and answer else [answer])]


def _either(answer: Any) -> str:
    return " or ".join(f'"{each}"' for each in _accepted(answer))


class Contains(Metric):
    def mark(self, reply: str, answer: Any) -> Mark:
        for each in _accepted(answer):
            whole = rf"(?<!{_LETTER})(?<!\d[.,]){re.escape(_tidy(each))}(?!{_LETTER})(?!(?<=\d)[.,]\d)"
            if re.search(whole, _tidy(reply)):
                return RIGHT
        return Mark(0.0, f"Wrong. The reply must contain {_either(answer)}, as whole words.")


class Exact(Metric):
    def mark(self, reply: str, answer: Any) -> Mark:
        if reply.strip() in [each.strip() for each in _accepted(answer)]:
            return RIGHT
        hint = ""
        if _tidy(reply) in map(_tidy, _accepted(answer)):
            hint = " It differs only in letter case or spacing."
        elif Contains().mark(reply, answer).score:
            hint = " It has the answer, but other text too."
        return Mark(0.0, f"Wrong. The whole reply must be exactly {_either(answer)}.{hint}")


class Label(Metric):
    def __init__(self, names: list[str], shown: list[str]) -> None:
        """`shown` are those of the training split, since a reflector learns nothing from the other splits."""
        self._labels = Labels(names)
        self._listing = f" Labels include: {', '.join(shown)}." if len(shown) <= _MOST_LABELS_LISTED else ""

    def mark(self, reply: str, answer: Any) -> Mark:
        given, right = self._labels.given_in(reply), f"The right label is {_either(answer)}."
        if len(given) == 1 and words_of(given[0]) in map(words_of, _accepted(answer)):
            return RIGHT
        if not given:
            return Mark(0.0, f"Wrong: the reply names no label. {right}{self._listing}")
        if len(given) > 1:
            return Mark(0.0, f"Wrong: the reply names {len(given)} labels and does not end on just one. {right}")
        return Mark(0.0, f'Wrong: the reply gives "{given[0]}". {right}')


class Numeric(Metric):
    def __init__(self, tolerance: float = 0) -> None:
        self._tolerance = Fraction(str(tolerance))

    def objection(self, answer: Any) -> str | None:
        return "holds no number" if final_number(as_text(answer)) is None else None

    def mark(self, reply: str, answer: Any) -> Mark:
        solution = as_text(answer)
        given, expected = final_number(reply), final_number(solution)
        assert expected is not None
        rounding = 0 if expected.denominator == 1 else abs(expected) / 10**12
        if given is not None and abs(given - expected) <= max(self._tolerance, rounding):
            return RIGHT
        found = "the reply has no number" if given is None else f"the reply's final number is {written(given)}"
        worked = f"\nA worked solution:\n{solution}" if len(solution.split()) > 3 else ""
        return Mark(0.0, f"Wrong: {found}, and the answer is {written(expected)}.{worked}")


class Regex(Metric):
    """Without a `pattern`, each answer is one. With both, what the pattern last captures must be the answer."""

    def __init__(self, pattern: str | None = None) -> None:
        self._pattern = pattern
        if pattern and (fault := _fault_in(pattern)):
            raise InputError(f"evaluator.pattern {fault}.")

    def objection(self, answer: Any) -> str | None:
        return None if self._pattern else _fault_in(as_text(answer))

    def mark(self, reply: str, answer: Any) -> Mark:
        pattern = self._pattern or as_text(answer)
        matches = list(re.finditer(pattern, reply.strip()))
        is_compared = self._pattern and answer is not None
        expected = f" The answer is {_either(answer)}." if is_compared else ""
        if not matches:
            return Mark(0.0, f"Wrong: nothing in the reply matches the pattern {pattern}\n{expected.strip()}".strip())
        captured = matches[-1][1 if matches[-1].re.groups else 0] or ""
        if is_compared and _tidy(captured) not in map(_tidy, _accepted(answer)):
            return Mark(0.0, f'Wrong: the pattern {pattern} found "{captured}".{expected}')
        return RIGHT


def _fault_in(pattern: str) -> str | None:
    try:
        re.compile(pattern)
    except re.error as error:
        return f"is not a regular expression ({error})"
    return None


class JsonFields(Metric):
    def objection(self, answer: Any) -> str | None:
        return "is not a JSON object or list" if last_json(as_text(answer)) is None else None

    def mark(self, reply: str, answer: Any) -> Mark:
        expected = last_json(as_text(answer))
        if (given := last_json(reply, type(expected))) is None:
            return Mark(0.0, f"Wrong: the reply holds no valid JSON like the answer, which is {as_text(expected)}")
        wanted, found = dict(_fields(expected)), dict(_fields(given))
        faults = [
            f"{path}: expected {json.dumps(value, ensure_ascii=False)}, but "
            + (f"got {json.dumps(found[path], ensure_ascii=False)}" if path in found else "it is missing")
            for path, value in wanted.items()
            if path not in found or not _is_same(found[path], value)
        ]
        right = len(wanted) - len(faults)
        return Mark(right / len(wanted), "\n".join([f"{right} of {len(wanted)} fields are right.", *faults]))


def last_json(text: str, kind: Any = dict | list) -> Any:
    """The last object or list in a text, fenced or not."""
    decoder, opening, last, at = json.JSONDecoder(strict=False), re.compile(r"[\[{]"), None, 0
    for _ in range(_MOST_JSON_STARTS):
        if not (start := opening.search(text, at)):
            break
        try:
            value, at = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            at = start.end()
        else:
            last = value if isinstance(value, kind) else last
    return last


def _fields(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value and path.count(".") < 20:
        for key, inner in value.items():
            yield from _fields(inner, f"{path}.{key}" if path else key)
    else:
        yield path or "the whole", value


def _is_same(given: Any, expected: Any) -> bool:
    if isinstance(given, str) and isinstance(expected, str):
        return _tidy(given) == _tidy(expected)
    if isinstance(given, list) and isinstance(expected, list):
        return len(given) == len(expected) and all(map(_is_same, given, expected))
    return isinstance(given, bool) == isinstance(expected, bool) and bool(given == expected)


def _labels_in(examples: list[Example], column: str) -> list[str]:
    return sorted({name for example in examples for name in _accepted(example.row[column])})


def prepare_metric(task: Task, dataset: Dataset | None) -> Metric:
    """Checks every answer before anything is spent, and rewrites numeric ones with decimal points."""
    settings = task.evaluator
    if dataset is None or (column := dataset.answer) is None:
        return Regex(settings.pattern)
    examples = dataset.examples
    metric: Metric
    if settings.metric == "label":
        metric = Label(_labels_in(examples, column), _labels_in(dataset.splits["train"], column))
    elif settings.metric == "numeric":
        assert task.data
        cells = [(as_text(row[column]), place) for row, place in examples]
        numbers = with_decimal_points(cells, task.data.decimal, dataset.has_semicolons)
        for (row, _), number in zip(examples, numbers, strict=True):
            row[column] = number
        metric = Numeric(settings.tolerance)
    else:
        metrics = {"exact": Exact(), "contains": Contains(), "json": JsonFields(), "regex": Regex(settings.pattern)}
        metric = metrics[str(settings.metric)]
    for row, place in examples:
        if objection := metric.objection(row[column]):
            raise InputError(f"{place}: the answer {display.one_line(as_text(row[column]), 60)!r} {objection}.")
    return metric
