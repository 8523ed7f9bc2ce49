"""A session's history, a row for each turn. A fork starts from the turn under the cursor."""

from gepa_tui import display
from gepa_tui.ui import wording
from gepa_tui.ui.feed import Feed, Subject
from gepa_tui.ui.text import Line, fit
from gepa_tui.ui.widgets.rows import RowList


def turn_result(feed: Feed, turn: int) -> Line:
    view = feed.view
    number = view.turns[turn].proposal
    if number is None:
        return [("the answer to your question", "user")]
    proposal = view.proposals[number]
    candidate = wording.candidate_of(view, proposal)
    result = (wording.val_score(view, candidate), "") if candidate else wording.state(feed, proposal)
    return [wording.mark(view, proposal), (f" c{proposal.parent} → {wording.name(proposal)} ", ""), result]


def turn_of(feed: Feed, subject: Subject) -> int | None:
    """The turn that was chosen, or else the last one taken for the subject's proposal."""
    history = feed.view.history(subject.session) if subject.session else []
    made = [place for place, turn in enumerate(history, 1) if feed.view.turns[turn].proposal == subject.proposal]
    return subject.turn or (made[-1] if made else len(history) or None)


class TurnList(RowList[int]):
    def __init__(self, feed: Feed) -> None:
        super().__init__("turns", "picker")
        self.feed = feed
        self._subject = Subject()
        self._history: list[int] = []

    def subject(self) -> Subject:
        if self.cursor is None or not self.keys:
            return self._subject
        return Subject(
            self.feed.view.turns[self._history[self.cursor - 1]].proposal, self._subject.session, self.cursor
        )

    def sync(self, subject: Subject) -> None:
        history = self.feed.view.history(subject.session) if subject.session else []
        if history != self._history:
            self._history = history
            self.set_keys(list(range(1, len(history) + 1)))
        if subject != self._subject:
            self._subject = subject
            self.put_cursor(turn_of(self.feed, subject) or 0)
        self.redraw()

    def header(self, width: int) -> Line:
        return [(f"turn  {'in':<7}{'made':<30}{'ctx':>6}{'time':>7}{'cost':>10}", "muted")]

    def row(self, key: int, width: int) -> Line:
        turn = self.feed.view.turns[self._history[key - 1]]
        context = wording.tokens(turn.context_tokens) if turn.context_tokens else "-"
        figures = f"{context:>6}{display.duration(turn.seconds):>7}{display.dollars(turn.cost_usd):>10}"
        return [
            (f"{key:>4}  ", ""),
            (f"{turn.session:<7}", "muted"),
            *fit(turn_result(self.feed, turn.id), 30),
            (figures, "muted"),
        ]
