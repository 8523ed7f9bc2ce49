"""Real DSPy programs against the loopback server."""

import json
import re
from pathlib import Path

import gepa
import pytest

import gepa_tui
from gepa_tui.engine import throttle
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from tests.bridge import test_scripts as cli
from tests.bridge.world import chance
from tests.rig import Reply

dspy = pytest.importorskip("dspy")

EXAMPLES = Path(gepa_tui.__file__).parent / "examples"
ROWS = [json.loads(line) for line in (EXAMPLES / "maths" / "problems.jsonl").read_text().splitlines()]


def is_reflection(request):
    return "new_instruction" in request.system + request.text


def model(request):
    """Each rule in the instruction makes more answers right."""
    if is_reflection(request):
        rules = set(re.findall(r"rule-\d+", request.prompt)) | {f"rule-{chance(request.prompt) * 1e9:.0f}"}
        return json.dumps({"new_instruction": " ".join(sorted(rules))})
    row = next(row for row in ROWS if row["question"] in request.prompt)
    is_right = chance(row) < 0.1 + 0.35 * request.system.count("rule-")
    return f"<answer>\n{row['answer'].rpartition('#### ')[2] if is_right else -1}\n</answer>"


@pytest.fixture
def compile_with(server, clean_env, monkeypatch):
    from gepa_tui.examples.dspy_program.solve import load_examples, metric

    def judged(gold, pred, trace=None, pred_name=None, pred_trace=None):
        dspy.settings.lm(f"Judge this: {gold.question}")
        return metric(gold, pred, trace, pred_name, pred_trace)

    def compile_program(optimize, calls=55, log_dir=None, judge=False, **ours):
        monkeypatch.setattr(gepa, "optimize", lambda **arguments: optimize(**arguments, **ours))
        task_lm, reflection_lm = (
            dspy.LM(f"openai/gpt-4.1{size}", model_type="chat", cache=False, num_retries=0) for size in ("-nano", "")
        )
        optimizer = dspy.GEPA(
            judged if judge else metric,
            max_metric_calls=calls,
            reflection_lm=reflection_lm,
            track_stats=True,
            log_dir=log_dir,
        )
        with dspy.context(lm=task_lm):
            program = dspy.Predict("question -> answer: float")
            return optimizer.compile(program, trainset=load_examples()[8:], valset=load_examples()[:8]).detailed_results

    server.script = model
    return compile_program


def instructions(results):
    return [candidate.signature.instructions for candidate in results.candidates]


def test_dspy_makes_the_same_requests_and_finds_the_same_programs_through_an_outage(server, compile_with, monkeypatch):
    monkeypatch.setattr(throttle, "WAITS", (0.001,) * 3)
    theirs = compile_with(gepa.optimize, calls=30)
    expected = [request.body for request in server.requests if is_reflection(request)]
    server.requests.clear()
    faults = [Reply(status=503)]
    server.script = lambda request: faults.pop() if faults and "rule-" in request.system else model(request)
    ours = compile_with(gepa_tui.optimize, calls=theirs.total_metric_calls + 3)
    assert not faults and instructions(ours) == instructions(theirs) and ours.val_subscores == theirs.val_subscores
    assert [request.body for request in server.requests if is_reflection(request)] == expected
    assert ours.total_metric_calls == len(server.requests) - len(expected) and len(ours.candidates) > 1


def test_the_programs_own_model_can_keep_a_session_and_all_costs_are_metered(server, compile_with, tmp_path):
    def run(calls):
        return compile_with(gepa_tui.optimize, calls, str(tmp_path), judge=True, session_strategy="fork", max_workers=4)

    first, second = run(22), run(40)
    last = [request for request in server.requests if is_reflection(request)][-1]
    assert instructions(second)[:2] == instructions(first) and [role for role, _ in last.messages].count("assistant")
    prices = {"gpt-4.1": (2, 8), "gpt-4.1-nano": (0.1, 0.4)}
    usd = sum(
        prices[each.model][0] * each.input_tokens + prices[each.model][1] * each.output_tokens for each in server.ledger
    )
    with JournalReader(RunFolder(tmp_path)) as journal:
        assert journal.view().cost_usd == pytest.approx(usd / 1e6)


@pytest.mark.parametrize(("reply", "cause"), [("no answer", "No valid predictions"), (Reply(status=404), "evaluator")])
def test_a_program_that_never_works_fails_before_its_budget_is_gone(server, compile_with, reply, cause):
    server.script = lambda request: reply
    with pytest.raises(gepa_tui.RunFailed, match=cause):
        compile_with(gepa_tui.optimize, calls=500)
    assert len(server.requests) < 50


@pytest.mark.parametrize("harness", ["dspy", "claude_code"])
def test_the_example_script_runs_unmodified(tmp_path, server, claude_code, harness):
    server.script = model
    choice = ["--reflector", f"claude_code:{claude_code}"] if harness == "claude_code" else []
    script = EXAMPLES / "dspy_program" / "solve.py"
    done = cli.gepa_tui(tmp_path, "run", script, "--run-dir", "run", *choice, "--", "--calls", 45)
    assert done.returncode == 0, done.stdout + done.stderr
    run = cli.shown(tmp_path)
    assert f"Best instruction: {run['best']['components']['self']}" in done.stdout and run["best"]["index"] > 0
    assert run["metric_calls"] <= 45 and {session["harness"] for session in run["sessions"]} == {harness}
    protocols = {request.protocol for request in server.requests if is_reflection(request)}
    assert protocols == {"anthropic" if choice else "openai"}
