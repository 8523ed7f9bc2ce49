"""Fenced blocks, as models really write them."""

import re
from dataclasses import dataclass

_OPENING = re.compile(r"(?P<lead>[^`]*?)(?P<ticks>`{3,})(?P<rest>.*)")
_ALONE = re.compile(r"\s*(?P<ticks>`{3,})[ \t]*(?P<language>[^\s`]*)\s*")
_LANGUAGE = re.compile(r"\s*[\w+#.-]*\s*")


def fence(text: str, language: str = "") -> str:
    """Longer than any run of backticks inside, so that the text cannot end its own block."""
    ticks = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks}{language}\n{text.removesuffix(chr(10))}\n{ticks}"


@dataclass
class Split:
    blocks: list[str]
    prose: str
    unclosed: bool = False


def split(reply: str, current: str = "") -> Split:
    """Part the outermost blocks from the prose around them. `current` is the text that the reply rewrites."""
    lines = reply.split("\n")
    blocks: list[str] = []
    prose: list[str] = []
    at = 0
    while at < len(lines):
        opening = _OPENING.fullmatch(lines[at])
        lead, ticks, rest = opening.groups() if opening else ("", "", "")
        if ticks and rest.rstrip().endswith(ticks) and ticks not in rest.rstrip()[: -len(ticks)]:
            blocks.append(rest.rstrip().rstrip("`").strip())
        elif ticks and "```" not in rest and (not lead.strip() or _opens_after_prose(lead, rest)):
            body = [] if _LANGUAGE.fullmatch(rest) else [rest.lstrip()]
            closed_at = _read_body(lines, at + 1, ticks, body, current)
            if closed_at is None:
                return Split(blocks, "\n".join(prose), unclosed=True)
            blocks.append("\n".join(body))
            prose.append(lead)
            at = closed_at
        else:
            prose.append(lines[at])
        at += 1
    return Split(blocks, "\n".join(prose))


def _opens_after_prose(lead: str, rest: str) -> bool:
    """ "Here it is: ```text" opens a block; "I will use ``` blocks" does not."""
    return _LANGUAGE.fullmatch(rest) is not None and not (rest.strip() and rest[0] == " ")


def _read_body(lines: list[str], start: int, ticks: str, body: list[str], current: str) -> int | None:
    fences = [(at, alone) for at in range(start, len(lines)) if (alone := _ALONE.fullmatch(lines[at]))]
    fences = [(at, alone) for at, alone in fences if len(alone["ticks"]) >= len(ticks)]
    depth = 0
    for number, (at, alone) in enumerate(fences):
        later = [later_at for later_at, _ in fences[number + 1 :]]
        if alone["language"] or (depth == 0 and _opens_inner_block(lines, at, later, current)):
            depth += 1
        elif depth:
            depth -= 1
        else:
            body += lines[start:at]
            return at
    for at in reversed(range(fences[-1][0] + 1 if fences else start, len(lines))):
        if depth == 0 and lines[at].rstrip().endswith(ticks):
            body += [*lines[start:at], lines[at].rstrip().rstrip("`")]
            return at
    return None


def _opens_inner_block(lines: list[str], at: int, later: list[int], current: str) -> bool:
    """A bare fence may close the block or open one inside it. Only its surroundings can tell."""
    if len(later) < 2:
        return False
    before = next((lines[back].strip() for back in reversed(range(at)) if lines[back].strip()), "")
    inside = "\n".join(lines[at + 1 : later[0]])
    if inside.strip() and f"```\n{inside}\n```" in current:
        return True
    # What would be a second block starts with an empty line or is empty, as no real block is.
    if not lines[later[0] + 1].strip() or later[1] == later[0] + 1:
        return _ALONE.fullmatch(lines[later[0]])["language"] == ""  # type: ignore[index]
    is_lead_in = inside.strip().endswith(":")
    return not is_lead_in and (before.endswith(":") or bool(lines[at + 1].strip() and lines[later[0] - 1].strip()))
