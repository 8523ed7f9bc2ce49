"""Harnesses by name."""

import inspect
import pkgutil
from typing import Any

from harnesses.harness import Harness

HARNESSES = {
    "lm": "harnesses.lm:LiteLLM",
    "claude_code": "harnesses.claude_code.harness:ClaudeCode",
    "opencode": "harnesses.opencode.harness:OpenCode",
}
_POSITIVE = ("timeout", "max_budget_usd", "max_steps", "max_processes")


def create_harness(name: str, model: str | None = None, **options: Any) -> Harness:
    """Options that are None or empty count as not given. Raises `ValueError` for one that the harness cannot honour."""
    if name not in HARNESSES:
        raise ValueError(f"There is no harness called {name!r}: choose {', '.join(HARNESSES)}")
    factory = pkgutil.resolve_name(HARNESSES[name])
    given = {option: value for option, value in options.items() if value not in (None, {})}
    accepted = [option for option in inspect.signature(factory).parameters if option != "model"]
    for option, value in given.items():
        if option not in accepted:
            raise ValueError(f"The {name} harness has no option {option!r}: it takes {', '.join(accepted)}")
        if option in _POSITIVE and not (isinstance(value, int | float) and value > 0):
            raise ValueError(f"{option} must be a number above 0, not {value!r}")
    harness: Harness = factory(model, **given)
    return harness
