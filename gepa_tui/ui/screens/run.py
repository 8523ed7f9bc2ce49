"""The run screen: the cockpit's keys, and the clock that reads the journal."""

import time
from typing import ClassVar

from textual.binding import Binding, BindingType

from gepa_tui.errors import InputError
from gepa_tui.journal.commands import Stop
from gepa_tui.ui import actions, wording
from gepa_tui.ui.actions import ACTIONS
from gepa_tui.ui.feed import Feed, Replay
from gepa_tui.ui.pages.run import help_page, warnings_page
from gepa_tui.ui.pages.session import transcript
from gepa_tui.ui.screens.cockpit import Cockpit
from gepa_tui.ui.screens.dialogs import Choice, Reader
from gepa_tui.ui.steering import Steering
from gepa_tui.ui.widgets.footer import Hint, SearchBox

_FRAME_SECONDS = 1 / 15
_IDLE_SECONDS = 0.25
_KEY_HINTS = {
    "candidates": ("fork", "reset", "pause", "hint", "propose", "edit", "mark", "exclude", "copy", "replay", "search"),
    "sessions": ("fork", "reset", "pause", "ask", "take_over", "hint", "cancel", "settings", "search"),
    "score": ("best", "budget", "pause", "replay", "zoom"),
    "detail": ("search", "copy", "fork", "edit", "zoom", "pause", "back"),
    "live": ("fork", "reset", "cancel", "hint", "pause", "zoom", "ask", "copy"),
}


def _hint(name: str, label: str = "") -> Hint:
    return ACTIONS[name].key, label or ACTIONS[name].label, name


