"""What a script sees and what it answers, the same for both protocols."""

import threading
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict


@dataclass(frozen=True)
class Reply:
    text: str = ""
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] | list[ToolCall] = ()
    truncated: bool = False
    refused: bool = False
    cached_tokens: int = 0
    status: int = 200
    """Anything else is an error response, with `text` as its message."""
    retry_after: float | None = None
    headers: dict = field(default_factory=dict)
    delay: float = 0
    gate: threading.Event | None = None
    """Nothing is sent until this is set."""
    midway: threading.Event | None = None
    """A stream waits for this after its first piece of text."""
    fault: Literal["stall", "break", "unfinished", "flood"] | None = None
    """After its first piece of text the reply goes silent, drops the connection, ends politely, or never ends."""

    @property
    def ending(self):
        if self.refused:
            return "refused"
        return "truncated" if self.truncated else "tools" if self.tool_calls else "done"


@dataclass(frozen=True)
class Charge:
    model: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    usd: float


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text(content):
    return "\n".join(block["text"] for block in _blocks(content) if block["type"] == "text")


@dataclass(frozen=True)
class Request:
    protocol: Literal["anthropic", "openai"]
    body: dict = field(repr=False)
    headers: dict = field(repr=False)
    size: int

    @property
    def model(self):
        return self.body["model"]

    @property
    def streaming(self):
        return bool(self.body.get("stream"))

    @property
    def system(self):
        inline = [_text(m["content"]) for m in self.body["messages"] if m["role"] in ("system", "developer")]
        return "\n".join(filter(None, [_text(self.body.get("system")), *inline]))

    @property
    def messages(self):
        """(role, text) for each user and assistant message that has text."""
        spoken = [(m["role"], _text(m.get("content"))) for m in self.body["messages"]]
        return [(role, text) for role, text in spoken if text and role in ("user", "assistant")]

    @property
    def prompt(self):
        """The last thing that the user said."""
        return next((text for role, text in reversed(self.messages) if role == "user"), "")

    @property
    def text(self):
        """The whole conversation, without the system prompt and tool results."""
        return "\n".join(text for _, text in self.messages)

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools") or []]

    @property
    def tool_results(self):
        """The results that answer the model's latest message."""
        results = []
        for message in self.body["messages"]:
            if message["role"] == "assistant":
                results = []
            elif message["role"] == "tool":
                results.append(_text(message["content"]))
            else:
                results += [_text(b.get("content")) for b in _blocks(message["content"]) if b["type"] == "tool_result"]
        return results

    @property
    def images(self):
        """The base64 data or address of each image."""
        blocks = [block for message in self.body["messages"] for block in _blocks(message.get("content"))]
        return [b["source"].get("data") or b["source"]["url"] for b in blocks if b["type"] == "image"] + [
            b["image_url"]["url"].rpartition("base64,")[2] for b in blocks if b["type"] == "image_url"
        ]
