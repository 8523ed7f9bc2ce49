"""Reads and validates a task file. It opens no other file and runs none of the user's code."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from gepa_tui.errors import InputError
from gepa_tui.task.mistakes import explain, refuse_keys
from gepa_tui.task.overrides import apply_override, replace_reflectors
from gepa_tui.task.schema import Task
from gepa_tui.task.texts import read_text

DEMO = "demo"
EXAMPLES = Path(__file__).parents[1] / "examples"


def read_task(path: str | Path, overrides: Sequence[str] = (), reflector: str | None = None) -> Task:
    """`path` may be `demo`. Overrides come after `reflector`, so that they can adjust it."""
    file = EXAMPLES / DEMO / "task.toml" if path == DEMO else Path(path).absolute()
    if file.suffix.lower() in (".csv", ".tsv", ".json", ".jsonl", ".xlsx"):
        raise InputError(f"{file.name} is data, not a task file. Write one for it with: gepa-tui init {path}")
    if file.suffix == ".py":
        raise InputError(f"{file.name} is not a task file. A script that calls gepa starts with: gepa-tui run {path}")
    return parse_task(read_text(file).text, file, overrides, reflector)


def parse_task(text: str, file: Path, overrides: Sequence[str] = (), reflector: str | None = None) -> Task:
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        advice = _advice(text, error) if file.suffix == ".toml" else " Write a task file with: gepa-tui init"
        raise InputError(f"{file.name} is not valid TOML: {error}.{advice}") from None
    if reflector:
        replace_reflectors(document, reflector)
    for override in overrides:
        apply_override(document, override)
    refuse_keys(document)
    try:
        return Task.at(file, document)
    except ValidationError as error:
        mistake = explain(error)
        is_overridden = mistake.partition(":")[0] in (each.partition("=")[0].strip() for each in overrides)
        raise InputError(f"--set {mistake}" if is_overridden else f"{file.name}: {mistake}") from None


def _advice(text: str, error: tomllib.TOMLDecodeError) -> str:
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    if re.search(r"=\s*[“”‘’]", line):
        return ' That line has curly quotes: use straight ones (").'
    if "\\" in line:
        return " Text with backslashes goes in 'single quotes'."
    if re.search(r"=\s*[^\W\d]", line):
        return ' Text needs "quotes", and true and false are in lower case.'
    if re.search(r"=\s*\d+,\d", line):
        return " Write numbers as 2000 or 2.5, without commas."
    return ""
