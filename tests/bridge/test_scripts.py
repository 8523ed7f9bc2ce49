"""`gepa-tui run script.py`, as a user runs it."""

import json
import subprocess
import sys
import textwrap

import pytest

from gepa_tui.bridge.literals import keys_in
from gepa_tui.bridge.overrides import Overrides
from gepa_tui.errors import InputError
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.records import Launch
from tests.bridge.world import reflect
from tests.rig import LM_MODEL, wait_until

KEY = "literal-key-0123456789"
ANYTHING = f"""
import sys
import gepa.optimize_anything as oa
from gepa.optimize_anything import EngineConfig, GEPAConfig, ReflectionConfig, optimize_anything
from neighbour import SEED

API_KEY = "{KEY}"

def evaluate(text):
    oa.log("called with", API_KEY)
    return len(text)

if __name__ == "__main__":
    print("starting with", API_KEY)
    reflection = ReflectionConfig(reflection_lm="{LM_MODEL}", reflection_lm_kwargs={{"api_key": API_KEY}})
    config = GEPAConfig(engine=EngineConfig(max_metric_calls=7, run_dir="mine"), reflection=reflection)
    result = optimize_anything(SEED, evaluator=evaluate, objective="Be long.", config=config)
    never_closed = open(sys.argv[1], "w")
    never_closed.write(result.best_candidate)
    cycle = [never_closed]
    cycle.append(cycle)
"""
PRELUDE = """
import gepa, sys, threading
from pathlib import Path
from gepa.optimize_anything import *

def search(seed, calls=7):
    def longer(candidate, dataset, components):
        return {name: candidate[name] + "!" for name in components}
    def evaluate(text):
        with open("calls", "a") as file:
            file.write(".")
        return len(text), {"cost_usd": 1.0}
    reflection = ReflectionConfig(custom_candidate_proposer=longer)
    config = GEPAConfig(engine=EngineConfig(max_metric_calls=calls), reflection=reflection)
    return optimize_anything(seed, evaluator=evaluate, config=config).best_candidate
"""


def command(*arguments):
    return [sys.executable, "-c", "from gepa_tui.cli.app import main; main()", *map(str, arguments)]


def gepa_tui(folder, *arguments):
    return subprocess.run(command(*arguments), cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def run_script(folder, source, *arguments):
    (folder / "script.py").write_text(source)
    return gepa_tui(folder, "run", "script.py", "--run-dir", "run", *arguments)


def shown(folder, run="run"):
    return json.loads(gepa_tui(folder, "show", run, "--json").stdout)


@pytest.mark.parametrize("reflector", ["lm", "claude_code"])
def test_an_optimize_anything_script_runs_unmodified(tmp_path, server, claude_code, reflector):
    server.script = lambda request: reflect(request.prompt)
    (tmp_path / "neighbour.py").write_text("SEED = 'seed'")
    choice = ["--reflector", f"claude_code:{claude_code}"] if reflector == "claude_code" else []
    done = run_script(tmp_path, ANYTHING, *choice, "--set", "budget.metric_calls=10", "--", "best.txt")
    assert done.returncode == 0, done.stdout + done.stderr
    run = shown(tmp_path)
    assert (run["status"], run["metric_calls"], len(run["candidates"])) == ("finished", 10, 4)
    assert (tmp_path / "best.txt").read_text() == run["best"]["components"]["current_candidate"]
    assert len(json.loads((tmp_path / "mine" / "candidates.json").read_text())) == 4
    assert {session["harness"] for session in run["sessions"]} == {reflector}
    remembered = [role for role, _ in server.requests[-1].messages].count("assistant")
    assert remembered == (2 if choice else 0) and "starting with" in done.stdout
    written = [path.read_bytes() for name in ("run", "mine") for path in (tmp_path / name).rglob("*") if path.is_file()]
    assert not any(KEY.encode() in data for data in written) and KEY not in done.stdout + server.requests[-1].text


def test_several_calls_each_get_a_run_and_a_resume_pays_for_none_again(tmp_path):
    source = PRELUDE + "print('result', search(search('a') + 'b'))\nsys.exit(3)"
    done = run_script(tmp_path, source)
    assert (done.returncode, "result a!!b!!" in done.stdout, "call 2 is a run of its own" in done.stdout) == (3, 1, 1)
    again = gepa_tui(tmp_path, "resume", "run", "--set", "budget.metric_calls=10")
    assert "result a!!b!!!" in again.stdout and len((tmp_path / "calls").read_text()) == 7 + 10
    assert shown(tmp_path, "run/call-2")["metric_calls"] == 10


def test_a_dollar_cap_covers_all_of_a_scripts_calls(tmp_path):
    source = PRELUDE + "for seed in 'abc':\n    print('result', search(seed))"
    done = run_script(tmp_path, source, "--set", "budget.usd=11")
    assert done.returncode == 1 and "earlier searches have used up budget.usd = 11" in done.stdout + done.stderr
    assert len((tmp_path / "calls").read_text()) == 11 and "result b!\n" in done.stdout
    again = gepa_tui(tmp_path, "resume", "run", "--set", "budget.usd=30")
    assert "result c!!" in again.stdout and len((tmp_path / "calls").read_text()) == 3 * 7


OVERLAPPING = PRELUDE.replace("return len(text)", "return len(text if seed == 'inner' else search('inner'))")


@pytest.mark.parametrize(
    ("source", "options", "code", "message"),
    [
        ("import pandas_of_the_user", [], 2, "Install gepa-tui in the script's environment"),
        ("print('nothing')", [], 2, "ended without calling gepa.optimize"),
        (PRELUDE + "search('a')", ["--reflector", "lm:openai/any"], 2, "--reflector cannot reach a proposer"),
        (PRELUDE + "search('a')\n1 / 0", [], 1, "script.py raised ZeroDivisionError"),
        (OVERLAPPING + "search('a')", ["--set", "budget.minutes=5"], 2, "searches that overlap"),
    ],
    ids=["import", "no call", "unreachable", "raises later", "overlap"],
)
def test_a_script_that_goes_wrong_says_why(tmp_path, source, options, code, message):
    done = run_script(tmp_path, source, *options)
    assert done.returncode == code and message in done.stdout + done.stderr


def test_stop_reaches_a_script_between_its_searches(tmp_path):
    ending = """
    search('a')
    Path('waiting').touch()
    threading.Event().wait(100)
    """
    (tmp_path / "script.py").write_text(PRELUDE + textwrap.dedent(ending))
    arguments = command("run", "script.py", "--run-dir", "run")
    with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.DEVNULL) as running:
        wait_until((tmp_path / "waiting").exists)
        assert gepa_tui(tmp_path, "steer", "run", "stop").returncode == 0
        assert running.wait() == 0 and not RunFolder(tmp_path / "run").is_live()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.path=rows.csv", "Unknown setting for a script 'data.path'"),
        ("budget.metric_call=5", "Did you mean 'budget.metric_calls'"),
        ("budget.usd=-1", "budget.usd"),
        ("search.session_strategy=mine.py:strategy", "passes its own objects"),
        ("reflector.params.api_key=sk-0123456789abcdefghijklmn", "looks like a key"),
    ],
)
def test_a_setting_with_no_meaning_for_a_script_is_refused(override, message):
    with pytest.raises(InputError, match=message):
        Overrides(Launch("script.py", ".", [override]))


