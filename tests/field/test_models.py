import socket

import pytest

from tests.engine import toy
from tests.field.scenes import RUN, rewrite_task
from tests.rig import LM_MODEL, PRICE, ModelServer, Reply, in_order

SEED = "Answer {question}"
ODD = "{question} [/bold] list[int] \x1b[31m \x1b]0;title\x07 → 漢字"
SKILL = "{question}\n```sh\nls\n```\nThen stop."

# What the server sends, in order; then the proposal's outcome, a part of its reason, and the text that is evaluated.
PROPOSALS = [
    ([f"Was:\n```\n{SEED}\n```\nNow:\n```\n{{question}} a\n```"], "rejected", "no better", "{question} a"),
    (["<think>try ```\nx\n```</think>\n```\n  {question} b\n```"], "rejected", "no better", "  {question} b"),
    ([Reply(status=429), f"```\n{SKILL}\n```"], "rejected", "no better", SKILL),
    ([Reply(status=429, retry_after=0.1), f"```text\r\n{ODD}\r\n```"], "rejected", "no better", ODD),
    ([Reply(status=500), "Here:\n```python\ndef f():"], "failed", "truncated", None),
    ([Reply(fault="break"), Reply("```\n{question} c\n```", truncated=True)], "failed", "token limit", None),
    (["I am sorry.", "```\n\n```"], "failed", "no new text", None),
    (["", f"```\n{SEED}\n```"], "duplicate", "c0", None),
    (["```\nAnswer it\n```"], "rejected", "{question}", None),
]
EVALUATOR = """
def evaluate(candidate, example):
    with open("evaluated", "a", encoding="utf-8", newline="") as evaluated:
        evaluated.write(candidate["text"] + "\\0")
    return 0.0, {"Feedback": "wrong"}
"""


def test_every_streamed_reply_and_outage_gets_its_true_outcome(project, server, clean_env):
    rewrite_task(
        project,
        candidate={"text": SEED},
        reflector=[{"harness": "lm", "model": LM_MODEL, "price": PRICE}],
        budget={"proposals": len(PROPOSALS)},
    )
    (project.path / "evaluate.py").write_text(EVALUATOR)
    server.script = in_order(*(reply for replies, *_ in PROPOSALS for reply in replies))
    assert project.cli(*RUN).count("trying again in") == 4
    shown = project.show()
    for proposal, (_, outcome, reason, _) in zip(shown["proposals"], PROPOSALS, strict=True):
        assert proposal["outcome"] == outcome and reason in proposal["reason"]
    evaluated = (project.path / "evaluated").read_bytes().decode().split("\0")[:-1]
    texts = [text for *_, text in PROPOSALS if text]
    assert list(dict.fromkeys(evaluated)) == [SEED, *texts]
    assert shown["metric_calls"] == len(evaluated) == 10 + 3 * len(PROPOSALS) + 3 * len(texts) + 5
    assert shown["cost_usd"] - shown["estimated_usd"] == pytest.approx(server.usd)
    assert shown["tokens"] == sum(each.input_tokens + each.output_tokens for each in server.ledger)


def test_a_task_model_that_refuses_connections_is_waited_for_and_never_scored(project):
    closed = socket.socket()
    closed.bind(("127.0.0.1", 0))
    rewrite_task(
        project,
        data={"train": "train.jsonl", "val": "val.jsonl", "input": "id", "answer": "word"},
        evaluator={"model": LM_MODEL, "api_base": f"http://127.0.0.1:{closed.getsockname()[1]}/v1", "metric": "exact"},
    )
    follower = project.start(*RUN)
    assert any("Trying again" in line for line in follower.stdout)

    answers = {row["id"]: row["word"] for row in toy.rows(10, "val")}
    server = ModelServer(lambda request: answers[request.prompt])
    server.socket.close()
    server.socket = closed
    closed.listen(64)
    with server:
        assert "perfect score" in follower.stdout.read()
    shown = project.show()
    assert (shown["best"]["val_score"], shown["metric_calls"]) == (1.0, len(server.requests))
