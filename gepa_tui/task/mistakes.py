"""Says what is wrong in a task file: the key, what was expected and the nearest valid name."""

import re
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from gepa_tui.errors import InputError, unknown
from gepa_tui.keys import is_secret_name
from gepa_tui.task.schema import Task

_KEY_SHAPE = re.compile(r"\bsk-[A-Za-z]*[-_\d][\w-]{16,}|\bsk-\w{32,}|\bAIza[\w-]{30,}|\b(?:gsk|hf|ghp)_\w{30,}")
_KEY_IN_ADDRESS = re.compile(r"://[^/\s@]*:[^/\s@]+@|[?&](?:api[-_]?)?(?:key|token)=", re.IGNORECASE)
_TABLE_ERRORS = ("model_type", "dict_type", "model_attributes_type")


def dotted(location: Sequence[str | int]) -> str:
    """Reflectors are counted from 1, as `--set` counts them."""
    return ".".join(str(part + 1 if isinstance(part, int) else part) for part in location)


def explain(error: ValidationError) -> str:
    # A misspelt key is also a missing one, and the spelling is what helps.
    first = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    location, kind, context = first["loc"], first["type"], first.get("ctx", {})
    key = dotted(location)
    if kind == "extra_forbidden":
        return _unknown_key(location)
    if kind == "missing":
        return f"{key} is missing." if location[1:] else f"The [{key}] section is missing."
    if kind == "literal_error":
        return (
            f"{key}: {unknown('value', str(first['input']), re.findall(r'''(?:^| )'([^']+)''', context['expected']))}"
        )
    if kind == "value_error":
        return f"{key}: {context['error']}".removeprefix(": ").rstrip(".") + "."
    if kind == "too_short":
        return f"{key} is empty."
    expected = "a table" if kind in _TABLE_ERRORS else first["msg"].partition(",")[0].removeprefix("Input should be ")
    return f"{key}: expected {expected}, not {repr(first['input'])[:80]}."


def _unknown_key(location: Sequence[str | int]) -> str:
    *parents, name = location
    section: type[BaseModel] = Task
    for part in parents:
        if isinstance(part, str) and part in section.model_fields:
            section = next(_sections_in(section.model_fields[part].annotation))
    homes = [
        home
        for home, field in Task.model_fields.items()
        if any(name in table.model_fields for table in _sections_in(field.annotation))
    ]
    if parents and name in Task.model_fields:
        return f"{dotted(location)}: {name} belongs at the top of the file, above the first section."
    if len(homes) == 1:
        return f"{dotted(location)}: {name} belongs under [{homes[0]}]."
    return f"{dotted(location)}: {unknown('key', str(name), section.model_fields)}"


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in typing.get_args(annotation):
        yield from _sections_in(inner)


def refuse_keys(value: Any, location: tuple[str | int, ...] = ()) -> None:
    """A task file gets shared and committed, and its settings are journalled. The message never quotes the value."""
    if isinstance(value, Mapping | list):
        for name, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            refuse_keys(inner, (*location, name))
    elif isinstance(value, str) and _is_key(value, location):
        raise InputError(
            f"{dotted(location)} holds what looks like a key, and keys do not belong in a task file. "
            "Put it in the environment, as OPENAI_API_KEY for instance, or in a variable that api_key_env names."
        )


def _is_key(value: str, location: tuple[str | int, ...]) -> bool:
    name = str(location[-1]).lower()
    is_named_so = is_secret_name(name) or name in ("authorization", "cookie")
    is_wording = location[0] == "candidate" or name.endswith(("cache_key", "eos_token", "stop_token", "pad_token"))
    is_in_address = name.endswith(("base", "url")) and _KEY_IN_ADDRESS.search(value) is not None
    return (is_named_so and not is_wording) or is_in_address or _KEY_SHAPE.search(value) is not None