class RunScreen(Cockpit):
    BINDINGS: ClassVar[list[BindingType]] = [
        *actions.bindings(),
        *(Binding(str(number), f"do('pane:{number}')") for number in range(1, 10)),
        Binding("tab", "do('next_pane:1')"),
        Binding("shift+tab", "do('next_pane:-1')"),
    ]

    def __init__(self, feed: Feed, resume: bool = False) -> None:
        super().__init__(feed)
        self.steering = Steering(self.app, feed, self.footer)
        self._offers_resume = resume
        self._is_stopping = False
        self._revision = feed.revision
        self._subject_before_replay = self.subject
        self._polled_at = self._synced_at = self._changed_at = 0.0

    def on_mount(self) -> None:
        self._clock = self.set_interval(_FRAME_SECONDS, self._tick)
        if self._offers_resume:
            self.call_later(self.action_do, "carry_on")

    def _tick(self) -> None:
        now = time.monotonic()
        is_lively = now - self._changed_at < 3 or self.steering.helm.is_waiting or self.feed.replay
        if is_lively or now - self._polled_at >= _IDLE_SECONDS:
            self._polled_at = now
            try:
                self._catch_up(now)
            except InputError as error:
                self._clock.stop()
                self.footer.tell(str(error), "bad")
        self.live.draw_due()
        if self._is_stopping and not self.steering.helm.is_running and self.is_active:
            self.dismiss()

    def _catch_up(self, now: float) -> None:
        feed = self.feed
        if feed.replay and feed.replay.playing:
            feed.replay.go(feed.replay.step + 1 + feed.replay.last // 2000)
        changed = feed.poll() or (self.detail.tab == "Log" and feed.log.read())
        self.steering.helm.deliver()
        self._changed_at = now if changed else self._changed_at
        clocks_moved = feed.is_ticking and feed.view.open_proposals and now - self._synced_at >= 1
        if feed.revision != self._revision or clocks_moved:
            self._synced_at, self._revision = now, feed.revision
            self.sync()
        elif changed:
            self.sync_streams()

    def hints(self) -> tuple[list[Hint], list[Hint]]:
        right = [_hint("commands"), _hint("help"), _hint("leave")][self.is_narrow :]
        if replay := self.feed.replay:
            left = [
                ("< >", "step", "later"),
                ("{ }", "skip", "much_later"),
                _hint("play", "hold" if replay.playing else ""),
            ]
            return [*left, _hint("replay", "end replay")], right
        pane = self.pane.id if self.pane in self.panes else "live"
        status = self.feed.live.status
        pause = _hint("pause", "continue" if status == "paused" else "") if self.feed.is_ticking else _hint("carry_on")
        left = [pause if name == "pause" else _hint(name) for name in _KEY_HINTS[pane or ""]]
        tabs = [("[ ]", "axis" if pane == "score" else "tab", "next_tab")]
        if self.is_narrow:
            return [_hint("back"), *tabs, *left[:-1]] if pane == "detail" else [("enter", "open", "open"), *left], right
        return [*tabs, *left], right

    def action_do(self, action: str) -> None:
        """Every key, click, menu entry and palette command arrives here."""
        name, _, argument = action.partition(":")
        self.footer.hush()
        try:
            if handler := getattr(self, f"do_{name}", None):
                pending = handler(argument) if argument else handler()
            else:
                pending = getattr(self.steering, name)(self.target)
        except InputError as refusal:
            self.footer.tell(str(refusal), "bad")
            return
        if pending:
            self.run_worker(self.footer.reporting(pending))
        self.sync()

    def do_pane(self, number: str) -> None:
        panes = self.numbered_panes()
        self.go_to(panes[min(int(number), len(panes)) - 1])

    def do_next_pane(self, step: str) -> None:
        panes = self.numbered_panes()
        self.go_to(panes[((panes.index(self.pane) if self.pane in panes else 0) + int(step)) % len(panes)])

    def do_tab(self, tab: str) -> None:
        self.detail.open_tab(tab)
        if not self.detail.display:
            self.go_to(self.detail)

    def do_axis(self, axis: str) -> None:
        self.chart.axis = axis

    def do_next_tab(self, direction: int = 1) -> None:
        if self.pane is self.chart:
            self.chart.turn(direction)
        elif self.detail.display:
            self.detail.turn(direction)
        else:
            self.go_to(self.detail)

    def do_previous_tab(self) -> None:
        self.do_next_tab(-1)

    def do_open(self) -> None:
        target, page = self.target, self.detail.page.paragraphs
        if self.pane is not self.detail:
            if self.pane not in self.panes:
                self.detail.open_tab("Why")
            self.go_to(self.detail)
        elif self.detail.tab == "Session" and target.session:
            page, starts = transcript(self.feed, target.session)
            start = starts[target.turn - 1] if target.turn else 0
            self.app.push_screen(Reader(f"Transcript of {target.session}", lambda: page, start))
        elif page:
            self.app.push_screen(Reader("Input, output and feedback", lambda: page))

    def do_back(self) -> None:
        if self.selections:
            self.clear_selection()
        elif self.searched and self.searched.query_text:
            self.searched.search("")
        elif self.is_zoomed:
            self.is_zoomed = False
        elif self.pane is self.detail:
            self.go_to(self.pointer if self.pointer in self.numbered_panes() else self.candidates)
        elif self.feed.replay:
            self.do_replay()

    def do_zoom(self) -> None:
        self.is_zoomed = not self.is_zoomed

    async def do_search(self) -> None:
        if self.searched is None:
            raise InputError("The chart has no text to search.")
        await SearchBox(self.searched).open(self.footer)

    def do_best(self) -> None:
        if self.feed.view.best is None:
            raise InputError("No candidate has been scored yet.")
        self.candidates.set_query("")
        self.select(self.feed.subject_of(self.feed.view.best.proposal.id))

    def do_rejected(self) -> None:
        self.candidates.shows_rejected = not self.candidates.shows_rejected

    def do_mark(self) -> None:
        index = self.steering.candidate(self.target).index
        marked = self.candidates.marked = self.detail.marked = None if index == self.detail.marked else index
        self.detail.against = "parent" if marked is None else "mark"
        self.footer.tell("Diffs are against the parent again." if marked is None else f"Diffs are against c{index}.")

    def do_base(self) -> None:
        bases = ["parent", "seed", *["mark"] * (self.detail.marked is not None)]
        self.detail.against = bases[(bases.index(self.detail.against) + 1) % len(bases)]

    def do_copy(self) -> None:
        view, target = self.feed.view, self.target
        if selected := self.get_selected_text():
            self.footer.copy(selected, "the selection")
            self.clear_selection()
        elif (
            self.pane in (self.candidates, self.chart) or self.detail.tab == "Text"
        ) and target.proposal in view.proposals:
            proposal = view.proposals[target.proposal or 0]
            texts = view.child_of(proposal)
            whole = "\n\n".join(f"## {name}\n{text}" if len(texts) > 1 else text for name, text in texts.items())
            self.footer.copy(whole, f"the text of {wording.name(proposal)}")
        else:
            self.footer.copy((self.pane if self.pane in self.live.panes else self.detail.page).text, "the page")

    async def do_menu(self) -> None:
        group = actions.CANDIDATE + actions.SESSION
        offered = {action.key: action for action in (actions.SESSION if self.pane is self.sessions else group)}
        menu = Choice("Actions", {key: action.meaning for key, action in offered.items()})
        if key := await self.app.push_screen_wait(menu):
            self.action_do(offered[key].name)

    def do_warnings(self) -> None:
        self.app.push_screen(Reader("Warnings and steering", lambda: warnings_page(self.feed), is_live=True))

    def do_help(self) -> None:
        self.app.push_screen(Reader("Keys", help_page))

    async def do_theme(self) -> None:
        await self.app.run_action("switch_theme")

    def do_commands(self) -> None:
        self.app.action_command_palette()

    def _replay(self) -> Replay:
        if self.feed.replay is None:
            self._subject_before_replay = self.subject
            self.feed.set_replay(Replay(self.feed.reader, self.feed.live.seq))
        assert self.feed.replay
        return self.feed.replay

    def _scrub(self, steps: int) -> None:
        replay = self._replay()
        replay.playing = False
        replay.go(replay.step + steps)

    def do_replay(self) -> None:
        if self.feed.replay:
            self.feed.set_replay(None)
            self.sync()
            self.select(self._subject_before_replay)
        else:
            self._replay().go(0)
            self.feed.poll()

    def do_earlier(self) -> None:
        self._scrub(-1)

    def do_later(self) -> None:
        self._scrub(1)

    def do_much_earlier(self) -> None:
        self._scrub(-1 - self._replay().last // 20)

    def do_much_later(self) -> None:
        self._scrub(1 + self._replay().last // 20)

    def do_play(self) -> None:
        if replay := self.feed.replay:
            replay.go(0 if replay.step == replay.last else replay.step)
            replay.playing = not replay.playing

    async def do_leave(self) -> None:
        if self.steering.helm.is_running and not self._is_stopping:
            options = {"l": "Leave it running", "s": "Stop it (or ctrl+c again)"}
            text = "The run goes on without this screen. A stopped run keeps its work, and can be resumed."
            choice = await self.app.push_screen_wait(Choice("Quit", options, text, on_interrupt="s"))
            if choice == "s" and self.steering.helm.is_running:
                self._is_stopping = True
                await self.steering.helm.send(Stop(), "Stopping (q leaves at once)")
            if choice is None or self._is_stopping:
                return
        self.dismiss()
