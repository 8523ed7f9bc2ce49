"""Each action, from the key, click or palette entry through to its effect in the real engine."""

import sys
import threading
from contextlib import asynccontextmanager, nullcontext

import pytest

from gepa_tui.journal import launcher
from gepa_tui.journal.commands import Step
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.records import Launch
from gepa_tui.ui.shell import GepaApp
from tests.engine import toy
from tests.rig import wait_until
from tests.ui.driving import using


@pytest.fixture
def reflector():
    return toy.Recording(toy.reflect)


@asynccontextmanager
async def paused_run(path, reflector, candidates=3):
    """One proposal at a time, so that the user's is the only one that a step can make."""
    task = toy.problem(
        reflector=reflector, test=8, metric_calls=5000, schedule="rounds", search={"perfect_score": None}
    )
    with toy.live(path, task) as engine:
        while len(engine.view.candidates) < candidates:
            engine.do(Step())
            engine.wait(lambda view: view.status == "paused")
        async with using(RunFolder(path)) as user:
            yield user


async def carried_out(user):
    """Step until the user's newest proposal has ended, and return it."""
    proposal = await user.until(lambda: next((p for p in user.view.open_proposals.values() if p.by == "user"), None))
    while proposal.outcome is None:
        answers = len(user.view.answers)
        await user.press("s")
        await user.until(lambda answers=answers: len(user.view.answers) > answers and user.view.status == "paused")
    return proposal


def request_for(user, reflector, proposal):
    prompt = user.run.feed.turn(proposal.turns[0]).prompt
    request = next(call for call in reversed(reflector.calls) if toy.last_prompt(call) == prompt)
    return [request] if isinstance(request, str) else [message["content"] for message in request]


async def onto_longest_session(user):
    entry = max(user.view.sessions.values(), key=lambda entry: entry.turn_count)
    user.run.select(user.run.feed.subject_of(entry.proposals[-1]))
    await user.press("2")
    assert user.run.target.session == entry.id
    assert entry.turn_count > 1
    return entry


async def test_fork_from_an_earlier_turn_with_a_hint(tmp_path, reflector):
    async with paused_run(tmp_path / "run", reflector) as user:
        original = await onto_longest_session(user)
        history = user.view.history(original.id)
        await user.press("enter", "g")
        await user.fill("f", "try plurals")
        await user.sees(f"Forked {original.id} at turn 1")
        proposal = await carried_out(user)
        first_prompt, _, prompt = request_for(user, reflector, proposal)
        assert first_prompt == user.run.feed.turn(history[0]).prompt
        assert "try plurals" in prompt
        assert user.view.history(original.id) == history
        await user.sees("fork@1")


async def test_reset_by_mouse_without_the_notes(tmp_path, reflector):
    async with paused_run(tmp_path / "run", reflector) as user:
        await user.opens("N")
        await user.type("remember the plurals")
        await user.press("ctrl+s")
        await user.until(lambda: user.view.note == "remember the plurals")
        assert (tmp_path / "run/note.md").read_text().strip() == "remember the plurals"
        await user.press("escape")
        original = await onto_longest_session(user)
        await user.click("reset")
        await user.click("give it note.md")
        await user.click("enter reset")
        proposal = await carried_out(user)
        (prompt,) = request_for(user, reflector, proposal)
        assert "remember the plurals" not in prompt
        assert original.replaced_by == proposal.session


async def test_ask_from_the_palette_shows_the_answer(tmp_path, reflector):
    async with paused_run(tmp_path / "run", reflector) as user:
        proposals = user.view.proposal_count
        await onto_longest_session(user)
        await user.press(":")
        await user.sees("Search for commands")
        await user.type("ask this session")
        await user.until(lambda: "Ask this session a question" in user.text and "Change the budget" not in user.text)
        await user.press("enter")
        await user.in_dialog()
        await user.press("enter")
        await user.sees("The question is empty.")
        await user.type("why that word?")
        await user.press("enter")
        await user.sees("You asked:", "why that word?")
        assert user.view.proposal_count == proposals


async def test_hint_and_propose_from_the_menu(tmp_path, reflector):
    async with paused_run(tmp_path / "run", reflector, candidates=2) as user:
        await user.fill("i", "keep it short", "down", "right")
        await user.sees("every later reflection", "1 hint")
        await user.click("c0  ", button=3)
        await user.click("Propose from this candidate")
        await user.sees("Propose from c0")
        await user.press("enter")
        proposal = await carried_out(user)
        assert proposal.parent == 0
        assert "keep it short" in request_for(user, reflector, proposal)[-1]
        await user.fill("i")
        await user.until(lambda: not user.view.hints)


