"""How the real agents' turns go, well and badly."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harnesses import Watch
from tests.harnesses.agents import failure, said
from tests.rig import DUMMY_KEY, Reply, in_order, wait_until


def test_a_turn_with_tools_streams_and_is_billed_whole(stage, agent):
    rest, deltas = threading.Event(), []
    look = Reply("Let me look.", thinking="hmm", tool_calls=agent.reading(stage.workspace / "traces/one.md").tool_calls)
    stage.server.script = in_order(look, Reply("Found the needle.", midway=rest))

    def on_delta(delta):
        deltas.append(delta)
        if "Found" in delta.text:
            rest.set()

    session = stage.session(agent.name)
    assert session.send("go", Watch(on_delta)) == "Let me look.\n\nFound the needle."
    shown = {kind: "".join(d.text for d in deltas if d.kind == kind) for kind in ("thinking", "text", "tool")}
    assert (shown["thinking"], shown["text"]) == ("hmm", "Let me look.Found the needle.")
    assert shown["tool"].lower() == "read traces/one.md"
    assert session.turns[0].usage.cost_usd == pytest.approx(stage.server.usd)
    assert len(stage.server.requests) == 2


def test_forks_share_a_request_prefix(stage, agent):
    session = stage.session(agent.name)
    session.send("one")
    session.fork().send("a")
    session.fork().send("b")
    first, a, b = stage.server.requests
    assert (a.system, a.body["tools"], a.messages[0]) == (first.system, first.body["tools"], first.messages[0])
    assert a.body["messages"][:-1] == b.body["messages"][:-1]


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Reply(status=429), "rate_limit"),
        (Reply(status=429, retry_after=20), "rate_limit"),
        (Reply(status=529), "unavailable"),
        (Reply("prompt is too long: 300000 tokens > 200000 maximum", status=400), "context"),
    ],
)
def test_a_refused_request_is_named_free_and_not_retried(stage, agent, reply, kind):
    session = stage.session(agent.name)
    session.send("one")
    stage.server.script = reply
    error = failure(session.send, "two")
    assert (error.kind, error.usage.cost_usd, len(stage.server.requests)) == (kind, 0, 2)
    assert error.retry_after == (reply.retry_after and pytest.approx(reply.retry_after, rel=0.5))


@pytest.mark.parametrize(("status", "kind"), [(401, "auth"), (404, "setup")])
def test_a_bad_key_or_model_is_named_without_the_key(stage, agent, status, kind):
    stage.server.script, deltas = Reply(f"Not for {DUMMY_KEY}", status=status), []
    error = failure(stage.session(agent.name).send, "go", Watch(deltas.append))
    assert (error.kind, error.usage.cost_usd) == (kind, 0)
    assert DUMMY_KEY not in f"{error} {deltas}"


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Reply(fault="break"), "unavailable"),
        (Reply(fault="unfinished"), "unavailable"),
        (Reply("x" * 2_000_000, fault="flood"), "runaway"),
        (Reply("No.", refused=True), "refused"),
    ],
    ids=["break", "unfinished", "flood", "refusal"],
)
def test_a_bad_stream_fails_and_is_ended(stage, agent, reply, kind):
    stage.server.script = reply
    assert failure(stage.session(agent.name).send, "go").kind == kind
    wait_until(lambda: stage.server.active == 0)


def test_a_turn_that_has_paid_for_steps_rides_out_a_broken_stream(stage, agent):
    seen, deltas = threading.Event(), []

    def on_delta(delta):
        deltas.append(delta)
        if "stale" in delta.text:
            seen.set()

    broken = Reply("stale", midway=seen, fault="break")
    stage.server.script = in_order(agent.reading(stage.workspace / "traces/one.md"), broken, "fresh")
    session = stage.session(agent.name)
    assert session.send("go", Watch(on_delta)) == "fresh"
    assert [delta.kind for delta in deltas].count("retry") == 1


def test_a_reply_that_the_token_limit_cut_is_marked(stage, agent):
    stage.server.script = Reply("cut", truncated=True)
    session = stage.session(agent.name)
    assert session.send("go").startswith("cut")
    assert session.turns[0].truncated


def test_claude_codes_continuation_of_a_cut_reply_is_joined_to_it(stage):
    stage.server.script = in_order(Reply("first ha", truncated=True), "lf, second half")
    session = stage.session("claude_code")
    assert session.send("go") == "first half, second half"
    assert not session.turns[0].truncated


def test_an_empty_reply_is_a_turn_that_can_be_followed(stage, agent):
    session = stage.session(agent.name)
    stage.server.script = ""
    assert session.send("one") == ""
    stage.server.script = "now"
    assert session.send("two") == "now"
    assert "one" in " ".join(said(stage.server.requests[-1]))


@pytest.mark.parametrize("cap", [{"max_steps": 2}, {"max_budget_usd": 1e-6}], ids=str)
def test_a_cap_ends_a_loop_but_not_a_finished_reply(stage, agent, cap):
    session = stage.session(agent.name, **cap)
    assert session.send("short") == "ok"
    allowed = 1 + cap.get("max_steps", 1)
    step, never = agent.reading(stage.workspace / "traces/one.md"), Reply(gate=threading.Event())
    stage.server.script = lambda request: step if len(stage.server.requests) <= allowed else never
    error = failure(session.send, "loop")
    assert error.kind == "runaway", error
    assert error.usage.cost_usd == pytest.approx(sum(charge.usd for charge in stage.server.ledger[1:]))
    assert len(stage.server.ledger) == allowed


def test_a_stalled_model_meets_the_deadline(stage, agent):
    stage.server.script = Reply(fault="stall")
    error = failure(stage.session(agent.name, timeout=0.5).send, "go")
    assert (error.kind, error.usage) == ("timeout", None)
    wait_until(lambda: stage.server.active == 0)


def test_turns_beyond_the_pool_wait_and_can_be_cancelled_for_free(stage, agent):
    session, gate, impatient = stage.session(agent.name, max_processes=2), threading.Event(), Watch()
    stage.server.script = Reply("ok", gate=gate)
    with ThreadPoolExecutor(4) as threads:
        replies = threads.map(lambda prompt: session.fork().send(prompt), "abc")
        stage.server.wait_for_requests(2)
        queued = threads.submit(failure, session.fork().send, "d", impatient)
        impatient.cancelled.set()
        assert (queued.result().kind, queued.result().usage.cost_usd) == ("cancelled", 0)
        assert {(each.state, each.memory_bytes > 2**20) for each in session.harness.processes()} == {("busy", True)}
        gate.set()
    assert (list(replies), len(stage.server.requests), stage.server.most_active) == (["ok"] * 3, 3, 2)


def test_a_price_of_the_users_own_replaces_the_agents(stage, agent):
    session = stage.session(agent.name, price={"input": 30, "output": 150})
    session.send("go")
    assert session.turns[0].usage.cost_usd == pytest.approx(10 * stage.server.usd)


def test_opencode_reflectors_share_a_server(stage):
    one, other = stage.session("opencode"), stage.session("opencode", max_steps=2)
    assert [each.pid for each in one.harness.processes()] == [each.pid for each in other.harness.processes()] != []


def test_an_opencode_usage_limit_says_how_long_to_wait(stage):
    stage.server.script = Reply("The usage limit has been reached", status=429, retry_after=3600)
    error = failure(stage.session("opencode").send, "go")
    assert (error.kind, error.retry_after) == ("quota", pytest.approx(3600, abs=120))


def test_a_claude_subscriptions_limit_says_how_long_to_wait(stage, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy-subscription")
    limit = {"status": "rejected", "reset": int(time.time()) + 3600, "representative-claim": "five_hour"}
    stage.server.script = Reply(status=429, headers={f"anthropic-ratelimit-unified-{k}": v for k, v in limit.items()})
    session = stage.session("claude_code", system_prompt="On a subscription.")
    error = failure(session.send, "go")
    assert (session.harness.billing, error.kind) == ("subscription", "quota")
    assert error.retry_after == pytest.approx(3600, abs=120)
