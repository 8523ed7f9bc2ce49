"""Scores example by example: one proposal's as a list, and every candidate's as a grid."""

from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType

from gepa_tui import display
from gepa_tui.journal.entities import Proposal
from gepa_tui.journal.events import RolloutStage
from gepa_tui.ui import wording
from gepa_tui.ui.feed import Feed, Subject
from gepa_tui.ui.pages.run import rollout_page, split_of
from gepa_tui.ui.text import Line, Paragraph, Span, fit
from gepa_tui.ui.widgets.rows import RowList

Rollout = tuple[RolloutStage, int]
_STAGES: dict[RolloutStage, str] = {"child": "batch", "val": "val", "test": "test"}
_LABEL = 16


class ExampleList(RowList[Rollout]):
    """Those that changed come first."""

    def __init__(self, feed: Feed) -> None:
        super().__init__("examples", "picker")
        self.feed = feed
        self._proposal: Proposal | None = None
        self._base: int | None = None
        self._before: dict[Rollout, float | None] = {}
        self._after: dict[Rollout, float | None] = {}
        self._read_for: object = None

    def sync(self, proposal: Proposal, base: int | None) -> None:
        state = (proposal, base, proposal.outcome or self.feed.revision, len(self.feed.view.held_out))
        if state != self._read_for:
            is_other = self._proposal is None or proposal.id != self._proposal.id
            self._read_for, self._proposal, self._base = state, proposal, base
            self._read(proposal, base)
            if is_other and self.keys:
                self.cursor, self.top = self.keys[0], 0
        self.redraw()

    def _read(self, proposal: Proposal, base: int | None) -> None:
        feed, view = self.feed, self.feed.view
        self._after = {(stage, at): score for stage in _STAGES for at, score in feed.scores(proposal, stage)}
        self._before = {("child", at): score for at, score in feed.scores(proposal, "parent")}
        if base is not None and view.candidates:
            other = view.candidates[base].proposal
            self._before |= {
                (stage, at): score for stage in list(_STAGES)[1:] for at, score in feed.scores(other, stage)
            }
        self.set_keys(sorted(self._after, key=lambda key: "▼▲· ".index(self._change(key)[0])))

    def _change(self, key: Rollout) -> Span:
        return wording.change(self.feed.view, self._before[key], self._after[key]) if key in self._before else (" ", "")

    def when_empty(self) -> str:
        return "It has not been evaluated."

    def header(self, width: int) -> Line:
        name = wording.name(self._proposal) if self._proposal else ""
        return [(f"{'example':<10}{'' if self._base is None else 'before':>7}{name:>8}    input", "muted")]

    def row(self, key: Rollout, width: int) -> Line:
        assert self._proposal
        view, (stage, position) = self.feed.view, key
        before = wording.score(view, self._before[key]) if key in self._before else ""
        text = self.feed.reader.example(split_of(self._proposal, stage), position)
        return [
            (f"{_STAGES[stage]:<5} {position:<4}{before:>7}", "muted"),
            (f"{wording.score(view, self._after[key]):>8} ", ""),
            self._change(key),
            ("  " + display.one_line(text, 200), "muted"),
        ]

    def preview(self) -> list[Paragraph]:
        if self._proposal is None or self.cursor is None or not self.keys:
            return []
        return rollout_page(self.feed, self._proposal, *self.cursor)


class ScoreGrid(RowList[int]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("h,left", "across(-1)"),
        Binding("l,right", "across(1)"),
        Binding("H,shift+left", "across(-20)"),
        Binding("L,shift+right", "across(20)"),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__("grid", "picker")
        self.feed = feed
        self.column = 0
        self._left = 0
        self._range: list[float] = []
        self._counted = 0
        self._selected: int | None = None

    def subject(self) -> Subject:
        return self.feed.subject_of(self.feed.view.candidates[self.cursor or 0].proposal.id if self.keys else None)

    def sync(self, selected: int | None) -> None:
        candidates = self.feed.view.candidates
        if len(candidates) != self._counted:
            fresh = {score for each in candidates[self._counted :] for score in each.scores if score is not None}
            scores = [*fresh, *self._range]
            self._range, self._counted = [min(scores), max(scores)] if scores else [], len(candidates)
            self.set_keys(list(range(len(candidates))))
        if selected != self._selected:
            self._selected = selected
            self.put_cursor(-1 if selected is None else selected)
        self.redraw()

    @property
    def _example_count(self) -> int:
        return self.feed.view.started.val_size if self.feed.view.started else 0

    @property
    def _cell_width(self) -> int:
        return 2 if self._example_count * 2 < self.size.width - _LABEL else 1

    def _columns(self) -> range:
        room = max(1, (self.size.width - _LABEL - 1) // self._cell_width)
        self._left = max(min(self._left, self.column), self.column - room + 1)
        return range(self._left, min(self._example_count, self._left + room))

    def action_across(self, columns: int) -> None:
        self.column = max(0, min(self.column + columns, self._example_count - 1))
        self.action_move(0)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        at = event.get_content_offset(self)
        if at is not None and (offset := (at.x - _LABEL) // self._cell_width) in range(len(self._columns())):
            self.column = self._left + offset

    def when_empty(self) -> str:
        return "The grid starts once the seed is scored."

    def header(self, width: int) -> Line:
        columns, ruler = self._columns(), ""
        for offset, example in enumerate(columns):
            if example % 10 == 0 and offset * self._cell_width < width - _LABEL - 6:
                ruler = ruler.ljust(offset * self._cell_width) + str(example)
        more = " ›" if columns.stop < self._example_count else ""
        return [
            *fit([("example".rjust(_LABEL - 2) + (" ‹" if columns.start else "  ") + ruler, "muted")], width - 2),
            (more, "muted"),
        ]

    def _cell(self, score: float | None) -> Span:
        if score is None:
            return "!", "bad"
        low, high = self._range
        share = (score - low) / (high - low) if high > low else float(score > 0)
        if share in (0, 1):
            return ("■", "good") if share else ("·", "bad")
        return str(max(1, min(9, round(share * 10)))), "good" if share > 0.66 else "warn"

    def legend(self) -> Line:
        if len(set(self._range)) < 2:
            return []
        worst, best = (wording.score(self.feed.view, score) for score in self._range)
        return [
            ("·", "bad"),
            (f" {worst}  ", "muted"),
            ("1-9", "warn"),
            (" between  ", "muted"),
            ("■", "good"),
            (f" {best}", "muted"),
        ]

    def row(self, key: int, width: int) -> Line:
        view = self.feed.view
        candidate = view.candidates[key]
        scores, gap = candidate.scores_by_example(), " " * (self._cell_width - 1)
        line = [
            wording.mark(view, candidate.proposal),
            *fit([(f" c{key:<5}{wording.val_score(view, candidate):>7}", "")], _LABEL - 1),
        ]
        for example in self._columns():
            glyph, style = self._cell(scores[example]) if example in scores else (" ", "")
            if example == self.column:
                style += " caret" if key == self.cursor else " linked"
            line += [(glyph, style), (gap, "")]
        return line

    def preview(self) -> list[Paragraph]:
        if not self.keys:
            return []
        return rollout_page(self.feed, self.feed.view.candidates[self.cursor or 0].proposal, "val", self.column)