def test_keys_are_found_in_a_scripts_text_but_words_are_not():
    source = """
    os.environ["OPENAI_API_KEY"] = "first-1"
    client = Client(api_key="second-2", headers={"Authorization": "Bearer third-3"}, sort_key="column_2")
    STOP_TOKEN = "end of text"
    """
    found = keys_in(textwrap.dedent(source).encode(), ["--api-key", "fourth-4", "--token=fifth-5", "--model", "m-6"])
    assert sorted(found) == ["fifth-5", "first-1", "fourth-4", "second-2", "third-3"]


def test_settings_reach_a_scripts_call(tmp_path, server, clean_env):
    server.script = lambda request: reflect(request.prompt)
    source = f"""
    import gepa, os
    from gepa.optimize_anything import *
    def evaluate(text, example):
        return len(text), {{"pid": os.getpid(), "example": example}}
    config = GEPAConfig(EngineConfig(max_metric_calls=1000), ReflectionConfig(reflection_lm="{LM_MODEL}"))
    result = optimize_anything("seed", evaluator=evaluate, dataset=list(range(8)), config=config)
    print("apart:", result.best_outputs_valset[0][0][1][2]["pid"] != os.getpid())
    """
    settings = """search.sampling=1x2 search.selection=best search.minibatch=1 budget.proposals=2 budget.usd=5
        evaluator.executor=processes evaluator.workers=1 reflector.price.input=1 reflector.price.output=2"""
    done = run_script(tmp_path, textwrap.dedent(source), *(f"--set={each}" for each in settings.split()))
    assert "apart: True" in done.stdout, done.stdout + done.stderr
    run = shown(tmp_path)
    assert sorted(proposal["outcome"] for proposal in run["proposals"]) == ["accepted", "rejected"]
    assert run["metric_calls"] == 8 + 4 + 8 and run["cost_usd"] > 0


def test_an_evaluator_that_hangs_holds_up_neither_the_script_nor_its_exit(tmp_path):
    source = PRELUDE.replace("return len(text)", "return len(text) if text == 'a' else threading.Event().wait()")
    done = run_script(tmp_path, source + "print('kept', search('a', 4))", "--set", "evaluator.timeout=1")
    assert done.returncode == 0 and "kept a\n" in done.stdout