async def test_edit_in_place_and_a_refused_text_is_kept(tmp_path, reflector):
    async with paused_run(tmp_path / "run", reflector, candidates=2) as user:
        await user.press("G")
        await user.opens("e")
        await user.press("f7")
        await user.type("start")
        await user.press("ctrl+s")
        await user.sees("✗ That text is the same as c0's.")
        await user.opens("e")
        await user.press("end")
        await user.type(" " + (words := " ".join(f"w{number}" for number in range(38))))
        await user.press("escape")
        await user.sees("Press esc again to discard")
        await user.press("ctrl+s")
        proposal = await carried_out(user)
        assert user.view.best is user.view.candidates[proposal.candidate]
        assert user.view.best.components == {"text": f"start {words}"}


async def test_edit_in_the_users_editor(tmp_path, reflector, monkeypatch):
    monkeypatch.setattr(GepaApp, "suspend", nullcontext)
    editor = tmp_path / "editor.py"
    editor.write_text("import sys\nopen(sys.argv[1], 'a').write(' w1 w2\\n')")
    async with paused_run(tmp_path / "run", reflector, candidates=1) as user:
        monkeypatch.setenv("EDITOR", "no-such-editor")
        await user.press("E")
        await user.sees("Could not run no-such-editor")
        monkeypatch.setenv("EDITOR", f"{sys.executable} {editor}")
        await user.press("E")
        assert (await carried_out(user)).texts == {"text": "start w1 w2"}


async def test_exclude_and_take_back(tmp_path, reflector):
    async with paused_run(tmp_path / "run", reflector, candidates=1) as user:
        await user.press("X")
        await user.sees("✗ c0 is the only candidate left.")
        await user.press("p")
        await user.until(lambda: user.view.best.index)
        await user.press("p")
        await user.sees("PAUSED")
        await user.press("b")
        best = user.view.candidates[user.view.proposals[user.run.target.proposal].candidate]
        await user.press("X")
        await user.sees(f"⊘ c{best.index}")
        assert user.view.best is not best
        await user.press("X")
        await user.until(lambda: not best.excluded)


async def test_budget_settings_and_finish(tmp_path, reflector):
    async with paused_run(tmp_path / "run", reflector, candidates=2) as user:
        await user.fill("B", "lots")
        await user.sees("metric_calls must be a whole number")
        await user.press("escape")
        await user.fill("B", "+500")
        await user.sees("/5,500")
        await user.opens("S")
        await user.press("right", "down", "right", "down")
        await user.type("2")
        await user.press("enter")
        await user.until(lambda: user.view.settings.width == 2)
        assert (user.view.settings.session_strategy, user.view.settings.schedule) == ("none", "pipeline")
        await user.opens("F")
        await user.press("y")
        await user.sees("FINISHED", "Held-out:")
        await user.press("n")
        await user.in_dialog()
        await user.press("enter")
        await user.sees("was started from Python")


async def test_cancel_a_reflection_in_flight_then_stop(tmp_path):
    release = threading.Event()

    def slow(request):
        yield "Let me think"
        release.wait(60)

    with toy.live(tmp_path / "run", toy.problem(reflector=slow, schedule="rounds"), paused=False):
        async with using(RunFolder(tmp_path / "run")) as user:
            await user.sees("Let me think")
            await user.press("5")
            await user.opens("x")
            await user.press("y")
            await user.until(lambda: user.view.proposals[1].outcome == "cancelled")
            await user.opens("Q")
            await user.press("y")
            await user.sees("STOPPED")
        release.set()


async def test_steering_a_finished_run_offers_more_budget_and_carries_on(project):
    folder = launcher.start(Launch("demo", str(project), ["budget.proposals=2"]), attended=False)
    wait_until(lambda: not folder.is_live())
    async with using(folder) as user:
        await user.sees("FINISHED")
        await user.fill("n")
        await user.sees("Carry on?", "runs the demo", "Proposals (2)")
        await user.press("escape")
        assert not folder.is_live()
        await user.fill("n", "look at refunds")
        await user.sees("Carry on?")
        await user.press("enter")
        proposal = await user.until(lambda: user.view.proposals.get(3))
        assert (proposal.by, proposal.hints, user.view.settings.proposals) == ("user", ["look at refunds"], 3)
        await user.opens("q")
        await user.press("s")
    wait_until(lambda: not folder.is_live())
    assert toy.read(folder.path).status == "stopped"
