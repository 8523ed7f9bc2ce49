"""The reflectors that share a run."""

import itertools
from dataclasses import dataclass, field

from gepa_tui.engine.budget import Estimate
from gepa_tui.engine.control import Control
from gepa_tui.engine.throttle import Throttle
from gepa_tui.errors import InputError
from gepa_tui.journal.events import AgentSample, ReflectorInfo
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.view import RunView
from harnesses import create_harness
from harnesses.errors import SessionError
from harnesses.harness import Harness
from harnesses.session import Conversation

_TYPICAL_INPUT = 3_000
_TYPICAL_OUTPUT = 1_000


@dataclass(eq=False)
class Reflector:
    label: str
    prototype: Conversation
    throttle: Throttle
    turn_usd: Estimate = field(default_factory=Estimate)
    surprise: Estimate = field(default_factory=Estimate)
    """Real cost over list price. Tool calls, thinking and prompt caches all move it."""

    @property
    def harness(self) -> Harness:
        return self.prototype.harness

    def list_price(self, input_tokens: int) -> float | None:
        return self.harness.estimate_usd(input_tokens, _TYPICAL_OUTPUT)

    def estimate_usd(self, input_tokens: int | None = None) -> float:
        if input_tokens is not None and self.surprise.count:
            return (self.list_price(input_tokens) or 0.0) * self.surprise.value
        return self.turn_usd.value if self.turn_usd.count else self.list_price(input_tokens or _TYPICAL_INPUT) or 0.0

    def learn(self, input_tokens: int, cost_usd: float) -> None:
        self.turn_usd.add(cost_usd)
        if listed := self.list_price(input_tokens):
            self.surprise.add(cost_usd / listed)


def label_of(harness: Harness) -> str:
    return f"{harness.name}:{harness.model}" if harness.model else harness.name


def open_harness(harness: Harness, folder: RunFolder) -> None:
    for path in (folder.workspace, folder.agents):
        path.mkdir(mode=0o700, exist_ok=True)
    try:
        harness.open(folder.workspace, folder.agents)
    except SessionError as error:
        raise InputError(str(error)) from error


def require_price(harness: Harness) -> None:
    # Where each turn reports its cost, a cap holds even if no price can be looked up beforehand.
    if not harness.reports_cost and harness.estimate_usd(1, 1) is None:
        raise InputError(
            f"A dollar cap cannot be enforced, because the price of {label_of(harness)} is unknown. Give the reflector"
            " `price = { input = ..., output = ... }` in dollars per million tokens, or use another limit."
        )


def session_named(label: str, folder: RunFolder) -> Conversation:
    """From `HARNESS[:MODEL]`. Blocks while the harness opens."""
    name, _, model = label.partition(":")
    try:
        harness = create_harness(name, model or None)
    except ValueError as error:
        raise InputError(str(error)) from error
    open_harness(harness, folder)
    return Conversation(harness)


class Reflectors:
    def __init__(self, prototypes: list[Conversation], view: RunView, control: Control) -> None:
        self._view, self._control = view, control
        self.by_label: dict[str, Reflector] = {}
        self._declared = [self.add(prototype) for prototype in prototypes]
        self._dealt = sum(entry.opened.origin == "new" for entry in view.sessions.values())

    def add(self, prototype: Conversation, label: str | None = None) -> Reflector:
        stem = label or label_of(prototype.harness)
        labels = itertools.chain([stem], (f"{stem} #{number}" for number in itertools.count(2)))
        label = next(each for each in labels if each not in self.by_label)
        reflector = self.by_label[label] = Reflector(label, prototype, Throttle(f"Reflector {label}", self._control))
        if (tally := self._view.tallies.get(label)) and tally.cost_usd is not None and tally.turns:
            reflector.turn_usd = Estimate(tally.cost_usd, tally.turns)
        return reflector

    @property
    def chosen(self) -> Reflector | None:
        return self.by_label.get(self._view.settings.reflector or "")

    @property
    def active(self) -> list[Reflector]:
        return [self.chosen] if self.chosen else self._declared

    def deal(self) -> Reflector:
        self._dealt += 1
        return self.active[(self._dealt - 1) % len(self.active)]

    def of(self, session: Conversation) -> Reflector:
        """A strategy may bring a session of its own making, which then counts as one more reflector."""
        known = next((each for each in self.by_label.values() if each.harness is session.harness), None)
        known = known or self.by_label.get(label_of(session.harness))
        return known or self.add(Conversation(session.harness))

    def estimate_usd(self) -> float:
        return max((reflector.estimate_usd() for reflector in self.active), default=0.0)

    def describe(self) -> list[ReflectorInfo]:
        return [
            ReflectorInfo(label, each.harness.name, each.harness.model, each.harness.billing)
            for label, each in self.by_label.items()
        ]

    def processes(self) -> list[AgentSample]:
        return [
            AgentSample(label, process.pid, process.state, process.memory_bytes)
            for label, each in list(self.by_label.items())
            for process in each.harness.processes()
        ]
