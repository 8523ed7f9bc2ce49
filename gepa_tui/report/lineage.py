"""The tree of candidates as HTML. Each opens to its diff, and to what else was tried from it."""

from collections import Counter
from collections.abc import Iterator

from gepa_tui import display
from gepa_tui.journal.curves import plotted
from gepa_tui.journal.entities import Candidate, Proposal
from gepa_tui.journal.trees import Branch, candidate_rows
from gepa_tui.journal.view import RunView
from gepa_tui.report.changes import changes
from gepa_tui.report.markup import Content, Html, tag

ROOM_FOR_DIFFS = 4_000_000
"""In characters of HTML. It keeps the page quick to make, to open and to mail, however long the run."""
_GUIDES = {"├─": "i.through.turn", "╰─": "i.up.turn", "│ ": "i.through", "  ": "i"}


def ancestry(view: RunView, candidate: Candidate | None) -> list[Candidate]:
    """From `candidate` back to the seed."""
    line = []
    while candidate:
        line.append(candidate)
        candidate = view.candidates[candidate.parents[0]] if candidate.parents else None
    return line


def outcomes(proposals: list[Proposal]) -> str:
    counts = Counter(each.outcome or "unfinished" for each in proposals)
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.most_common())


class Lineage:
    def __init__(self, view: RunView) -> None:
        self._view = view
        self._best_line = ancestry(view, view.best)
        self._on_best_line = set(self._best_line)
        self._diffs = self._diffs_that_fit()
        scores = [score for _, score in plotted(view)]
        self._low, self._high = min([0.0, *scores]), max([0.0, *scores])

    def _diffs_that_fit(self) -> dict[int, list[Html]]:
        """The best candidate's ancestors come first, then the others by score, then the newest proposals."""
        view, room, made = self._view, ROOM_FOR_DIFFS, {}
        by_score = sorted(view.candidates, key=lambda each: -each.rank)
        for proposal in [
            *(each.proposal for each in (*self._best_line, *by_score)),
            *reversed(view.proposals.values()),
        ]:
            if room > 0 and proposal.texts and proposal.id not in made:
                made[proposal.id] = list(changes(view.components_of(proposal.parent), proposal.texts))
                room -= sum(map(len, made[proposal.id]))
        return made

    def tree(self) -> Html:
        rows = candidate_rows(self._view, lambda proposal: proposal.candidate is not None, ())
        return tag("div.card.tree", map(self._row, rows))

    def _row(self, branch: Branch[int]) -> Html:
        view, guides = self._view, branch.guides
        candidate = view.candidates[view.proposals[branch.key].candidate or 0]
        up = ".up" if branch.parent is not None and not guides.endswith("─") else ""
        down = ".down" if branch.descendants else ""
        gutter = [tag(_GUIDES[guides[at : at + 2]]) for at in range(0, len(guides), 2)]
        node = tag(f"i{up}{down}", tag(f"b.{self.style(candidate)}"))
        details = tag(
            "details", self._summary(candidate), tag("div.body", self._body(candidate), id=f"c{candidate.index}")
        )
        return tag("div.row", gutter, node, details)

    def style(self, candidate: Candidate) -> str:
        if candidate is self._view.best:
            return "best"
        return "excluded" if candidate.excluded else "ancestor" if candidate in self._on_best_line else "other"

    def _summary(self, candidate: Candidate) -> Html:
        view, score = self._view, self._view.val_score(candidate)
        flags = {
            "best": candidate is view.best,
            "front": candidate.index in view.front,
            "excluded": candidate.excluded,
            "copies training text": bool(candidate.proposal.copied),
        }
        badges = (tag(f"span.badge.{flag.split()[0]}", flag) for flag, is_set in flags.items() if is_set)
        share = 0.0 if score is None else min(1.0, max(0.0, (score - self._low) / (self._high - self._low or 1)))
        return tag(
            "summary",
            tag("b", f"c{candidate.index}"),
            tag("span.what", _origin(candidate.proposal), badges),
            self._gain(candidate),
            tag("span.figure", "crash" if score is None else display.score(score)),
            tag("span.bar", tag("span", style=f"width:{share:.0%}")),
        )

    def _gain(self, candidate: Candidate) -> Content:
        parent = self._view.candidates[candidate.proposal.parent or 0]
        after, before = self._view.val_score(candidate), self._view.val_score(parent)
        if after is None or before is None or after == before:
            return None
        return tag(
            f"span.figure.{'good' if candidate.rank > parent.rank else 'bad'}", display.score(after - before, "+")
        )

    def _body(self, candidate: Candidate) -> Iterator[Content]:
        if candidate.index:
            yield self._work(candidate.proposal)
        else:
            yield texts(candidate)
        if tried := [each for each in candidate.attempts if each.candidate is None]:
            yield tag(
                "details.tried", tag("summary", f"Also tried from it: {outcomes(tried)}"), map(self._attempt, tried)
            )

    def _attempt(self, proposal: Proposal) -> Html:
        reason = tag("span.what", display.one_line(proposal.reason, 300))
        summary = tag(
            "summary", tag("b", f"p{proposal.id}"), tag("span.badge", proposal.outcome or "unfinished"), reason
        )
        return tag("details", summary, tag("div.body", self._work(proposal)))

    def _work(self, proposal: Proposal) -> Iterator[Content]:
        yield (tag("p", tag("b", "Hint: "), display.one_line(hint, 500)) for hint in proposal.hints)
        yield (tag("p.bad", f"Copied from a training row: {display.one_line(text, 200)}") for text in proposal.copied)
        if proposal.id in self._diffs:
            yield self._diffs[proposal.id]
        else:
            left_out = "The page has no room for this diff. gepa-tui open shows it."
            yield tag("p.muted", left_out if proposal.texts else "No new text.")


def texts(candidate: Candidate) -> Iterator[Html]:
    for name, text in candidate.components.items():
        yield tag("div.diff", tag("header", tag("b", name)), tag("div.whole", text))


def _origin(proposal: Proposal) -> str:
    if proposal.kind == "seed":
        return "the seed"
    parents = " and ".join(f"c{parent}" for parent in proposal.parents)
    kinds = {"fold": f"fold of {len(proposal.sources)} proposals from", "merge": "merge of", "edit": "edited from"}
    session = f" in {proposal.session}" if proposal.session else ""
    return f"{kinds.get(proposal.kind, 'from')} {parents}{session}{', steered' if proposal.by == 'user' else ''}"
