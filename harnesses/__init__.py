"""Forkable conversations with language models and coding agents. Names are imported on first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harnesses.codec import PickleCodec as PickleCodec
    from harnesses.codec import SessionCodec as SessionCodec
    from harnesses.custom import CustomSessionHarness as CustomSessionHarness
    from harnesses.errors import SessionError as SessionError
    from harnesses.failures import classify as classify
    from harnesses.function import FunctionHarness as FunctionHarness
    from harnesses.harness import AgentProcess as AgentProcess
    from harnesses.harness import Harness as Harness
    from harnesses.lm import LiteLLM as LiteLLM
    from harnesses.prices import Price as Price
    from harnesses.registry import create_harness as create_harness
    from harnesses.session import Conversation as Conversation
    from harnesses.session import Session as Session
    from harnesses.sessions import ClaudeCodeSession as ClaudeCodeSession
    from harnesses.sessions import CodingAgent as CodingAgent
    from harnesses.sessions import LLMSession as LLMSession
    from harnesses.sessions import NullSession as NullSession
    from harnesses.sessions import OpenCodeSession as OpenCodeSession
    from harnesses.sessions import as_conversation as as_conversation
    from harnesses.turns import Content as Content
    from harnesses.turns import Delta as Delta
    from harnesses.turns import Turn as Turn
    from harnesses.turns import Usage as Usage
    from harnesses.turns import Watch as Watch

_EXPORTS = {
    "codec": ("PickleCodec", "SessionCodec"),
    "custom": ("CustomSessionHarness",),
    "errors": ("SessionError",),
    "failures": ("classify",),
    "function": ("FunctionHarness",),
    "harness": ("AgentProcess", "Harness"),
    "lm": ("LiteLLM",),
    "prices": ("Price",),
    "registry": ("create_harness",),
    "session": ("Conversation", "Session"),
    "sessions": ("ClaudeCodeSession", "CodingAgent", "LLMSession", "NullSession", "OpenCodeSession", "as_conversation"),
    "turns": ("Content", "Delta", "Turn", "Usage", "Watch"),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(importlib.import_module(f"harnesses.{module}"), name)
    raise AttributeError(f"module 'harnesses' has no attribute {name!r}")
