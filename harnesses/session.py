"""Forkable conversations."""

import copy
import threading
import uuid
from collections.abc import Sequence
from typing import Any, Literal, Protocol, Self, runtime_checkable

from harnesses.harness import Harness
from harnesses.turns import Content, Turn, Watch

Origin = Literal["new", "fork", "reset"]


@runtime_checkable
class Session(Protocol):
    """`fork` and `reset` return a new session and leave this one untouched."""

    def send(self, content: str) -> str: ...

    def fork(self) -> "Session": ...

    def reset(self) -> "Session": ...

    @property
    def session_id(self) -> str: ...

    @property
    def history(self) -> list[dict[str, Any]]: ...


def as_messages(turns: Sequence[Turn]) -> list[dict[str, Any]]:
    return [
        {"role": role, "content": content}
        for turn in turns
        for role, content in (("user", turn.prompt), ("assistant", turn.reply))
    ]


def request_messages(system_prompt: str | None, history: Sequence[Turn], content: Content) -> list[dict[str, Any]]:
    system = [{"role": "system", "content": system_prompt}] if system_prompt else []
    # Anthropic refuses a conversation that holds an empty message.
    spoken = [{**message, "content": message["content"] or "(empty)"} for message in as_messages(history)]
    return [*system, *spoken, {"role": "user", "content": content}]


class Conversation:
    """The session behind every built-in type: a harness and a tuple of turns, so a fork is free and final."""

    def __init__(self, harness: Harness, turns: Sequence[Turn] = ()) -> None:
        self.harness = harness
        self._begin(turns, "new", None)

    def _begin(self, turns: Sequence[Turn], origin: Origin, parent: "Conversation | None") -> None:
        self.turns = tuple(turns)
        self.origin = origin
        self.parent = parent
        self.session_id = uuid.uuid4().hex
        self._one_turn_at_a_time = threading.Lock()

    @property
    def history(self) -> list[dict[str, Any]]:
        return as_messages(self.turns)

    def send(self, content: Content, watch: Watch | None = None) -> str:
        with self._one_turn_at_a_time:
            turn = self.harness.complete(self.turns, content, watch or Watch())
            self.turns += (turn,)
        return turn.reply

    def fork(self, turns: int | None = None) -> Self:
        """A new session with the first `turns` turns (default: all that have finished)."""
        return self._derive(self.turns[:turns], "fork")

    def reset(self) -> Self:
        return self._derive((), "reset")

    def _derive(self, turns: Sequence[Turn], origin: Origin) -> Self:
        child = copy.copy(self)
        child._begin(turns, origin, self)
        return child
