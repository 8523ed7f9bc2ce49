"""DSPy writes its own reflection prompts and reads the replies. Its calls become turns of the proposal's session."""

import copy
import dataclasses
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import dspy
from dspy import lm15
from dspy.clients.lm15_boundary import request_kwargs
from dspy.clients.requests import build_request
from dspy.teleprompt.gepa.instruction_proposal import InstructionProposer

from gepa_tui.bridge.binding import Line
from gepa_tui.bridge.dspy_evaluation import usage_of
from gepa_tui.bridge.proposers import Calling, UsersProposer, job_of
from gepa_tui.reflection.manager import as_one_turn
from gepa_tui.reflection.proposer import BadReply, Draft, Reflection
from harnesses.function import failure_in_user_code
from harnesses.harness import Harness
from harnesses.prices import listed_context_limit, listed_price
from harnesses.relay import Steps, relay
from harnesses.session import Conversation, request_messages
from harnesses.turns import Content, Delta, Turn, Watch

_asked: ContextVar[tuple[Content, Any, dict[str, Any]] | None] = ContextVar("asked", default=None)
"""A turn's content, with the request and the options that DSPy gave for it."""


class DspyModel(Harness):
    """The script's own `dspy.LM`. A turn with nothing before or added to it is the very request that DSPy made."""

    name = "dspy"

    def __init__(self, lm: Any) -> None:
        self._lm, self.model = lm, lm.model
        self._price = listed_price(lm.model)

    def complete(self, history: Sequence[Turn], content: Content, watch: Watch) -> Turn:
        return relay(lambda: self._steps(history, content), watch, None)

    def _steps(self, history: Sequence[Turn], content: Content) -> Steps:
        flattened, request, options = _asked.get() or (None, build_request(self._lm, "?"), {})
        if history or content != flattened:
            body = {"model": self.model, "messages": request_messages(None, history, content)}
            request = dataclasses.replace(request, system=None, messages=lm15.request_from_openai_chat(body).messages)
        try:
            response = self._lm(request, **options)
        except Exception as error:
            raise failure_in_user_code(error) from error
        yield Delta("text", response.text or "")
        yield Turn(content, response.text or "", usage_of(self._lm, response), response.finish_reason == "length")

    def estimate_usd(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._price.usd(input_tokens, output_tokens) if self._price else None

    def context_limit(self) -> int | None:
        return listed_context_limit(self._lm.model)


def _speaking_on(line: Line, lm: Any) -> Any:
    """A copy of `lm`, so that DSPy formats its requests for that model's abilities."""

    def call(self: Any, prompt: Any = None, **options: Any) -> Any:
        is_text = isinstance(prompt, str)
        request = build_request(lm, prompt, options) if is_text else prompt
        content = as_one_turn(request_kwargs(request, "chat")["messages"])
        _asked.set((content, request, {} if is_text else options))
        reply = line.ask(content).reply
        return (
            [reply] if is_text else lm15.Response(None, lm.model, lm15.Message.assistant(reply), "stop", lm15.Usage())
        )

    stand_in = copy.copy(lm)
    stand_in.__class__ = type(type(lm).__name__, (type(lm),), {"__call__": call})
    return stand_in


class DspyProposer(UsersProposer):
    def __init__(self, adapter: Any, replacement: Conversation | None, overlaps: bool) -> None:
        is_built_in = type(adapter.custom_instruction_proposer) is InstructionProposer
        super().__init__(Calling(concurrent=overlaps or (is_built_in and not adapter.custom_code_proposer)))
        self._adapter = adapter
        self._lm = dspy.BaseLM("reflector") if replacement else adapter.reflection_lm or dspy.settings.lm
        self.reflectors = [replacement] if replacement else [Conversation(DspyModel(self._lm))] if self._lm else []

    def write(self, reflection: Reflection, line: Line | None) -> Draft:
        if not reflection.dataset:
            raise BadReply(f"No example of the minibatch reached {', '.join(reflection.components)}.")
        adapter = copy.copy(self._adapter)
        if line:
            adapter.reflection_lm = _speaking_on(line, self._lm)
        try:
            return Draft(adapter.propose_new_texts(*job_of(reflection)))
        except dspy.utils.exceptions.AdapterParseError as error:
            raise BadReply(f"DSPy could not read the reply: {error.lm_response}") from error
