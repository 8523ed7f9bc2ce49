import asyncio
import importlib.util
import os
import signal
import subprocess
import sys
import threading

import cloudpickle
import psutil
import pytest
from gepa import optimize_anything as oa

from gepa_tui.errors import InputError
from gepa_tui.evaluation.functions import FunctionEvaluator
from harnesses.errors import SessionError
from tests.evaluation.driving import evaluate, job, jobs
from tests.rig import wait_until


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_closure_runs_in_other_processes_with_its_log():
    bonus = 10

    async def score(candidate, example):
        await asyncio.sleep(0)
        oa.log("at", example)
        return example + bonus, {"pid": os.getpid()}

    rollouts = evaluate(FunctionEvaluator(score, workers=2, executor="processes"), jobs(range(6)))
    assert [(each.score, each.output["log"]) for each in rollouts] == [(n + 10, f"at {n}\n") for n in range(6)]
    pids = {rollout.output["pid"] for rollout in rollouts}
    assert os.getpid() not in pids and len(pids) <= 2 and all(map(is_gone, pids))


def test_a_module_loaded_from_a_file_is_found_by_the_workers(tmp_path, monkeypatch):
    (tmp_path / "scoring.py").write_text("import threading\nLOCK = threading.Lock()\ndef score(c): return 7")
    spec = importlib.util.spec_from_file_location("odd_name", tmp_path / "scoring.py")
    monkeypatch.setitem(sys.modules, "odd_name", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    assert evaluate(FunctionEvaluator(module.score, executor="processes"), [job()])[0].score == 7


def test_workers_that_hang_exit_or_are_killed_are_replaced(tmp_path):
    def score(candidate, example):
        if example == "hang":
            (tmp_path / "pid").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
            threading.Event().wait()
        if example == "exit":
            os._exit(3)
        if example == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        return 1

    waiting = [*jobs(["hang", "exit", "killed"]), job("killed", position=2), job("fine")]
    hung, exited, killed, again, fine = evaluate(FunctionEvaluator(score, executor="processes", timeout=2), waiting)
    assert "timed out" in hung.output["error"] and "exit code 3" in exited.output["error"]
    assert isinstance(killed, SessionError) and "killed, twice" in again.output["error"]
    assert [each.score for each in (hung, exited, again, fine)] == [None, None, None, 1]
    wait_until(lambda: is_gone(int((tmp_path / "pid").read_text())))


def test_errors_cross_back_with_their_traceback_and_odd_results_are_explained():
    def score(candidate, example):
        return (1, {"lock": threading.Lock()}) if example else {}["missing"]

    raised, odd = evaluate(FunctionEvaluator(score, executor="processes", raise_on_exception=True), jobs([0, 1]))
    assert isinstance(raised, KeyError) and "in score" in raised.__notes__[0]
    assert isinstance(odd, InputError) and "cannot be sent" in str(odd)


def test_a_function_that_cannot_travel_is_refused_before_any_call():
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent to another process"):
        FunctionEvaluator(lambda candidate: lock.locked(), executor="processes").open()


def test_no_worker_outlives_a_killed_engine_even_one_that_holds_the_gil(tmp_path):
    def score(candidate):
        (tmp_path / "pids.new").write_text(f"{os.getpid()} {subprocess.Popen(['sleep', '600']).pid}")
        (tmp_path / "pids.new").rename(tmp_path / "pids")
        return sum(range(10**11))

    (tmp_path / "score").write_bytes(cloudpickle.dumps(score))
    program = (
        "import pickle, sys; from gepa_tui.evaluation.functions import *; from tests.evaluation.driving import *;"
        "evaluate(FunctionEvaluator(pickle.load(open(sys.argv[1], 'rb')), executor='processes'), [job()])"
    )
    with subprocess.Popen([sys.executable, "-c", program, tmp_path / "score"]) as engine:
        try:
            wait_until((tmp_path / "pids").exists)
        finally:
            engine.kill()
    wait_until(lambda: all(is_gone(int(pid)) for pid in (tmp_path / "pids").read_text().split()))
