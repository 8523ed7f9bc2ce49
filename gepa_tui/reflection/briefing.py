"""What a reflection is told besides its prompt. It goes at the end, so that request prefixes stay cacheable."""

from gepa_tui import display
from gepa_tui.journal.entities import Proposal
from gepa_tui.journal.view import RunView
from gepa_tui.reflection.changes import change
from gepa_tui.reflection.fences import fence

_SIBLINGS = 3
_NOTE_CHARS = 6_000


def fate(proposal: Proposal) -> str:
    """Aggregate scores only: no validation example reaches a reflector."""
    if proposal.outcome is None:
        return "is still being evaluated."
    return (
        f"was {proposal.outcome}. {proposal.reason}" if proposal.outcome != "failed" else f"failed. {proposal.reason}"
    )


def changes_of(view: RunView, proposal: Proposal, limit: int) -> str:
    parent = view.components_of(proposal.parent)
    return "\n".join(f"`{name}`:\n{change(parent[name], text, limit)}" for name, text in (proposal.texts or {}).items())


def memory(view: RunView, proposal: Proposal) -> list[str]:
    sections = []
    history = view.history(proposal.session) if proposal.session else []
    last = view.turns[history[-1]].proposal if history else None
    if last is not None and last != proposal.id:
        sections.append(f"## Your last proposal\nIt {fate(view.proposals[last])}")
    attempts = view.candidates[proposal.parents[0]].attempts if view.candidates else []
    lost = [each for each in attempts[-50:] if each.outcome in ("rejected", "raced") and each.texts and each.id != last]
    if lost:
        tried = [f"One {fate(each)}\n{changes_of(view, each, 1_200)}" for each in lost[-_SIBLINGS:]]
        sections.append("## Already tried on this text\n" + "\n\n".join(tried))
    return sections


def notes(note: str, may_add: bool) -> list[str]:
    parts = [fence(display.clip(note, _NOTE_CHARS))] if note.strip() else []
    if may_add:
        parts.append("To leave a lasting lesson for later reflections, add <note>one or two sentences</note> after.")
    return ["## Notes from this run\n" + "\n".join(parts)] if parts else []


def workspace() -> list[str]:
    return [
        "## Your workspace\nYou may read and search your working folder, if the feedback above is not enough:"
        " `scores.md` ranks the texts in `candidates/`, `attempts/` holds rejected changes, and `traces/` whole"
        " feedback. Answer in your reply, as you cannot write files."
    ]


def guidance(hints: list[str]) -> list[str]:
    return ["## Guidance from the user\n" + "\n".join(hints)] if hints else []
