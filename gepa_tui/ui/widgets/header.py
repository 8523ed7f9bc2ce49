"""The top of the screen: where the run stands, its meters, and what to press when it is not running."""

import time
from typing import NamedTuple

from textual import events

from gepa_tui import display
from gepa_tui.journal.summary import cost_text
from gepa_tui.journal.verdict import held_out
from gepa_tui.journal.view import RunView
from gepa_tui.report.summary import reflector_name
from gepa_tui.ui import wording
from gepa_tui.ui.actions import ACTIONS
from gepa_tui.ui.feed import Feed, Replay
from gepa_tui.ui.text import Line, Paragraph, Span, drawn, joined, spread, width_of, wrap
from gepa_tui.ui.widgets.lines import Lines

_BANNER_ROWS = 3


class Meter(NamedTuple):
    name: str
    used: float
    limit: float | None
    text: str


def meters(view: RunView) -> list[Meter]:
    meter, limits = view.meter, view.settings
    seconds = limits.minutes and limits.minutes * 60
    amount, _, remarks = cost_text(view).partition(" ")
    cost = amount + (f"/{display.dollars(limits.usd)}" if limits.usd else "") + (remarks and f" {remarks}")
    calls = f"{meter.calls:,}" + (f"/{limits.metric_calls:,}" if limits.metric_calls else "")
    clock = display.duration(meter.seconds) + (f"/{display.duration(seconds)}" if seconds else "")
    found = [
        Meter("calls", meter.calls, limits.metric_calls, calls),
        Meter("cost", meter.usd, limits.usd, cost),
        Meter("time", meter.seconds, seconds, clock),
    ]
    if limits.proposals:
        found.append(
            Meter("proposals", view.proposal_count, limits.proposals, f"{view.proposal_count}/{limits.proposals}")
        )
    return found


def first_limit(view: RunView) -> tuple[str, float] | None:
    """The limit that will end the run at the pace so far, and in how many seconds."""
    shares = [(each.used / each.limit, each.name) for each in meters(view) if each.limit and each.used]
    if not shares or view.meter.seconds < 1:
        return None
    share, name = max(shares)
    return name, max(0.0, view.meter.seconds * (1 - share) / share)


def bar(share: float, length: int, style: str) -> list[Span]:
    filled = round(min(1.0, share) * length)
    return [("━" * filled, style), ("─" * (length - filled), "faint")]


def press(action: str, label: str = "") -> list[Span]:
    return [(ACTIONS[action].key, f"key @{action}"), (f" {label or ACTIONS[action].label}", f"muted @{action}")]


def banner(view: RunView) -> tuple[Span, Line] | None:
    """What happened, and what to press."""
    reason = (view.stop_reason or "").rstrip(".") + "."
    if view.refusal:
        return (f"The worker could not start. {view.refusal}", "bad"), joined([press("carry_on", "try again")])
    match view.status:
        case "running":
            return None
        case "paused":
            until = view.pause and view.pause.until
            when = f" It goes on by itself at {time.strftime('%a %H:%M', time.localtime(until))}." if until else ""
            return (reason + when, "warn"), joined([press("pause", "continue"), press("step")])
        case "failed" | "crashed":
            return (reason, "bad"), joined([press("carry_on", "resume"), press("warnings", "details")])
    verdict = held_out(view)
    keys = joined([press("carry_on", "carry on" if view.status == "finished" else "resume"), press("replay")])
    return (f"{reason} {verdict}" if verdict else reason, ""), keys


