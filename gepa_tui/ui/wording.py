"""How proposals, scores and sessions are named and coloured, the same in every pane."""

from gepa_tui import display
from gepa_tui.journal.entities import Candidate, Proposal, SessionEntry
from gepa_tui.journal.events import RolloutStage
from gepa_tui.journal.view import RunView
from gepa_tui.ui.feed import Feed
from gepa_tui.ui.text import Span

STATUS_STYLES = {
    "running": "good",
    "paused": "warn",
    "finished": "info",
    "stopped": "muted",
    "failed": "bad",
    "crashed": "bad",
}
_OUTCOME_STYLES = {"accepted": "good", "folded": "good", "failed": "bad", "rejected": "bad", "raced": "warn"}
_EVALUATIONS: dict[str, tuple[str, RolloutStage]] = {
    "parent": ("sampling", "parent"),
    "child": ("testing", "child"),
    "validating": ("validating", "val"),
}


def tokens(number: int) -> str:
    return f"{number / 1000:.{int(number < 9950)}f}k" if number >= 1000 else str(number)


def name(proposal: Proposal) -> str:
    if proposal.kind == "seed":
        return "c0"
    return f"p{proposal.id}" if proposal.candidate is None else f"c{proposal.candidate}"


def candidate_of(view: RunView, proposal: Proposal | None) -> Candidate | None:
    return None if proposal is None or proposal.candidate is None else view.candidates[proposal.candidate]


def mark(view: RunView, proposal: Proposal) -> Span:
    if candidate := candidate_of(view, proposal):
        if candidate.excluded:
            return "⊘", "bad"
        if candidate is view.best:
            return "★", "warn"
        return ("◆", "info") if candidate.index in view.front else ("○", "muted")
    if proposal.outcome is None:
        return "◌", "user" if view.status in ("running", "paused") else "muted"
    return ("»", "muted") if proposal.outcome == "folded" else ("×", "muted")


def score(view: RunView, stored: float | None) -> str:
    return "crash" if stored is None else display.score(view.shown(stored))


def val_score(view: RunView, candidate: Candidate) -> str:
    value = view.val_score(candidate)
    return "crash" if value is None else display.score(value)


def trend(gain: float) -> str:
    """The style of a stored difference, in which more is always better."""
    return "good" if gain > 0 else "bad" if gain < 0 else "muted"


def gain(view: RunView, candidate: Candidate, base: Candidate) -> Span:
    after, before = view.val_score(candidate), view.val_score(base)
    if after is None or before is None:
        return "", ""
    return display.score(after - before, "+"), trend(candidate.rank - base.rank)


def change(view: RunView, before: float | None, after: float | None) -> Span:
    if before == after:
        return "·", "muted"
    old, new = view.filled([before, after])
    return "▲" if new > old else "▼" if new < old else "·", trend(new - old)


def changes_from(view: RunView, base: Candidate, candidate: Candidate) -> list[Span]:
    """A mark for each example that both were scored on."""
    before = base.scores_by_example()
    return [change(view, before[at], after) for at, after in candidate.scores_by_example().items() if at in before]


def state(feed: Feed, proposal: Proposal) -> Span:
    """Its outcome, or what it is doing now."""
    view = feed.view
    if proposal.outcome:
        return proposal.outcome, _OUTCOME_STYLES.get(proposal.outcome, "muted")
    if view.status not in ("running", "paused"):
        return "unfinished", "muted"
    if proposal.failure:
        wait = (proposal.failure.retry_at or 0) - feed.now
        return f"retry in {display.duration(wait)}" if wait > 0 else "retrying", "warn"
    if proposal.stage == "reflecting":
        return f"writing {display.duration(max(0, feed.now - proposal.changed_at))}", "user"
    if proposal.stage not in _EVALUATIONS:
        return "in line" if proposal.stage == "waiting" else "queued", "muted"
    verb, stage = _EVALUATIONS[proposal.stage]
    total = view.started.val_size if stage == "val" and view.started else len(proposal.minibatch)
    return verb if feed.replay or not total else f"{verb} {len(feed.progress(proposal, stage))}/{total}", "info"


def brief_state(feed: Feed, proposal: Proposal) -> Span:
    text, style = state(feed, proposal)
    return text.replace("validating ", "val "), style


def maker(view: RunView, proposal: Proposal) -> Span:
    match proposal.kind:
        case "seed":
            return "seed", "muted"
        case "edit":
            return "your edit", "user"
        case "merge":
            return "merge " + " ".join(f"+c{parent}" for parent in proposal.parents[1:]), "info"
        case "fold":
            return f"fold of {len(proposal.sources)}", "info"
    if proposal.by == "user":
        return f"{proposal.session or ''} you".strip(), "user"
    reflector = reflector_of(view, proposal.session) if len(view.reflectors) > 1 else ""
    return f"{proposal.session or ''} {reflector}".strip(), "muted"


def origin(entry: SessionEntry) -> Span:
    opened = entry.opened
    if entry.question is not None:
        return "your question", "user"
    what = f"fork@{opened.inherited}" if opened.origin == "fork" else opened.origin
    if opened.by == "strategy":
        return what, "muted"
    return (f"{what} by you", "user") if opened.by == "user" else (f"auto {what}", "warn")


def billing(kind: str) -> str:
    return f" on a {kind}" if kind in ("key", "subscription") else ""


def reflector_of(view: RunView, session: str | None) -> str:
    """In brief: its harness, or its model where several reflectors share one."""
    if session is None:
        return ""
    opened = view.sessions[session].opened
    is_shared = sum(info.harness == opened.harness for info in view.reflectors) > 1
    return opened.reflector.rpartition(":")[2] if is_shared else opened.harness.partition("_")[0]
