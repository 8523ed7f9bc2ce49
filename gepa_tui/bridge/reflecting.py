"""Decides who writes proposals, and with which sessions."""

import sys
import warnings
from dataclasses import dataclass
from typing import Any

from gepa_tui.bridge.binding import is_routable
from gepa_tui.bridge.models import as_reflector, listed
from gepa_tui.bridge.options import Options
from gepa_tui.bridge.proposers import Calling, FunctionProposer, StrategyProposer, wanted_by
from gepa_tui.errors import InputError
from gepa_tui.reflection.prompts import TemplatePrompts
from gepa_tui.reflection.proposer import Proposer
from gepa_tui.reflection.rewriter import Rewriter
from harnesses.session import Conversation


@dataclass(frozen=True)
class Reflecting:
    proposer: Proposer
    reflectors: list[Conversation]


def is_dspy(adapter: Any) -> bool:
    """Before 3.5, DSPy called its models in another way, and its adapter is treated as any other."""
    modules = [kind.__module__ for kind in type(adapter).__mro__]
    return "dspy.teleprompt.gepa.gepa_utils" in modules and "dspy.lm15" in sys.modules


def own_proposer(given: Any) -> Any:
    return getattr(getattr(given, "adapter", None), "propose_new_texts", None) or given.custom_candidate_proposer


def reflectors_of(given: Any, options: Options) -> list[Conversation]:
    models = listed(given.reflection_lm)
    if given.reflection_lm_kwargs and not any(isinstance(model, str) for model in models):
        warnings.warn("reflection_lm_kwargs has no effect, since reflection_lm is not a model's name.", stacklevel=2)
    return [as_reflector(model, given.reflection_lm_kwargs, options.names_a_strategy) for model in models]


def reflecting_for(given: Any, options: Options, template: Any, replacement: Conversation | None) -> Reflecting:
    """`replacement` is the reflector that `--reflector` names."""
    function, strategy = own_proposer(given), given.reflection_strategy
    if function is None and strategy is None:
        if not (reflectors := [replacement] if replacement else reflectors_of(given, options)):
            raise InputError("reflection_lm is needed, unless a custom proposer or reflection_strategy is given.")
        return Reflecting(Rewriter(TemplatePrompts(template)), reflectors)
    wants_sessions = options.names_a_strategy or replacement is not None
    overlaps = wants_sessions or (options.max_workers or 1) > 1
    if is_dspy(getattr(given, "adapter", None)):
        from gepa_tui.bridge.dspy_reflection import DspyProposer

        proposer = DspyProposer(given.adapter, replacement, overlaps)
        return Reflecting(proposer, proposer.reflectors)
    wanted = wanted_by(function or strategy.reflect)
    # One `reflect_many` makes the calls of many proposals, and nothing says which call is whose.
    is_batched = hasattr(strategy, "reflect_many") and not wants_sessions
    routed = [] if is_batched else [model for model in listed(given.reflection_lm) if is_routable(model)]
    reflectors = [] if not (wanted or routed) else [replacement] if replacement else reflectors_of(given, options)
    _require_a_use(options, replacement, wanted, reflectors)
    calling = Calling(overlaps or bool(wanted and function), routed, flattens=wants_sessions)
    return Reflecting(
        FunctionProposer(function, calling) if function else StrategyProposer(strategy, calling), reflectors
    )


def _require_a_use(
    options: Options, replacement: Conversation | None, wanted: list[str], reflectors: list[Conversation]
) -> None:
    if reflectors:
        return
    if wanted:
        raise InputError(f"The proposer takes `{wanted[0]}`, so it needs a reflection_lm.")
    for name, is_given in (("--reflector", replacement), ("session_strategy", options.names_a_strategy)):
        if is_given:
            raise InputError(
                f"{name} cannot reach a proposer that calls a model of its own."
                " Give the proposer a `reflection_lm` parameter, and call that."
            )
