"""Reflective optimisation of prompts and code. Names load on first use, so that the command line starts quickly."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gepa.strategies.proposal_sampling import (
        IndependentSampling,
        PxNSampling,
        SameParentSampling,
        SingleMutationSampling,
    )
    from gepa.strategies.proposal_selection import AllImprovements, BestImprovement, TopKImprovements

    from gepa_tui.bridge.api import optimize, optimize_anything
    from gepa_tui.errors import InputError, RunFailed
    from gepa_tui.reflection.manager import SessionManager, make_session_lm
    from gepa_tui.reflection.strategies import (
        AlwaysFork,
        AlwaysReset,
        BestScore,
        ParentLinked,
        RandomStrategy,
        RoundRobin,
        SessionContext,
        SessionRecord,
        SessionStrategy,
    )
    from harnesses import (
        ClaudeCodeSession,
        CodingAgent,
        LLMSession,
        NullSession,
        OpenCodeSession,
        Session,
        SessionCodec,
        SessionError,
    )

_HOMES = {
    "gepa.strategies.proposal_sampling": "IndependentSampling PxNSampling SameParentSampling SingleMutationSampling",
    "gepa.strategies.proposal_selection": "AllImprovements BestImprovement TopKImprovements",
    "gepa_tui.bridge.api": "optimize optimize_anything",
    "gepa_tui.errors": "InputError RunFailed",
    "gepa_tui.reflection.manager": "SessionManager make_session_lm",
    "gepa_tui.reflection.strategies": "AlwaysFork AlwaysReset BestScore ParentLinked RandomStrategy RoundRobin"
    " SessionContext SessionRecord SessionStrategy",
    "harnesses": "ClaudeCodeSession CodingAgent LLMSession NullSession OpenCodeSession Session SessionCodec"
    " SessionError",
}

__all__ = [
    "AllImprovements",
    "AlwaysFork",
    "AlwaysReset",
    "BestImprovement",
    "BestScore",
    "ClaudeCodeSession",
    "CodingAgent",
    "IndependentSampling",
    "InputError",
    "LLMSession",
    "NullSession",
    "OpenCodeSession",
    "ParentLinked",
    "PxNSampling",
    "RandomStrategy",
    "RoundRobin",
    "RunFailed",
    "SameParentSampling",
    "Session",
    "SessionCodec",
    "SessionContext",
    "SessionError",
    "SessionManager",
    "SessionRecord",
    "SessionStrategy",
    "SingleMutationSampling",
    "TopKImprovements",
    "make_session_lm",
    "optimize",
    "optimize_anything",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(importlib.import_module(home), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
