"""How text and figures are shown, on every surface. Stored text stays exact."""

import re

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P^_][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# C0 and C1 controls but tab and newline, direction overrides, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def sanitise(text: str) -> str:
    """Make a model's or user's text harmless to a terminal. An escape sequence stays visible, as `␛[31m`."""
    return _UNPRINTABLE.sub(lambda match: "␛" if match[0] == "\x1b" else "�", text.replace("\r\n", "\n"))


def without_escapes(text: str) -> str:
    """Drop the colour codes from a program's output."""
    return _ESCAPE_SEQUENCE.sub("", text)


def one_line(text: str, width: int = 120) -> str:
    line = " ".join(sanitise(text[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def clip(text: str, limit: int, advice: str = "") -> str:
    """Keep the start and the end, where errors usually are, and say what is missing between them."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters clipped{advice} ...]\n{text[-half:]}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def score(value: float | None, sign: str = "") -> str:
    if value is None:
        return "-"
    return (
        f"{value:{sign}.3f}"
        if value == 0 or 0.01 <= abs(value) < 1000
        else f"{value:{sign}.{2 if abs(value) < 1 else 4}g}"
    )


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
