"""Steering. Any viewer adds a command to the journal, and the engine answers with `CommandAnswered`."""

from gepa_tui.journal.events import Components, Record


class Command(Record, frozen=True, tag=True, tag_field="command"):
    pass


class Pause(Command, frozen=True):
    pass


class Continue(Command, frozen=True):
    pass


class Step(Command, frozen=True):
    """Go on until the next proposal ends, then pause."""


class Stop(Command, frozen=True):
    """End now. Open proposals stay open for `resume`."""


class Finish(Command, frozen=True):
    """End the search, and score the best candidate on the held-out split."""


class Fork(Command, frozen=True):
    session: str
    turn: int | None = None
    """How many turns to keep, inherited ones included. None keeps all."""
    hint: str = ""


class Reset(Command, frozen=True):
    session: str
    notes: bool = True
    hint: str = ""


class Hint(Command, frozen=True):
    """An empty text clears every hint."""

    text: str
    lasting: bool = False


class Ask(Command, frozen=True):
    session: str
    question: str
    turn: int | None = None


class Edit(Command, frozen=True):
    candidate: int
    texts: Components


class Exclude(Command, frozen=True):
    candidate: int
    undo: bool = False


class Propose(Command, frozen=True):
    candidate: int
    hint: str = ""


class Cancel(Command, frozen=True):
    proposal: int


class Configure(Command, frozen=True):
    """Fields of `Settings`, as typed: `{"usd": "20", "minutes": "none", "metric_calls": "+500"}`."""

    changes: dict[str, str]


class SetNote(Command, frozen=True):
    text: str
