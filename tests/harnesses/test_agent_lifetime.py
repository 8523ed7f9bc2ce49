"""Agents that die, hang or flood, owners that are killed, and runs that move."""

import gzip
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest import mock

import psutil
import pytest

from harnesses import Conversation, create_harness
from harnesses.opencode import sessions as opencode_sessions
from harnesses.records import RecordStore
from tests.harnesses.agents import AGENTS, failure, gone, said
from tests.rig import CLAUDE_MODEL, DUMMY_KEY, Reply, in_order, model_environment, wait_until

pytestmark = pytest.mark.usefixtures("clean_env")


def opened(agent, run, **options):
    harness = create_harness(agent.name, agent.model, **options)
    harness.open(run / "workspace", run / "store")
    return closing(harness)


def test_a_session_survives_its_agents_death_and_a_move_to_a_fresh_home(agent, server, home, tmp_path):
    run, moved = tmp_path / "run", tmp_path / "moved"
    with opened(agent, run) as harness:
        session = Conversation(harness)
        (run / "workspace" / "file").write_text("read only once")
        server.script = in_order(agent.reading(run / "workspace" / "file"), "1")
        session.send("one")
        server.script = lambda request: os.kill(harness.processes()[0].pid, signal.SIGKILL) or Reply(fault="stall")
        error = failure(session.send, "fatal")
        assert (error.kind, error.usage) == ("unavailable", None)
        assert "signal 9" in str(error)
        server.script = "2"
        session.send("two")
    assert harness.processes() == []
    assert list(home.glob(".claude/projects/*/*.jsonl")) == []

    run.rename(moved)
    os.environ.update(model_environment(server, tmp_path / "fresh-home"))
    with opened(agent, moved, system_prompt="Changed {env:HOME}") as harness:
        Conversation(harness, session.turns).send("three")
    request = server.requests[-1]
    assert said(request) == ["one", "1", "two", "2", "three"]
    assert "read only once" in str(request.body)
    assert "Changed {env:HOME}" in request.system
    kept = [gzip.decompress(path.read_bytes()) for path in (moved / "store").glob("*/*")]
    assert len(kept) == 3
    assert sum(b"read only once" in record for record in kept) == 1
    assert not any(DUMMY_KEY.encode() in record for record in kept)


@pytest.mark.parametrize("damage", ["deleted", "cut", "foreign"])
def test_a_lost_record_is_restated_as_text(stage, agent, damage):
    session = stage.session(agent.name)
    session.send("one")
    path = stage.store / agent.name / f"{session.turns[0].anchor['record']}.json.gz"
    if damage == "deleted":
        path.unlink()
    elif damage == "cut":
        path.write_bytes(path.read_bytes()[:50])
    else:
        session.turns[0].anchor["record"] = RecordStore(path.parent).save(None, [{"uuid": "of a later version"}])
    assert session.send("two") == "ok"
    (prompt,) = said(stage.server.requests[-1])
    assert "<user>\none\n</user>\n<assistant>\nok\n</assistant>" in prompt


def test_a_turn_that_cannot_be_stored_is_still_returned(claude_code, tmp_path):
    harness = create_harness("claude_code", claude_code)
    harness.open(tmp_path / "workspace", tmp_path / "store")
    (tmp_path / "store").rmdir()
    session = Conversation(harness)
    assert (session.send("one"), session.turns[0].anchor) == ("ok", {})


def test_an_opencode_session_dropped_from_the_database_comes_back(stage, monkeypatch):
    monkeypatch.setattr(opencode_sessions, "KEPT_SESSIONS", 2)
    session = stage.session("opencode")
    session.send("one")
    session.send("two")
    for prompt in "ab":
        session.fork(1).send(prompt)
    as_export = mock.Mock(wraps=opencode_sessions._as_export)
    monkeypatch.setattr(opencode_sessions, "_as_export", as_export)
    session.send("three")
    as_export.assert_called_once()
    assert said(stage.server.requests[-1]) == ["one", "ok", "two", "ok", "three"]


def test_closing_one_opencode_reflector_cancels_its_turn_and_spares_the_others(stage):
    leaving, staying = stage.session("opencode", max_steps=7), stage.session("opencode")
    (before,) = staying.harness.processes()
    stage.server.script = in_order(Reply(fault="stall"), "ok")
    with ThreadPoolExecutor() as threads:
        error = threads.submit(failure, leaving.send, "go")
        stage.server.wait_for_requests(1)
        leaving.harness.close()
    assert (error.result().kind, staying.send("go")) == ("cancelled", "ok")
    assert [each.pid for each in staying.harness.processes()] == [before.pid]


def test_closing_cancels_a_turn_and_ends_even_a_frozen_agent(claude_code, server, tmp_path):
    server.script = Reply(fault="stall")
    with ThreadPoolExecutor() as threads, opened(AGENTS["claude_code"], tmp_path) as harness:
        error = threads.submit(failure, Conversation(harness).send, "go")
        server.wait_for_requests(1)
        process = psutil.Process(harness.processes()[0].pid)
        process.suspend()
    assert error.result().kind == "cancelled"
    assert gone(process)


OWNER = """
import os, sys, threading
from harnesses import CodingAgent
session = CodingAgent(*sys.argv[1:]).create_session()
threading.Thread(target=session.send, args=("go",)).start()
input()
if os.fork() == 0:
    print(os.getpid(), flush=True)
    sys.stdin.read()
    os._exit(0)
"""


def test_no_agent_or_private_file_outlives_a_killed_owner_or_hides_behind_its_fork(agent, server, tmp_path):
    server.script = Reply(fault="stall")
    command, env = [sys.executable, "-c", OWNER, agent.name, agent.model], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, text=True) as owner:
        try:
            server.wait_for_requests(1)
            family = psutil.Process(owner.pid).children(recursive=True)
            assert list(tmp_path.glob("gepa-tui-agent-*"))
            print(file=owner.stdin, flush=True)
            fork = psutil.Process(int(owner.stdout.readline()))
        finally:
            owner.kill()
        wait_until(lambda: all(map(gone, family)), what="the agent to end")
        assert not gone(fork)
    assert list(tmp_path.glob("gepa-tui-agent-*")) == []


@pytest.mark.parametrize(
    ("misdeed", "kind", "words"),
    [
        ("sleep 600", "timeout", "within 1 s"),
        ("cat /dev/zero", "runaway", "64 MB"),
        ("cat /dev/zero >&2", "runaway", "256 MB"),
        ("sleep 600 & echo out of memory >&2; exit 3", "unavailable", "exited with code 3: out of memory"),
    ],
)
def test_a_broken_program_is_ended_with_its_children(tmp_path, misdeed, kind, words):
    program = tmp_path / "claude"
    answers = """--version) echo 9.0.0;; auth) echo '{"loggedIn": true}';;"""
    program.write_text(f'#!/bin/sh\ncase "$1" in {answers} *) sleep 600 & echo $! > ../pid; {misdeed};; esac\n')
    program.chmod(0o755)
    os.environ["PATH"] = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    harness = create_harness("claude_code", CLAUDE_MODEL, timeout=1 if kind == "timeout" else 60)
    harness.open(tmp_path / "workspace", tmp_path / "store")
    error = failure(Conversation(harness).send, "x" * 500_000)
    assert error.kind == kind
    assert words in str(error)
    pid = int(Path(tmp_path / "pid").read_text())
    wait_until(lambda: not psutil.pid_exists(pid) or gone(psutil.Process(pid)))
