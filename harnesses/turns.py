"""What passes between a session and its harness."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Content = str | list[dict[str, Any]]
"""Text, or OpenAI-style content parts (`text` and `image_url`)."""


def text_of(content: Content) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] if part.get("type") == "text" else "[image]" for part in content)


def parts_of(content: Content) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def estimate_tokens(content: Content) -> int:
    return 1 + len(text_of(content)) // 4


@dataclass(frozen=True, slots=True)
class Usage:
    """What one turn used, over all its model requests. `input_tokens` includes `cached_tokens`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = None
    context_tokens: int = 0
    """The size of the whole conversation after this turn."""


@dataclass(frozen=True, slots=True)
class Turn:
    """One finished exchange. Turns never change, so forks share them."""

    prompt: Content
    reply: str
    usage: Usage = Usage()
    truncated: bool = False
    """The token limit cut the reply off."""
    anchor: Mapping[str, Any] = field(default_factory=dict)
    """JSON that lets the harness find its native history up to this turn. It holds no absolute path or key."""


@dataclass(frozen=True, slots=True)
class Delta:
    """A piece of a turn in progress, for display only. `tool` and `retry` are one whole line each."""

    kind: Literal["text", "thinking", "tool", "retry"]
    text: str


@dataclass(frozen=True, slots=True)
class Watch:
    """How a caller follows a turn, and ends it early, from another thread."""

    on_delta: Callable[[Delta], None] = lambda delta: None
    cancelled: threading.Event = field(default_factory=threading.Event)
