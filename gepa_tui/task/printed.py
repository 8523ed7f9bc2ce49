"""Finds the score in what a command printed."""

import json
import math
import re
from dataclasses import dataclass, field
from typing import Any

_SCORE_LINE = re.compile(
    r"(?:score ?[:=]\s*)?([-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|inf(?:inity)?))", re.IGNORECASE
)
_LINES_SEARCHED = 200


@dataclass(frozen=True)
class Printed:
    score: float | None
    """None where what stands for the score is no finite number."""
    rest: str
    """All else that was printed."""
    fields: dict[str, Any] = field(default_factory=dict)
    is_json: bool = False


def printed_score(stdout: str) -> Printed | None:
    """The last line that is a number, `score: NUMBER` or a JSON object with a `score`. A last object may span lines."""
    lines = stdout.replace("\r\n", "\n").replace("\r", "\n").rstrip().split("\n")
    if lines[-1] == "}" and "{" in lines:
        start = len(lines) - 1 - lines[::-1].index("{")
        lines[start:] = ["\n".join(lines[start:])]
    for at in reversed(range(len(lines))[-_LINES_SEARCHED:]):
        line = lines[at].strip()
        number = _SCORE_LINE.fullmatch(line)
        fields = {"score": float(number[1])} if number else _object_in(line)
        if "score" in fields:
            return Printed(_finite(fields.pop("score")), "\n".join(lines[:at] + lines[at + 1 :]), fields, not number)
    return None


def _object_in(line: str) -> dict[str, Any]:
    try:
        return dict(json.loads(line)) if line.startswith("{") else {}
    except (ValueError, RecursionError):
        return {}


def _finite(value: Any) -> float | None:
    try:
        return float(value) if isinstance(value, int | float) and math.isfinite(value) else None
    except OverflowError:
        return None
