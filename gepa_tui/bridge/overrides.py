"""`--set` and `--reflector`, applied to a script's calls. The keys are a task file's, as far as they have a meaning."""

import dataclasses
from typing import Any

from pydantic import ValidationError

from gepa_tui import keys
from gepa_tui.bridge.venue import Venue
from gepa_tui.errors import InputError, unknown
from gepa_tui.journal.records import Launch
from gepa_tui.journal.settings import LIMITS
from gepa_tui.task.mistakes import explain, refuse_keys
from gepa_tui.task.overrides import apply_override, replace_reflectors
from gepa_tui.task.schema import Reflector, Task, is_reference
from harnesses.redaction import secrets_in
from harnesses.registry import create_harness
from harnesses.session import Conversation

_SETTINGS = {f"budget.{limit}": limit for limit in LIMITS} | {
    "search.sampling": "sampling",
    "search.selection": "selection",
}
_OPTIONS = {
    "search.schedule": "schedule",
    "search.session_strategy": "session_strategy",
    "search.width": "width",
    "evaluator.workers": "max_workers",
    "evaluator.timeout": "timeout",
    "evaluator.executor": "executor",
    "reflection.placeholders": "placeholders",
    "reflection.max_chars": "max_chars",
}
_ARGUMENTS = {
    "budget.reflection_usd": "max_reflection_cost",
    "search.seed": "seed",
    "search.minibatch": "reflection_minibatch_size",
    "search.cache": "cache_evaluation",
    "search.candidate_selector": "candidate_selection_strategy",
}
_KEYS = [*_SETTINGS, *_OPTIONS, *_ARGUMENTS, *(f"reflector.{key}" for key in Reflector.model_fields if key != "python")]
_SCRIPTS_MODEL = "the script's own"


class Overrides:
    """Checked when made, before any of the script has run. An empty value goes back to the script's own."""

    def __init__(self, launch: Launch) -> None:
        # The least that a task file needs, so that its checks and their messages serve here too.
        document: dict[str, Any] = {
            "candidate": {"text": ""},
            "evaluator": {"python": "script.py:evaluate"},
            "reflector": [{"model": _SCRIPTS_MODEL}],
            "budget": {},
        }
        if launch.reflector:
            document["reflector"] = []
            replace_reflectors(document, launch.reflector)
        named = {_key_of(override): override.partition("=")[2].strip() for override in launch.overrides}
        for override in launch.overrides:
            apply_override(document, override)
        document["budget"].setdefault("proposals", 1)
        refuse_keys(document)
        try:
            task = Task.model_validate(document)
        except ValidationError as error:
            raise InputError(explain(error)) from None
        changes_reflector = launch.reflector or any(key.startswith("reflector.") for key in named)
        self._reflector = task.reflector[0] if changes_reflector else None
        self._values = {
            key: _value(task, key) for key, text in named.items() if text and not key.startswith("reflector.")
        }

    def _among(self, names: dict[str, str]) -> dict[str, Any]:
        return {names[key]: value for key, value in self._values.items() if key in names}

    def apply(self, given: Any, venue: Venue) -> None:
        venue.settings, options = self._among(_SETTINGS), self._among(_OPTIONS)
        vars(given).update(self._among(_ARGUMENTS))
        for name in ("sampling", "selection"):
            if name in venue.settings or options.get("schedule") == "pipeline":
                setattr(given, f"{name}_strategy", None)
            if name in venue.settings and options.setdefault("schedule", "rounds") != "rounds":
                raise InputError(f"search.{name} shapes a round, and the pipeline has none.")
        venue.options = dataclasses.replace(venue.options, **options)
        venue.reflector = _session(self._reflector, given) if self._reflector else None


def _key_of(override: str) -> str:
    key = ".".join(override.partition("=")[0].strip().split(".")[:2])
    if key not in _KEYS:
        raise unknown("setting for a script", key, _KEYS)
    return key


def _value(task: Task, key: str) -> Any:
    section, name = key.split(".")
    value = getattr(getattr(task, section), name)
    if is_reference(value):
        raise InputError(f"--set {key}: a script passes its own objects itself.")
    return value


def _session(reflector: Reflector, given: Any) -> Conversation:
    model, options = reflector.model, reflector.options
    if model == _SCRIPTS_MODEL and reflector.harness != "lm":
        model = None
    elif model == _SCRIPTS_MODEL:
        if not isinstance(given.reflection_lm, str):
            raise InputError(
                "The script passes its reflection model as an object, so --set reflector needs --reflector."
            )
        model, params = given.reflection_lm, dict(given.reflection_lm_kwargs or {})
        keys.remember(*secrets_in(params))
        own = {name: params.pop(name) for name in ("api_base", "price") if name in params}
        options = own | options | {"params": params | reflector.params}
    assert reflector.harness
    try:
        return Conversation(create_harness(reflector.harness, model, **options))
    except ValueError as error:
        raise InputError(f"reflector: {error}.") from error
