"""The models that gepa's users pass, as harnesses."""

from collections.abc import Mapping, Sequence
from typing import Any

from gepa.lm import LM, TrackingLM

from gepa_tui import keys
from gepa_tui.errors import InputError
from gepa_tui.reflection.manager import SessionLM
from harnesses.lm import LiteLLM, Messages
from harnesses.redaction import secrets_in
from harnesses.session import Conversation
from harnesses.sessions import as_conversation
from harnesses.turns import Content, Turn, Watch


class GepaModel(LiteLLM):
    """Calls what a `gepa.lm.LM` describes, and keeps that object's totals. `price` may stand among its keywords."""

    def __init__(self, lm: LM, more: Mapping[str, Any] | None = None) -> None:
        params = lm.completion_kwargs | dict(more or {})
        keys.remember(*secrets_in(params))
        own = {name: params.pop(name) for name in ("api_base", "price", "timeout") if params.get(name) is not None}
        if "base_url" in params:
            own["api_base"] = params.pop("base_url")
        super().__init__(lm.model, params=params, **own)
        self._lm = lm

    def complete(self, history: Sequence[Turn], content: Content, watch: Watch) -> Turn:
        return self._counted(super().complete(history, content, watch))

    def chat(self, messages: Messages) -> Turn:
        return self._counted(super().chat(messages))

    def _counted(self, turn: Turn) -> Turn:
        with self._lm._cost_lock:
            self._lm._total_cost += turn.usage.cost_usd or 0.0
            self._lm._total_tokens_in += turn.usage.input_tokens
            self._lm._total_tokens_out += turn.usage.output_tokens
        return turn


def listed(reflection_lm: Any) -> list[Any]:
    return (
        list(reflection_lm)
        if isinstance(reflection_lm, list | tuple)
        else [reflection_lm] * (reflection_lm is not None)
    )


def as_reflector(model: Any, keywords: Mapping[str, Any] | None, forks_sessions: bool) -> Conversation:
    if isinstance(model, str):
        model = LM(model, **(keywords or {}))
    if type(model) is LM:
        return Conversation(GepaModel(model))
    if isinstance(model, TrackingLM):  # Its total_cost is always 0, which would pass for free.
        return as_reflector(model._fn, keywords, forks_sessions)
    if isinstance(model, SessionLM) and forks_sessions:
        model = model.session
    try:
        return as_conversation(model)
    except (TypeError, ValueError) as error:
        raise InputError(f"reflection_lm: {error}.") from error
