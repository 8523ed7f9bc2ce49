"""`--set section.key=value` and `--reflector HARNESS[:MODEL]`, applied to a task file before it is validated."""

import tomllib
from typing import Any

from gepa_tui.errors import InputError, unknown
from gepa_tui.task.schema import EVALUATOR_KINDS, HARNESS_NAMES

Document = dict[str, Any]

_RIVALS = {"evaluator": EVALUATOR_KINDS, "data": ("path", "train"), "reflector": ("harness", "python")}


def apply_override(document: Document, override: str) -> None:
    """An empty value removes the key. `reflector.KEY` sets every reflector, and `reflector.2.KEY` the second."""
    key, equals, text = (part.strip() for part in override.partition("="))
    path = key.split(".")
    if not equals or not all(path):
        raise InputError(f"--set takes section.key=value, as in budget.usd=5, but was given {key!r}.")
    *parents, name = path
    rivals = _RIVALS.get(".".join(part for part in parents if not part.isdecimal()), ())
    for table in _tables_at(document, parents, key):
        if not text:
            table.pop(name, None)
            continue
        for rival in rivals if name in rivals else ():
            table.pop(rival, None)
        table[name] = _value(text, is_wording=path[0] in ("candidate", "objective", "background"))


def _tables_at(node: Any, path: list[str], key: str) -> list[Document]:
    if isinstance(node, list):
        if not (path and path[0].isdecimal()):
            return [table for item in node for table in _tables_at(item, path, key)]
        if not 1 <= int(path[0]) <= len(node):
            raise InputError(f"--set {key}: the task has {len(node)} of those, counted from 1.")
        return _tables_at(node[int(path[0]) - 1], path[1:], key)
    if not isinstance(node, dict):
        raise InputError(f"--set {key}: the task file has a plain value there, not a table.")
    return _tables_at(node.setdefault(path[0], {}), path[1:], key) if path else [node]


def _value(text: str, is_wording: bool) -> Any:
    """TOML where it is TOML, so that plain words need no quotes."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
    return text if is_wording and not isinstance(value, str | dict) else value


def parse_reflector(choice: str) -> Document:
    harness, _, model = choice.strip().partition(":")
    if harness not in HARNESS_NAMES:
        if "/" in harness:
            raise InputError(f"--reflector takes HARNESS[:MODEL]. Did you mean lm:{choice}?")
        raise InputError(f"{unknown('harness', harness, HARNESS_NAMES)} A model is written lm:PROVIDER/MODEL.")
    return {"harness": harness, "model": model} if model else {"harness": harness}


def replace_reflectors(document: Document, choice: str) -> None:
    """The task's own reflector of that harness lends its settings, as far as they hold for the chosen model."""
    chosen = parse_reflector(choice)
    listed = document.get("reflector", [])
    tables = [table for table in (listed if isinstance(listed, list) else [listed]) if isinstance(table, dict)]
    alike = [table for table in tables if table.get("harness", "lm") == chosen["harness"] and "python" not in table]
    for table in alike:
        if table.get("model") == chosen.get("model", table.get("model")):
            document["reflector"] = [table]
            return
    # An address serves other models of its provider, but must not get another provider's key. Prices are per model.
    for table in alike:
        if _provider(table) == _provider(chosen):
            chosen = {key: value for key, value in table.items() if key not in ("price", "params")} | chosen
            break
    document["reflector"] = [chosen]


def _provider(reflector: Document) -> str | None:
    model = str(reflector.get("model", ""))
    if "/" in model:
        return model.partition("/")[0]
    return model if reflector.get("harness", "lm") == "lm" else None
