"""Callables, users' own sessions, and the names under which harnesses are asked for."""

import contextvars
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest

from harnesses import (
    ClaudeCodeSession,
    CodingAgent,
    Conversation,
    Delta,
    FunctionHarness,
    LLMSession,
    NullSession,
    Price,
    Watch,
    as_conversation,
    create_harness,
)
from tests.harnesses.agents import failure
from tests.rig import DUMMY_KEY


@dataclass
class Counting:
    """Its count is state that its history does not show."""

    count: int = 0
    extra: object = None
    history: list = field(default_factory=list)
    session_id = "counting"

    def send(self, content):
        self.count += 1
        self.history += [{"role": "user", "content": content}, {"role": "assistant", "content": str(self.count)}]
        return f"{self.count}: {content}"

    def fork(self):
        return type(self)(self.count, self.extra, list(self.history))

    def reset(self):
        return type(self)(extra=self.extra)


class CountCodec:
    def encode(self, session):
        return json.dumps(session.count).encode()

    def decode(self, data):
        return Counting(json.loads(data))


class CountingWithCodec(Counting):
    codec = CountCodec()


def resumed(make, folder):
    """The reply to a third turn, after two turns by another harness on the same store."""
    first, second = as_conversation(make()), as_conversation(make())
    for session in (first, second):
        session.harness.open(folder, folder)
    first.send("one")
    first.send("two")
    return Conversation(second.harness, first.turns).send("three")


@pytest.mark.parametrize("make", [Counting, lambda: CountingWithCodec(extra=threading.Lock())])
def test_a_users_session_is_kept_by_pickle_or_its_codec(make, tmp_path):
    assert resumed(make, tmp_path) == "3: three"


@pytest.mark.parametrize("extra", [threading.Lock(), DUMMY_KEY], ids=["unpicklable", "holds a key"])
def test_a_users_session_that_cannot_be_kept_is_restated(extra, tmp_path):
    reply = resumed(lambda: Counting(extra=extra), tmp_path)
    assert reply.startswith("1: Our conversation so far")
    assert "2: two" in reply
    assert list(tmp_path.rglob("*")) == []


def test_a_users_session_brings_its_history_and_is_left_untouched():
    own = Counting()
    own.send("before")
    session = as_conversation(own)
    assert (session.history, session.fork().send("after"), session.reset().send("anew")) == (
        own.history,
        "2: after",
        "1: anew",
    )
    assert own.count == 1


def test_a_callable_gets_a_bare_prompt_until_there_is_more_to_say():
    session = as_conversation(repr)
    assert session.send("one") == "'one'"
    assert session.send("two") == repr([*session.history[:2], {"role": "user", "content": "two"}])
    assert LLMSession(api_call=repr).send("one") == repr([{"role": "user", "content": "one"}])


def test_a_callable_can_stream_and_sees_its_callers_context():
    name, deltas = contextvars.ContextVar("name"), []
    name.set("mine")
    session = as_conversation(lambda prompt: iter([Delta("thinking", "hmm"), "all ", name.get()]))
    assert session.send("go", Watch(deltas.append)) == "all mine"
    assert [delta.kind for delta in deltas] == ["thinking", "text", "text"]
    assert session.turns[0].usage.cost_usd is None


def test_overlapping_calls_count_each_cent_once():
    together, counting = threading.Barrier(4), threading.Lock()

    def model(prompt):
        with counting:
            model.total_cost += 0.25
        together.wait()
        return "ok"

    model.total_cost = 7.0
    harness = FunctionHarness(model)
    with ThreadPoolExecutor(4) as threads:
        turns = list(threads.map(lambda prompt: harness.complete([], prompt, Watch()), "abcd"))
    assert sum(turn.usage.cost_usd for turn in turns) == 1.0
    assert harness.reports_cost


@pytest.mark.parametrize(
    ("function", "kind", "words"),
    [
        (lambda prompt: None, "setup", "must return text, but returned NoneType"),
        (
            lambda prompt: int(DUMMY_KEY),
            "unavailable",
            "ValueError: invalid literal for int() with base 10: '[hidden]'",
        ),
        (lambda prompt: iter(lambda: "x" * 10_000, None), "runaway", "2,000,000 characters"),
    ],
)
def test_a_callable_that_misbehaves_is_a_failed_turn(function, kind, words):
    error = failure(as_conversation(function).send, "go")
    assert error.kind == kind
    assert words in str(error)


def test_a_coding_agents_sessions_share_a_pool_but_a_run_gets_its_own():
    agent = CodingAgent(harness="claude_code", model="sonnet", system_prompt="Be brief.", timeout=5, max_budget_usd=2)
    one, other = agent.create_session(), agent.create_session()
    assert isinstance(one, ClaudeCodeSession)
    assert (one.origin, one.parent, one.session_id == other.session_id) == ("new", None, False)
    assert one.harness is other.harness is not as_conversation(agent).harness
    assert (one.harness.model, one.harness.timeout, one.harness.max_budget_usd) == ("sonnet", 5, 2)


def test_names_harnesses_and_conversations_are_reflectors():
    session = NullSession()
    assert as_conversation(session) is session
    assert as_conversation(session.harness).send("anything") == ""
    assert as_conversation("openai/gpt-4.1-mini").harness.name == "lm"


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (42, "not int"),
        (Counting, "not the class Counting"),
        (SimpleNamespace(send=1, fork=1), "lacks reset, session_id"),
    ],
)
def test_anything_else_is_a_clear_error(wrong, words):
    with pytest.raises(TypeError, match=words):
        as_conversation(wrong)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: create_harness("codex"), "choose lm, claude_code, opencode"),
        (lambda: create_harness("lm"), "needs a model"),
        (lambda: create_harness("lm", "openai/x", max_steps=3), "no option 'max_steps'"),
        (lambda: create_harness("claude_code", params={"temperature": 1}), "cannot set temperature"),
        (lambda: CodingAgent("opencode", max_processes=0), "max_processes must be a number above 0"),
        (lambda: CodingAgent("lm"), "choose claude_code or opencode"),
        (lambda: Price(-1, 1), "cannot be negative"),
    ],
)
def test_a_bad_option_is_refused_by_name(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_agents_prices_and_discovery_need_no_heavy_import():
    code = """
import sys, harnesses.discovery
from harnesses import CodingAgent, LLMSession, classify
assert CodingAgent(model="sonnet").create_session().harness.estimate_usd(1, 1)
assert LLMSession("openai/gpt-4.1-mini").harness.estimate_usd(1, 1)
assert not {"litellm", "httpx", "pexpect"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
