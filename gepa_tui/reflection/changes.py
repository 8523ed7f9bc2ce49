"""A proposal's change, written small enough to show to a reflector."""

import difflib
import re

from gepa_tui import display
from gepa_tui.reflection.fences import fence

# A prompt is often one long paragraph, which a diff by lines would repeat whole.
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-Z])")
_LONG_LINE = 200


def _pieces(text: str) -> list[str]:
    lines = text.splitlines()
    return [piece for line in lines for piece in (_SENTENCE_END.split(line) if len(line) > _LONG_LINE else [line])]


def change(before: str, after: str, limit: int) -> str:
    lines = list(difflib.unified_diff(_pieces(before), _pieces(after), n=0, lineterm=""))[2:]
    return fence(display.clip("\n".join(line for line in lines if not line.startswith("@@")), limit), "diff")
