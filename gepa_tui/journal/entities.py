"""The things that a run view is made of."""

from dataclasses import dataclass, field

from gepa_tui.journal.events import (
    Actor,
    Components,
    Outcome,
    ProposalKind,
    Scores,
    SessionOpened,
    Stage,
    TurnFailed,
    TurnTaken,
)


@dataclass(slots=True, eq=False)
class Proposal:
    id: int
    kind: ProposalKind
    parents: list[int]
    by: Actor
    session: str | None
    hints: list[str]
    sources: list[int]
    started_at: float
    changed_at: float
    stage: Stage = "queued"
    round: int | None = None
    minibatch: list[int] = field(default_factory=list)
    components: list[str] | None = None
    """What the reflector was asked to rewrite."""
    turns: list[int] = field(default_factory=list)
    failure: TurnFailed | None = None
    """The error that it is waiting to retry."""
    cost_usd: float | None = None
    """Of its reflection."""
    texts: Components | None = None
    copied: list[str] = field(default_factory=list)
    before: Scores | None = None
    after: Scores | None = None
    outcome: Outcome | None = None
    reason: str = ""
    candidate: int | None = None

    @property
    def parent(self) -> int | None:
        return self.parents[0] if self.parents else None


@dataclass(slots=True, eq=False)
class Candidate:
    """Fully validated. `rank` is the mean that the search maximises; `RunView.shown` gives it in the user's units."""

    index: int
    proposal: Proposal
    components: Components
    scores: Scores
    examples: list[int] | None
    objectives: list[dict[str, float]] | None
    discovered_after_calls: int
    rank: float
    session: str | None
    """The session that made it, or the one that a reset put in its place."""
    calls: int
    usd: float
    seconds: float
    excluded: bool = False
    attempts: list[Proposal] = field(default_factory=list)
    """Every proposal made from it."""

    @property
    def parents(self) -> list[int]:
        return self.proposal.parents

    def scores_by_example(self) -> dict[int, float | None]:
        return dict(zip(self.examples or range(len(self.scores)), self.scores, strict=True))


@dataclass(slots=True, eq=False)
class SessionEntry:
    opened: SessionOpened
    own_turns: list[int] = field(default_factory=list)
    proposals: list[int] = field(default_factory=list)
    children: list[str] = field(default_factory=list)
    context_tokens: int = 0
    cost_usd: float | None = None
    """Of its own turns."""
    replaced_by: str | None = None
    question: str | None = None
    """Set on the throw-away fork of an `ask`. Its own turn is the answer."""
    dropped: str | None = None
    """Why the question got no answer."""

    @property
    def id(self) -> str:
        return self.opened.id

    @property
    def turn_count(self) -> int:
        return self.opened.inherited + len(self.own_turns)


@dataclass(slots=True)
class ReflectorTally:
    turns: int = 0
    proposals: int = 0
    accepted: int = 0
    folded: int = 0
    cost_usd: float | None = None


def add_cost(payer: Proposal | SessionEntry | ReflectorTally, turn: TurnTaken | TurnFailed) -> None:
    if turn.cost_usd or (isinstance(turn, TurnTaken) and turn.cost_usd is not None):
        payer.cost_usd = (payer.cost_usd or 0.0) + (turn.cost_usd or 0.0)
