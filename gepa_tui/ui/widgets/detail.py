"""Pane 4: tabs about whatever the cursor is on. Three of them put a list to pick from above the page."""

from collections.abc import Hashable
from typing import Any

from textual.app import ComposeResult

from gepa_tui.journal.entities import Proposal
from gepa_tui.ui.feed import Feed, Subject
from gepa_tui.ui.pages import proposal as proposal_pages
from gepa_tui.ui.pages import run as run_pages
from gepa_tui.ui.pages import session as session_pages
from gepa_tui.ui.text import Line, Paragraph, say
from gepa_tui.ui.widgets.document import Document
from gepa_tui.ui.widgets.examples import ExampleList, ScoreGrid
from gepa_tui.ui.widgets.lines import Clickable, Scroller
from gepa_tui.ui.widgets.rows import RowList
from gepa_tui.ui.widgets.turns import TurnList

TABS = ("Diff", "Text", "Why", "Examples", "Session", "Grid", "Agents", "Notes", "Log")
_SHORT_TABS = {"Examples": "Ex", "Session": "Sess"}


class Detail(Clickable):
    def __init__(self, feed: Feed) -> None:
        super().__init__(id="detail", classes="pane")
        self.auto_links = False
        self.feed = feed
        self.tab = "Diff"
        self.against = "parent"
        self.marked: int | None = None
        self.page = Document("page")
        self.examples, self.turns, self.grid = ExampleList(feed), TurnList(feed), ScoreGrid(feed)
        self._pickers: dict[str, RowList[Any]] = {"Examples": self.examples, "Session": self.turns, "Grid": self.grid}
        self._subject = Subject()

    def compose(self) -> ComposeResult:
        for picker in self._pickers.values():
            picker.display = False
            yield picker
        yield self.page

    @property
    def front(self) -> Scroller:
        return self._pickers.get(self.tab, self.page)

    def follow(self, subject: Subject) -> None:
        self._subject = subject

    def open_tab(self, tab: str) -> None:
        had_focus, self.tab = self.has_focus_within, tab
        if had_focus:
            self.screen.set_focus(self.page)
        for name, picker in self._pickers.items():
            picker.display = name == tab
        if had_focus:
            self.screen.set_focus(self.front)

    def turn(self, direction: int) -> None:
        self.open_tab(TABS[(TABS.index(self.tab) + direction) % len(TABS)])

    @property
    def _proposal(self) -> Proposal | None:
        return None if self._subject.proposal is None else self.feed.view.proposals.get(self._subject.proposal)

    def base_of(self, proposal: Proposal) -> int | None:
        chosen = {"seed": 0, "mark": self.marked}.get(self.against)
        is_usable = chosen is not None and chosen != proposal.candidate and chosen < len(self.feed.view.candidates)
        return chosen if is_usable else proposal.parent

    def tabs(self) -> Line:
        is_tight = 0 < self.outer_size.width < 64
        line = []
        for tab in TABS:
            text = _SHORT_TABS.get(tab, tab) if is_tight and tab != self.tab else tab
            line += [(text, f"{'title underline' if tab == self.tab else 'muted'} @tab:{tab}"), (" ", "")]
        return line[:-1]

    def legend(self) -> Line:
        if self.tab not in ("Diff", "Examples"):
            return self.grid.legend() if self.tab == "Grid" else []
        return [
            ("d ", "key @base"),
            (f"against the {self.against}" + f" c{self.marked}" * (self.against == "mark"), "muted @base"),
        ]

    def sync(self) -> None:
        if self.display:
            key, paragraphs = self._read()
            self.page.show((self.tab, key), paragraphs, follow=self.tab == "Log")

    def _read(self) -> tuple[Hashable, list[Paragraph]]:
        feed, proposal = self.feed, self._proposal
        match self.tab:
            case "Agents":
                return None, run_pages.agents_page(feed.view)
            case "Notes":
                return None, run_pages.notes_page(feed.view)
            case "Log":
                return None, run_pages.log_page(feed)
            case "Grid":
                self.grid.sync(proposal.candidate if proposal else None)
                return (self.grid.cursor, self.grid.column), self.grid.preview()
            case "Session":
                return self._session()
        if proposal is None:
            return None, [
                say("Nothing has been proposed yet." if feed.view.proposals else "No candidate yet.", "muted")
            ]
        base = self.base_of(proposal)
        match self.tab:
            case "Examples":
                self.examples.sync(proposal, base)
                return (proposal.id, self.examples.cursor), self.examples.preview()
            case "Text":
                return proposal.id, proposal_pages.text_page(feed, proposal)
            case "Why":
                return proposal.id, proposal_pages.why_page(feed, proposal)
        return (proposal.id, base), proposal_pages.diff_page(feed, proposal, base)

    def _session(self) -> tuple[Hashable, list[Paragraph]]:
        session = self._subject.session
        if session is None or session not in self.feed.view.sessions:
            self.turns.sync(Subject())
            return None, [say("No session made this. Press 2 for the sessions.", "muted")]
        self.turns.sync(self._subject)
        turn = self.turns.subject().turn
        return (session, turn), session_pages.turn_page(self.feed, session, turn)
