"""The reflections in flight: a pane for each where they fit, and otherwise a line for each."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import Widget

from gepa_tui import display
from gepa_tui.journal.entities import Proposal
from gepa_tui.ui import wording
from gepa_tui.ui.feed import Feed, Subject
from gepa_tui.ui.streams import Stream
from gepa_tui.ui.text import Line, Paragraph, fit, plain, say, width_of
from gepa_tui.ui.widgets.document import Document
from gepa_tui.ui.widgets.rows import RowList

FIRST_KEY = 5
_REFLECTING_STAGES = ("queued", "parent", "reflecting", "child")
_LINGER_SECONDS = 8
_NARROWEST_PANE = 30
_LOWEST_PANE = 8
_MOST_PANES = 16
_PANES_A_FRAME = 3


class Lanes:
    """A proposal keeps its place while it reflects, and stays on show until another needs the place."""

    def __init__(self) -> None:
        self.proposals: list[Proposal] = []

    def update(self, feed: Feed, held: int | None) -> None:
        """The proposal that is `held` under the user's cursor is never replaced."""
        view = feed.view
        lanes = [view.proposals[each.id] for each in self.proposals if each.id in view.proposals]
        is_running = view.status in ("running", "paused")
        busy = [each for each in view.open_proposals.values() if is_running and _is_reflecting(each)]
        free = [at for at, each in enumerate(lanes) if each not in busy and each.id != held]
        for proposal in (each for each in busy if each not in lanes):
            at = free.pop(0) if free else len(lanes)
            lanes[at : at + 1] = [proposal]
        for at in reversed(free):
            is_stale = view.status == "running" and busy and feed.now - lanes[at].changed_at > _LINGER_SECONDS
            if not is_running or (is_stale and at == len(lanes) - 1):
                del lanes[at]
        self.proposals = lanes


def _is_reflecting(proposal: Proposal) -> bool:
    return proposal.stage in _REFLECTING_STAGES and proposal.kind in ("mutation", "fold")


def _stream_of(feed: Feed, proposal: Proposal) -> Stream | None:
    return feed.writing(proposal) or (feed.past_stream(proposal.turns[-1]) if proposal.turns else None)


def _latest(feed: Feed, proposal: Proposal) -> list[Paragraph]:
    """What has happened since the reply, or in place of one."""
    view, lines = feed.view, []
    if proposal.failure and not feed.writing(proposal):
        lines.append(Paragraph(((proposal.failure.error, "warn"),), ("! ", "warn")))
    before, after = dict(feed.scores(proposal, "parent")), dict(feed.scores(proposal, "child"))
    if after:
        marks = [
            wording.change(view, before[each], after[each]) if each in before and each in after else ("◌", "faint")
            for each in proposal.minibatch
        ]
        means = " → ".join(display.score(view.shown_mean(list(scores.values()))) for scores in (before, after))
        lines.append(Paragraph((("minibatch ", "muted"), (f"{means} " * (proposal.after is not None), ""), *marks)))
    if proposal.outcome:
        lines.append(say(proposal.reason or proposal.outcome, wording.state(feed, proposal)[1]))
    return lines


def _waiting(feed: Feed, proposal: Proposal) -> Paragraph:
    if feed.view.status == "paused" and proposal.stage != "reflecting":
        return say("Waiting for the run to continue…", "muted")
    examples = display.count(len(proposal.minibatch), "example")
    doing = {
        "parent": f"Running c{proposal.parent} on {examples}",
        "reflecting": "Waiting for the first word",
        "child": f"Trying the new text on {examples}",
        "validating": "Scoring it on the validation examples",
    }
    return say(doing.get(proposal.stage, "Waiting for its turn") + "…", "muted")


def _ticker(stream: Stream, width: int) -> Line:
    """The end of the stream, run together on one line."""
    last = next((each for each in reversed(stream.paragraphs) if plain(each.spans)), say(""))
    recent = (plain(each.spans)[-2 * width :] for each in stream.paragraphs[-12:] if each.gutter == last.gutter)
    text, room = " ↵ ".join(filter(None, map(str.strip, recent))), max(2, width - len(last.gutter[0]))
    return [last.gutter, (text if len(text) <= room else "…" + text[1 - room :], last.spans[0][1])]


def _name(proposal: Proposal) -> Line:
    source = f" {'fold' if proposal.kind == 'fold' else '←'} c{proposal.parent}"
    return [
        (f"p{proposal.id}", "bold"),
        (source, "muted"),
        (f" {proposal.session}" if proposal.session else "", "muted"),
    ]


