"""Claude Code's stream-json events, folded into one turn."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from harnesses.agent import TranscriptRejected, tool_line, worth_waiting
from harnesses.errors import FailureKind, SessionError
from harnesses.failures import NOTHING_BILLED, kind_of_status
from harnesses.turns import Delta, Usage

_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CAPS = ("error_max_turns", "error_max_budget_usd")
_LONGEST_OWN_FIRST_WAIT = 1.0


@dataclass
class _Step:
    """One reply of the model. A turn with tool calls has several."""

    texts: list[str] = field(default_factory=list)
    last_uuid: str | None = None
    stop_reason: str | None = None
    streaming: bool = False
    tokens: dict[str, int] = field(default_factory=dict)

    def count(self, usage: Any) -> None:
        if isinstance(usage, dict):
            self.tokens |= {name: count for name, count in usage.items() if isinstance(count, int) and count}


class ClaudeStream:
    def __init__(self) -> None:
        self.result: Mapping[str, Any] | None = None
        self.model: str | None = None
        self._steps: dict[str, _Step] = {}
        self._current = _Step()
        self._error_code: Any = None
        self._limit_resets_at: float | None = None

    def feed(self, event: Mapping[str, Any]) -> Iterator[Delta]:
        match event:
            case {"type": "stream_event", "event": dict(inner)}:
                yield from self._streamed(inner)
            case {"type": "assistant", "message": {"model": "<synthetic>"}}:
                self._error_code = event.get("error")
            case {"type": "assistant", "uuid": str(uuid), "message": {"id": str(message), "content": list(blocks)}}:
                yield from self._finished_blocks(self._steps.setdefault(message, _Step()), uuid, blocks)
            case {"type": "system", "subtype": "init", "model": str(model)}:
                self.model = model
            case {
                "type": "system",
                "subtype": "api_retry",
                "attempt": int(attempt),
                "retry_delay_ms": int(ms) | float(ms),
            }:
                yield self._retry(attempt, ms / 1000, event.get("error_status"), event.get("error"))
            case {"type": "system", "subtype": "model_fallback"}:
                yield Delta("retry", f"{self.model} is not available: Claude Code falls back to another model")
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int(when)}}:
                self._limit_resets_at = when
            case {"type": "result"}:
                self.result = event

    @property
    def reply(self) -> str:
        """`result` holds only the last piece of a reply that tool calls or the token limit divided."""
        reply, joint = "", ""
        for step in self._whole_steps:
            if step.texts:
                reply += joint + "".join(step.texts)
                joint = "" if step.stop_reason == "max_tokens" else "\n\n"
        return reply

    @property
    def last_uuid(self) -> str | None:
        return next((step.last_uuid for step in reversed(self._whole_steps) if step.last_uuid), None)

    @property
    def truncated(self) -> bool:
        return self._current.stop_reason in ("max_tokens", "model_context_window_exceeded")

    @property
    def context_limit(self) -> int | None:
        return next((use.get("contextWindow") for use in (self.result or {}).get("modelUsage", {}).values()), None)

    @property
    def usage(self) -> Usage:
        """The result's other totals can include turns from before the fork."""
        uses = (self.result or {}).get("model_usage_since_last_result", {}).values()

        def total(name: str) -> Any:
            return sum(use.get(name, 0) for use in uses)

        cached = total("cacheReadInputTokens")
        guessed = any(use.get("costBasis") == "unknown" for use in uses)
        return Usage(
            input_tokens=total("inputTokens") + total("cacheCreationInputTokens") + cached,
            output_tokens=total("outputTokens"),
            cached_tokens=cached,
            cost_usd=None if guessed or (self._steps and not uses) else float(total("costUSD")),
            context_tokens=sum(self._current.tokens.get(name, 0) for name in (*_INPUT_COUNTS, "output_tokens")),
        )

    def raise_for_failure(self, result: Mapping[str, Any]) -> None:
        if self._current.streaming and result.get("subtype") not in _CAPS:
            raise SessionError("unavailable", "The reply's stream ended before the reply did")
        # The dollar cap is checked after the last step too, when the whole reply is here and paid for.
        complete = result.get("subtype") == "error_max_budget_usd" and self._current.stop_reason == "end_turn"
        if not result.get("is_error") or complete or self._error_code == "max_output_tokens":
            return
        message = str(result.get("result") or "; ".join(map(str, result.get("errors", []))) or result.get("subtype"))
        if message.startswith(("No conversation found", "No message found", "Failed to resume")):
            raise TranscriptRejected
        if self._limit_resets_at is not None and result.get("api_error_status") == 429:
            raise SessionError("quota", message, max(0.0, self._limit_resets_at - time.time()), self.usage)
        raise SessionError(self._kind(result, message), message, usage=self.usage)

    @property
    def _whole_steps(self) -> list[_Step]:
        return [step for step in self._steps.values() if not step.streaming]

    def _kind(self, result: Mapping[str, Any], message: str) -> FailureKind:
        match result:
            case {"subtype": subtype} if subtype in _CAPS:
                return "runaway"
            case {"terminal_reason": "prompt_too_long" | "blocking_limit"}:
                return "context"
            case {"stop_reason": "refusal"}:
                return "refused"
            case {"api_error_status": int(status)}:
                return kind_of_status(status, message)
        return "auth" if self._error_code in ("authentication_failed", "billing_error") else "unavailable"

    def _streamed(self, event: Mapping[str, Any]) -> Iterator[Delta]:
        match event:
            case {"type": "message_start", "message": {"id": str(message)} as opening}:
                self._current = self._steps[message] = _Step(streaming=True)
                self._current.count(opening.get("usage"))
            case {"type": "message_delta", "delta": {"stop_reason": str(reason)}}:
                self._current.stop_reason, self._current.streaming = reason, False
                self._current.count(event.get("usage"))
            case {"delta": {"type": "text_delta", "text": str(text)}}:
                yield Delta("text", text)
            case {"delta": {"type": "thinking_delta", "thinking": str(text)}}:
                yield Delta("thinking", text)

    def _finished_blocks(self, step: _Step, uuid: str, blocks: list[Any]) -> Iterator[Delta]:
        step.last_uuid = uuid
        for block in blocks:
            match block:
                case {"type": "text", "text": str(text)}:
                    step.texts.append(text)
                case {"type": "tool_use", "name": str(name), "input": dict(arguments)}:
                    yield tool_line(name, arguments)

    def _retry(self, attempt: int, seconds: float, status: Any, cause: Any) -> Delta:
        message = f"Claude Code's request failed ({status or 'no answer'}: {cause})"
        if status == 401 or worth_waiting(len(self._whole_steps), attempt, seconds):
            return Delta("retry", f"{message}; trying again in {seconds:.1f} s")
        kind = kind_of_status(status, "") if isinstance(status, int) else "unavailable"
        asked_for = seconds if seconds >= _LONGEST_OWN_FIRST_WAIT else None
        raise SessionError(kind, message, asked_for, None if self._steps else NOTHING_BILLED)
