"""Reads `--vary KEY=A,B,C`."""

import math
import re
from collections.abc import Sequence

from gepa_tui.errors import InputError
from gepa_tui.report.comparison.findings import LETTERS

# A quotation mark counts only where a TOML string could begin, so that an apostrophe in plain text is none.
_TOKEN = re.compile(r"""(?:^|(?<=[,=\[{]))\s*(?:"(?:\\.|[^"\\])*"|'[^']*')|.""", re.DOTALL)


def _split(text: str) -> list[str]:
    """At the commas that are outside brackets and quotes."""
    values, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and depth <= 0:
            values.append("")
        else:
            values[-1] += token
    return [value.strip() for value in values]


def read_varied(options: Sequence[str]) -> dict[str, list[str]]:
    varied: dict[str, list[str]] = {}
    for option in options:
        key, _, text = (part.strip() for part in option.partition("="))
        values = _split(text)
        if key == "search.seed":
            raise InputError("Every arm runs with several values of search.seed already. Say how many with --seeds.")
        if len(values) < 2 or not all(values):
            raise InputError(f"--vary takes two or more values, as in search.schedule=pipeline,rounds; got {option!r}.")
        if key in varied or len(set(values)) < len(values):
            raise InputError(f"--vary {key} repeats itself. Name each key and each value once.")
        varied[key] = values
    if (count := math.prod(map(len, varied.values()))) > len(LETTERS):
        raise InputError(f"That makes {count} arms, and the limit is {len(LETTERS)}.")
    return varied
