"""The one vocabulary of failures for every harness."""

from typing import Any, Literal

from harnesses.turns import Usage

FailureKind = Literal[
    "setup",  # a missing program, an unknown model, a malformed request: trying again cannot help
    "auth",
    "rate_limit",
    "quota",  # a subscription's limit, which lifts after `retry_after`
    "unavailable",  # 5xx, a refused connection, a broken stream, an agent that died
    "timeout",
    "context",  # the conversation no longer fits the model
    "runaway",  # the turn passed its step, output or dollar cap
    "refused",  # the model declined this prompt
    "cancelled",
]


class SessionError(RuntimeError):
    """A turn failed and left its session as it was.

    `usage` is what the failed turn is known to have cost: `Usage(cost_usd=0.0)` where the provider turned the request
    away, and None where it may have been billed an amount that nobody reported.
    """

    def __init__(
        self, kind: FailureKind, message: str, retry_after: float | None = None, usage: Usage | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.usage = usage

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kind, str(self), self.retry_after, self.usage)
