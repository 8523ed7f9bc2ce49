"""Reads changes to `Settings` as people type them."""

import math
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from gepa_tui.errors import InputError, unknown
from gepa_tui.journal.events import Settings

LIMITS = ("metric_calls", "usd", "minutes", "proposals")
SCHEDULES = ("pipeline", "rounds")
SESSION_STRATEGIES = ("parent_linked", "none", "fork", "reset", "random", "round_robin", "best_score")
SAMPLING = re.compile(r"([1-9]\d{0,2})x([1-9]\d{0,2})")
SELECTION = re.compile(r"all|best|top([1-9]\d*)")
LANES, AGENT_LANES, MOST_LANES = 8, 4, 256


def changed(settings: Settings, changes: Mapping[str, str]) -> Settings:
    values = {name: _read(name, text.strip(), settings) for name, text in changes.items()}
    names_a_round = any(
        values.get(name, old) != old
        for name, old in (("sampling", settings.sampling), ("selection", settings.selection))
    )
    if names_a_round and "schedule" not in values:
        values["schedule"] = "rounds"
    result = msgspec.structs.replace(settings, **values)
    if values.keys() & set(LIMITS) and all(getattr(result, limit) is None for limit in LIMITS):
        raise InputError("That would leave the run with no budget at all. Keep at least one limit.")
    return result


def _read(name: str, text: str, settings: Settings) -> Any:
    if name not in Settings.__struct_fields__:
        raise unknown("setting", name, Settings.__struct_fields__)
    current = getattr(settings, name)
    if name in (*LIMITS, "width", "reflector") and text.lower() in ("", "none", "auto"):
        return None
    if name in (*LIMITS, "width"):
        return _number(name, text, current)
    choices = {"schedule": SCHEDULES, "session_strategy": SESSION_STRATEGIES}.get(name)
    if text == current:
        return text
    if choices and text not in choices:
        raise unknown(name, text, choices)
    if name == "sampling" and not SAMPLING.fullmatch(text):
        raise InputError(f"sampling is PARENTSxMUTATIONS, such as 2x4; got {text!r}.")
    if name == "selection" and not SELECTION.fullmatch(text):
        raise InputError(f"selection is all, best or topK, such as top2; got {text!r}.")
    return text


def _number(name: str, text: str, current: float | None) -> float:
    """`+500` adds to the present limit."""
    kind = float if name in ("usd", "minutes") else int
    try:
        number = kind(text.replace("$", "", 1) if name == "usd" else text)
    except ValueError:
        number = 0
    if not (0 < number < math.inf) or (name == "width" and number > MOST_LANES):
        expected = f"from 1 to {MOST_LANES}" if name == "width" else "above 0"
        raise InputError(f"{name} must be a {'whole ' if kind is int else ''}number {expected}; got {text!r}.")
    if text.startswith("+") and current is None:
        raise InputError(f"{name} has no limit to add to. Give a number without the plus sign.")
    return number + (current or 0) if text.startswith("+") else number
