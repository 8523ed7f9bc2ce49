"""Pane 2: the reflector's conversations as a tree of forks and resets."""

from gepa_tui.journal.entities import SessionEntry
from gepa_tui.ui import wording
from gepa_tui.ui.feed import Feed, Subject
from gepa_tui.ui.text import Line, Span, fit, plain
from gepa_tui.ui.trees import Branch, session_chains, session_rows
from gepa_tui.ui.widgets.rows import TreeList

_FIGURES = 23
_HARNESS = 13


class SessionTree(TreeList[str]):
    def __init__(self, feed: Feed) -> None:
        super().__init__("sessions")
        self.feed = feed
        self._chains: dict[str, list[SessionEntry]] = {}
        self._shape: object = None

    def subject(self) -> Subject:
        if self.cursor not in self._chains or self.cursor is None:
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
        return [(self.feed.view.settings.session_strategy, "muted @settings")]

    def when_empty(self) -> str:
        if self.feed.view.status in ("running", "paused"):
            return "No session yet. One opens with the first reflection, and can then be forked (f) or reset (r)."
        return "This run has no sessions."

    def searchable(self, key: str) -> str:
        return " ".join([plain(self.row(key, 200)), *(entry.id for entry in self._chains[key])])

    def _tree_width(self, width: int) -> int:
        return width - _FIGURES - (_HARNESS if width >= 62 else 0)

    def header(self, width: int) -> Line:
        harness = "harness".ljust(_HARNESS) if width >= 62 else ""
        return [(f"{'':{self._tree_width(width)}}{harness}{'turns':>5}{'ctx':>5}{'cost':>7}  last", "muted")]

    def row(self, key: str, width: int) -> Line:
        chain, room = self._chains[key], self._tree_width(width)
        first, last = chain[0], chain[-1]
        name = first.id if first is last else f"{first.id}…{last.id}"
        label = [(name, "muted" if last.replaced_by else ""), (self.fold_mark(key) + " ", "muted")]
        guides = self.guides(key, max(2, room - len(name) - 8))
        origin, style = wording.origin(first)
        if len(guides) + len(name) + len(origin) >= room:
            origin = origin.replace(" by you", " you").replace("your ", "")
        tree = fit([(guides, "faint"), *label, (origin, style)], room)
        harness = fit([(first.opened.harness, "muted")], _HARNESS) if width >= 62 else []
        costs = [entry.cost_usd for entry in chain if entry.cost_usd is not None]
        cost = ("<$0.01" if 0 < sum(costs) < 0.005 else f"${sum(costs):.2f}") if costs else "-"
        context = wording.tokens(last.context_tokens) if last.context_tokens else "-"
        figures = f"{last.turn_count:>5}{context:>5}{cost:>7} "
        return [*tree, *harness, (figures, "muted"), self._latest(last)]

    def _latest(self, entry: SessionEntry) -> Span:
        if not entry.proposals:
            return "", ""
        proposal = self.feed.view.proposals[entry.proposals[-1]]
        glyph, style = wording.mark(self.feed.view, proposal)
        return (glyph + wording.name(proposal)).rjust(5), style
