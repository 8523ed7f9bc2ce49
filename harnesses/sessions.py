"""The session types, and turning whatever a user passes as a reflector into one."""

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from harnesses.custom import CustomSessionHarness
from harnesses.failures import NOTHING_BILLED
from harnesses.function import FunctionHarness
from harnesses.harness import Harness
from harnesses.prices import PriceLike
from harnesses.registry import create_harness
from harnesses.session import Conversation, Session
from harnesses.turns import Content, Turn, Watch

_SESSION_MEMBERS = ("send", "fork", "reset", "session_id", "history")


class LLMSession(Conversation):
    """A conversation with a model that litellm knows by name, or with a callable `api_call(messages) -> str`."""

    def __init__(
        self,
        model: str | Callable[[Any], Any] | None = None,
        *,
        api_call: Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> None:
        if isinstance(model, str) and api_call is None:
            super().__init__(create_harness("lm", model, **options))
        elif callable(function := api_call or model):
            name = model if isinstance(model, str) else None
            super().__init__(FunctionHarness(function, model=name, always_messages=True, **options))
        else:
            raise TypeError("LLMSession needs a model name or a callable api_call")


class _Silence(Harness):
    name = "null"
    billing = "free"
    reports_cost = True

    def complete(self, history: Sequence[Turn], content: Content, watch: Watch) -> Turn:
        return Turn(content, "", NOTHING_BILLED)

    def estimate_usd(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0


class NullSession(Conversation):
    """Answers every prompt with nothing, and calls no model."""

    def __init__(self) -> None:
        super().__init__(_Silence())


class ClaudeCodeSession(Conversation):
    """Takes the options of `CodingAgent`."""

    def __init__(self, model: str | None = None, **options: Any) -> None:
        super().__init__(create_harness("claude_code", model, **options))


class OpenCodeSession(Conversation):
    """Takes the options of `CodingAgent`."""

    def __init__(self, model: str | None = None, **options: Any) -> None:
        super().__init__(create_harness("opencode", model, **options))


_AGENT_SESSIONS = {"claude_code": ClaudeCodeSession, "opencode": OpenCodeSession}


@dataclass(frozen=True)
class CodingAgent:
    """A read-only coding agent, to pass wherever a reflection model goes. The limits apply to each turn."""

    harness: str = "claude_code"
    model: str | None = None
    system_prompt: str | None = None
    timeout: float | None = None
    max_budget_usd: float | None = None
    max_steps: int | None = None
    max_processes: int | None = None
    api_base: str | None = None
    params: dict[str, Any] | None = None
    price: PriceLike | None = None

    def __post_init__(self) -> None:
        if self.harness not in _AGENT_SESSIONS:
            raise ValueError(f"There is no coding agent called {self.harness!r}: choose {' or '.join(_AGENT_SESSIONS)}")
        self._new_session()

    def create_session(self) -> Conversation:
        """An empty session. All the sessions of one agent share its pool of processes."""
        session = copy.copy(self._first_session)
        Conversation.__init__(session, session.harness)
        return session

    @functools.cached_property
    def _first_session(self) -> Conversation:
        return self._new_session()

    def _new_session(self) -> Conversation:
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        session: Conversation = _AGENT_SESSIONS[options.pop("harness")](**options)
        return session


def as_conversation(reflector: object) -> Conversation:
    if isinstance(reflector, Conversation):
        return reflector
    if isinstance(reflector, CodingAgent):
        # A harness of its own, since a run settles it in the run's folders and closes it.
        return reflector._new_session()
    if isinstance(reflector, Harness):
        return Conversation(reflector)
    if isinstance(reflector, str):
        return LLMSession(reflector)
    if isinstance(reflector, type):
        raise TypeError(f"A reflector must be an object, not the class {reflector.__name__}: call it first")
    if isinstance(reflector, Session):
        harness = CustomSessionHarness(reflector)
        return Conversation(harness, harness.begin())
    if callable(reflector):
        return Conversation(FunctionHarness(reflector))
    missing = [member for member in _SESSION_MEMBERS if not hasattr(reflector, member)]
    lacks = f" (it lacks {', '.join(missing)})" if len(missing) < len(_SESSION_MEMBERS) else ""
    raise TypeError(
        "A reflector is a model name, a callable, a CodingAgent, a Harness or a Session, "
        f"not {type(reflector).__name__}{lacks}"
    )
