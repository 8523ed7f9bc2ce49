"""One call of the user's code, and how it ended. Threads, processes and Ray all make it through this."""

import inspect
import traceback
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gepa_tui import display
from gepa_tui.evaluation.capture import Capture
from harnesses.errors import SessionError
from harnesses.failures import classify

_THE_CANDIDATES_FAULT = ("context", "refused", "runaway")


class CandidateCrashed(Exception):
    """Raise this from an evaluator: the candidate gets no score, and the reflector is shown `feedback`."""

    def __init__(self, feedback: str | Mapping[str, Any]) -> None:
        super().__init__(feedback)
        self.side_info = {"error": feedback} if isinstance(feedback, str) else dict(feedback)


@dataclass(slots=True)
class Ending:
    value: Any = None
    error: Exception | None = None
    outage: SessionError | None = None
    traceback: str = ""
    captured: dict[str, str] = field(default_factory=dict)


def timed_out(seconds: float, captured: dict[str, str] | None = None) -> Ending:
    return Ending(error=CandidateCrashed(f"The evaluation timed out after {seconds:g} s."), captured=captured or {})


def outage_in(error: BaseException) -> SessionError | None:
    """The provider's failure behind `error`, unless it says something about the candidate."""
    failure = classify(error)
    return failure if failure and failure.kind not in _THE_CANDIDATES_FAULT else None


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


@dataclass(slots=True)
class Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    capture: Capture

    def begin(self) -> Ending | Awaitable[Any]:
        """An async function has only begun: give what it returned to `finish`."""
        try:
            with self.capture:
                value = self.function(*self.arguments, **self.keywords)
        except (Exception, SystemExit) as error:
            return self._failed(error)
        return value if hasattr(type(value), "__await__") else Ending(value, captured=self.capture.texts())

    async def finish(self, begun: Awaitable[Any]) -> Ending:
        try:
            with self.capture:
                value = await begun
        except (Exception, SystemExit) as error:
            return self._failed(error)
        return Ending(value, captured=self.capture.texts())

    def _failed(self, error: Exception | SystemExit) -> Ending:
        frames = error.__traceback__ and error.__traceback__.tb_next
        text = display.clip("".join(traceback.format_exception(type(error), error, frames)), 20_000)
        if isinstance(error, SystemExit | StopIteration):
            error = RuntimeError(f"The evaluator raised {error!r}.")
        outage = outage_in(error)
        if isinstance(error, SessionError) and not outage:  # The engine would take it for an outage all the same.
            error = CandidateCrashed(str(error))
        return Ending(None, error, outage, text, self.capture.texts())
