"""The run screen's panes: where they are, which has the cursor, and keeping them in step with the feed."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widget import Widget

from gepa_tui.ui.feed import Feed, Subject
from gepa_tui.ui.text import Line, joined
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
        self._body = Horizontal(self._side, self.detail, id="body")
        self.panes = (self.candidates, self.sessions, self.chart, self.detail)
        self.subject = Subject(0)
        self.pane: Widget = self.candidates
        """The one with the focus, or that last had it."""
        self.pointer: Pointer = self.candidates
        """The last pane that chose the subject."""
        self.is_zoomed = False
        self._main_pane: Widget = self.candidates
        self._tabs = {"sessions": "Session", "lanes": "Why"}

    def compose(self) -> ComposeResult:
        yield from (self.header, self._body, self.live, self.footer)

    def hints(self) -> tuple[list[Hint], list[Hint]]:
        return [], []

    def on_mount(self) -> None:
        self.sync()
        if best := self.feed.view.best:
            self.select(self.feed.subject_of(best.proposal))
        self.app.theme_changed_signal.subscribe(self, lambda _: self.sync())

    def on_resize(self) -> None:
        self.sync()

    @property
    def is_narrow(self) -> bool:
        return self.app.size.width < 100 or self.app.size.height < 30

    @property
    def target(self) -> Subject:
        """What an action applies to."""
        picker = self.detail.front if self.pane is self.detail else self.pane
        found = picker.subject() if isinstance(picker, Pointer | TurnList) else self.subject
        is_seated = found.session is not None or found.proposal not in self.feed.view.proposals
        return found if is_seated else self.feed.subject_of(self.feed.view.proposals[found.proposal or 0])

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
        self.sync()

    def on_moved(self, moved: Moved) -> None:
        if isinstance(moved.source, Pointer | ScoreGrid) and moved.source.subject() != Subject():
            self.select(moved.source.subject(), moved.source)
        else:
            self.sync()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget is self.focused and (isinstance(event.widget, Pointer) or event.widget.parent is self.detail):
            self.go_to(event.widget if isinstance(event.widget, Pointer) else self.detail, focus=False)

    def go_to(self, pane: Widget, focus: bool = True) -> None:
        is_new, self.pane = pane is not self.pane, pane
        self._main_pane = pane if pane in self.panes else self._main_pane
        self._arrange()
        if focus:
            self.set_focus(self.detail.front if pane is self.detail else pane)
        if is_new and isinstance(pane, Pointer):
            self._point_from(pane)
        self.sync()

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
        size, in_live = self.app.size, self.pane not in self.panes
        is_single = self.is_narrow or self.is_zoomed
        for pane in self.panes:
            pane.display = not is_single or pane is self._main_pane
        self._side.display = not is_single or self._main_pane is not self.detail
        self._body.display = not (self.is_zoomed and in_live)
        self.set_class(is_single, "single")
        room = size.height - 4 if self.is_zoomed and in_live else 0 if self.is_narrow else _live_height(size.height)
        self.live.sync(size.width, room)
        self.live.display = self._has_live and (in_live or not self.is_zoomed)
        self.live.set_class(not room, "bare")
        lanes = max(1, min(_NARROW_LANES, len(self.live.lanes.proposals)))
        height = "1fr" if self.is_zoomed and in_live else str(room or lanes)
        if height != str(self.live.styles.inline.height):
            self.live.styles.height = height
        if in_live and not self._has_live:
            self.go_to(self._main_pane)

    def sync(self) -> None:
        self.candidates.sync()
        self.sessions.sync()
        if self.subject.session is None and self.subject.proposal in self.feed.view.open_proposals:
            self.subject = self.feed.subject_of(self.feed.view.proposals[self.subject.proposal or 0])
        self.detail.follow(self.subject)
        self._arrange()
        for widget in (self.header, self.chart, self.detail):
            widget.sync()
        for pane in self.panes:
            if pane.display:
                pane.entitle(self._title(pane), self._search_legend(pane) or pane.legend())
        self.footer.redraw()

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
        return joined(names)


def _live_height(screen_height: int) -> int:
    return 20 if screen_height >= 60 else 12 if screen_height >= 46 else 10 if screen_height >= 34 else 8
