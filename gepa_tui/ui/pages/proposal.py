"""The pages about one proposal or candidate: its diff, its text, and why it won or lost."""

import re
from functools import lru_cache

from gepa_tui import diffs, display
from gepa_tui.journal.entities import Proposal
from gepa_tui.journal.view import RunView
from gepa_tui.ui import wording
from gepa_tui.ui.feed import Feed
from gepa_tui.ui.pages.session import exchange
from gepa_tui.ui.text import BLANK, Line, Paragraph, block, heading, joined, labelled, plain, restyle, say

_GUTTERS = {"same": ("  ", ""), "added": ("+ ", "added good"), "removed": ("- ", "removed bad")}
_MOST_MARKS = 400
_BY = {"user": "by you", "engine": "by the engine", "strategy": ""}


def _headline(feed: Feed, proposal: Proposal) -> Paragraph:
    view, candidate = feed.view, wording.candidate_of(feed.view, proposal)
    parts: list[Line] = [[wording.mark(view, proposal), (f" {wording.name(proposal)}", "bold")]]
    if candidate:
        standing = "best" if candidate is view.best else "on the Pareto front" if candidate.index in view.front else ""
        parts.append([(f"val {wording.val_score(view, candidate)}", "bold")])
        if view.started and len(candidate.scores) < view.started.val_size:
            parts.append([(f"on {len(candidate.scores)} of {view.started.val_size} examples", "warn")])
        if scores := view.held_out.get(candidate.index):
            parts.append([(f"held-out {display.score(view.shown_mean(scores))}", "bold info")])
        parts.append([("excluded", "bad")] if candidate.excluded else [(standing, "muted")] * bool(standing))
    else:
        parts.append([wording.state(feed, proposal)])
    return Paragraph(tuple(joined(parts)))


def _provenance(view: RunView, proposal: Proposal) -> list[Paragraph]:
    parents = " and ".join(f"c{parent}" for parent in proposal.parents)
    sources = ", ".join(f"p{source}" for source in proposal.sources)
    what = {"seed": "the seed", "edit": f"your edit of {parents}", "fold": f"fold of {sources} onto {parents}"}
    facts = [what.get(proposal.kind, f"{proposal.kind} of {parents} {_BY[proposal.by]}".strip())]
    if proposal.session:
        facts.append(f"{proposal.session} {wording.reflector_of(view, proposal.session)}")
    if proposal.cost_usd:
        facts.append(display.dollars(proposal.cost_usd))
    if proposal.outcome:
        facts.append(display.duration(proposal.changed_at - proposal.started_at))
    lines = [labelled(f"p{proposal.id}", (" · ".join(facts), ""))] if proposal.parents else []
    return lines + [labelled("hint", (hint, "user")) for hint in proposal.hints]


def _minibatch(view: RunView, proposal: Proposal) -> Line:
    if not (proposal.before and proposal.after):
        return []
    means = (display.score(view.shown_mean(scores)) for scores in (proposal.before, proposal.after))
    pairs = zip(proposal.before[:_MOST_MARKS], proposal.after, strict=False)
    return [(" → ".join(means) + "  ", ""), *(wording.change(view, old, new) for old, new in pairs)]


def _verdict(feed: Feed, proposal: Proposal) -> list[Paragraph]:
    view, lines = feed.view, []
    if minibatch := _minibatch(view, proposal):
        lines.append(labelled("minibatch", *minibatch))
    if proposal.candidate is None and view.started and (seen := feed.progress(proposal, "val")):
        mean = display.score(view.shown_mean([score for _, score in seen]))
        lines.append(labelled("validation", (f"{mean} on only {len(seen)} of {view.started.val_size} examples", "")))
    if proposal.failure:
        lines.append(labelled("error", (proposal.failure.error, "warn")))
    if proposal.reason and proposal.outcome and proposal.parents:
        lines.append(labelled(proposal.outcome, (proposal.reason, "")))
    return lines


def _per_example(feed: Feed, proposal: Proposal, base: int) -> list[Paragraph]:
    view, candidate = feed.view, wording.candidate_of(feed.view, proposal)
    if candidate is None:
        return []
    other = view.candidates[base]
    marks = wording.changes_from(view, other, candidate)
    better, worse = (sum(glyph == wanted for glyph, _ in marks) for wanted in "▲▼")
    scores = f"{wording.val_score(view, other)} → {wording.val_score(view, candidate)}  "
    tally = f"  {better} better, {worse} worse, {len(marks) - better - worse} same"
    summary = labelled(f"vs c{base}", (scores, ""), wording.gain(view, candidate, other), (tally, "muted"))
    return [summary, *[Paragraph(tuple(marks))] * (1 < len(marks) <= _MOST_MARKS)]


