"""A harness turns a history and a prompt into the next turn. It keeps no conversation of its own."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harnesses.errors import SessionError
from harnesses.turns import Content, Turn, Watch

Billing = Literal["key", "subscription", "free", "unknown"]


@dataclass(frozen=True, slots=True)
class AgentProcess:
    pid: int
    state: str
    memory_bytes: int


class Harness(ABC):
    """Thread-safe: any number of sessions call `complete` at once."""

    name: str
    model: str | None = None
    reads_files: bool = False
    """Whether the model can search its workspace."""
    reports_cost: bool = False
    """Whether turns carry a cost even where `estimate_usd` has none."""
    billing: Billing = "unknown"

    def open(self, workspace: Path, store: Path) -> None:  # noqa: B027
        """Settle in a run's folders, and raise `SessionError` for a missing program or login. Spends nothing.

        `workspace` is all that the model may read. `store` keeps native transcripts, and may have moved since they
        were written. A harness that was never opened works in temporary folders.
        """

    @abstractmethod
    def complete(self, history: Sequence[Turn], content: Content, watch: Watch) -> Turn:
        """Take the turn after `history`, or raise `SessionError`. Retrying is the caller's job.

        The history may have been made by another harness, or its native record may be gone.
        """

    def estimate_usd(self, input_tokens: int, output_tokens: int) -> float | None:
        """What a turn of this size would cost, or None where no price is known."""
        return None

    def context_limit(self) -> int | None:
        return None

    def processes(self) -> list[AgentProcess]:
        return []

    def take_over(self, history: Sequence[Turn]) -> None:
        """Hand this terminal to the agent's own program, on a throw-away fork, until the user leaves it."""
        raise SessionError("setup", f"{self.name} has no interactive program to take over")

    def close(self) -> None:  # noqa: B027
        """End every process that this harness started."""