class Header(Lines):
    def __init__(self, feed: Feed) -> None:
        super().__init__("header")
        self.feed = feed
        self._drawn_for: object = None

    def sync(self) -> None:
        replay = self.feed.replay
        if (state := (self.feed.revision, replay and replay.playing)) != self._drawn_for:
            self._drawn_for = state
            self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        rows = [self._standing(width), self._meters(width)]
        rows += [self._timeline(self.feed.replay, width)] if self.feed.replay else self._banner(width)
        if len(rows) != height:
            self.styles.height = len(rows)
        return rows

    def _standing(self, width: int) -> Line:
        view, is_wide = self.feed.view, width >= 100
        status = "starting" if view.status == "running" and (view.launching or not view.started) else view.status
        badge = ("replay", "user") if self.feed.replay else (status, wording.STATUS_STYLES[view.status])
        name = display.one_line(view.started.name if view.started else self.feed.folder.path.name, 24)
        left: list[Line] = [[(f" {badge[0].upper()} ", f"{badge[1]} badge")], [(name, "bold")]]
        if view.best:
            gain, style = wording.gain(view, view.best, view.candidates[0])
            best = [
                ("best ", "muted @best"),
                (f"c{view.best.index} {wording.val_score(view, view.best)}", "bold @best"),
            ]
            over = [(f" {gain}", style), (" over seed" * is_wide, "muted")] if view.best.index else []
            left.append([*best, *over, (" (lower is better)" * bool(is_wide and view.shown(1) == -1), "muted")])
        warnings = sum(notice.level == "warning" for _, notice in view.notices)
        alerts: list[Line] = [[(display.count(len(view.hints), "hint"), "user @hint")]] * bool(view.hints)
        alerts += [[("! " + display.count(warnings, "warning"), "warn @warnings")]] * bool(warnings)
        reflectors = " + ".join(reflector_name(info) + wording.billing(info.billing) for info in view.reflectors)
        room = width - width_of(joined(left + alerts)) - 3
        proposals = display.count(view.proposal_count, "proposal")
        if room - len(proposals) - 2 >= len(reflectors):
            left.append([(proposals, "muted")])
        right = [(display.one_line(reflectors, room), "muted @tab:Agents")] if room > 8 else []
        return spread(joined(left), joined([right, *alerts]), width)

    def _meters(self, width: int) -> Line:
        view = self.feed.view
        name, seconds = (self.feed.is_ticking and not view.pause and first_limit(view)) or ("", 0)
        left = display.duration(seconds)
        endings = [f"ends in about {left}, at the {name} limit", f"~{left} left ({name})"] if name else [""]
        options = [(16, endings[0]), (10, endings[0]), *((length, endings[-1]) for length in (10, 6, 0))]
        for length, ending in options:
            line = joined([self._meter(each, length, each.name == name) for each in meters(view)], "   ")
            if width_of(line) + len(ending) + 2 <= width:
                break
        return spread(line, [(ending and f" {ending}", "muted")], width)

    def _meter(self, meter: Meter, length: int, is_first: bool) -> Line:
        gauge = bar(meter.used / meter.limit, length, "key" if is_first else "muted") if meter.limit and length else []
        spans = [(f"{meter.name} ", "muted"), *gauge, (" " * bool(gauge) + meter.text, "")]
        return [(text, f"{style} @budget") for text, style in spans]

    def _banner(self, width: int) -> list[Line]:
        if not (found := banner(self.feed.view)):
            return []
        (text, style), keys = found
        text = display.one_line(text, _BANNER_ROWS * (width - 14) - width_of(keys))
        keys = [(words.replace(" ", "\N{NO-BREAK SPACE}"), look) for words, look in keys]
        paragraph = Paragraph(((text + "  ", style), *keys), gutter=("▌", style or "info"))
        return [drawn(row, width) for row in wrap(paragraph, width)]

    def _timeline(self, replay: Replay, width: int) -> Line:
        place = f"step {replay.step + 1:,}/{replay.last + 1:,}".rjust(7 + 2 * len(f"{replay.last + 1:,}"))
        length = self._track_length = width - len(place) - 3
        done = round(replay.step / max(1, replay.last) * (length - 1))
        track = [("━" * done + "●", "user"), ("─" * (length - done - 1), "faint")]
        return [("▶ " if replay.playing else "‖ ", "user @play"), *track, (place, "muted")]

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self.feed.replay and event.y == 2 and event.x >= 3:
            self.capture_mouse()
            self._scrub(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._scrub(event)

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def _scrub(self, event: events.MouseEvent) -> None:
        if replay := self.feed.replay:
            replay.go(round((event.get_content_offset_capture(self).x - 2) / (self._track_length - 1) * replay.last))
