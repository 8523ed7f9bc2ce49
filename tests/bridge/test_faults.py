"""What gepa 0.1.4 gets wrong. Where it is quick to show, each test first shows it in gepa."""

import array
import itertools
import json
import math
import os
import subprocess
import sys

import gepa
import pytest
from gepa import optimize_anything as oa
from gepa.utils import MaxCandidateProposalsStopper

import gepa_tui
from gepa_tui.bridge.default_adapter import has_whole
from gepa_tui.engine import throttle
from tests.bridge.world import Adapter, Recorder, Silent, chance, counting_reflector, reflect, score_of, task


def test_a_wide_round_does_not_pass_the_budget():
    def calls(optimize):
        given = task(train=60, val=50, max_metric_calls=60, sampling_strategy=gepa_tui.PxNSampling(4, 4))
        optimize(**given)
        return given["adapter"].calls

    assert calls(gepa.optimize) > 200
    with pytest.warns(UserWarning, match="cannot validate one candidate"):
        assert calls(gepa_tui.optimize) == 50


KILLED_RUN = """
import json, os, sys, gepa_tui
from tests.bridge.world import Adapter, reflect, task

class Mortal(Adapter):
    def score(self, candidate, example):
        with open(sys.argv[1] + ".calls", "a") as calls:
            calls.write(".")
        if os.path.getsize(sys.argv[1] + ".calls") == int(sys.argv[2]):
            os.kill(os.getpid(), 9)
        return super().score(candidate, example)

given = task(2, train=40, adapter=Mortal(), reflection_lm=reflect, use_merge=True, seed=1)
result = gepa_tui.optimize(**given, max_proposals=25, run_dir=sys.argv[1])
print(json.dumps([result.candidates, result.parents, result.total_metric_calls]))
"""


def test_a_killed_run_resumes_to_the_same_candidates_whatever_the_hash_seed(tmp_path):
    def run(name, killed_at, hash_seed):
        command = [sys.executable, "-c", KILLED_RUN, tmp_path / name, str(killed_at)]
        done = subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": hash_seed}, capture_output=True, text=True)
        assert done.returncode == (-9 if killed_at else 0), done.stderr
        return done.stdout and json.loads(done.stdout)

    candidates, parents, calls = run("whole", 0, "1")
    run("cut", 101, "2")
    resumed = run("cut", 0, "3")
    assert resumed[:2] == [candidates, parents] and any(len(pair) == 2 for pair in parents)
    assert calls < (tmp_path / "cut.calls").stat().st_size <= resumed[2] <= calls + 8


class OtherAdapter(Adapter):
    pass


@pytest.mark.parametrize(
    ("change", "named"),
    [({"seed_candidate": {"part0": "x"}}, "seed"), ({"train": 11}, "data"), ({"adapter": OtherAdapter()}, "evaluator")],
)
def test_another_task_in_the_same_folder_is_refused_by_name(tmp_path, change, named):
    gepa_tui.optimize(**task(), max_metric_calls=40, run_dir=tmp_path)
    with pytest.raises(gepa_tui.InputError, match=f"The {named} changed"):
        gepa_tui.optimize(**task(**change), max_metric_calls=40, run_dir=tmp_path)


def test_the_cache_never_serves_a_training_row_for_a_validation_row():
    def wrong_scores(optimize):
        result = optimize(**task(train=4, val=4), cache_evaluation=True, stop_callbacks=MaxCandidateProposalsStopper(8))
        pairs = zip(result.candidates, result.val_subscores, strict=True)
        return sum(score != score_of(each, 100 + row) for each, scores in pairs for row, score in scores.items())

    assert wrong_scores(gepa.optimize) > 0
    assert wrong_scores(gepa_tui.optimize) == 0


def cached_anything(evaluator, **more):
    engine = oa.EngineConfig(cache_evaluation=True, raise_on_exception=False, max_workers=8, **more.pop("engine", {}))
    config = oa.GEPAConfig(engine=engine, tracking=oa.TrackingConfig(logger=Silent()))
    return gepa_tui.optimize_anything(
        "seed", evaluator=evaluator, config=config, reflection_lm=counting_reflector(), **more
    )


def test_the_cache_buys_each_pair_once_but_keeps_no_error():
    asked = []

    def evaluate(text, example):
        asked.append((text, example))
        if (text, example) == ("seed", 0) and asked.count(("seed", 0)) == 1:
            raise OSError("once")
        return 0.5 if text == "seed" else 0.1, {"example": example}

    wide = {"sampling_strategy": gepa_tui.SameParentSampling(4)}
    result = cached_anything(evaluate, dataset=[0, 1, 2], valset=[5], max_proposals=12, engine=wide)
    assert {pair: asked.count(pair) for pair in asked if asked.count(pair) > 1} == {("seed", 0): 2}
    assert result.total_metric_calls == len(asked)


class Abridged(array.array):
    def __repr__(self):
        return f"[{self[0]} ... {self[-1]}]"


def test_large_arrays_that_print_alike_are_different_examples():
    rows = [Abridged("d", [0] * 5000), Abridged("d", [0] * 5000)]
    rows[1][2500] = 1

    def evaluate(text, example, opt_state):
        assert all(entry["score"] == sum(example) for entry in opt_state.best_example_evals)
        return sum(example)

    assert cached_anything(evaluate, dataset=rows, max_proposals=2).val_subscores == [{0: 0, 1: 1}]


def first_proposal(optimize, **more):
    optimize(**task(**more), callbacks=[events := Recorder()], stop_callbacks=MaxCandidateProposalsStopper(1))
    return events.named("proposal_end")[0]


