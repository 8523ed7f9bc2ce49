import threading

import pytest

from gepa_tui.journal import commands as c
from gepa_tui.journal.folder import RunFolder
from tests.engine import toy
from tests.rig import wait_until

both_schedules = pytest.mark.parametrize("schedule", ["rounds", "pipeline"])


def step(cockpit):
    cockpit.do(c.Step())
    return cockpit.wait(lambda view: view.pause)


def step_until(cockpit, condition):
    while not condition(cockpit.view):
        step(cockpit)
    return cockpit.view


def deep_session(view):
    """One that has two turns, both of which made a candidate."""
    deep = (each.session for each in view.candidates if each.session and view.sessions[each.session].turn_count == 2)
    return next(deep, None)


def outcome_of(cockpit, answer):
    made = cockpit.view.sessions[answer.session].proposals[0] if answer.session else max(cockpit.view.proposals)
    return step_until(cockpit, lambda view: view.proposals[made].outcome).proposals[made]


def request_with(reflector, text):
    (request,) = [call for call in reflector.calls if text in toy.last_prompt(call)]
    return request


@pytest.fixture
def reflector():
    return toy.Recording(toy.reflect)


@both_schedules
def test_a_fork_carries_the_history_and_a_reset_carries_none(tmp_path, reflector, schedule):
    with toy.live(tmp_path, toy.problem(reflector=reflector, schedule=schedule, metric_calls=5000, width=2)) as cockpit:
        view = step_until(cockpit, deep_session)
        original = deep_session(view)
        history = view.history(original)
        made = [view.proposals[view.turns[turn].proposal].candidate for turn in history]

        whole = outcome_of(cockpit, cockpit.do(c.Fork(original, hint="whole fork")))
        early = outcome_of(cockpit, cockpit.do(c.Fork(original, turn=1, hint="early fork")))
        answer = cockpit.do(c.Reset(original, hint="after reset"))
        assert cockpit.view.candidates[made[1]].session == answer.session
        reset = outcome_of(cockpit, answer)

        prompts = [cockpit.journal.turn(turn).prompt for turn in history]
        assert [message["content"] for message in request_with(reflector, "whole fork")[:-1:2]] == prompts
        assert [message["content"] for message in request_with(reflector, "early fork")[:-1:2]] == prompts[:1]
        assert isinstance(request_with(reflector, "after reset"), str)
        assert [whole.parent, early.parent, reset.parent] == [made[1], made[0], made[1]]
        assert cockpit.view.history(original) == history
        opened = cockpit.view.sessions[answer.session].opened
        assert (opened.origin, opened.by, opened.parent) == ("reset", "user", original)
        assert not {whole.outcome, early.outcome, reset.outcome} & {"folded", "raced"}


def test_a_stateless_run_can_still_be_forked(tmp_path, reflector):
    with toy.live(tmp_path, toy.problem(reflector=reflector, session_strategy="none")) as cockpit:
        step(cockpit)
        outcome_of(cockpit, cockpit.do(c.Fork("s1", hint="remember")))
        step(cockpit)
    assert [isinstance(call, list) for call in reflector.calls] == [False, True, False]


def test_a_hint_lasts_once_or_until_cleared(tmp_path, reflector):
    with toy.live(tmp_path, toy.problem(reflector=reflector)) as cockpit:
        cockpit.do(c.Hint("ONCE"))
        cockpit.do(c.Hint("ALWAYS", lasting=True))
        step(cockpit)
        step(cockpit)
        cockpit.do(c.Hint(""))
        step(cockpit)
    seen = [[word for word in ("ONCE", "ALWAYS") if word in toy.last_prompt(call)] for call in reflector.calls]
    assert seen == [["ONCE", "ALWAYS"], ["ALWAYS"], []]


def test_a_question_is_answered_while_paused_and_changes_nothing(tmp_path):
    with toy.live(tmp_path, toy.problem()) as cockpit:
        before = len(step(cockpit).proposals)
        fork = cockpit.do(c.Ask("s1", "Why?")).session
        view = cockpit.wait(lambda view: view.sessions[fork].own_turns)
        assert cockpit.journal.turn(view.history(fork)[-1]).reply == "You asked: Why?"
        assert (len(view.proposals), view.sessions["s1"].turn_count, view.status) == (before, 1, "paused")