def _copied_ranges(text: str, copied: tuple[str, ...]) -> list[tuple[int, int]]:
    patterns = (r"\W+".join(re.findall(r"\w+", passage)) for passage in copied)
    return [match.span() for pattern in filter(None, patterns) for match in re.finditer(pattern, text, re.IGNORECASE)]


@lru_cache(32)
def _component_diff(name: str, old: str, new: str, copied: tuple[str, ...]) -> list[Paragraph]:
    lines = diffs.diff(display.sanitise(old), display.sanitise(new))
    added, removed = diffs.counts(lines)
    page = heading(name, f"+{added} -{removed}")
    for hunk in diffs.hunks(lines):
        if hunk[0] is not lines[0]:
            page.append(say(f"⋯ line {hunk[0].number}", "info"))
        for line in hunk:
            style = "muted" if line.kind == "same" else line.kind
            spans: Line = [(text, f"{style}-word" if changed else style) for text, changed in line.pieces]
            if line.kind == "added":
                spans = restyle(spans, _copied_ranges(plain(spans), copied), "copied")
            page.append(Paragraph(tuple(spans), _GUTTERS[line.kind], (" ", style)))
    return page


def _reply_so_far(feed: Feed, proposal: Proposal) -> list[Paragraph]:
    stream = feed.writing(proposal)
    return heading("Reply", "in progress") + stream.paragraphs if stream else []


def _without_text(feed: Feed, proposal: Proposal) -> list[Paragraph]:
    return _reply_so_far(feed, proposal) or [
        BLANK,
        say("It wrote no text." if proposal.outcome else "No text yet.", "muted"),
    ]


def diff_page(feed: Feed, proposal: Proposal, base: int | None) -> list[Paragraph]:
    """The seed has no parent, so its page shows how far the best has come from it."""
    view = feed.view
    if base is None:
        if view.best and view.best.index:
            intro = say("The seed has no parent, so this is the best so far against it.", "muted italic")
            return [intro, *diff_page(feed, view.best.proposal, 0)]
        return text_page(feed, proposal)
    page = [_headline(feed, proposal), *_per_example(feed, proposal, base)]
    page += _provenance(view, proposal) + _verdict(feed, proposal)
    page += [labelled("! copied", (f"from a training example: “{passage}”", "warn")) for passage in proposal.copied]
    if proposal.texts is None and proposal.kind != "seed":
        return page + _without_text(feed, proposal)
    old, new = view.components_of(base), view.child_of(proposal)
    changed = [name for name in new if old.get(name) != new[name]]
    for name in changed:
        page += _component_diff(name, old.get(name, ""), new[name], tuple(proposal.copied))
    return page if changed else [*page, BLANK, say(f"Its text is the same as c{base}'s.", "muted")]


def text_page(feed: Feed, proposal: Proposal) -> list[Paragraph]:
    page = [_headline(feed, proposal)]
    if proposal.texts is None and proposal.kind != "seed":
        return page + _without_text(feed, proposal)
    if proposal.kind == "seed" and feed.view.started and feed.view.started.objective:
        page.append(labelled("objective", (feed.view.started.objective, "")))
    for name, text in feed.view.child_of(proposal).items():
        size = f"{display.count(len(text.splitlines()), 'line')}, {display.count(len(text), 'character')}"
        page += heading(name, size) + block(text)
    return page


def why_page(feed: Feed, proposal: Proposal) -> list[Paragraph]:
    view = feed.view
    page = [_headline(feed, proposal), *_provenance(view, proposal), *_verdict(feed, proposal)]
    for source in (view.proposals[number] for number in proposal.sources):
        page.append(labelled(f"» p{source.id}", ("minibatch ", "muted"), *_minibatch(view, source)))
    page += _reply_so_far(feed, proposal)
    for turn in reversed(proposal.turns):
        page += exchange(feed, turn)
    if not (proposal.turns or proposal.session) and proposal.outcome:
        page += [BLANK, say("No reflection was recorded for it.", "muted")]
    return page
