import os
import socket
import threading

import pytest

from harnesses import Conversation, LiteLLM, Price, SessionError, Watch
from tests.rig import CLAUDE_MODEL, DUMMY_KEY, LM_MODEL, PRICE, Reply

ANTHROPIC = f"anthropic/{CLAUDE_MODEL}"
HELLO = [{"role": "user", "content": "hello"}]

pytestmark = pytest.mark.usefixtures("clean_env")
both_protocols = pytest.mark.parametrize("model", [LM_MODEL, ANTHROPIC])
both_calls = pytest.mark.parametrize(
    "call", [lambda lm: lm.chat(HELLO), lambda lm: lm.complete([], "hello", Watch())], ids=["chat", "stream"]
)


def failure(call, lm):
    with pytest.raises(SessionError) as caught:
        call(lm)
    return caught.value


@both_protocols
def test_thinking_and_text_stream_apart(server, model):
    rest, deltas = threading.Event(), []
    server.script = Reply("a reply in several pieces", thinking="let me think", midway=rest)

    def on_delta(delta):
        deltas.append(delta)
        if delta.kind == "text":
            rest.set()

    turn = LiteLLM(model).complete([], "hello", Watch(on_delta))
    assert "".join(d.text for d in deltas if d.kind == "text") == turn.reply == "a reply in several pieces"
    assert "".join(d.text for d in deltas if d.kind == "thinking") == "let me think"


@both_calls
@pytest.mark.parametrize(("model", "price"), [(LM_MODEL, Price(**PRICE)), (ANTHROPIC, None), (CLAUDE_MODEL, None)])
def test_usage_equals_the_ledger(server, call, model, price):
    server.script = Reply("cut of", cached_tokens=4, truncated=True)
    turn = call(LiteLLM(model, price=price))
    (charge,) = server.ledger
    assert (turn.usage.input_tokens, turn.usage.output_tokens) == (charge.input_tokens, charge.output_tokens)
    assert turn.usage.cached_tokens == 4
    assert turn.usage.cost_usd == pytest.approx(charge.usd)
    assert turn.truncated


@both_calls
def test_an_unknown_price_is_not_zero(call):
    lm = LiteLLM(LM_MODEL)
    assert call(lm).usage.cost_usd is None
    assert lm.estimate_usd(1000, 1000) is None


def test_a_listed_model_has_an_estimate_and_a_context_limit():
    assert LiteLLM(ANTHROPIC).estimate_usd(1_000_000, 1_000_000) == pytest.approx(18)
    assert LiteLLM("openai/gpt-4.1-mini").context_limit() > 100_000
    assert LiteLLM(f"openai/{CLAUDE_MODEL}").estimate_usd(1, 1) is None


@both_protocols
@both_calls
@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Reply(f"bad key {DUMMY_KEY}", status=401), "auth"),
        (Reply(status=429), "rate_limit"),
        (Reply(status=429, retry_after=7), "rate_limit"),
        (Reply(status=500), "unavailable"),
        (Reply(status=404), "setup"),
        (Reply("prompt is too long: 9 tokens > 8 maximum", status=400), "context"),
    ],
)
def test_a_refused_request_is_named_free_and_not_retried(server, model, call, reply, kind):
    server.script = reply
    error = failure(call, LiteLLM(model))
    assert (error.kind, error.retry_after, error.usage.cost_usd) == (kind, reply.retry_after, 0)
    assert len(server.requests) == 1
    assert DUMMY_KEY not in str(error) and "Error: " not in str(error)
    assert ("_API_KEY was turned away" in str(error)) == (kind == "auth")


@both_protocols
@both_calls
@pytest.mark.parametrize(
    ("fault", "kind"), [("break", "unavailable"), ("unfinished", "unavailable"), ("stall", "timeout")]
)
def test_half_a_reply_is_a_failure_of_unknown_cost(server, model, call, fault, kind):
    server.script = Reply(fault=fault)
    error = failure(call, LiteLLM(model, timeout=0.3 if fault == "stall" else 60))
    assert (error.kind, error.usage) == (kind, None)
    assert len(server.requests) <= 1


@both_protocols
@both_calls
def test_a_refused_connection_is_free(model, call):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        error = failure(call, LiteLLM(model, api_base=f"http://127.0.0.1:{not_listening.getsockname()[1]}"))
    assert (error.kind, error.usage.cost_usd) == ("unavailable", 0)


@both_protocols
@both_calls
def test_a_refusal_is_billed(server, model, call):
    server.script = Reply("No.", refused=True)
    error = failure(call, LiteLLM(model, price=PRICE))
    assert (error.kind, error.usage.cost_usd) == ("refused", pytest.approx(server.usd))


@pytest.mark.parametrize(("model", "marked"), [(ANTHROPIC, [False, True, False]), (LM_MODEL, [False] * 3)])
def test_the_shared_prefix_is_marked_where_the_provider_needs_it(server, model, marked):
    session = Conversation(LiteLLM(model))
    session.send("one")
    session.send("two")
    assert ["cache_control" in str(message) for message in server.requests[-1].body["messages"]] == marked


def test_params_and_the_system_prompt_are_sent(server):
    Conversation(LiteLLM(LM_MODEL, params={"temperature": 0.25}, system_prompt="Be brief.")).send("hello")
    assert (server.requests[0].body["temperature"], server.requests[0].system) == (0.25, "Be brief.")


def test_a_missing_key_is_found_before_any_call_unless_the_server_is_the_users_own(server, tmp_path):
    del os.environ["OPENAI_API_KEY"]
    with pytest.raises(SessionError, match="set OPENAI_API_KEY"):
        LiteLLM(LM_MODEL).open(tmp_path, tmp_path)
    assert LiteLLM(LM_MODEL, api_base=server.api_base).chat(HELLO).reply == "ok"


def test_a_model_without_a_provider_says_how_to_name_one(tmp_path):
    with pytest.raises(SessionError, match="openai/mystery"):
        LiteLLM("mystery").open(tmp_path, tmp_path)


def test_a_key_given_in_params_stays_out_of_errors(server):
    server.script = Reply("hunter2hunter2 is wrong", status=401)
    error = failure(lambda lm: lm.chat(HELLO), LiteLLM(LM_MODEL, params={"api_key": "hunter2hunter2"}))
    assert "[hidden] is wrong" in str(error)
