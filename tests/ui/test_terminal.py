"""The installed program in a real terminal, with a real worker and the loopback model server."""

import json
import re
import threading

import pytest

from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from tests.engine import toy
from tests.harnesses.test_take_over import enter
from tests.rig import DUMMY_KEY, LM_MODEL, Reply, wait_until
from tests.ui.terminal import Terminal

EVALUATOR = """
def evaluate(candidate, example):
    print("scoring", example["word"])
    found = example["word"] in candidate["text"].split()
    return float(found), {"Feedback": "fine" if found else "missing " + example["word"]}
"""
TASK = """
candidate = { text = "start" }
data = { path = "words.csv", input = "word", val_size = 10, test_size = 0 }
evaluator = { python = "evaluate.py:evaluate" }
search = { schedule = "rounds" }
budget = { metric_calls = 100000 }
"""


@pytest.fixture
def folder(project, server, clean_env):
    (project / "evaluate.py").write_text(EVALUATOR)
    (project / "words.csv").write_text("word\n" + "".join(f"w{number}\n" for number in range(60)))
    (project / "task.toml").write_text(TASK)
    server.script = lambda request: toy.reflect(request.prompt)
    return RunFolder(project / "run")


def start(folder, reflector=f"lm:{LM_MODEL}", *options):
    return Terminal("run", "task.toml", "--run-dir", folder.path, "--reflector", reflector, *options)


def asking_for(server, hint):
    return next((request for request in server.requests if hint in request.prompt), None)


def test_fork_and_reset_by_key_then_close_the_terminal_and_come_back(folder, server):
    with start(folder) as terminal:
        terminal.until(lambda: len(server.requests) > 3)
        terminal.press("p", "PAUSED")
        terminal.press("2g", "turn  in")
        terminal.press("f", "Keep up to")
        terminal.press("HINT-FORK\r", "Forked")
        forked = re.search(r"Forked (s\d+) at turn (\d+)", terminal.text)
        terminal.press("G", "turn  in")
        terminal.press("r", "give it note.md")
        terminal.press("HINT-RESET\r", "✓ Reset")
        reset = re.search(r"Reset (s\d+) as", terminal.text)[1]
        before = toy.read(folder.path).history(forked[1])
        terminal.press("p", "RUNNING")
        terminal.until(lambda: asking_for(server, "HINT-FORK") and asking_for(server, "HINT-RESET"))

    with JournalReader(folder) as journal:
        turns = [journal.turn(turn) for turn in before]
    history = [message for turn in turns for message in (("user", turn.prompt), ("assistant", turn.reply))]
    assert reset != forked[1]
    assert len(turns) == int(forked[2]) > 0
    assert asking_for(server, "HINT-FORK").messages[:-1] == history
    assert asking_for(server, "HINT-RESET").messages[:-1] == []
    assert toy.read(folder.path).history(forked[1]) == before

    server.wait_for_requests(len(server.requests) + 2)
    with Terminal("open", folder.path) as terminal:
        terminal.sees("RUNNING", "q quit")
        terminal.press("[", "scoring w")
        terminal.press("q", "Leave it running")
        terminal.process.send("l")
        assert terminal.exit_code() == 0
        assert f"Come back with: gepa-tui open {folder.path}" in terminal.output.decode()
    assert folder.is_live()


def test_ctrl_c_during_a_reflection_stops_the_run_and_says_how_to_resume(folder, server):
    server.script = Reply("Thinking it over", midway=threading.Event())
    with start(folder) as terminal:
        terminal.sees("writing", "Thinking")
        terminal.press("o")
        terminal.sees("✗", "not a coding agent's session")
        terminal.press("\x03", "Stop it")
        terminal.process.send("\x03")
        assert terminal.exit_code() == 0
        assert f"gepa-tui resume {folder.path}" in terminal.output.decode()
    wait_until(lambda: not folder.is_live() and not server.active)
    assert toy.read(folder.path).status == "stopped"


def test_taking_over_opens_the_real_agent_and_returns_to_the_screen(folder, server, claude_code, home):
    trusted = {str(folder.workspace): {"hasTrustDialogAccepted": True}}
    answered = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]}}
    (home / ".claude.json").write_text(json.dumps(answered | {"projects": trusted}))
    server.script = "A memorable reply.\n```\nstart w1\n```"
    with start(folder, f"claude_code:{claude_code}", "--set", "budget.proposals=1") as terminal:
        terminal.sees("FINISHED")
        terminal.press("2o", "● A memorable reply.")
        enter(terminal.process, "my-question-zq", lambda: asking_for(server, "my-question-zq"))
        terminal.press("/exit", "/exit")
        terminal.press("\r", "Back from a throw-away fork of s1")
    assert "A memorable reply." in asking_for(server, "my-question-zq").text
    assert len(toy.read(folder.path).turns) == 1


def test_the_editor_gets_the_terminal_and_gives_it_back_without_colour(story, monkeypatch):
    monkeypatch.setenv("EDITOR", """sh -c 'echo Type a line; read line; echo "$line" > "$0"'""")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("LC_ALL", "C")
    with Terminal("open", story.folder.path, size=(80, 24)) as terminal:
        terminal.sees("★ c4", "q quit")
        terminal.press("E", "Type a line")
        terminal.press("my own text\r", "Submitting your text")
        assert not re.search(rb"\x1b\[[\d;]*[34]8;", terminal.output)
    ((_, command),) = story.journal.commands(0)
    assert (command.candidate, command.texts) == (4, {"prompt": "my own text"})
