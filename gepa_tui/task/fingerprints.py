"""Digests of what scores depend on. A mere re-save alters none, and nor do workers, timeouts or the budget."""

import ast
import contextlib
import hashlib
import os
import unicodedata
from pathlib import Path
from typing import Any

from gepa_tui.errors import InputError
from gepa_tui.evaluation.digests import digest
from gepa_tui.evaluation.evaluator import Evaluator
from gepa_tui.task.columns import as_text, plain
from gepa_tui.task.command_evaluator import CommandEvaluator
from gepa_tui.task.dataset import Dataset
from gepa_tui.task.schema import Task
from gepa_tui.task.texts import decode, read_text
from gepa_tui.task.usercode import UserCode

_NO_PART_IN_SCORES = {"workers", "timeout", "executor", "price", "api_base", "api_key_env", "pass_env"}


def fingerprint(task: Task, seed: dict[str, str], dataset: Dataset | None, evaluator_files: Any) -> dict[str, str]:
    left_out: dict[str, Any] = dict.fromkeys(_NO_PART_IN_SCORES, True) | {"judge": _NO_PART_IN_SCORES}
    settings = task.evaluator.model_dump(exclude=left_out, exclude_defaults=True)
    return {
        "seed": digest({name: _meaning("", text) for name, text in seed.items()}),
        "data": digest(dataset and _content(dataset)),
        "evaluator": digest([settings, evaluator_files]),
    }


def _content(dataset: Dataset) -> Any:
    names = {column: plain(column) for column in dataset.columns}
    rows = {
        split: [
            {names[column]: unicodedata.normalize("NFC", as_text(value)) for column, value in row.items()}
            for row, _ in examples
        ]
        for split, examples in dataset.splits.items()
    }
    return [rows, list(map(plain, dataset.inputs)), plain(dataset.answer or "")]


def evaluator_code(task: Task, evaluator: Evaluator, code: UserCode) -> Any:
    """The files that do the scoring. What they import is not followed."""
    if isinstance(evaluator, CommandEvaluator):
        return _command_files(task, evaluator)
    if (kind := task.evaluator.kind) == "model":
        return None
    file = code.module(f"evaluator.{kind}", getattr(task.evaluator, kind)).__file__ or ""
    return _meaning(file, read_text(Path(file)).text) if file.endswith(".py") else None


def _command_files(task: Task, evaluator: CommandEvaluator) -> dict[str, str]:
    """Of a whole folder, only what the command names counts, so that a new note or report does not block a resume."""
    named = {os.path.normpath(task.folder / word) for word in evaluator.invocation.written}
    return {
        os.path.relpath(path, task.folder): _meaning(path.name, _as_text(file.content))
        for path, file in evaluator.snapshot.files.items()
        if task.evaluator.files is not None or str(path) in named
    }


def _as_text(content: bytes) -> str:
    try:
        return decode(content, "").text
    except InputError:
        return hashlib.sha256(content).hexdigest()


def _meaning(name: str, text: str) -> str:
    """Without the comments and layout of Python, and without the trailing space of other text."""
    if name.endswith(".py"):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            return ast.unparse(ast.parse(text))
    return "\n".join(line.rstrip() for line in text.rstrip().split("\n"))
