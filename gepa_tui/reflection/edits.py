"""Targeted edits to a long text, in the SEARCH/REPLACE form that coding models know."""

import re

FORMAT = """\
<<<<<<< SEARCH
lines copied exactly from the current text, enough to match in one place only
=======
the lines that replace them
>>>>>>> REPLACE"""

START = re.compile(r"^<{5,9} SEARCH[ \t]*\n", re.MULTILINE)
_DIVIDER = re.compile(r"^={7}[ \t]*\n", re.MULTILINE)
_END = re.compile(r"^>{5,9} REPLACE[ \t]*$", re.MULTILINE)


class Unfinished(ValueError):
    pass


class Mismatch(ValueError):
    pass


def apply(reply: str, current: str) -> str:
    text = current.replace("\r\n", "\n").removesuffix("\n") + "\n"
    for number, edit in enumerate(START.split(reply)[1:], 1):
        if (end := _END.search(edit)) is None:
            raise Unfinished
        text = _apply_one(edit[: end.start()], text, number)
    return text


def _apply_one(edit: str, text: str, number: int) -> str:
    # A heading's underline looks like the divider, so the longest search that matches is the one meant.
    for divider in reversed(list(_DIVIDER.finditer(edit))):
        search, replacement = edit[: divider.start()], edit[divider.end() :]
        if not search.strip():
            continue
        whole_lines = ("\n" + text, "\n" + search, "\n" + replacement)
        within_a_line = ("\n" + text, search[:-1], replacement[:-1])
        for haystack, needle, new in (whole_lines, within_a_line):
            if (first := haystack.find(needle)) < 0:
                continue
            if haystack.find(needle, first + 1) >= 0:
                raise Mismatch(f"The SEARCH part of edit {number} matches in more than one place.")
            return haystack.replace(needle, new).removeprefix("\n")
    raise Mismatch(f"The SEARCH part of edit {number} is not in the current text.")
