"""What sort of text a component is, which decides how the reflector is briefed."""

import re
from pathlib import PurePath
from typing import Literal

Kind = Literal["instruction", "code", "text"]

_PROSE_SUFFIXES = {"", ".txt", ".md", ".markdown", ".prompt", ".j2", ".jinja", ".jinja2", ".rst"}
_CODE_LINE = re.compile(
    r"^\s*(def \w+\(|class \w+.*[:{]$|import [\w.]+( as \w+)?$|from [\w.]+ import |#include |#!/|function\b.*\("
    r"|(pub )?fn \w+|func \w+|(const|let|var) \w+ ?=|[\w.]+ = \S+$|[\w.]+\(.*\);?$|<(svg|\?xml|html)\b)",
    re.MULTILINE,
)
_FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def guess_kind(text: str, filename: str = "") -> Kind:
    if PurePath(filename).suffix.lower() not in _PROSE_SUFFIXES:
        return "code"
    outside_examples = _FENCED.sub("", text).strip()
    code_lines = len(_CODE_LINE.findall(outside_examples))
    is_code = _CODE_LINE.match(outside_examples) or code_lines * 5 > outside_examples.count("\n") + 1
    return "code" if is_code else "instruction"
