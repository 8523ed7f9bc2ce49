"""Fills in a draft from the files that `init` is pointed at, and from what this machine has."""

import os
import re
import shlex
from pathlib import Path

from gepa_tui.errors import InputError
from gepa_tui.reflection.kinds import guess_kind
from gepa_tui.task.drafting import DEFAULT_MODEL, TaskDraft
from gepa_tui.task.guesses import guess_columns
from gepa_tui.task.tables import SUFFIXES, read_table
from gepa_tui.task.texts import read_text
from harnesses.discovery import find_agents, find_provider_keys

_SPLIT_NAMES = {"train": "train(ing)?", "val": "val(id(ation)?)?|dev", "test": "test"}
_EVALUATE = re.compile(r"^(async )?def evaluate\(\s*candidate\b", re.MULTILINE)
_SCORER_NAME = re.compile(r"(test|eval|score|bench|grade).*|.*_test")
_RUNNERS = {".py": "python", ".sh": "sh", ".js": "node"}


def complete(draft: TaskDraft, files: list[Path], reflector: str | None, folder: Path) -> None:
    """What the draft already says is kept. `folder` is where the task file will be."""
    files = files or _data_in_this_folder()
    tables = [file for file in files if file.suffix.lower() in SUFFIXES]
    if draft.command and tables == files:  # A command has something to score, so this JSON is a config.
        tables = [file for file in tables if file.suffix.lower() != ".json"]
    texts = {file: read_text(file).text for file in files if file not in tables}
    _find_scorer(draft, texts, folder)
    stems = [file.stem for file in texts]
    draft.candidate = {file.stem if stems.count(file.stem) == 1 else str(file): file for file in texts}
    draft.data = _by_split(tables)
    if draft.command or draft.python:
        _require_a_candidate(draft)
    else:
        _require_a_prompt_and_data(draft, texts)
    if draft.data:
        _choose_columns(draft, "\n".join(texts.values()))
    keyed = next((key.model for key in find_provider_keys()), DEFAULT_MODEL)
    if not (draft.command or draft.python):
        draft.model = draft.model or keyed
    if reflector is None and not draft.api_base:
        reflector = next((agent.harness for agent in find_agents() if agent.ready), None)
    draft.reflector = reflector or f"lm:{draft.model or keyed}"


def _data_in_this_folder() -> list[Path]:
    tables = sorted(file for file in Path().iterdir() if file.suffix.lower() in SUFFIXES and file.name[0] not in ".~")
    if not tables:
        raise InputError(
            "Name the files to start from: gepa-tui init data.csv prompt.md, or gepa-tui init code.py --command '...'."
        )
    return [*tables, *sorted(file for file in Path().glob("*prompt*") if file.suffix in (".md", ".txt"))]


def _find_scorer(draft: TaskDraft, texts: dict[Path, str], folder: Path) -> None:
    """Takes it out of `texts`: what does the scoring must not evolve."""
    for file, text in list(texts.items()):
        path = os.path.relpath(file, folder)
        is_script = len(texts) > 1 and file.suffix in _RUNNERS and _SCORER_NAME.fullmatch(file.stem)
        if _EVALUATE.search(text) and file.suffix == ".py" and not (draft.command or draft.python):
            draft.python = f"{path}:evaluate"
        elif is_script and not draft.python and (not draft.command or file.name in draft.command):
            is_pytest = re.search(r"^\s*def test", text, re.MULTILINE) and "__main__" not in text
            runner = "python -m pytest -q" if is_pytest else _RUNNERS[file.suffix]
            draft.command = draft.command or f"{runner} {shlex.quote(path)}"
        else:
            continue
        del texts[file]


def _by_split(tables: list[Path]) -> dict[str, Path]:
    if len(tables) < 2:
        return dict(zip(["path"], tables, strict=False))
    found = {
        split: file
        for split, name in _SPLIT_NAMES.items()
        for file in tables
        if re.search(rf"(?<![a-z])({name})(set)?(?![a-z])", file.stem.lower())
    }
    if "train" not in found or sorted(found.values()) != sorted(tables):
        names = ", ".join(file.name for file in tables[:8])
        raise InputError(f"Several data files ({names}): name one, or files with train, val and test in their names.")
    return found


def _require_a_candidate(draft: TaskDraft) -> None:
    if draft.model or draft.metric:
        raise InputError(f"{draft.command or draft.python} does the scoring, so --model and --metric have no use.")
    if not draft.candidate:
        raise InputError("Name the file to improve, too.")


def _require_a_prompt_and_data(draft: TaskDraft, texts: dict[Path, str]) -> None:
    for file, text in texts.items():
        if guess_kind(text, file.name) == "code" and not draft.model:
            raise InputError(f"{file} looks like code. Say how to score it, as in --command 'python score.py'.")
    if not draft.data:
        raise InputError(f"Name a data file ({', '.join(SUFFIXES)}), or give a --command that does the scoring.")
    if draft.minimise:
        raise InputError("--minimise goes with --command. The built-in metrics are all better when higher.")


def _choose_columns(draft: TaskDraft, prompt: str) -> None:
    wanted = [*draft.input, *([draft.answer] if draft.answer else [])]
    table = read_table(next(iter(draft.data.values())), wanted, sheet=draft.sheet)
    draft.input = [table.column(name, "--input") for name in draft.input]
    draft.answer = draft.answer and table.column(draft.answer, "--answer")
    if not (draft.command or draft.python):
        guess = guess_columns(table, " ".join(f"{{{name}}}" for name in draft.input) or prompt, draft.answer)
        draft.input, draft.answer, draft.metric = guess.input, guess.answer, draft.metric or guess.metric
