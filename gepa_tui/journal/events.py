"""What the engine writes down. These names and fields are the stored format: see `FORMAT_VERSION`.

Scores are stored so that higher is better (a minimised score is negated), and None is a crash or a timeout.
Examples are named by their position in their split.
"""

from typing import Literal

from msgspec import Struct

FORMAT_VERSION = 1
SEED_PROPOSAL = 0

Components = dict[str, str]
Scores = list[float | None]
Actor = Literal["strategy", "user", "engine"]
ProposalKind = Literal["seed", "mutation", "merge", "fold", "edit"]
Stage = Literal["queued", "parent", "reflecting", "child", "waiting", "validating"]
Outcome = Literal["accepted", "rejected", "raced", "folded", "duplicate", "skipped", "failed", "cancelled"]
RolloutStage = Literal["parent", "child", "val", "test"]
Ending = Literal["finished", "stopped", "failed"]


class Record(Struct, omit_defaults=True, frozen=True, gc=False):
    pass


class Settings(Record, frozen=True):
    """What can change during a run. A limit of None is no limit."""

    metric_calls: int | None = None
    usd: float | None = None
    minutes: float | None = None
    proposals: int | None = None
    schedule: str = "rounds"
    session_strategy: str = "none"
    sampling: str = "1x1"
    """`PARENTSxMUTATIONS`, or the name of the user's own strategy."""
    selection: str = "all"
    """`all`, `best`, `topK`, or the name of the user's own strategy."""
    width: int | None = None
    """The pipeline's lanes. None leaves them to the schedule."""
    reflector: str | None = None
    """The one reflector that makes every proposal. None deals new sessions among the task's own."""


class SourceFile(Record, frozen=True):
    """Where a component came from, for `apply`."""

    path: str
    sha256: str
    marked_region: bool = False


class ReflectorInfo(Record, frozen=True):
    label: str
    harness: str
    model: str | None = None
    billing: str = "unknown"


class AgentSample(Record, frozen=True):
    reflector: str
    pid: int
    state: str
    memory_bytes: int


class Event(Record, frozen=True, tag=True, tag_field="event"):
    pass


class WorkerLaunched(Event, frozen=True):
    pid: int = 0


class WorkerRefused(Event, frozen=True):
    """The worker could not start. Nothing was spent, and the run is as it was."""

    reason: str


class RunStarted(Event, frozen=True):
    name: str
    seed: Components
    train_size: int
    val_size: int
    test_size: int
    fingerprint: dict[str, str]
    objective: str = ""
    minimise: bool = False
    sources: dict[str, SourceFile] = {}


class WorkerStarted(Event, frozen=True):
    pid: int
    declared: Settings
    """As the task or script states them, before any steering."""


class SettingsChanged(Event, frozen=True):
    settings: Settings
    reflectors: list[ReflectorInfo]


class Paused(Event, frozen=True):
    reason: str
    by: Actor
    until: float | None = None
    """When the run goes on by itself, in seconds since the epoch."""


class Continued(Event, frozen=True):
    pass


class RunEnded(Event, frozen=True):
    status: Ending
    reason: str


class ScriptExited(Event, frozen=True):
    code: int


class Metered(Event, frozen=True):
    """Totals so far. `calls` includes calls in flight, and `usd` includes `estimated_usd`."""

    calls: int = 0
    calls_in_flight: int = 0
    interrupted_calls: int = 0
    usd: float = 0.0
    reserved_usd: float = 0.0
    estimated_usd: float = 0.0
    evaluation_usd: float = 0.0
    priced_calls: int = 0
    priced_turns: int = 0
    unpriced_turns: int = 0
    tokens: int = 0
    seconds: float = 0.0
    agents: list[AgentSample] = []


class Noticed(Event, frozen=True):
    text: str
    level: Literal["info", "warning"] = "warning"


class ProposalStarted(Event, frozen=True):
    id: int
    kind: ProposalKind
    parents: list[int]
    by: Actor = "strategy"
    session: str | None = None
    hint: str = ""
    sources: list[int] = []


class ProposalSampled(Event, frozen=True):
    id: int
    round: int
    minibatch: list[int]
    """Training examples; validation examples for a merge."""


class ProposalAdvanced(Event, frozen=True):
    id: int
    stage: Stage


class ReflectionPlanned(Event, frozen=True):
    id: int
    session: str | None
    components: list[str]
    hints: list[str] = []


class ProposalDrafted(Event, frozen=True):
    id: int
    texts: Components
    """The components that differ from the first parent's."""
    copied: list[str] = []
    """Passages that repeat a training row."""


class ProposalScored(Event, frozen=True):
    id: int
    before: Scores
    after: Scores


class ProposalFinished(Event, frozen=True):
    id: int
    outcome: Outcome
    reason: str


class CandidateAdded(Event, frozen=True):
    index: int
    proposal: int
    scores: Scores
    discovered_after_calls: int
    examples: list[int] | None = None
    """What `scores` are for, where that is not the whole validation split in order."""
    objectives: list[dict[str, float]] | None = None


class FrontChanged(Event, frozen=True):
    front: list[int]


class CandidateExcluded(Event, frozen=True):
    index: int
    excluded: bool


class FailureScoreSet(Event, frozen=True):
    """Scores have gone negative, so a crash now counts as this instead of 0."""

    score: float


class HeldOutScored(Event, frozen=True):
    candidate: int
    scores: Scores


class SessionOpened(Event, frozen=True):
    id: str
    origin: Literal["new", "fork", "reset"]
    by: Actor
    reflector: str
    harness: str
    parent: str | None = None
    inherited: int = 0
    """How many of the parent's turns it starts with."""
    notes: bool = True
    replaces_parent: bool = False
    reason: str = ""


class TurnTaken(Event, frozen=True):
    id: int
    session: str
    proposal: int | None
    """None for the answer to a question."""
    seconds: float
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    context_tokens: int = 0
    cost_usd: float | None = None


class TurnFailed(Event, frozen=True):
    session: str
    proposal: int | None
    error: str
    cost_usd: float = 0.0
    retry_at: float | None = None


class QuestionAsked(Event, frozen=True):
    session: str
    """The throw-away fork, whose own turn is the answer."""
    question: str


class QuestionDropped(Event, frozen=True):
    session: str
    reason: str


class HintGiven(Event, frozen=True):
    """An empty hint clears them all."""

    text: str
    lasting: bool = False


class NoteChanged(Event, frozen=True):
    text: str
    appended: bool = False


class CommandAnswered(Event, frozen=True):
    command: int
    accepted: bool
    message: str
    session: str | None = None
    """The session that the command made, if it made one."""
