import shutil

import pytest

from gepa_tui.engine.entry import run_problem
from gepa_tui.errors import RunFailed
from gepa_tui.journal import commands as c
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.settings import SESSION_STRATEGIES
from harnesses import FunctionHarness, Price, SessionError
from tests.engine import toy


def noting(request):
    return toy.reflect(request) + f"\n<note>lesson {len(toy.last_prompt(request))}</note>"


@pytest.mark.parametrize("strategy", SESSION_STRATEGIES)
@pytest.mark.parametrize("shape", [{"sampling": "2x2"}, {"schedule": "pipeline"}])
def test_each_request_holds_its_own_sessions_history(tmp_path, strategy, shape):
    reflector = toy.Recording(toy.reflect)
    view = toy.run(tmp_path, reflector=reflector, session_strategy=strategy, metric_calls=600, width=2, **shape)
    sent = sorted(1 if isinstance(call, str) else (len(call) + 1) // 2 for call in reflector.calls)
    assert sent == sorted(entry.turn_count for entry in view.sessions.values() if entry.own_turns)
    assert all(len(entry.proposals) == 1 for entry in view.sessions.values())
    assert (max(sent) > 1) == (strategy not in ("none", "reset"))


def test_the_session_tree_mirrors_the_candidate_tree(tmp_path):
    view = toy.run(tmp_path, metric_calls=400)
    for candidate in view.candidates[1:]:
        assert view.sessions[candidate.session].opened.parent == view.candidates[candidate.parents[0]].session


def test_a_stateful_reflection_hears_how_earlier_ones_fared(tmp_path):
    reflector = toy.Recording(noting)
    toy.run(tmp_path, reflector=reflector, metric_calls=400)
    prompts = "\n".join(map(toy.last_prompt, reflector.calls))
    assert "## Your last proposal\nIt was accepted. It scores" in prompts
    assert "One was rejected. It does no better than its parent (minibatch" in prompts
    assert "+not-w" in prompts
    assert (tmp_path / "note.md").read_text().splitlines()[0] in toy.last_prompt(reflector.calls[-1])


def test_a_stateless_reflection_hears_nothing(tmp_path):
    harness = FunctionHarness(toy.Recording(noting))
    harness.reads_files = True
    toy.run(tmp_path, reflector=harness, session_strategy="none")
    assert all(call.endswith("in one ``` block.") for call in harness.function.calls)
    assert not (tmp_path / "note.md").exists()
    assert not list((tmp_path / "workspace").iterdir())


def test_the_note_is_the_users_to_edit_and_a_reset_may_leave_it_out(tmp_path):
    reflector = toy.Recording(noting)
    toy.run(tmp_path, reflector=reflector, metric_calls=60)
    (tmp_path / "note.md").write_text("MY OWN NOTE")
    toy.queue(tmp_path, c.Reset("s1", notes=False, hint="blank"), c.Reset("s1", hint="briefed"))
    toy.run(tmp_path, reflector=reflector, metric_calls=200)
    prompts = [toy.last_prompt(call) for call in reflector.calls]
    assert ["MY OWN NOTE" in next(p for p in prompts if p.endswith(hint)) for hint in ("blank", "briefed")] == [
        False,
        True,
    ]


def test_the_workspace_holds_whole_training_traces_and_no_held_out_example(tmp_path):
    def wordy(candidate, example):
        score, feedback = toy.evaluate(candidate, example)
        return score, feedback | {"Log": "x" * 2_000_000 * (example["id"] == "train-row-0") + "THE END"}

    harness = FunctionHarness(toy.reflect)
    harness.reads_files = True
    toy.run(tmp_path, wordy, harness, test=5, metric_calls=400)
    files = {path: path.read_text() for path in (tmp_path / "workspace").rglob("*") if path.is_file()}
    everything = "".join(files.values())
    assert {"candidates", "attempts", "traces", "scores.md"} == {
        path.name for path in (tmp_path / "workspace").iterdir()
    }
    assert everything.count("x") >= 2_000_000
    assert max(map(len, files.values())) < 256_000
    assert "train-row" in everything
    assert "val-row" not in everything
    assert "test-row" not in everything


@pytest.mark.parametrize("limit_is_known", [True, False])
def test_a_full_session_resets_itself_and_keeps_its_proposal(tmp_path, limit_is_known):
    def small_window(request):
        if len(str(request)) > 5000:
            assert not limit_is_known
            raise SessionError("context", "too long")
        return toy.reflect(request)

    class Small(FunctionHarness):
        def context_limit(self):
            return 1000 if limit_is_known else None

    view = toy.run(tmp_path, reflector=Small(small_window), session_strategy="fork", metric_calls=400)
    resets = [entry for entry in view.sessions.values() if entry.opened.by == "engine"]
    assert resets
    assert all(entry.opened.origin == "reset" and "context" in entry.opened.reason for entry in resets)
    assert "failed" not in {proposal.outcome for proposal in view.proposals.values()}


@pytest.mark.parametrize("limit_is_known", [True, False])
def test_huge_traces_are_clipped_until_they_fit_a_small_window(tmp_path, limit_is_known):
    def verbose(candidate, example):
        score, side_info = toy.evaluate(candidate, example)
        return score, side_info | {"Log": "x" * 2_000_000}

    def small_window(request):
        if len(str(request)) > 24_000:
            assert not limit_is_known
            raise SessionError("context", "too long")
        assert "characters clipped" in request
        return toy.reflect(request)

    class Small(FunctionHarness):
        def context_limit(self):
            return 8000 if limit_is_known else None

    view = toy.run(tmp_path, verbose, Small(small_window), val=2, session_strategy="none", proposals=2)
    assert [bool(each.after) for each in view.proposals.values() if each.id] == [True, True]


def test_a_reply_without_text_is_asked_for_once_more(tmp_path):
    def reluctant(request):
        return "Sorry." if isinstance(request, str) else toy.reflect(request[0]["content"])

    view = toy.run(tmp_path / "second", reflector=reluctant, session_strategy="none", proposals=4)
    assert all(len(each.turns) == 2 and each.after for each in view.proposals.values() if each.id)
    with pytest.raises(RunFailed, match="No reflection succeeded"):
        toy.run(tmp_path / "never", reflector=lambda request: "Sorry.", proposals=2)
    view = toy.read(tmp_path / "never")
    assert [(len(each.turns), each.outcome) for each in view.proposals.values() if each.id] == [(2, "failed")] * 2
    assert view.meter.calls == 12 + 2 * 3


def test_reflectors_share_a_run_with_a_tally_each(tmp_path):
    cheap, dear = (
        FunctionHarness(toy.reflect, model=name, price=Price(price, price)) for name, price in (("a", 1), ("b", 100))
    )
    view = toy.run(tmp_path, reflector=[cheap, dear], session_strategy="none")
    a, b = view.tallies["function:a"], view.tallies["function:b"]
    assert abs(a.turns - b.turns) <= 1
    assert a.accepted + b.accepted == len(view.candidates) - 1
    assert b.cost_usd > 50 * a.cost_usd
    assert view.cost_usd == pytest.approx(a.cost_usd + b.cost_usd)


class Diary:
    """A user's own session."""

    def __init__(self, history=()):
        self.history, self.session_id = list(history), f"diary-{id(self)}"

    def send(self, content):
        reply = f"I remember {len(self.history) // 2}. " + toy.reflect(content)
        self.history += [{"role": "user", "content": content}, {"role": "assistant", "content": reply}]
        return reply

    def fork(self):
        return Diary(self.history)

    def reset(self):
        return Diary()


class Oldest:
    def __init__(self):
        self.asked = 0

    def select(self, ctx):
        self.asked += 1
        return next(iter(ctx.sessions.values())).session.fork() if ctx.sessions else ctx.create()


def test_the_users_own_session_and_strategy_go_on_in_a_moved_folder(tmp_path):
    def task(calls):
        return toy.problem(
            reflector=Diary(), search={"session_strategy": Oldest()}, session_strategy="Oldest", metric_calls=calls
        )

    run_problem(task(100), RunFolder(tmp_path / "here"))
    shutil.move(tmp_path / "here", tmp_path / "there")
    resumed = task(200)
    view = run_problem(resumed, RunFolder(tmp_path / "there")).view
    assert resumed.search.session_strategy.asked == len(view.sessions)
    assert toy.Cockpit(tmp_path / "there").journal.turn(max(view.turns)).reply.startswith("I remember 1.")
