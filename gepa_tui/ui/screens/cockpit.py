"""The run screen's panes: where they are, which has the cursor, and keeping them in step with the feed."""

from dataclasses import replace
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import Screen
from textual.widget import Widget

from gepa_tui.ui.feed import Feed, Subject
from gepa_tui.ui.text import Line, joined, plain, width_of
from gepa_tui.ui.widgets.candidates import CandidateTree
from gepa_tui.ui.widgets.chart import ScoreChart
from gepa_tui.ui.widgets.detail import Detail
from gepa_tui.ui.widgets.examples import ScoreGrid
from gepa_tui.ui.widgets.footer import Footer, Hint
from gepa_tui.ui.widgets.header import Header
from gepa_tui.ui.widgets.lines import Moved, Scroller
from gepa_tui.ui.widgets.live import FIRST_KEY, LiveArea, LiveList, LivePane
from gepa_tui.ui.widgets.sessions import SessionTree
from gepa_tui.ui.widgets.turns import TurnList

Pointer = CandidateTree | SessionTree | ScoreChart | LivePane | LiveList
_TITLES = ("Candidates", "Sessions", "Score", "Detail")
_NARROW_LANES = 4


class Cockpit(Screen[None]):
    AUTO_FOCUS: ClassVar[str] = "#candidates"

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.feed = feed
        self.header, self.footer = Header(feed), Footer(self.hints)
        self.candidates, self.sessions, self.chart = CandidateTree(feed), SessionTree(feed), ScoreChart(feed)
        self.detail, self.live = Detail(feed), LiveArea(feed)
        self._side = Vertical(self.candidates, self.sessions, self.chart, id="side")
        self._body = Widget(self._side, self.detail, self.live, id="body")
        self.panes = (self.candidates, self.sessions, self.chart, self.detail)
        self.subject = Subject(0)
        self.pane: Widget = self.candidates
        """The one with the focus, or that last had it."""
        self.pointer: Pointer = self.candidates
        """The last pane that chose the subject."""
        self.is_zoomed = False
        self._main_pane: Widget = self.candidates
        self._live_rows = 0
        self._tabs = {"sessions": "Session", "lanes": "Why"}

    def compose(self) -> ComposeResult:
        yield from (self.header, self._body, self.footer)

    def hints(self) -> tuple[list[Hint], list[Hint]]:
        return [], []

    def on_mount(self) -> None:
        self.candidates.sync()
        self.sessions.sync()
        if best := self.feed.view.best:
            self.select(self.feed.subject_of(best.proposal.id))
        self.sync()
        self.app.theme_changed_signal.subscribe(self, lambda _: self.sync())

    def on_screen_resume(self) -> None:
        self.sync()

    def on_resize(self) -> None:
        self.sync()

    def on_stale(self) -> None:
        self._entitle()

    @property
    def is_narrow(self) -> bool:
        return self.app.size.width < 100 or self.app.size.height < 30

    @property
    def target(self) -> Subject:
        """What an action applies to."""
        picker = self.detail.front if self.pane is self.detail else self.pane
        found = picker.subject() if isinstance(picker, Pointer | TurnList) else Subject()
        found = self.subject if found == Subject() else found
        # The seed, a merge and an edit have no session, so there the other tree's cursor says which is meant.
        awaits_one = found.proposal in self.feed.view.open_proposals and found.proposal != 0
        return found if found.session or awaits_one else replace(found, session=self.sessions.subject().session)

    @property
    def searched(self) -> Scroller | None:
        front = self.detail.front if self.pane is self.detail else self.pane
        front = self.detail.page if self.detail.page.has_focus else front
        return front if isinstance(front, Scroller) else None

    def select(self, subject: Subject, source: Widget | None = None) -> None:
        self.subject = subject
        for pane in self.panes:
            if pane is not source:
                pane.follow(subject)

    def on_moved(self, moved: Moved) -> None:
        if isinstance(moved.source, Pointer | ScoreGrid) and moved.source.subject() != Subject():
            self.select(moved.source.subject(), moved.source)
        self.sync()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        """After a click."""
        pane = self.detail if event.widget.parent is self.detail else event.widget
        if event.widget is self.focused and pane is not self.pane and isinstance(pane, Pointer | Detail):
            self.go_to(pane, focus=False)
            self.sync()

    def go_to(self, pane: Widget, focus: bool = True) -> None:
        is_new, self.pane = pane is not self.pane, pane
        self._main_pane = pane if pane in self.panes else self._main_pane
        if focus:
            self.set_focus(self.detail.front if pane is self.detail else pane, scroll_visible=False)
        if is_new and isinstance(pane, Pointer):
            self._point_from(pane)

    def _point_from(self, pane: Pointer) -> None:
        """Each kind of pane remembers the tab that it was last read with."""
        old, new = (each.id if each.id in self._tabs else "" for each in (self.pointer, pane))
        self._tabs[old or ""], self.pointer = self.detail.tab, pane
        self.detail.open_tab(self._tabs.get(new or "", "Diff"))
        is_linked = pane is self.sessions and self.subject.session is not None
        if pane.subject() not in (Subject(), self.subject) and not is_linked:
            self.select(pane.subject(), pane)

    def numbered_panes(self) -> list[Widget]:
        return [*self.panes, *(self.live.shown if self._has_live else [])]

    @property
    def _has_live(self) -> bool:
        return self.feed.view.status in ("running", "paused") or bool(self.live.lanes.proposals)

    def _arrange(self) -> None:
        in_live, is_single = self.pane not in self.panes, self.is_narrow or self.is_zoomed
        live_only = self.is_zoomed and in_live
        for pane in self.panes:
            pane.display = not live_only and (not is_single or pane is self._main_pane)
        self._side.display = any(pane.display for pane in self.panes[:3])
        self.candidates.header_rows = self.sessions.header_rows = int(is_single)
        self._arrange_live(live_only)
        if not self._body.has_class(layout := self._layout_name()):
            self._body.set_classes(layout)
        heights = ("6fr", "10fr") if self.pointer is self.sessions else ("10fr", "6fr")
        self.candidates.styles.height, self.sessions.styles.height = heights

    def _arrange_live(self, live_only: bool) -> None:
        width, height = self.app.size
        room = height - 4 if live_only else 0 if self.is_narrow else _live_height(height)
        self.live.sync(width, room)
        self.live.display = self._has_live and (live_only or not self.is_zoomed)
        self.live.set_class(not room, "bare")
        rows = room or max(1, min(_NARROW_LANES, len(self.live.lanes.proposals)))
        self.live.styles.height = "1fr" if live_only else rows
        if rows != self._live_rows:
            self._live_rows, self._body.styles.grid_rows = rows, ("1fr", rows)

    def _layout_name(self) -> str:
        """Panes need the whole width. Lines do not, and leave the height to the trees."""
        if self.is_narrow or self.is_zoomed:
            return "single"
        return "no-live" if not self.live.display else "live-lines" if self.live.list.display else "live-panes"

    def sync(self) -> None:
        self.candidates.sync()
        self.sessions.sync()
        self._check_subject()
        if self.pane not in self.panes and not self._has_live:
            self.go_to(self._main_pane)
        self._arrange()
        for widget in (self.header, self.chart, self.detail):
            widget.sync()
        self._entitle()
        self.footer.redraw()

    def sync_streams(self) -> None:
        """Enough when only words have arrived."""
        self.live.sync_streams()
        self.detail.sync()

    def _entitle(self) -> None:
        for pane in self.panes:
            if pane.display:
                pane.entitle(self._title(pane), self._search_legend(pane) or pane.legend())

    def _check_subject(self) -> None:
        """A proposal gets its session late, and a replay may go back to before either existed."""
        view, subject = self.feed.view, self.subject
        if subject.proposal and subject.proposal not in view.proposals:
            self.subject = self.candidates.subject() if self.candidates.keys else Subject(0)
        elif subject.session not in view.sessions:
            self.subject = self.feed.subject_of(subject.proposal or 0) if view.proposals else Subject(0)
        self.detail.follow(self.subject)

    def _search_legend(self, pane: Widget) -> Line:
        scroller = self.detail.front if pane is self.detail else pane
        return (
            [(scroller.search_legend(), "warn @back")] if isinstance(scroller, Scroller) and scroller.query_text else []
        )

    def _title(self, pane: Widget) -> Line:
        view = self.feed.view
        counts = (len(view.candidates), len(view.sessions), 0, 0)
        names: list[Line] = []
        for number, (other, title, count) in enumerate(zip(self.panes, _TITLES, counts, strict=True), 1):
            if other is self.detail is pane:
                names = [[(f"{number} ", "key"), *self.detail.tabs()]]
            elif other is pane:
                names.append([(f"{number} ", "key"), (title, "title"), (f" ({count:,})" * bool(count), "muted")])
            elif self.is_narrow:
                names.append([(f"{number} {title}", f"muted @pane:{number}")])
        if self.is_narrow and self._has_live and pane is not self.detail:
            names.append([(f"{FIRST_KEY} Live", f"muted @pane:{FIRST_KEY}")])
        return (
            self._with_columns(joined(names), pane) if isinstance(pane, CandidateTree | SessionTree) else joined(names)
        )

    def _with_columns(self, title: Line, pane: CandidateTree | SessionTree) -> Line:
        """Where rows are precious, the names of the columns stand in the border."""
        header = plain(pane.header(pane.size.width - 1))
        gap = len(header) - len(header.lstrip()) - width_of(title) - 3
        if pane.header_rows or not pane.keys or gap < 0:
            return title
        rule = ("━" * gap, "key") if pane is self.pane else ("─" * gap, "faint")
        return [*title, (" ", ""), rule, (f" {header.strip()}", "muted")]


def _live_height(screen_height: int) -> int:
    return 20 if screen_height >= 60 else 12 if screen_height >= 46 else 10 if screen_height >= 34 else 8