@both_schedules
def test_an_edit_is_validated_and_an_exclusion_can_be_undone(tmp_path, schedule):
    text = "\n".join(row["word"] for row in toy.rows(30, "val")[:20])
    best_file = tmp_path / "best" / "text.txt"
    with toy.live(tmp_path, toy.problem(schedule=schedule, val=30, metric_calls=5000)) as cockpit:
        step_until(cockpit, lambda view: view.candidates)
        edit = outcome_of(cockpit, cockpit.do(c.Edit(0, {"text": text})))
        assert cockpit.view.best.index == edit.candidate
        assert best_file.read_text() == text

        cockpit.do(c.Exclude(edit.candidate))
        first_after = len(cockpit.view.proposals)
        view = step_until(cockpit, lambda view: len(view.proposals) > first_after + 10)
        assert edit.candidate not in [view.best.index, *view.front]
        assert edit.candidate not in [each.parent for each in view.proposals.values() if each.id >= first_after]
        assert best_file.read_text() != text

        cockpit.do(c.Exclude(edit.candidate, undo=True))
        assert edit.candidate in cockpit.view.front


@both_schedules
def test_cancelling_a_reflection_leaves_its_session_unused(tmp_path, schedule):
    entered, release = threading.Event(), threading.Event()

    def stuck_once(request):
        if not entered.is_set():
            entered.set()
            release.wait()
        return toy.reflect(request)

    with toy.live(tmp_path, toy.problem(reflector=stuck_once, schedule=schedule, width=1), paused=False) as cockpit:
        wait_until(entered.is_set)
        cockpit.do(c.Cancel(1))
        view = cockpit.wait(lambda view: view.ended)
    release.set()
    assert (view.proposals[1].outcome, view.sessions["s1"].turn_count, view.status) == ("cancelled", 0, "finished")
    assert len(view.candidates) > 1


def test_settings_change_during_a_run_and_outlast_it(tmp_path):
    first, second = toy.Recording(toy.reflect), toy.Recording(toy.reflect)
    second.__name__ = "second"
    changes = {"metric_calls": "+300", "sampling": "2x2", "selection": "best", "reflector": "function:second"}
    with toy.live(tmp_path, toy.problem(reflector=[first, second], schedule="pipeline")) as cockpit:
        assert "schedule is now rounds" in cockpit.do(c.Configure(changes)).message
    view = toy.run(tmp_path, reflector=[first, second], schedule="pipeline")
    rounds = [each.round for each in view.proposals.values() if each.id]
    assert 400 < view.meter.calls <= 500
    assert {rounds.count(number) for number in rounds} == {4}
    assert len(view.candidates) - 1 <= len(set(rounds))
    assert second.calls
    assert not first.calls


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (c.Fork("s9"), "no session 's9'"),
        (c.Fork("s1", turn=5), "no turn 5"),
        (c.Propose(7), "no candidate c7"),
        (c.Edit(0, {"txet": "a"}), "Did you mean 'text'"),
        (c.Edit(0, {"text": "start"}), "same as c0"),
        (c.Cancel(1), "not a proposal in progress"),
        (c.Exclude(0, undo=True), "not excluded"),
        (c.Pause(), "already paused"),
        (c.Configure({"metric_calls": "none"}), "no budget at all"),
        (c.Configure({"usd": "5"}), "price of function:reflect is unknown"),
        (c.Configure({"reflector": "cloud_code"}), "cloud_code"),
    ],
)
def test_a_refusal_gives_its_reason(tmp_path, command, reason):
    with toy.live(tmp_path, toy.problem()) as cockpit:
        step(cockpit)
        answer = cockpit.steer(command)
    assert not answer.accepted
    assert reason in answer.message


def test_steering_left_for_a_stopped_run_happens_on_resume(tmp_path, reflector):
    with toy.live(tmp_path, toy.problem()) as cockpit:
        step(cockpit)
        cockpit.do(c.Fork("s1", hint="accepted before the stop"))
    toy.queue(tmp_path, c.Stop(), c.Hint("left after the stop"), c.SetNote("a note"))
    assert toy.run(tmp_path, reflector=reflector).status == "finished"
    prompt = toy.last_prompt(request_with(reflector, "accepted before the stop"))
    assert "left after the stop" in prompt
    assert "a note" in prompt


def test_finish_scores_the_held_out_split_at_once(tmp_path):
    with toy.live(tmp_path, toy.problem(test=10, metric_calls=5000)) as cockpit:
        step_until(cockpit, lambda view: view.best and view.best.index)
        cockpit.do(c.Finish())
        view = cockpit.wait(lambda view: view.ended)
    assert (view.status, sorted(view.held_out)) == ("finished", [0, view.best.index])
    assert view.meter.calls < 500


def test_a_pause_that_nobody_watches_ends_the_worker(tmp_path, monkeypatch):
    monkeypatch.setattr("gepa_tui.engine.lifecycle.UNWATCHED_PAUSE", 0.0)
    monkeypatch.setattr("gepa_tui.engine.lifecycle.TICK", 0.01)
    viewer = RunFolder(tmp_path).watch()
    with toy.live(tmp_path, toy.problem()) as cockpit:
        for _ in range(3):
            cockpit.do(c.Hint("still here"))
        viewer.release()
        assert "Nobody watched" in cockpit.wait(lambda view: view.ended).stop_reason
    assert toy.run(tmp_path).status == "finished"
