"""Pane 1: the pool as a tree, with the proposals in flight and, on demand, those that lost."""

from functools import lru_cache

from gepa_tui.journal.entities import Candidate, Proposal
from gepa_tui.journal.trees import Branch, candidate_rows
from gepa_tui.ui import wording
from gepa_tui.ui.feed import Feed, Subject
from gepa_tui.ui.text import Line, Span, fit, joined, plain
from gepa_tui.ui.widgets.rows import TreeList

_FIGURES = 26
_TALLY = 10
_ROOMY = 62


def _is_in_play(proposal: Proposal) -> bool:
    """Proposals that are still being written have the live panes, and would crowd the pool out of this one."""
    is_contending = proposal.outcome is None and (proposal.stage == "validating" or proposal.by == "user")
    return proposal.candidate is not None or is_contending or proposal.kind == "seed"


class CandidateTree(TreeList[int]):
    def __init__(self, feed: Feed) -> None:
        super().__init__("candidates")
        self.feed = feed
        self.shows_rejected = False
        self.marked: int | None = None
        self._shape: object = None
        self._pinned: int | None = None
        self._tally = lru_cache(256)(self._count_changes)

    def subject(self) -> Subject:
        return self.feed.subject_of(self.cursor if self.keys else None)

    def follow(self, subject: Subject) -> None:
        if subject.proposal in self.feed.view.proposals and subject.proposal is not None:
            self._pinned = subject.proposal
            self.reveal(subject.proposal)

    def _is_shown(self, proposal: Proposal) -> bool:
        return _is_in_play(proposal) or self.shows_rejected or proposal.id in (self.cursor, self._pinned)

    def lay_out(self) -> list[Branch[int]]:
        return candidate_rows(self.feed.view, self._is_shown, self.folded)

    def sync(self) -> None:
        view = self.feed.view
        contending = [number for number, proposal in view.open_proposals.items() if self._is_shown(proposal)]
        shape = (view, contending, len(view.candidates), self.shows_rejected and len(view.proposals))
        if shape != self._shape:
            self._shape, self._pinned = shape, None
            self.rebuild()
        self.redraw()

    def legend(self) -> Line:
        view = self.feed.view
        contending = sum(each.candidate is None and _is_in_play(each) for each in view.open_proposals.values())
        others = len(view.proposals) - len(view.candidates) - contending
        verb = "hide" if self.shows_rejected else "show"
        toggle = [("  .", "key @rejected"), (f" {verb} {others:,} more", "muted @rejected")] * (others > 0)
        return [("★", "warn"), (" best  ", "muted"), ("◆", "info"), (" Pareto", "muted"), *toggle] if self.keys else []

    def when_empty(self) -> str:
        if self.feed.view.status == "running":
            return "The worker is loading the task. The seed will appear here, then each proposal under its parent."
        return "This run has no candidates."

    def searchable(self, key: int) -> str:
        proposal = self.feed.view.proposals[key]
        return "\n".join([plain(self.row(key, 200)), proposal.reason, *(proposal.texts or {}).values()])

    def _tree_width(self, width: int) -> int:
        wanted = self.deepest + len(str(len(self.feed.view.proposals))) + 7
        return max(10, min(max(wanted, 18), width - _FIGURES))

    def header(self, width: int) -> Line:
        return [
            (
                " " * self._tree_width(width)
                + f"{'val':>7} {'change':>7}  "
                + "examples".ljust(_TALLY) * (width >= _ROOMY)
                + "from",
                "muted",
            )
        ]

    def row(self, key: int, width: int) -> Line:
        view, room = self.feed.view, self._tree_width(width)
        proposal = view.proposals[key]
        candidate = wording.candidate_of(view, proposal)
        style = "strike muted" if candidate and candidate.excluded else "" if candidate else "muted"
        label = [
            (f" {wording.name(proposal)}", "bold" if candidate and candidate is view.best else style),
            (self.fold_mark(key), "muted"),
            (" ⚑" if candidate and candidate.index == self.marked else "", "user"),
            (" !" if proposal.copied else "", "warn"),
        ]
        guides = self.guides(key, room - len(plain(label)) - 1)
        tree = fit([(guides, "faint"), wording.mark(view, proposal), *label], room)
        tally = fit(self._tally(candidate) if candidate else [], _TALLY) if width >= _ROOMY else []
        return [*tree, *self._figures(proposal), ("  ", ""), *tally, wording.maker(view, proposal)]

    def _count_changes(self, candidate: Candidate) -> Line:
        """On how many examples it beats its parent, and on how many it loses."""
        view = self.feed.view
        if not candidate.parents:
            return []
        marks = wording.changes_from(view, view.candidates[candidate.parents[0]], candidate)
        return joined(
            ([(f"{mark[0]}{marks.count(mark)}", mark[1])] for mark in (("▲", "good"), ("▼", "bad")) if mark in marks),
            " ",
        )

    def _figures(self, proposal: Proposal) -> list[Span]:
        view = self.feed.view
        candidate = wording.candidate_of(view, proposal)
        if candidate is None:
            text, style = wording.brief_state(self.feed, proposal)
            return [(text.rjust(15), style)]
        is_partial = view.started is not None and len(candidate.scores) < view.started.val_size
        score = "~" * is_partial + wording.val_score(view, candidate)
        parent = None if proposal.parent is None else view.candidates[proposal.parent]
        gain, style = wording.gain(view, candidate, parent) if parent else ("", "")
        return [(f"{score:>7} ", "bold" if candidate is view.best else ""), (f"{gain:>7}", style)]