def test_the_last_block_of_a_reply_is_the_proposal():
    def reply(prompt):
        return "Was:\n```\nold\n```\nNow:\n```\nnew\n```"

    assert "old" in first_proposal(gepa.optimize, reflection_lm=reply)["new_instructions"]["part0"]
    assert first_proposal(gepa_tui.optimize, reflection_lm=reply)["new_instructions"] == {"part0": "new"}


def test_a_marker_inside_the_candidate_stays_text():
    seed = {"part0": "keep <side_info> here"}
    assert seed["part0"] not in first_proposal(gepa.optimize, seed_candidate=seed)["prompts"]["part0"]
    assert seed["part0"] in first_proposal(gepa_tui.optimize, seed_candidate=seed)["prompts"]["part0"]


def test_the_default_metric_wants_the_whole_answer():
    def score(optimize):
        rows = [{"input": said, "answer": answer, "additional_context": {}} for said, answer in cases]
        given = task(trainset=rows, valset=None, adapter=None, task_lm=lambda messages: messages[1]["content"])
        return list(optimize(**given, stop_callbacks=lambda state: True).val_subscores[0].values())

    cases = [("42", "4"), ("incorrect", "correct"), ("It is 4.", "4")]
    assert (score(gepa.optimize), score(gepa_tui.optimize)) == ([1, 1, 1], [0, 0, 1])


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ("4", ["4.0", "(4)", "2-4", "x=4, y=5"], ["4.5", "4.05", "3.4", "-4", "is -4", "4,000", "A4"]),
        ("### 58", ["so### 58\n"], ["### 580"]),
        ("北京", ["答案是北京。"], ["南京"]),
        ("C++", ["C++17"], ["ObjC++"]),
    ],
)
def test_what_counts_as_the_whole_answer(answer, right, wrong):
    assert [text for text in right + wrong if has_whole(answer, text)] == right


def test_wide_rounds_get_fresh_minibatches():
    def distinct(optimize):
        given = task(
            train=96, sampling_strategy=gepa_tui.PxNSampling(4, 4), stop_callbacks=MaxCandidateProposalsStopper(2)
        )
        optimize(**given, callbacks=[events := Recorder()])
        return len({tuple(event["minibatch_ids"]) for event in events.named("minibatch_sampled")})

    assert (distinct(gepa.optimize), distinct(gepa_tui.optimize)) == (17, 32)


def broken(*arguments, **keywords):
    raise RuntimeError("out of order")


@pytest.mark.parametrize("role", ["reflection_lm", "custom_candidate_proposer"])
def test_a_reflector_that_always_raises_fails_the_run_with_the_budget_intact(role, monkeypatch):
    monkeypatch.setattr(throttle, "WAITS", (0.001,) * 3)
    assert gepa.optimize(**task(**{role: broken}), max_metric_calls=200).total_metric_calls >= 200
    with pytest.raises(gepa_tui.RunFailed, match="out of order"):
        gepa_tui.optimize(**(given := task(**{role: broken})), max_metric_calls=200)
    assert given["adapter"].calls <= 8 + 3 * 3


def test_nan_is_an_error_that_names_the_example():
    given = task(raise_on_exception=False)
    given["adapter"].score = lambda candidate, example: math.nan if example == 103 else 0.5
    with pytest.raises(ValueError, match=r"nan for val example 3 \(103\)"):
        gepa_tui.optimize(**given, max_metric_calls=100)


def test_a_failing_adapter_does_not_loop_for_ever():
    given = task(raise_on_exception=False, callbacks=[events := Recorder()])
    given["adapter"].score = lambda candidate, example: 0.5 if example >= 100 else broken()
    with pytest.raises(gepa_tui.RunFailed, match="out of order"):
        gepa_tui.optimize(**given, max_metric_calls=10_000)
    assert [event["will_continue"] for event in events.named("error")] == [True] * 3


def test_merging_works_on_negative_scores_and_keeps_its_limit():
    def merges(optimize, shift, seed):
        given = task(2, use_merge=True, max_merge_invocations=2, stop_callbacks=MaxCandidateProposalsStopper(30))
        given["adapter"].score = lambda candidate, example: score_of(candidate, example) + shift
        return sum(len(parents) == 2 for parents in optimize(**given, seed=seed).parents)

    assert merges(gepa.optimize, 0, 0) > 2
    with pytest.raises(ValueError, match="weights"):
        merges(gepa.optimize, -5, 0)
    assert merges(gepa_tui.optimize, 0, 0) == merges(gepa_tui.optimize, -5, 0) == 2


def test_work_for_each_candidate_does_not_grow_with_the_pool(monkeypatch):
    """gepa's cost comes from averaging every candidate's scores again, many times an iteration."""
    averaged, average = itertools.count(), gepa.core.state.GEPAState.get_program_average_val_subset
    monkeypatch.setattr(
        gepa.core.state.GEPAState,
        "get_program_average_val_subset",
        lambda state, index: (next(averaged), average(state, index))[1],
    )
    given = task(reflection_lm=reflect, callbacks=[Recorder()], train=300)
    given["adapter"].score = lambda candidate, n: len(candidate["part0"]) / 1e4 if n < 100 else chance(candidate, n)
    result = gepa_tui.optimize(**given | {"trainset": list(range(90))}, max_proposals=60)
    assert result.num_candidates == 61 > next(averaged)


def test_scores_above_the_default_perfect_score_do_not_end_the_search():
    given = task()
    given["adapter"].score = lambda candidate, example: 100 * score_of(candidate, example)
    assert gepa_tui.optimize(**given, max_proposals=10).num_candidates > 1
