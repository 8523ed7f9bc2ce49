"""Public data, from `init` to `export`, through the installed command."""

import csv
import json
import shutil
import subprocess

import pytest

from gepa_tui.engine.entry import run_problem
from gepa_tui.journal.verdict import held_out
from tests.rig import DUMMY_KEY, LM_MODEL
from tests.task.building import TASK, problem_of
from tests.task.models import classifier, is_reflection, solver


def banking_script(shared_data):
    with (shared_data / "banking77_test.csv").open(newline="", encoding="utf-8") as file:
        return classifier({row["text"].strip(): row["category"] for row in csv.DictReader(file)})


def gsm8k_script(shared_data):
    rows = map(json.loads, (shared_data / "gsm8k_test.jsonl").read_text().splitlines())
    return solver({row["question"]: row["answer"] for row in rows})


@pytest.mark.parametrize(
    ("name", "script", "learned"),
    [("banking77_test.csv", banking_script, "card"), ("gsm8k_test.jsonl", gsm8k_script, "step by step")],
    ids=["banking77", "gsm8k"],
)
def test_from_init_to_export(tmp_path, shared_data, server, clean_env, name, script, learned):
    def gepa_tui(*arguments):
        done = subprocess.run(["gepa-tui", *arguments], cwd=tmp_path, env=clean_env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    server.script = script(shared_data)
    shutil.copy(shared_data / name, tmp_path)
    gepa_tui("init", name, "--model", LM_MODEL, "--api-base", server.api_base)
    gepa_tui("run", "task.toml", "--set", "budget.metric_calls=200", "--set", "search.width=2")
    gepa_tui("export", "--to", "out")
    shown = json.loads(gepa_tui("show", "last", "--json"))

    assert (shown["status"], shown["cost_usd"]) == ("finished", None)
    assert 100 < shown["metric_calls"] == sum(not is_reflection(request) for request in server.requests) <= 200
    assert shown["best"]["val_score"] > shown["candidates"][0]["val_score"]
    assert shown["held_out"]
    exported = {path.name: path.read_text() for path in (tmp_path / "out").rglob("*") if path.is_file()}
    assert learned in shown["best"]["components"]["prompt"]
    assert shown["best"]["components"]["prompt"] in exported.values()
    assert not any(DUMMY_KEY in text for text in exported.values())


def test_banking77_runs_to_its_budget_with_the_real_claude(tmp_path, shared_data, server, claude_code):
    server.script = banking_script(shared_data)
    problem = problem_of(
        tmp_path,
        data=TASK["data"] | {"path": str(shared_data / "banking77_test.csv"), "val_size": 12, "test_size": 6},
        reflector=[{"harness": "claude_code", "model": claude_code}],
        search={"schedule": "rounds"},
        budget={"metric_calls": 66},
    )
    view = run_problem(problem, None).view
    turns = [request for request in server.requests if request.protocol == "anthropic"]
    assert turns and all(is_reflection(request) and request.tools for request in turns)
    assert view.status == "finished" and "metric calls" in view.stop_reason.replace("-", " ")
    assert view.meter.calls == len(server.requests) - len(turns) <= 66
    assert view.best.rank > view.candidates[0].rank and held_out(view)
