"""Finds the proposed text, and any note, in a reflector's reply."""

import re

from gepa_tui.reflection import edits, fences
from gepa_tui.reflection.proposer import BadReply

_THINKING = re.compile(r"<(think|thinking)>.*?</\1>", re.DOTALL)
_NOTE = re.compile(r"<note>(.*?)</note>", re.DOTALL)
_LEADING_BLANK_LINES = re.compile(r"\A(?:[ \t]*\n)+")


class NoText(BadReply):
    """The reply holds nothing usable, and asking once more may help. The message is written to the reflector."""


class Truncated(BadReply):
    def __init__(self, cause: str = "before its text ended") -> None:
        super().__init__(f"The reply was truncated {cause}.")


def _after_thinking(reply: str) -> str:
    """Thinking comes before the first block. The same tags inside a block belong to the proposal."""
    reply = reply.replace("\r\n", "\n")
    while (opening := re.search("<think(ing)?>", reply)) and "```" not in reply[: opening.start()]:
        thinking = _THINKING.match(reply, opening.start())
        if thinking is None and reply[: opening.start()].strip():
            break  # Prose that mentions the tag.
        if thinking is None:
            raise Truncated
        reply = reply[: opening.start()] + reply[thinking.end() :]
    # Some chat templates open the thinking themselves, so that the reply only closes it.
    before, closing, after = reply.partition("</think>\n")
    is_thinking = closing and "<think>" not in before and not fences.split(before).unclosed
    return after if is_thinking else reply


def proposed_text(reply: str, current: str, *, accepts_edits: bool = False) -> str:
    answer = _after_thinking(reply)
    if accepts_edits and edits.START.search(answer) and not edits.START.search(current):
        try:
            return edits.apply(answer, current).rstrip()
        except edits.Unfinished:
            raise Truncated from None
        except edits.Mismatch as mismatch:
            raise NoText(str(mismatch)) from None
    parts = fences.split(answer, current)
    if parts.unclosed:
        raise Truncated
    blocks = [_LEADING_BLANK_LINES.sub("", block).rstrip() for block in parts.blocks if block.strip()]
    if not blocks:
        raise NoText("The reply holds no new text in a ``` block.")
    changed = [block for block in blocks if block.strip() != current.strip()] or blocks
    # The last block is the answer, unless it is a scrap beside another: an example of use after the real one.
    longest = max(map(len, changed))
    return next(block for block in reversed(changed) if longest < 200 or len(block) * 4 >= longest)


def note_in(reply: str) -> str:
    try:
        prose = _after_thinking(reply)
    except Truncated:
        return ""
    notes = _NOTE.findall(fences.split(prose).prose) if "<note>" in prose else []
    return "\n".join(note.strip() for note in notes if note.strip())