class LivePane(Document):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.do('open')")]

    def __init__(self, feed: Feed) -> None:
        super().__init__(classes="pane")
        self.feed = feed
        self.proposal: Proposal | None = None

    def subject(self) -> Subject:
        return self.feed.subject_of(self.proposal.id if self.proposal else None)

    def sync(self, place: int, proposal: Proposal | None) -> None:
        feed, self.proposal = self.feed, proposal
        key = (f"{FIRST_KEY + place} " if FIRST_KEY + place < 10 else "", "key")
        if proposal is None:
            self.entitle([key, ("Live", "title")])
            self.show(None, [say("No reflection is in flight. Each one streams here as it is written.", "muted")])
            return
        stream = _stream_of(feed, proposal)
        hints = [Paragraph(((hint, "user"),), ("hint ", "muted")) for hint in proposal.hints]
        body = [*hints, *(stream.paragraphs if stream else []), *_latest(feed, proposal)]
        reflector = (f" {wording.reflector_of(feed.view, proposal.session)}".rstrip(), "muted")
        title = [key, *_name(proposal), reflector]
        self.entitle(title[: None if width_of(title) <= self.size.width - 3 else -1], [wording.state(feed, proposal)])
        self.show(proposal.id, body if len(body) > len(hints) else [*hints, _waiting(feed, proposal)], follow=True)

    async def on_click(self, event: events.Click) -> None:
        if event.button == 3:
            await self.screen.run_action("do('menu')")


class LiveList(RowList[int]):
    header_rows = 0
    resting_cursor = ""

    def __init__(self, feed: Feed) -> None:
        super().__init__("lanes", "pane")
        self.feed = feed

    def subject(self) -> Subject:
        return self.feed.subject_of(self.cursor if self.keys else None)

    def sync(self, proposals: list[Proposal]) -> None:
        self.set_keys([proposal.id for proposal in proposals])
        busy = sum(proposal.outcome is None and _is_reflecting(proposal) for proposal in proposals)
        self.entitle([(f"{FIRST_KEY} ", "key"), ("Live", "title"), (f" {busy} in flight", "muted")])
        self.redraw()

    def when_empty(self) -> str:
        return "No reflection is in flight."

    def row(self, key: int, width: int) -> Line:
        feed, proposal = self.feed, self.feed.view.proposals[key]
        line = [
            *fit(_name(proposal), 11 + 3 * len(str(len(feed.view.proposals)))),
            *fit([wording.brief_state(feed, proposal)], 15),
        ]
        if len(feed.view.reflectors) > 1:
            line += fit([(wording.reflector_of(feed.view, proposal.session) + " ", "muted")], 13)
        if stream := feed.writing(proposal):
            return [*line, *_ticker(stream, width - width_of(line))]
        last = (_latest(feed, proposal) or [_waiting(feed, proposal)])[-1]
        return [*line, last.gutter, *last.spans]


class LiveArea(Widget):
    def __init__(self, feed: Feed) -> None:
        super().__init__(id="live")
        self.feed = feed
        self.lanes = Lanes()
        self.list = LiveList(feed)
        self.panes: list[LivePane] = []
        self._arranged_for: object = None
        self._due: list[int] = []
        self._next = 0

    def compose(self) -> ComposeResult:
        yield self.list

    @property
    def shown(self) -> list[LivePane | LiveList]:
        return [self.list] if self.list.display else [pane for pane in self.panes if pane.display]

    def sync(self, width: int, height: int) -> None:
        """`height` is the room for panes. With none, it is a list."""
        focused = next((each for each in self.shown if each.has_focus), None)
        held = focused.subject().proposal if focused else None
        self.lanes.update(self.feed, held)
        proposals = self.lanes.proposals
        columns, rows = max(1, width // _NARROWEST_PANE), height // _LOWEST_PANE
        count = max(1, len(proposals))
        # The user's own fork should not be what turns the panes into lines.
        columns += columns > 3 and count == columns * rows + 1
        count = count if count <= min(_MOST_PANES, columns * rows) else 0
        if self._arranged_for != (count, columns):
            self._arranged_for = count, columns
            self._arrange(count, columns)
        self._due = list(range(count))
        for place, pane in enumerate(self.panes[:count]):
            if pane.proposal is not (proposal := proposals[place] if proposals else None) or not pane.paragraphs:
                pane.sync(place, proposal)
        if not count:
            self.list.sync(proposals)
        if focused and not focused.display:
            self._hand_over(held)

    def sync_streams(self) -> None:
        if self.list.display:
            self.list.redraw()
        else:
            self._due = list(range(len(self.shown)))

    def draw_due(self) -> None:
        """A few panes a frame, in turn. A key that arrives meanwhile waits for the frame to end."""
        self._due.sort(key=lambda place: (place - self._next) % _MOST_PANES)
        for place in self._due[:_PANES_A_FRAME]:
            self._next = place + 1
            self.panes[place].sync(place, self.panes[place].proposal)
        del self._due[:_PANES_A_FRAME]

    def _arrange(self, count: int, columns: int) -> None:
        if missing := [LivePane(self.feed) for _ in range(count - len(self.panes))]:
            self.panes += missing
            self.mount_all(missing)
        for place, pane in enumerate(self.panes):
            pane.display = place < count
        self.list.display = not count
        rows = -(-count // columns)
        self.styles.grid_size_columns = -(-count // rows) if count else 1

    def _hand_over(self, held: int | None) -> None:
        """The cursor stays on its proposal when panes turn into lines, or back."""
        self.list.put_cursor(held or 0)
        shown = self.shown
        self.screen.set_focus(next((each for each in shown if each.subject().proposal == held), shown[0]))
