import threading

import pytest

from gepa_tui.evaluation.batches import BatchEvaluator
from gepa_tui.journal import commands as c
from harnesses import FunctionHarness, Price
from tests.engine import toy
from tests.rig import wait_until


def run(folder, *arguments, **options):
    return toy.run(folder, *arguments, **{"schedule": "pipeline", "val": 60, "metric_calls": 1200, **options})


def of_kind(view, kind):
    return [each for each in view.proposals.values() if each.kind == kind]


def test_siblings_are_folded_onto_the_leader_and_only_the_fold_is_validated(tmp_path):
    view = run(tmp_path)
    journal, first = toy.Cockpit(tmp_path).journal, of_kind(view, "fold")[0]
    assert len(first.sources) >= 4
    for fold in of_kind(view, "fold"):
        earlier = [each for each in view.candidates if each.proposal.changed_at <= fold.started_at]
        assert fold.parents == [max(earlier, key=lambda each: each.rank).index]
        assert view.sessions[fold.session].opened.parent == view.candidates[fold.parent].session
        assert {view.proposals[source].outcome for source in fold.sources} == {"folded"}
        assert not any(journal.scores(source, "val") for source in fold.sources)
    edits = {word for source in first.sources for word in view.proposals[source].texts["text"].split()}
    assert set(view.candidates[first.candidate].components["text"].split()) == edits


def test_reflection_starts_while_the_seed_is_still_being_validated(tmp_path):
    reflected = threading.Event()

    def evaluate(candidate, example):
        if example["id"] == "val-row-0":
            assert reflected.wait(30)
        return toy.evaluate(candidate, example)

    view = run(tmp_path, evaluate, lambda request: reflected.set() or toy.reflect(request), metric_calls=300)
    assert None not in view.candidates[0].scores


def test_losing_folds_are_raced_out_and_give_way_to_single_validations(tmp_path):
    def evaluate(candidate, example):
        score, feedback = toy.evaluate(candidate, example)
        return (0.0 if "junk" in candidate["text"] else 0.5 + score / 2), feedback

    def reflect(request):
        return "```\njunk\n```" if "## Edit 1" in toy.last_prompt(request) else toy.reflect(request)

    view = run(tmp_path, evaluate, reflect)
    (fold,) = of_kind(view, "fold")
    assert (fold.outcome, fold.candidate) == ("raced", None)
    assert len(toy.Cockpit(tmp_path).journal.scores(fold.id, "val")) == 16
    assert len(view.candidates) > 3
    assert view.best.proposal.kind == "mutation"


@pytest.mark.parametrize(("reply", "outcome"), [("No.", "failed"), ("```\nstart\n```", "duplicate")])
def test_the_sources_of_a_fold_that_gives_nothing_are_not_lost(tmp_path, reply, outcome):
    view = run(tmp_path, reflector=lambda request: reply if "## Edit 1" in str(request) else toy.reflect(request))
    (fold,) = of_kind(view, "fold")
    assert fold.outcome == outcome
    assert "accepted" in {view.proposals[source].outcome for source in fold.sources}


@pytest.mark.parametrize("cap", [0.05, 0.08, 0.13])
def test_a_fold_that_the_dollars_cannot_cover_ends_the_search(tmp_path, cap):
    def wordy(request):
        padding = "\n".join(f"rule {len(str(request))} {number} is a long line" for number in range(60))
        return toy.reflect(request).removesuffix("```") + padding + "\n```"

    view = run(tmp_path, reflector=FunctionHarness(wordy, price=Price(3, 0)), usd=cap, metric_calls=None)
    assert "$" in view.stop_reason
    assert len(view.candidates) > 1
    assert [fold.outcome for fold in of_kind(view, "fold")].count("cancelled") <= 1


def test_excluding_a_candidate_cancels_what_is_being_made_from_it(tmp_path):
    release = threading.Event()

    def evaluate(candidate, example):
        score, feedback = toy.evaluate(candidate, example)
        return score / 2 + 0.4 * ("cheat" in candidate["text"]), feedback

    def reflect(request):
        release.wait()
        return toy.reflect(request)

    with toy.live(tmp_path, toy.problem(evaluate, reflect, schedule="pipeline", metric_calls=600), False) as cockpit:
        cockpit.wait(lambda view: view.candidates)
        cockpit.do(c.Edit(0, {"text": "cheat"}))
        cockpit.wait(lambda view: len(view.candidates) == 2)
        cockpit.do(c.Propose(1))
        cockpit.do(c.Exclude(1))
        release.set()
        view = cockpit.wait(lambda view: view.ended)
    assert [each.outcome for each in view.candidates[1].attempts] == ["cancelled"]
    assert "cheat" not in view.best.components["text"]


def test_the_users_own_text_is_validated_whole_however_bad(tmp_path):
    run(tmp_path)
    toy.queue(tmp_path, c.Edit(0, {"text": "hopeless"}))
    view = run(tmp_path, metric_calls=1500)
    (edit,) = of_kind(view, "edit")
    assert view.candidates[edit.candidate].scores == [0.0] * 60


def test_a_partly_validated_proposal_is_no_candidate(tmp_path):
    release, held = threading.Event(), threading.Event()

    def evaluate(candidate, example):
        if example["id"] == "val-row-0" and candidate["text"] != "start":
            held.set()
            release.wait()
        return toy.evaluate(candidate, example)

    with toy.live(tmp_path, toy.problem(evaluate, schedule="pipeline", metric_calls=900), paused=False) as cockpit:
        wait_until(held.is_set)
        assert "validating" in [each.stage for each in cockpit.view.open_proposals.values()]
        assert cockpit.view.best.index == 0
        release.set()


def test_one_worker_and_many_rejections_do_not_starve_the_seed(tmp_path):
    evaluator = toy.Recording(lambda candidate, example: (0.5, {"Feedback": "so-so"}))
    run(tmp_path, evaluator, lambda request: f"```\n{len(evaluator.calls)}\n```", workers=1, val=20, metric_calls=400)
    assert sum(example["id"].startswith("val") for _, example in evaluator.calls[:100]) == 20


def test_a_batch_evaluator_gets_grouped_calls(tmp_path):
    sizes = []

    def evaluate_all(pairs):
        sizes.append(len(pairs))
        return [toy.evaluate(*pair) for pair in pairs]

    view = run(tmp_path, BatchEvaluator(evaluate_all))
    assert sum(sizes) == view.meter.calls
    assert min(sizes) >= 5


def test_a_single_task_keeps_every_improvement_and_no_repeats(tmp_path):
    def count_words(candidate, example):
        words = len(candidate["text"].split())
        return float(words), {"Feedback": f"missing w{3 * words + 1}"}

    single = toy.ListDataLoader([{"id": "task"}])
    parts, search = {"train": single, "val": single}, {"minibatch_size": 1, "perfect_score": None}
    view = run(tmp_path, count_words, parts=parts, search=search, metric_calls=80)
    assert not of_kind(view, "fold")
    assert [each.rank for each in view.candidates] == list(range(1, len(view.candidates) + 1))
    assert view.best.rank >= 5
