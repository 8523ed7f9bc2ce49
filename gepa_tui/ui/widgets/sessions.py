"""Pane 2: the reflector's conversations as a tree of forks and resets."""

from gepa_tui.journal.entities import SessionEntry
from gepa_tui.journal.trees import Branch, session_chains, session_rows
from gepa_tui.ui import wording
from gepa_tui.ui.feed import Feed, Subject
from gepa_tui.ui.text import Line, Span, fit, plain
from gepa_tui.ui.widgets.rows import TreeList

_FIGURES = 23
_HARNESS = 12
_ROOMY = 62


class SessionTree(TreeList[str]):
    def __init__(self, feed: Feed) -> None:
        super().__init__("sessions")
        self.feed = feed
        self._chains: dict[str, list[SessionEntry]] = {}
        self._shape: object = None

    def subject(self) -> Subject:
        if self.cursor is None or not self.keys:
            return Subject()
        chain = self._chains[self.cursor]
        proposals = [number for entry in chain for number in entry.proposals[-1:]]
        return Subject(proposals[-1] if proposals else None, chain[-1].id)

    def follow(self, subject: Subject) -> None:
        if subject.session in self._chains and subject.session:
            self.reveal(self._chains[subject.session][0].id)

    def lay_out(self) -> list[Branch[str]]:
        self._chains = session_chains(self.feed.view)
        return session_rows(self._chains, self.folded)

    def sync(self) -> None:
        view = self.feed.view
        if (shape := (view, len(view.sessions))) != self._shape:
            self._shape = shape
            self.rebuild()
        self.redraw()

    def legend(self) -> Line:
        view = self.feed.view
        strategy = view.settings.session_strategy if view.reflectors else ""
        words = [wording.reflector_of(view, self.subject().session), strategy]
        return [(" · ".join(filter(None, words)), "muted @settings")]

    def when_empty(self) -> str:
        if self.feed.view.status in ("running", "paused"):
            return "No session yet. One opens with the first reflection, and can then be forked (f) or reset (r)."
        return "This run has no sessions."

    def searchable(self, key: str) -> str:
        return " ".join([plain(self.row(key, 200)), *(entry.id for entry in self._chains[key])])

    def _tree_width(self, width: int) -> int:
        return min(self.deepest + 28, width - _FIGURES - _HARNESS) if width >= _ROOMY else width - _FIGURES

    def header(self, width: int) -> Line:
        harness = "harness".ljust(_HARNESS) * (width >= _ROOMY)
        return [(" " * self._tree_width(width) + f"{harness}{'turns':>5}{'ctx':>6}{'cost':>7}", "muted")]

    def row(self, key: str, width: int) -> Line:
        view, chain = self.feed.view, self._chains[key]
        last = chain[-1]
        made = view.proposals[last.proposals[-1]] if last.proposals else None
        mark = wording.mark(view, made) if made else ("?" if last.question is not None else "·", "muted")
        harness = fit([(last.opened.harness, "muted")], _HARNESS) * (width >= _ROOMY)
        costs = [entry.cost_usd for entry in chain if entry.cost_usd is not None]
        cost = ("<$0.01" if 0 < sum(costs) < 0.005 else f"${sum(costs):.2f}") if costs else "-"
        context = wording.tokens(last.context_tokens) if last.context_tokens else "-"
        figures = f"{last.turn_count:>5}{context:>6}{cost:>7} "
        label = self._label(key, mark, self._tree_width(width), names_harness=not harness)
        return [*label, *harness, (figures, "muted"), (wording.name(made) if made else "", mark[1])]

    def _label(self, key: str, mark: Span, room: int, names_harness: bool) -> Line:
        view, first, last = self.feed.view, self._chains[key][0], self._chains[key][-1]
        name = (f" {first.id}" if first is last else f" {first.id}…{last.id}") + self.fold_mark(key) + " "
        guides = self.guides(key, max(2, room - len(name) - 7))
        origin, style = wording.origin(first)
        if names_harness and origin == "new" and len(view.reflectors) > 1:
            origin = wording.reflector_of(view, first.id)
        if len(guides) + len(name) + len(origin) >= room:
            origin = f"you {origin.removesuffix(' by you')}" if origin.endswith(" by you") else origin.split()[-1]
        return fit([(guides, "faint"), mark, (name, "muted" if last.replaced_by else ""), (origin, style)], room)
