"""Numbers as models write them in replies, and as spreadsheets save them."""

import re
import unicodedata
from collections.abc import Sequence
from fractions import Fraction

from gepa_tui.errors import InputError

_PLAIN = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
_NUMBER = re.compile(
    r"(?<![\d.])(?P<minus>(?<![\w)])-[$€£]?)?"
    rf"(?:(?<!\d,)(?P<comma>0,\d+|\d+,\d\d?(?!,?\d))|(?P<plain>{_PLAIN}))"
    r"(?:[eE](?P<exponent>[-+]?\d{1,3})\b|/(?P<under>[1-9]\d*)(?![.\d]\d))?"
)
_TEX_FRACTION = re.compile(r"\\[dt]?frac\{\s*(-?\d+)\s*\}\{\s*(\d+)\s*\}")
_GROUPING = re.compile(r"(?<=\d)(?:\\,|[\u00a0\u202f\u2009'’])(?=\d{3}(?!\d))")
_ANSWER_MARKS = (
    r"####(?![ *]*\d+[.):]\**[ \t]+\S)(?=[^\w\n]*\d)",  # but not a numbered heading
    r"\\boxed\{",
    r"(?i)\banswer(?: is\b|\W{0,3}[:=])(?=\W{0,9}\d)(?!\s*\d+[.)][ \t]+.*\n\s*\d+[.)] )",  # but not a numbered list
)
_BOLD = re.compile(r"\*\*(.+?)\*\*")
_WORKING = re.compile(r"[\d\s.,$()*/+×÷x-]+=")
_LONGEST_NUMBER = 300

_CELL = re.compile(r"(?P<before>[-+($€£¥₹\s]*)(?P<digits>[.,]?\d[\d.,\s'’]*)(?P<after>[-)%$€£¥₹\s]*)")
_DASHES = str.maketrans("−–‒", "---")
_WRITTEN_WITH = {
    ".": re.compile(r"([1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|\d*)(\.\d*)?"),
    ",": re.compile(r"([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?"),
}


def final_number(text: str) -> Fraction | None:
    """The number that is marked as the answer or is bold in the last line, or else the last one."""
    text = _TEX_FRACTION.sub(
        r"\1/\2", _GROUPING.sub("", text.replace("{,}", ",").translate(_DASHES).replace("\\$", "$"))
    )
    for mark in _ANSWER_MARKS:
        if marks := list(re.finditer(mark, text)):
            rest = text[marks[-1].end() :].lstrip("*: \n").partition("\n")[0]
            working = _WORKING.match(rest)
            if found := _NUMBER.search(rest, working.end() if working else 0):
                return _value(found)
    last_line = text.rstrip().rpartition("\n")[2]
    stressed = " ".join(bold for bold in _BOLD.findall(last_line) if not bold.lower().startswith("step"))
    numbers = list(_NUMBER.finditer(stressed)) or list(_NUMBER.finditer(text))
    return _value(numbers[-1]) if numbers else None


def _value(found: re.Match[str]) -> Fraction | None:
    if len(found[0]) > _LONGEST_NUMBER:
        return None
    digits = found["comma"].replace(",", ".") if found["comma"] else found["plain"].replace(",", "")
    size = Fraction(digits) * Fraction(10) ** int(found["exponent"] or 0) / int(found["under"] or 1)
    return -size if found["minus"] else size


def written(number: Fraction) -> str:
    return str(number.numerator) if number.denominator == 1 else f"{float(number):.12g}"


def with_decimal_points(cells: Sequence[tuple[str, str]], decimal: str | None, has_semicolons: bool) -> list[str]:
    """Rewrite the (text, place) cells that are just a number, so that `1.234,50 €` is `1234.5`."""
    parsed = [_CELL.fullmatch(unicodedata.normalize("NFKC", text).translate(_DASHES)) for text, _ in cells]
    digits = [re.sub(r"[\s'’]", "", found["digits"]) if found else "" for found in parsed]
    fitting = [{mark for mark, form in _WRITTEN_WITH.items() if form.fullmatch(each)} for each in digits]
    mark = decimal or _decimal_mark(cells, digits, fitting, has_semicolons)
    results = []
    for (text, place), found, each, marks in zip(cells, parsed, digits, fitting, strict=True):
        if mark not in marks:
            raise InputError(f"{place}: {text!r} is not a number with {mark!r} as its decimal mark. See data.decimal.")
        whole, _, fraction = each.replace("," if mark == "." else ".", "").partition(mark)
        number = f"{whole or 0}.{fraction}".rstrip("0").rstrip(".")
        results.append("-" * _is_negative(found) + number if found else text)
    return results


def _is_negative(cell: re.Match[str]) -> bool:
    """Accountants write (4) or 4-."""
    return any(sign in cell["before"] + cell["after"] for sign in "-(")


def _decimal_mark(
    cells: Sequence[tuple[str, str]], digits: list[str], fitting: list[set[str]], has_semicolons: bool
) -> str:
    if proven := next((marks for marks in fitting if len(marks) == 1), None):
        return next(iter(proven))
    for (text, place), each, marks in zip(cells, digits, fitting, strict=True):
        # Semicolons come from places that write decimal commas, though not only from them.
        if has_semicolons and marks and re.search("[.,]", each):
            raise InputError(f'{place}: {text!r} could be thousands or a fraction. Set data.decimal to "," or ".".')
    return "."
