"""On a real Ray cluster, which the executor starts for itself."""

import json
import subprocess
import sys

import pytest

from tests.evaluation.test_processes import is_gone
from tests.rig import wait_until

RUN = """
import json, os, sys, threading
from pathlib import Path
import psutil
import gepa_tui
from gepa.optimize_anything import GEPAConfig, TrackingConfig
from tests.bridge.world import Silent, reflect

folder, seen = Path(sys.argv[1]), {}

def evaluate(text, example):
    with (folder / "calls").open("a") as calls:
        print(os.getpid(), os.environ["HOME"], file=calls)
    if text != "seed" and example == 7 and not (folder / "killed").exists():
        (folder / "killed").touch()
        os.kill(os.getpid(), 9)
    return len(text), {"example": example}

class Watcher:
    def on_optimization_end(self, event):
        cluster = psutil.Process().children(recursive=True)
        seen["pids"] = [each.pid for each in cluster]
        sockets = [each for each in psutil.net_connections() if each.pid in (*seen["pids"], os.getpid())]
        seen["addresses"] = sorted({end.ip for each in sockets for end in (each.laddr, each.raddr) if end})

config = GEPAConfig(tracking=TrackingConfig(logger=Silent()), callbacks=[Watcher()])
result = gepa_tui.optimize_anything(
    "seed", evaluator=evaluate, dataset=[1, 2, 3], valset=[6, 7, 8], config=config,
    reflection_lm=reflect, executor="ray", max_workers=2, max_proposals=2,
)
(folder / "result").write_text(json.dumps(seen | {"calls": result.total_metric_calls, "scores": result.val_subscores}))
"""


def test_a_killed_worker_costs_one_counted_call_and_no_score(tmp_path, home):
    pytest.importorskip("ray")
    done = subprocess.run([sys.executable, "-c", RUN, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    result = json.loads((tmp_path / "result").read_text())
    calls = [line.split(" ", 1) for line in (tmp_path / "calls").read_text().splitlines()]
    assert result["calls"] == len(calls) == 3 + 2 * 9 + 1
    assert [set(scores.values()) for scores in result["scores"]] == [{4}, {16}, {28}]
    assert len({pid for pid, _ in calls}) >= 2 and {where for _, where in calls} == {str(home)}
    assert {address.removeprefix("::ffff:") for address in result["addresses"]} <= {"127.0.0.1", "::1"}
    wait_until(lambda: all(map(is_gone, result["pids"])))
