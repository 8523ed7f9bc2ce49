"""Task files for tests, and ways to try what they describe."""

import asyncio
import csv
import io
from contextlib import closing

import tomli_w

from gepa_tui.evaluation.evaluator import Job
from gepa_tui.evaluation.threads import Threads
from gepa_tui.task.loading import build_problem
from gepa_tui.task.spec import read_task
from tests.rig import LM_MODEL

ROWS = [{"text": f"message {number}", "category": ("card", "cash", "loan")[number % 3]} for number in range(60)]
TASK = {
    "candidate": {"prompt": "Name the category."},
    "data": {"path": "data.csv", "input": "text", "answer": "category"},
    "evaluator": {"model": LM_MODEL, "metric": "label"},
    "reflector": [{"harness": "lm", "model": LM_MODEL}],
    "budget": {"metric_calls": 400},
}


def as_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **{"lineterminator": "\n"} | dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def write_task(folder, files=None, **sections):
    """Sections replace those of TASK, and None removes one. A data.csv that is there already stays."""
    defaults = {} if (folder / "data.csv").exists() else {"data.csv": as_csv(ROWS)}
    for name, content in (defaults | (files or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    document = {name: section for name, section in (TASK | sections).items() if section is not None}
    (folder / "task.toml").write_text(tomli_w.dumps(document), encoding="utf-8")
    return folder / "task.toml"


def problem_of(folder, files=None, overrides=(), **sections):
    return build_problem(read_task(write_task(folder, files, **sections), overrides))


def job_of(problem, example=None, **texts):
    return Job(problem.seed | texts, example or problem.train.items[0], 0, "train", None, True)


def evaluate(problem, example=None, **texts):
    with closing(Threads()) as threads:
        (rollout,) = asyncio.run(problem.evaluator.run([job_of(problem, example, **texts)], threads))
    return rollout
