"""The events of one OpenCode session, folded into one turn."""

import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

from harnesses.agent import tool_line, worth_waiting
from harnesses.errors import FailureKind, SessionError
from harnesses.failures import kind_of_status, retry_after_in
from harnesses.prices import Price
from harnesses.records import Entries
from harnesses.turns import Delta, Usage

_KINDS: dict[str, FailureKind] = {
    "ProviderAuthError": "auth",
    "ContextOverflowError": "context",
    "ContentFilterError": "refused",
    "MessageAbortedError": "cancelled",
}
# A notice of a retry has the provider's words but not its status code.
_USAGE_LIMIT = re.compile(r"usage.?limit", re.IGNORECASE)
_RATE_LIMIT = re.compile(r"rate.?limit|too many requests|quota|exhausted|\b429\b", re.IGNORECASE)
_LONGEST_OWN_FIRST_WAIT = 3.0


class OpenCodeStream:
    """OpenCode enforces no cap on steps or dollars itself. `price` is used only if it is the user's own."""

    def __init__(self, max_steps: int, max_usd: float | None, price: Price | None, reports_cost: bool) -> None:
        self.finished = False
        self._max_steps, self._max_usd, self._price, self._reports_cost = max_steps, max_usd, price, reports_cost
        self._messages: dict[str, dict[str, Any]] = {}
        self._parts: dict[str, dict[str, Any]] = {}
        self._steps: dict[str, dict[str, Any]] = {}
        self._abandoned: set[str] = set()
        self._in_flight: set[str] = set()
        self._shown: set[str] = set()
        self._prompt_events: list[Mapping[str, Any]] | None = []

    def feed(self, event: Mapping[str, Any]) -> Iterator[Delta]:
        """A fork reports each message that it copies. Ours begins at the last prompt before the session gets busy."""
        if self._prompt_events is None or event.get("type") == "session.error":
            yield from self._fold(event)
            return
        match event.get("properties"):
            case {"info": {"role": "user"}}:
                self._prompt_events = [event]
            case {"status": {"type": "busy"}}:
                held, self._prompt_events = self._prompt_events, None
                for earlier in held:
                    yield from self._fold(earlier)
            case _:
                self._prompt_events.append(event)

    def _fold(self, event: Mapping[str, Any]) -> Iterator[Delta]:
        match event.get("type"), event.get("properties"):
            case "message.updated", {"info": {"id": str(message), "role": str()} as info}:
                self._messages[message] = dict(info)
            case "message.part.updated", {"part": {"id": str(), "messageID": str(), "type": str()} as part}:
                yield from self._part(dict(part))
            case "message.part.delta", {"partID": str(part), "field": "text", "delta": str(text)}:
                yield Delta("thinking" if self._parts.get(part, {}).get("type") == "reasoning" else "text", text)
            case "session.status", {
                "status": {"type": "retry", "attempt": int(attempt), "next": int(ms) | float(ms)} as status
            }:
                yield self._retry(attempt, max(0.0, ms / 1000 - time.time()), status)
            case "session.error", {"error": {"name": str(name), "data": dict(details)}}:
                raise self._failure(name, details)
            case "session.idle", _:
                if not self._steps or self._in_flight:
                    raise SessionError("unavailable", "OpenCode ended the turn without a reply")
                self.finished = True

    @property
    def entries(self) -> Entries:
        parts = [part for part in self._parts.values() if part["id"] not in self._abandoned]
        return [
            {"info": info, "parts": [part for part in parts if part["messageID"] == message]}
            for message, info in self._messages.items()
        ]

    @property
    def retried_midway(self) -> bool:
        """Whether the live session holds half a reply that `entries` leaves out."""
        return bool(self._abandoned)

    @property
    def reply(self) -> str:
        said = [part for entry in self.entries if entry["info"]["role"] == "assistant" for part in entry["parts"]]
        return "\n\n".join(p["text"] for p in said if p["type"] == "text" and p.get("text") and not p.get("synthetic"))

    @property
    def truncated(self) -> bool:
        return [step["reason"] for step in self._steps.values()][-1:] == ["length"]

    @property
    def usage(self) -> Usage:
        counts = [step["tokens"] for step in self._steps.values()]
        inputs = [count["input"] + count["cache"]["read"] + count["cache"]["write"] for count in counts]
        outputs = [count["output"] + count["reasoning"] for count in counts]
        cached = sum(count["cache"]["read"] for count in counts)
        cost = float(sum(step["cost"] for step in self._steps.values())) if self._reports_cost or not counts else None
        if self._price:
            cost = self._price.usd(sum(inputs), sum(outputs), cached)
        return Usage(sum(inputs), sum(outputs), cached, cost, sum(inputs[-1:] + outputs[-1:]))

    def _part(self, part: dict[str, Any]) -> Iterator[Delta]:
        if self._in_flight or part["type"] == "step-start":
            self._in_flight.add(part["id"])
        self._parts[part["id"]] = part
        match part:
            case {"type": "tool", "tool": str(name), "state": {"status": status, "input": dict(arguments)}}:
                if status != "pending" and part["id"] not in self._shown:
                    self._shown.add(part["id"])
                    yield tool_line(name, arguments)
            case {"type": "step-finish", "reason": str(reason), "cost": _, "tokens": dict()}:
                self._step_finished(part, reason)

    def _step_finished(self, step: dict[str, Any], reason: str) -> None:
        # Left alone, OpenCode repeats such a request for ever, without a pause.
        if reason in ("unknown", "error"):
            raise SessionError("unavailable", "The reply's stream ended before the reply did")
        self._steps[step["id"]] = step
        self._in_flight.clear()
        if reason == "content-filter":
            raise SessionError("refused", "The model declined this prompt", usage=self.usage)
        if reason in ("stop", "length") and not self._called_tools(step["messageID"]):
            return
        if len(self._steps) >= self._max_steps:
            raise SessionError("runaway", f"The turn reached its cap of {self._max_steps} steps", usage=self.usage)
        if self._max_usd is not None and (self.usage.cost_usd or 0) >= self._max_usd:
            raise SessionError("runaway", f"The turn reached its cap of ${self._max_usd:g}", usage=self.usage)

    def _called_tools(self, message: str) -> bool:
        return any(part["type"] == "tool" and part["messageID"] == message for part in self._parts.values())

    def _retry(self, attempt: int, seconds: float, status: Mapping[str, Any]) -> Delta:
        message = f"OpenCode's request failed ({status.get('message')})"
        if worth_waiting(len(self._steps), attempt, seconds):
            self._abandoned |= self._in_flight
            self._in_flight.clear()
            return Delta("retry", f"{message}; trying again in {seconds:.1f} s")
        asked_for = seconds if seconds > _LONGEST_OWN_FIRST_WAIT else None
        if "action" in status or _USAGE_LIMIT.search(message):
            raise self._error("quota", message, asked_for)
        raise self._error("rate_limit" if _RATE_LIMIT.search(message) else "unavailable", message, asked_for)

    def _failure(self, name: str, details: Mapping[str, Any]) -> SessionError:
        message = str(details.get("message") or name)
        if isinstance(status := details.get("statusCode"), int) and name not in _KINDS:
            wait = retry_after_in(details.get("responseHeaders") or {})
            return self._error(kind_of_status(status, message), message, wait)
        return self._error(_KINDS.get(name, "setup" if "ModelNotFound" in message else "unavailable"), message, None)

    def _error(self, kind: FailureKind, message: str, retry_after: float | None) -> SessionError:
        return SessionError(kind, message, retry_after, None if self._in_flight else self.usage)
