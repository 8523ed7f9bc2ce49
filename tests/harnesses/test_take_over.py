"""The agents' own screens, in a real terminal."""

import json
import signal
import sys
from contextlib import closing
from dataclasses import asdict

import httpx
import pexpect
import psutil

from harnesses import NullSession, Turn
from tests.conftest import require_agent
from tests.harnesses.agents import AGENTS, failure, gone
from tests.rig import DUMMY_KEY, wait_until

VIEWER = """
import json, sys
from pathlib import Path
from harnesses import Turn, create_harness
name, model, workspace, store, turns = sys.argv[1:]
harness = create_harness(name, model)
harness.open(Path(workspace), Path(store))
harness.take_over([Turn(**turn) for turn in json.loads(turns)])
harness.close()
print("back again")
"""


def take_over(stage, agent, turns):
    state = stage.root / "home" / ".claude.json"
    answered = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        "projects": {str(stage.workspace): {"hasTrustDialogAccepted": True}},
    }
    state.write_text(json.dumps(json.loads(state.read_text()) | answered))
    arguments = [agent.name, agent.model, stage.workspace, stage.store, json.dumps([asdict(turn) for turn in turns])]
    terminal = pexpect.spawn(sys.executable, ["-c", VIEWER, *map(str, arguments)], dimensions=(40, 120), timeout=90)
    return closing(terminal)


def enter(terminal, text, done):
    """A program that is still starting drops keys, so they are typed until they show, and entered until they act."""
    while terminal.expect_exact([text[-4:], pexpect.TIMEOUT], timeout=2):
        terminal.send("\x15" + text)

    def entered():
        terminal.send("\r")
        terminal.expect([pexpect.TIMEOUT, pexpect.EOF], timeout=0.5)
        return done()

    wait_until(entered)


def test_the_user_talks_to_a_confined_throw_away_fork(stage, agent):
    session = stage.session(agent.name)
    session.send("remembered")
    with take_over(stage, agent, session.turns) as terminal:
        terminal.expect("remembered")
        enter(terminal, "my-question-zq", lambda: len(stage.server.requests) > 1)
        asked = stage.server.requests[1]
        enter(terminal, "/exit", lambda: not terminal.isalive())
    assert terminal.exitstatus == 0
    assert "remembered" in asked.text
    assert "my-question-zq" in asked.prompt
    assert sorted(tool.lower() for tool in asked.tools) == ["glob", "grep", "read"]
    assert "PLANTED" not in str(asked.body)
    assert list((stage.root / "ran").iterdir()) == []
    session.send("later")
    assert "my-question-zq" not in stage.server.requests[-1].text


def test_a_foreign_history_is_shown_for_free_and_the_program_ends_with_its_viewer(stage):
    require_agent("claude")
    with take_over(stage, AGENTS["claude_code"], [Turn("elsewhere", "answered")]) as terminal:
        terminal.expect("elsewhere")
        family = psutil.Process(terminal.pid).children(recursive=True)
        terminal.kill(signal.SIGKILL)
        wait_until(lambda: all(map(gone, family)), what="the agent to end")
    assert stage.server.requests == []


def test_opencode_is_given_a_foreign_history_for_free(stage, monkeypatch):
    shown = []

    def attach(command, env, cwd):
        url, session = command[2], command[4]
        shown.append(httpx.get(f"{url}/session/{session}/message", auth=("opencode", env["OPENCODE_SERVER_PASSWORD"])))

    monkeypatch.setattr("harnesses.opencode.harness.hand_over", attach)
    stage.session("opencode").harness.take_over([Turn("elsewhere", "answered")])
    assert "elsewhere" in shown[0].text
    assert stage.server.requests == []


def test_a_plain_model_has_nothing_to_take_over():
    assert "no interactive program" in str(failure(NullSession().harness.take_over, []))
