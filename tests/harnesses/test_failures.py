"""Providers' failures are recognised inside users' own code, whichever client raised them."""

import time
import urllib.request
from email.utils import formatdate

import httpx
import pytest

from harnesses import classify
from harnesses.failures import retry_after_in
from tests.rig import CLAUDE_MODEL, DUMMY_KEY, Reply

BODY = {"model": "scripted", "messages": [{"role": "user", "content": "hello"}]}


def with_openai(server):
    import openai

    openai.OpenAI(max_retries=0).chat.completions.create(**BODY)


def with_dspy(server):
    import dspy

    dspy.LM(f"anthropic/{CLAUDE_MODEL}", api_base=server.url, num_retries=0, cache=False)("hello")


def with_httpx(server):
    httpx.post(f"{server.api_base}/chat/completions", json=BODY).raise_for_status()


def with_urllib(server):
    urllib.request.urlopen(f"{server.api_base}/chat/completions", httpx.Request("POST", "/", json=BODY).content)


def raised_by(call, *arguments):
    try:
        call(*arguments)
    except Exception as error:
        return error
    pytest.fail("Nothing was raised")


@pytest.mark.parametrize("client", [with_openai, with_dspy, with_httpx, with_urllib])
@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Reply(f"{DUMMY_KEY} is wrong", status=401), "auth"),
        (Reply(status=429, retry_after=9), "rate_limit"),
        (Reply(status=503), "unavailable"),
        (Reply(fault="break"), "unavailable"),
    ],
)
def test_a_failure_is_found_under_the_users_own_exception(server, clean_env, client, reply, kind):
    server.script = reply
    wrapped = RuntimeError("my evaluator failed")
    wrapped.__cause__ = raised_by(client, server)
    error = classify(ExceptionGroup("tasks", [wrapped]))
    assert (error.kind, error.retry_after) == (kind, reply.retry_after)
    assert DUMMY_KEY not in str(error)


@pytest.mark.parametrize("error", [ValueError("rate limit 429"), TimeoutError(), BrokenPipeError(), KeyError("status")])
def test_a_candidates_own_error_is_not_a_providers(error):
    assert classify(error) is None


def test_an_error_raised_after_a_handled_failure_is_its_own():
    error = ValueError()
    error.__context__ = httpx.ConnectError("refused")
    assert classify(error) is None


def test_retry_after_is_seconds_or_a_date():
    assert retry_after_in({"Retry-After": "1.5"}) == 1.5
    assert retry_after_in({"retry-after": formatdate(time.time() + 600, usegmt=True)}) == pytest.approx(600, abs=60)
    assert retry_after_in({"retry-after": "soon"}) is None
