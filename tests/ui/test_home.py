"""The home screen and the form for a new run."""

import tomllib

from gepa_tui.journal.folder import RunFolder
from harnesses.discovery import FoundAgent
from tests.engine import toy
from tests.rig import LM_MODEL, wait_until
from tests.ui.driving import NARROW, using
from tests.ui.story import Scribe


async def test_runs_are_listed_opened_and_deleted(story, project):
    stopped = Scribe(project / ".gepa-tui/runs/older")
    stopped.close()
    (damaged := project / ".gepa-tui/runs/damaged").mkdir()
    (damaged / "journal.db").write_text("not a database")
    async with using(size=NARROW) as user:
        await user.sees("running", "0.792", "$1.68", "crashed", "unreadable")
        await user.click("damaged ")
        await user.press("enter")
        await user.sees("✗ The journal")
        await user.click("aime-2027")
        await user.press("D")
        await user.sees("is still going")
        await user.press("enter")
        await user.sees("best c4")
        assert story.folder.is_watched()
        await user.opens("q")
        await user.press("l")
        await user.click("older ")
        assert not story.folder.is_watched()
        await user.opens("D")
        await user.press("enter")
        assert stopped.folder.journal.exists()
        await user.opens("D")
        await user.press("y")
        await user.sees("Deleted older.")
        assert not stopped.folder.path.exists()


async def test_the_demo_is_started_stopped_and_resumed_from_home():
    async with using() as user:
        await user.sees("No runs in this folder yet")
        await user.press("d")
        await user.sees("RUNNING", "not a language model")
        await user.opens("q")
        await user.press("s")
        await user.click("stopped")
        (folder,) = RunFolder.all()
        wait_until(lambda: not folder.is_live())
        await user.fill("c")
        await user.sees("RUNNING")
        await user.opens("ctrl+c")
        await user.press("ctrl+c")
        await user.sees("Runs (1)")
    wait_until(lambda: not folder.is_live())


async def test_the_form_previews_forecasts_saves_and_starts(project, server, clean_env, monkeypatch):
    agents = [
        FoundAgent("opencode", "OpenCode", problem="not installed"),
        FoundAgent("claude_code", "Claude Code", "", "2.1"),
    ]
    monkeypatch.setattr("gepa_tui.ui.screens.new_run.find_agents", lambda: agents)
    rows = [f"message [/bold] {number},{['spam', 'ham'][number % 2]}" for number in range(60)]
    (project / "mail.csv").write_text("\n".join(["text,label", *rows]))
    server.script = "spam"
    async with using() as user:
        await user.opens("n")
        await user.sees("60 rows", "text (input)", "label (answer)", "message [/bold] 1", "‹ Claude Code 2.1")
        await user.sees("The budget buys about")
        await user.press(*["down"] * 6)
        await user.type(LM_MODEL)
        await user.press("down", "down", "right")
        await user.sees("keys found: Anthropic, OpenAI")
        await user.press(*["down"] * 3)
        await user.type("many")
        await user.sees("must be a whole number")
        await user.press("ctrl+u")
        await user.type("80")
        await user.press("enter")
        await user.sees("Start task.toml?")
        task = tomllib.loads((project / "task.toml").read_text())
        assert (task["data"]["input"], task["evaluator"]["metric"], task["budget"]) == (
            "text",
            "label",
            {"metric_calls": 80},
        )
        assert task["reflector"] == [{"harness": "lm", "model": LM_MODEL}]
        assert not server.requests
        await user.press("y")
        await user.sees("best c0")
        await user.opens("q")
        await user.press("s")
        await user.sees("Run task.toml")
    (folder,) = RunFolder.all()
    wait_until(lambda: not folder.is_live())
    assert toy.read(folder.path).candidates
