"""Writes a commented task file."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from gepa_tui.errors import InputError
from gepa_tui.task.overrides import parse_reflector
from gepa_tui.task.schema import Task
from gepa_tui.task.spec import parse_task

DEFAULT_MODEL = "openai/gpt-4.1-mini"

_TEST_RUNNER = re.compile(r"\b(pytest|unittest|(npm|go|cargo|make) test)\b")
_OPENINGS = {
    "label": ("Choose the right {answer} for each {input}.", "Name the {answer} of the {input}, and nothing else."),
    "numeric": ("Get the right number for each {input}.", "Solve the problem. End with the answer as a number."),
    "json": ("Extract the right fields from each {input}.", "Extract the facts, and reply with one JSON object."),
}
_OTHER_OPENING = ("Give the right {answer} for each {input}.", "Give the {answer} for the {input}.")
_NOTES = {
    "": ["Paths are relative to this file. Keys come from the environment: put none here."],
    "objective": ['What the reflector is told to aim for. Add what else it should know as background = "...".'],
    "candidate": ['What evolves: text, or { file = "prompt.md" }. Your files change only with `gepa-tui apply`.'],
    "data": ["Shuffled and split to fit the budget. To choose: val_size, test_size, seed."],
    "evaluator.model": ["The model that the prompt is for, by its litellm name. For your own server, add api_base."],
    "evaluator.metric": ["exact, label, numeric, contains, regex, json or judge"],
    "evaluator.command": [
        "This RUNS MODEL-WRITTEN CODE with your rights, in a copy of this folder. For a container, see the docs.",
    ],
    "evaluator.score": ['output: the last number or {"score": ...} line printed. exit: the exit code. auto: either.'],
    "evaluator.minimise": ["true if a lower score is better"],
    "evaluator.python": ["evaluate(candidate, example) returns a score, or (score, side_info)."],
    "evaluator.workers": ["Evaluations at once. Raise it if the function is thread-safe."],
    "reflector": ["What proposes new text: claude_code, opencode, or lm with a model. See `gepa-tui doctor`."],
    "search.schedule": ["or rounds, which is GEPA as published"],
    "search.session_strategy": ["or none, fork, reset, random, round_robin, best_score"],
    "budget": ["The first limit reached stops the run: metric_calls, usd, minutes, proposals."],
}


@dataclass
class TaskDraft:
    """Give one of `model` (with `metric`), `command` and `python`."""

    candidate: dict[str, str | Path] = field(default_factory=dict)
    """Text or a file, by component. Without any, a plain first prompt is made up."""
    data: dict[str, Path] = field(default_factory=dict)
    """By `path`, or by `train`, `val` and `test`."""
    input: list[str] = field(default_factory=list)
    answer: str | None = None
    sheet: str | None = None
    model: str | None = None
    api_base: str | None = None
    metric: str | None = None
    command: str | None = None
    minimise: bool = False
    python: str | None = None
    reflector: str = "claude_code"
    """`HARNESS[:MODEL]`"""
    objective: str = ""
    budget: dict[str, float] = field(default_factory=dict)

    def toml(self, folder: Path) -> str:
        """As the file would be in `folder`."""
        lines = [f"# {note}" for note in _NOTES[""]]
        for name, section in self._document(folder).items():
            lines += ["", *(f"# {note}" for note in _NOTES.get(name, ()))]
            if not isinstance(section, dict):
                lines.append(_assignment(name, section))
                continue
            lines.append("[[reflector]]" if name == "reflector" else f"[{name}]")
            for key, value in section.items():
                if value is not None and value != []:
                    lines += [*(f"# {note}" for note in _NOTES.get(f"{name}.{key}", ())), _assignment(key, value)]
        return "\n".join(lines) + "\n"

    def task(self, path: Path) -> Task:
        """Raises `InputError` for what is wrong with it."""
        path = path.absolute()
        return parse_task(self.toml(path.parent), path)

    def save(self, path: Path, *, overwrite: bool = False) -> Task:
        task = self.task(path)
        try:
            task.folder.mkdir(parents=True, exist_ok=True)
            with path.open("w" if overwrite else "x", encoding="utf-8") as file:
                file.write(self.toml(task.folder))
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        return task

    def _document(self, folder: Path) -> dict[str, Any]:
        def relative(path: Path) -> str:
            return os.path.relpath(path.parent.resolve() / path.name, folder.resolve())

        names = {"answer": (self.answer or "reply").lower(), "input": " and ".join(self.input).lower() or "input"}
        objective, prompt = (text.format(**names) for text in _OPENINGS.get(self.metric or "", _OTHER_OPENING))
        parts = self.candidate or {"prompt": prompt}
        columns = {"input": self.input[0] if len(self.input) == 1 else self.input, "answer": self.answer}
        data = {key: relative(path) for key, path in self.data.items()} | columns | {"sheet": self.sheet}
        reflector = parse_reflector(self.reflector)
        if reflector["harness"] == "lm" and reflector.get("model") == self.model:
            reflector["api_base"] = self.api_base
        scored = f"{'Lower' if self.minimise else 'Raise'} the score, and keep the result correct."
        return {
            "objective": self.objective or (objective if self.model else scored),
            "candidate": {n: {"file": relative(part)} if isinstance(part, Path) else part for n, part in parts.items()},
            **({"data": data} if self.data else {}),
            "evaluator": self._evaluator(),
            "reflector": reflector,
            "search": {"schedule": "pipeline", "session_strategy": "parent_linked"},
            "budget": self.budget or ({"metric_calls": 2000} if self.data else {"proposals": 30}),
        }

    def _evaluator(self) -> dict[str, Any]:
        if self.command:
            is_pass_or_fail = _TEST_RUNNER.search(self.command) and not self.minimise
            scoring = {"score": "exit"} if is_pass_or_fail else {"score": "auto", "minimise": self.minimise}
            return {"command": self.command, **scoring, "timeout": 120}
        if self.python:
            return {"python": self.python, "minimise": self.minimise, "workers": 1}
        agrees = " It agrees with the reference answer." if self.answer else ""
        rubric = f"The reply is correct, complete and brief.{agrees}" if self.metric == "judge" else None
        return {"model": self.model, "api_base": self.api_base, "metric": self.metric, "rubric": rubric}


def _assignment(key: str, value: Any) -> str:
    if isinstance(value, dict):
        inline = ", ".join(_assignment(*item) for item in value.items())
        return _assignment(key, 0).removesuffix("0") + f"{{ {inline} }}"
    return tomli_w.dumps({key: value}, multiline_strings=True).rstrip("\n")
