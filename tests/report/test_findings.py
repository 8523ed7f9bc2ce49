import json
import random
from pathlib import Path

import pytest

from gepa_tui.journal import events as e
from gepa_tui.journal.curves import Curve, mean_curve
from gepa_tui.report.comparison import uncertainty
from gepa_tui.report.comparison.findings import Arm, Findings
from gepa_tui.student import critical_t
from tests.report.driving import write_run

LOW, HIGH = [0.0] * 16 + [1.0] * 4, [0.0] * 4 + [1.0] * 16


def finished(path, held_out, **options):
    return write_run(path, {"p": "a"}, [{"p": "b"}], held_out={0: [0.0] * len(held_out), 1: held_out}, **options)


@pytest.mark.parametrize(
    ("freedom", "level", "expected"), [(1, 0.95, 12.706), (2, 0.95, 4.303), (5, 0.99, 4.032), (120, 0.95, 1.980)]
)
def test_critical_values_are_those_of_the_tables(freedom, level, expected):
    assert critical_t(freedom, level) == pytest.approx(expected, abs=0.001)


def share_called_different(gain, seed_luck, example_luck, trials=300):
    rng, called = random.Random(0), 0
    for _ in range(trials):
        difficulty, grids = [rng.gauss(0, 1) for _ in range(30)], []
        for skill in (0, gain):
            ease = [skill - each + rng.gauss(0, example_luck) for each in difficulty]
            lucks = [rng.gauss(0, seed_luck) for _ in range(3)]
            grids.append([[float(each + luck + rng.gauss(0, 0.5) > 0) for each in ease] for luck in lucks])
        called += not uncertainty.difference(*grids, paired=True)[1]
    return called / trials


@pytest.mark.parametrize(("seed_luck", "example_luck"), [(0, 0), (1, 0), (0, 1), (0.5, 0.5)])
def test_equal_settings_are_seldom_called_different(seed_luck, example_luck):
    assert share_called_different(0, seed_luck, example_luck) <= 0.06


def test_a_real_difference_is_found():
    assert share_called_different(1.5, 0.2, 0.3) > 0.8


def test_one_lucky_seed_is_within_noise_however_many_examples_agree():
    interval, within_noise = uncertainty.difference([LOW * 50] * 3, [HIGH * 50, LOW * 50, LOW * 50], paired=True)
    assert interval.mean == pytest.approx(0.2) and within_noise
    assert not uncertainty.difference([LOW * 50] * 3, [HIGH * 50] * 3, paired=True)[1]


def test_more_comparisons_widen_each_interval():
    one, three = (uncertainty.difference([LOW], [HIGH], paired=True, comparisons=count)[0] for count in (1, 3))
    assert three.margin > one.margin * 1.2


def test_a_single_task_needs_three_seeds():
    verdicts = [uncertainty.difference([[0.0]] * seeds, [[1.0]] * seeds, paired=True)[1] for seeds in (1, 2, 3)]
    assert verdicts == [True, True, False]


def test_the_mean_curve_keeps_the_last_score_of_a_run_that_ended_early():
    mean = mean_curve([Curve([(0, 0.0), (10, 1.0)], 15), Curve([(0, 0.0), (20, 3.0)], 30)])
    assert mean == Curve([(0, 0.0), (10, 0.5), (20, 2.0)], 30)


def test_two_runs_are_compared_as_texts_and_not_as_settings(cli):
    finished("low", LOW)
    finished("<i>high", HIGH)
    shown = cli("compare", "low", "<i>high", "--html", "page.html").out
    assert "B's text is better than A's: B - A = +0.600" in shown and "lucky search" in shown
    assert "0.608 to 0.992" in shown and "unknown" in shown and "splits differ" not in shown
    assert shown.splitlines()[2].startswith("1.000 ┤") and shown.splitlines()[2].endswith(" AB")
    assert "&lt;i&gt;high" in (page := Path("page.html").read_text()) and page.count("curve arm1") == 4
    assert "--yes" in cli("compare", "low", "<i>high", "--html", "page.html").err


def test_different_splits_are_said_and_not_paired(cli):
    finished("a", LOW)
    finished("b", HIGH, fingerprint={"data": "other"})
    result = json.loads(cli("compare", "a", "b", "--json").out)
    assert "The splits differ" in result["warnings"][0] and not result["differences"][0]["paired"]


def test_lower_wins_where_scores_are_minimised(cli):
    finished("slow", [score - 5 for score in LOW], minimise=True)
    finished("quick", [score - 5 for score in HIGH], minimise=True)
    finished("other", LOW)
    result = json.loads(cli("compare", "slow", "quick", "--json").out)
    assert [arm["score"]["mean"] for arm in result["arms"]] == pytest.approx([4.8, 4.2])
    assert result["differences"][0]["better"] == "B"
    assert "none can be ranked" in cli("compare", "slow", "other").err


def test_unfinished_and_crashing_runs_get_no_score(tmp_path):
    crashing = finished(tmp_path / "a", [None, *HIGH[1:]], more=[e.FailureScoreSet(-5)])
    good, unfinished = finished(tmp_path / "b", HIGH), finished(tmp_path / "c", LOW, ended=False)
    findings = Findings("", [Arm("A", "", {1: crashing, 2: good}, 2), Arm("B", "", {1: good, 2: unfinished}, 2)])
    assert {letter: score.mean for letter, score in findings.scores.items()} == {"B": 0.8}
    assert [caution[:14] for caution in findings.cautions()] == ["A has no score", "B: 1 of 2 runs"]


def test_without_a_held_out_split_it_says_that_validation_flatters(cli):
    finished("a", LOW)
    write_run("b", {"p": "a"})
    result = json.loads(cli("compare", "a", "b", "--json").out)
    assert result["basis"] == "validation" and any("flatter" in warning for warning in result["warnings"])
