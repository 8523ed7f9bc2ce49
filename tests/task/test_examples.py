import csv
import json
import shutil

import pytest

from gepa_tui.engine.entry import run_problem
from gepa_tui.examples.demo.reflector import RuleWriter
from gepa_tui.journal.records import Launch
from gepa_tui.reflection import briefing
from gepa_tui.reflection.fences import split
from gepa_tui.reflection.prompts import TaskPrompts
from gepa_tui.reflection.proposer import Sibling
from gepa_tui.task.dataset import load_dataset
from gepa_tui.task.loading import load_problem
from gepa_tui.task.spec import EXAMPLES, read_task
from harnesses import Conversation, Watch
from tests.rig import LM_MODEL
from tests.task.models import classifier, current_text, solver

PROBLEMS = [json.loads(line) for line in (EXAMPLES / "maths" / "problems.jsonl").read_text().splitlines()]
SOLVER = solver({row["question"]: row["answer"] for row in PROBLEMS})
FIRST_FIT = """```python
def pack(sizes, capacity):
    bins = []
    for size in sorted(sizes, reverse=True):
        if (fitting := next((each for each in bins if sum(each) + size <= capacity), None)) is None:
            bins.append(fitting := [])
        fitting.append(size)
    return bins
```"""


def run(target, *overrides, reflector=None):
    return run_problem(load_problem(Launch(str(target), ".", list(overrides), reflector), paced=False), None).view


def held_out_gain(view):
    seed, best = view.held_out[0], view.held_out[view.best.index]
    return (sum(best) - sum(seed)) / len(seed)


@pytest.mark.parametrize("schedule", ["pipeline", "rounds"])
def test_the_demos_held_out_score_rises_well_above_the_seeds(schedule):
    view = run("demo", f"search.schedule={schedule}")
    assert held_out_gain(view) > 0.2
    assert all(" -> " in line for line in view.best.components["rulebook"].splitlines())
    assert view.cost_usd == 0 and view.reflectors[0].label == "heuristic:not a language model"


def test_the_demos_splits_share_no_ticket():
    dataset = load_dataset(read_task("demo"), [])
    tickets = [example.row["ticket"].casefold() for example in dataset.examples]
    assert dataset.sizes == (180, 60, 60) and len(set(tickets)) == len(tickets)


def test_the_demo_learns_whatever_data_it_is_given(tmp_path):
    rows = "".join(
        f"{word} number {n},{team}\n" for word, team in (("otter", "zoo"), ("tulip", "park")) for n in range(9)
    )
    (tmp_path / "other.csv").write_text(f"ticket,team\n{rows}")
    best = run("demo", f"data.path={tmp_path / 'other.csv'}", "data.val_size=6", "data.test_size=2").best
    assert best.rank == 1 and "otter -> zoo" in best.components["rulebook"]


def test_pacing_changes_no_fingerprint_and_leaves_a_real_reflector_alone():
    quick, paced = (load_problem(Launch("demo", "."), paced=flag) for flag in (False, True))
    assert paced.fingerprint == quick.fingerprint
    real = load_problem(Launch("demo", ".", reflector=f"lm:{LM_MODEL}"), paced=True)
    assert real.reflectors[0].harness.model == LM_MODEL


def test_the_demo_tells_a_real_reflector_its_syntax(server, clean_env):
    server.script = lambda request: f"```\n{current_text(request)}\nrefund -> returns\nparcel -> shipping\n```"
    run("demo", "budget.proposals=1", reflector=f"lm:{LM_MODEL}")
    assert "`words -> team`" in server.requests[0].prompt and "Wrong: it belongs to" in server.requests[0].prompt


def rewritten(session, prompt, *hints):
    deltas = []
    reply = session.send("\n\n".join([prompt, *briefing.guidance(list(hints))]), Watch(deltas.append))
    assert deltas[0].kind == "thinking"
    return split(reply).blocks[0].splitlines()


def test_the_heuristic_follows_hints_folds_edits_and_answers_honestly():
    seed, session = {"rules": "order -> shipping\nfee -> billing\n* -> returns"}, Conversation(RuleWriter())
    record = {"ticket": "My invoice", "output": "returns", "feedback": "Wrong: it belongs to billing."}
    prompt = TaskPrompts().reflection("rules", seed, [record], None)
    assert rewritten(session, prompt, "Send broken and cracked to returns. Drop order") == [
        *("fee -> billing", "invoice -> billing", "broken -> returns", "cracked -> returns", "* -> returns")
    ]
    edits = ["fee -> billing\n* -> returns", seed["rules"] + "\ntax -> billing"]
    fold = TaskPrompts().fold("rules", seed, [Sibling(seed, {"rules": text}, "+1") for text in edits])
    assert rewritten(session, fold) == ["fee -> billing", "tax -> billing", "* -> returns"]
    assert "not a language model" in session.send("Why did you do that?")


def test_classification(server, clean_env):
    with (EXAMPLES / "demo" / "tickets.csv").open(newline="") as file:
        server.script = classifier({row["ticket"]: row["team"] for row in csv.DictReader(file)})
    view = run(EXAMPLES / "classification" / "task.toml", "budget.metric_calls=100", "search.schedule=rounds")
    assert held_out_gain(view) > 0 and 0 < view.cost_usd < 2


@pytest.mark.parametrize("name", ["maths", "pipeline"])
def test_word_problems(server, clean_env, name):
    server.script = lambda request: "A plan." if request.system.startswith("List") else SOLVER(request)
    view = run(EXAMPLES / name / "task.toml", "budget.proposals=4", "search.schedule=rounds")
    assert view.best.rank > view.candidates[0].rank and view.meter.evaluation_usd > 0


def test_code(server, clean_env):
    server.script, before = FIRST_FIT, (EXAMPLES / "code" / "pack.py").read_bytes()
    view = run(EXAMPLES / "code" / "task.toml", "budget.proposals=1", reflector=f"lm:{LM_MODEL}")
    assert view.val_score(view.best) < 0.85 * view.val_score(view.candidates[0])
    assert "Packs items into bins" in server.requests[0].prompt and "It used" in server.requests[0].prompt
    assert (EXAMPLES / "code" / "pack.py").read_bytes() == before


def test_the_aime_task_runs_on_data_of_that_shape(tmp_path, server, clean_env):
    server.script = SOLVER
    for name, rows in {"aime_past.jsonl": PROBLEMS[:25], "aime_2025.jsonl": PROBLEMS[25:]}.items():
        lines = (json.dumps({"problem": row["question"], "answer": row["answer"].split()[-1]}) for row in rows)
        (tmp_path / name).write_text("\n".join(lines))
    view = run(shutil.copy(EXAMPLES / "aime" / "task.toml", tmp_path), "data.val_size=8", "budget.proposals=1")
    assert (view.status, len(view.held_out[0])) == ("finished", 5)
