"""Runs gepa's own entry points, for their checks and defaults, with our engine in the place of theirs."""

import copy
import inspect
import types
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from gepa import optimize_anything as oa
from gepa.api import optimize
from gepa.core.result import GEPAResult

# Taken now: under `gepa-tui run script.py`, these names come to stand for ours.
GEPA_OPTIMIZE, GEPA_OPTIMIZE_ANYTHING = optimize, oa.optimize_anything
TEXT_COMPONENT = "current_candidate"

Search = Callable[[SimpleNamespace], Any]
"""Takes what gepa would have built its engine from, and returns the final `GEPAState`."""


def bound_arguments(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    try:
        bound = inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        raise TypeError(f"{function.__name__}() {error}") from None
    bound.apply_defaults()
    return SimpleNamespace(**bound.arguments)


def copied_config(config: oa.GEPAConfig | None) -> oa.GEPAConfig:
    """gepa writes into the config that it is given, which would carry one run's state into the next."""
    config = copy.copy(config or oa.GEPAConfig())
    for section in ("engine", "reflection", "tracking", "refiner"):
        setattr(config, section, copy.copy(getattr(config, section)))
    return config


def flattened(config: oa.GEPAConfig) -> dict[str, Any]:
    """Most fields have the names of `optimize`'s arguments."""
    return vars(config.engine) | vars(config.reflection) | vars(config.tracking) | vars(config)


def through_optimize(given: Any, logger: Any, search: Search) -> GEPAResult[Any, Any]:
    arguments = vars(given) | {
        "logger": logger,
        "reflection_lm": _stand_in(given.reflection_lm),
        "stop_callbacks": _never,
        "max_reflection_cost": None,
    }
    # gepa reads this optional member without checking that it is there.
    if given.adapter is not None:
        arguments["adapter"] = SimpleNamespace(propose_new_texts=getattr(given.adapter, "propose_new_texts", None))
    return _call(GEPA_OPTIMIZE, arguments, search)


def through_optimize_anything(
    given: Any, logger: Any, search: Search, generate_seed: Callable[[], str]
) -> GEPAResult[Any, Any]:
    config = copied_config(given.config)
    config.tracking.logger, config.stop_callbacks, config.engine.max_reflection_cost = logger, _never, None
    config.reflection.reflection_lm = _stand_in(given.reflection_lm)
    config.reflection.reflection_minibatch_size = given.reflection_minibatch_size
    config.engine.run_dir, config.engine.seed = given.run_dir, given.seed
    arguments = {name: getattr(given, name) for name in inspect.signature(GEPA_OPTIMIZE_ANYTHING).parameters}
    return _call(
        GEPA_OPTIMIZE_ANYTHING,
        arguments | {"config": config, "seed_candidate": copy.copy(given.seed_candidate)},
        search,
        OptimizeAnythingAdapter=lambda **_: SimpleNamespace(propose_new_texts=None),
        _generate_seed_candidate=lambda **_: {TEXT_COMPONENT: generate_seed()},
    )


def _call(function: Any, arguments: dict[str, Any], search: Search, **replaced: Any) -> GEPAResult[Any, Any]:
    """On a copy of the function with globals of its own, so that gepa itself is untouched, on every thread."""

    def engine(**parts: Any) -> SimpleNamespace:
        return SimpleNamespace(run=lambda: search(SimpleNamespace(**parts)))

    twin = types.FunctionType(function.__code__, function.__globals__ | replaced | {"GEPAEngine": engine})
    result: GEPAResult[Any, Any] = twin(**arguments)
    return result


def _never(gepa_state: Any) -> bool:
    return False


def _stand_in(reflection_lm: Any) -> Any:
    """gepa only asks whether there is one."""
    return None if reflection_lm is None else str
