"""Digests of what scores depend on. Saving a file another way, or changing workers, timeouts or budget, alters none."""

import ast
import contextlib
from pathlib import Path
from typing import Any

from gepa_tui.evaluation.digests import digest
from gepa_tui.task.columns import as_text, plain
from gepa_tui.task.dataset import Dataset
from gepa_tui.task.schema import Task
from gepa_tui.task.texts import read_text
from gepa_tui.task.usercode import UserCode

_NO_PART_IN_SCORES = {"workers", "timeout", "executor", "price", "api_base", "pass_env"}


def fingerprint(task: Task, seed: dict[str, str], dataset: Dataset | None, evaluator_files: Any) -> dict[str, str]:
    left_out: dict[str, Any] = dict.fromkeys(_NO_PART_IN_SCORES, True) | {"judge": _NO_PART_IN_SCORES}
    settings = task.evaluator.model_dump(exclude=left_out, exclude_defaults=True)
    return {
        "seed": digest({name: text.rstrip() for name, text in seed.items()}),
        "data": digest(dataset and _content(dataset)),
        "evaluator": digest([settings, evaluator_files]),
    }


def _content(dataset: Dataset) -> Any:
    names = {column: plain(column) for row, _ in dataset.examples for column in row}
    rows = {
        split: [{names[column]: as_text(value) for column, value in row.items()} for row, _ in examples]
        for split, examples in dataset.splits.items()
    }
    return [rows, list(map(plain, dataset.inputs)), plain(dataset.answer or "")]


def python_meaning(task: Task, code: UserCode) -> str | None:
    """Of the file that holds a Python evaluator. What it imports is not followed."""
    kind = task.evaluator.kind
    if kind not in ("python", "batch", "adapter"):
        return None
    file = code.module(f"evaluator.{kind}", getattr(task.evaluator, kind)).__file__
    return meaning(file, read_text(Path(file)).text) if file and file.endswith(".py") else None


def meaning(name: str, text: str) -> str:
    """Without the comments and layout of Python, and without the trailing space of other text."""
    if name.endswith(".py"):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            return ast.unparse(ast.parse(text))
    return "\n".join(line.rstrip() for line in text.rstrip().split("\n"))
