"""The step that turns feedback into new text."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from gepa_tui.evaluation.evaluator import ReflectiveDataset
from gepa_tui.evaluation.threads import Threads
from harnesses.session import Conversation
from harnesses.turns import Content, Turn


class BadReply(ValueError):
    """The reflection gave nothing to evaluate. Its proposal fails with this reason."""


class Dialogue(Protocol):
    """A proposal's line to its session. Turns are budgeted, streamed, retried and journalled, and replayed on resume.

    Its methods belong to the engine's loop.
    """

    @property
    def session(self) -> Conversation: ...

    async def ask(self, content: Content, *, follow_up: bool = False) -> Turn:
        """The first question carries the hints, notes and memory. A stateless run forgets all but for a `follow_up`."""

    def select(self, parent_candidate_idx: int | None) -> Conversation:
        """Ask the strategy again, and move the proposal to the session that it gives."""


@dataclass(frozen=True)
class Sibling:
    """An edit that passed its minibatch, and is to be folded into the leader."""

    before: dict[str, str]
    after: dict[str, str]
    evidence: str


@dataclass(frozen=True)
class Reflection:
    candidate: dict[str, str]
    dataset: ReflectiveDataset
    components: list[str]
    dialogue: Dialogue | None
    threads: Threads
    trace_file: str | None = None
    """Where in its workspace an agent finds the feedback unclipped."""


@dataclass
class Draft:
    texts: dict[str, str]
    prompts: dict[str, Any] = field(default_factory=dict)
    replies: dict[str, str] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)


class Proposer(ABC):
    can_fold: bool = False
    takes_notes: bool = False
    """Whether a `<note>` in a reply is safe to ask for: another parser would take it for part of the text."""

    @abstractmethod
    async def propose(self, reflection: Reflection) -> Draft:
        """Under `rounds`, a round's calls all begin in one pass of the loop. An exception fails the proposal."""

    async def fold(self, leader: dict[str, str], siblings: Sequence[Sibling], dialogue: Dialogue) -> Draft:
        raise BadReply("This proposer cannot combine edits.")

    def save(self) -> Any:
        """State that a resumed run needs. It is pickled."""
        return None

    def restore(self, state: Any) -> None:  # noqa: B027
        pass
