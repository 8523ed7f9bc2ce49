"""Fenced blocks, as models really write them."""

import re
from dataclasses import dataclass, field

_OPENING = re.compile(r"(?P<lead>[^`]*?)(?P<ticks>`{3,})(?P<rest>.*)")
_ALONE = re.compile(r"\s*(?P<ticks>`{3,})[ \t]*(?P<language>[^\s`]*)\s*")
_LANGUAGE = re.compile(r"[\w+#.-]*\s*")
_INTRODUCES = re.compile(r":[*_ ]*$")


def fence(text: str, language: str = "") -> str:
    """Longer than any run of backticks inside, so that the text cannot end its own block."""
    ticks = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks}{language}\n{text.removesuffix(chr(10))}\n{ticks}"


@dataclass
class Split:
    blocks: list[str] = field(default_factory=list)
    prose: str = ""
    unclosed: bool = False


def split(reply: str, current: str = "") -> Split:
    """Part the outermost blocks from the prose around them. `current` is the text that the reply rewrites."""
    lines, parts, at = reply.split("\n"), Split(), 0
    while at < len(lines):
        opening = _OPENING.fullmatch(lines[at])
        lead, ticks, rest = opening.groups() if opening else ("", "", "")
        is_announced = not lead.strip() or _INTRODUCES.search(lead)
        if ticks and is_announced and ticks in rest:
            parts.blocks.append(rest[: rest.rindex(ticks)].strip())
        # "Here it is ```text" opens a block; "I will use ``` blocks" does not.
        elif ticks and "<note>" not in lead and "```" not in rest and (is_announced or _LANGUAGE.fullmatch(rest)):
            if (block := _read_block(lines, at + 1, ticks, current)) is None:
                parts.unclosed = True
                break
            body, at = block
            parts.blocks.append("\n".join(body if _LANGUAGE.fullmatch(rest.lstrip()) else [rest.lstrip(), *body]))
            parts.prose += lead + "\n"
        else:
            parts.prose += lines[at] + "\n"
        at += 1
    return parts


def _read_block(lines: list[str], start: int, ticks: str, current: str) -> tuple[list[str], int] | None:
    """Its lines and the number of the line that closes it."""
    fences = [
        (at, bool(alone["language"]))
        for at in range(start, len(lines))
        if (alone := _ALONE.fullmatch(lines[at])) and len(alone["ticks"]) >= len(ticks)
    ]
    depth = 0
    for number, (at, has_language) in enumerate(fences):
        if has_language or (depth == 0 and _opens_inner_block(lines, start, fences[number : number + 3], current)):
            depth += 1
        elif depth:
            depth -= 1
        else:
            return lines[start:at], at
    for at in range(fences[-1][0] + 1 if fences else start, len(lines)) if depth == 0 else ():
        text, closing, _ = lines[at].rstrip().partition(ticks)
        if closing and (lines[at].rstrip().endswith(ticks) or lines[at].startswith(ticks + "<note>")):
            return [*lines[start:at], text], at
    return None


def _opens_inner_block(lines: list[str], start: int, fences: list[tuple[int, bool]], current: str) -> bool:
    """A bare fence may close its block or open one inside it. Only what stands around the next three can tell."""
    if len(fences) < 3 or fences[1][1]:
        return False
    first, second, third = (at for at, _ in fences)
    above, between, below = (
        "\n".join(lines[a:b]) for a, b in ((start, first), (first + 1, second), (second + 1, third))
    )
    if above.strip() == current.strip() or not between.strip():
        return False
    # A second block would be empty, or start with an empty line, as no real block does.
    if f"```\n{between}\n```" in current or not below.partition("\n")[0].strip():
        return True
    if _INTRODUCES.search(between.strip()):
        return False
    return bool(_INTRODUCES.search(above.strip())) or not _are_versions(above, below)


def _are_versions(one: str, other: str) -> bool:
    words, other_words = set(one.lower().split()), set(other.lower().split())
    return 2 * len(words & other_words) >= min(len(words), len(other_words))
