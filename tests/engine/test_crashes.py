import json
import subprocess
import sys

import pytest

from tests.engine import toy, victim
from tests.rig.environment import ROOT


def crash_repeatedly(folder, seed, options):
    command = [sys.executable, "-m", "tests.engine.victim", str(folder), str(seed), json.dumps(options)]
    kills = int(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)
    assert kills >= 4
    calls = (folder / "calls").read_text().splitlines()
    view = toy.read(folder / "run")
    meter, evaluations = view.meter, calls.count("evaluation")
    assert view.status == "finished"
    assert meter.calls - meter.interrupted_calls <= evaluations <= meter.calls <= options["metric_calls"]
    assert meter.interrupted_calls <= 4 * kills
    return view, kills, len(calls) - evaluations


def story(view):
    return [(each.components, each.parents, each.scores, each.session) for each in view.candidates]


@pytest.mark.parametrize(
    ("seed", "shape"),
    list(
        enumerate(
            [
                {},
                {"session_strategy": "random"},
                {"sampling": "2x2", "selection": "top2", "session_strategy": "round_robin"},
                {"sampling": "1x3", "session_strategy": "best_score"},
                {"merge": True, "sampling": "1x2"},
                {"merge": True, "sampling": "2x1", "session_strategy": "none"},
            ]
        )
    ),
)
def test_a_run_of_rounds_finds_the_same_candidates_however_often_it_is_killed(tmp_path, seed, shape):
    options = {"metric_calls": 2000, "proposals": 24, **shape}
    whole = victim.run(tmp_path / "whole", options)
    view, kills, reflections = crash_repeatedly(tmp_path, seed, options)
    assert story(view) == story(whole)
    assert view.held_out == whole.held_out
    assert view.meter.calls - view.meter.interrupted_calls == whole.meter.calls
    assert len(view.turns) == len(whole.turns) <= reflections <= len(whole.turns) + 4 * kills
    assert view.cost_usd - view.meter.estimated_usd == pytest.approx(whole.cost_usd)
    assert any(each.kind == "merge" for each in view.proposals.values()) == ("merge" in shape)


def test_where_lost_calls_use_up_the_cap_the_candidates_are_a_prefix(tmp_path):
    options = {"metric_calls": 300, "sampling": "2x1"}
    whole = victim.run(tmp_path / "whole", options)
    view, _, _ = crash_repeatedly(tmp_path, 7, options)
    assert len(view.candidates) > 2
    assert story(view) == story(whole)[: len(view.candidates)]


@pytest.mark.parametrize("seed", range(3))
def test_the_pipeline_buys_again_only_what_was_in_flight(tmp_path, seed):
    view, kills, reflections = crash_repeatedly(
        tmp_path, seed, {"metric_calls": 600, "schedule": "pipeline", "width": 3}
    )
    journal = toy.Cockpit(tmp_path / "run").journal
    stages = ("parent", "child", "val", "test")
    recorded = sum(len(journal.scores(proposal, stage)) for proposal in view.proposals for stage in stages)
    assert recorded == view.meter.calls - view.meter.interrupted_calls
    assert reflections <= len(view.turns) + 4 * kills
    assert all(len(each.turns) <= 1 for each in view.proposals.values())
    assert view.best.rank > 0
    assert {0, view.best.index} == view.held_out.keys()
