"""What every session type promises."""

import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field

import pytest

from harnesses import Conversation, LiteLLM, LLMSession, NullSession, Session, Turn, Usage, Watch, as_conversation
from tests.harnesses.agents import AGENTS, failure, said
from tests.rig import LM_MODEL, Reply

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
METERED = ["lm", *AGENTS]
SPEAKING = [*METERED, "function", "custom"]


def ask_model(messages):
    return LiteLLM(LM_MODEL).chat(messages).reply


@dataclass
class UsersSession:
    """Careless in the usual way: a failed send leaves its prompt behind."""

    history: list = field(default_factory=list)
    session_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def send(self, content):
        self.history.append({"role": "user", "content": content})
        self.history.append({"role": "assistant", "content": ask_model(self.history)})
        return self.history[-1]["content"]

    def fork(self):
        return UsersSession(list(self.history))

    def reset(self):
        return UsersSession()


@pytest.fixture(params=SPEAKING)
def session(request, stage):
    stage.server.script = lambda request: f"re {said(request)[-1][:20]}"
    others = {
        "null": NullSession,
        "function": lambda: LLMSession(api_call=ask_model),
        "custom": lambda: as_conversation(UsersSession()),
    }
    return others[request.param]() if request.param in others else stage.session(request.param)


def only(*kinds):
    return pytest.mark.parametrize("session", kinds, indirect=True)


@only(*SPEAKING, "null")
def test_fork_and_reset_leave_the_original_alone(session):
    reply = session.send("one")
    fork, fresh = session.fork(), session.reset()
    assert all(isinstance(each, Session) and type(each) is type(session) for each in (fork, fresh))
    assert (
        session.history == fork.history == [{"role": "user", "content": "one"}, {"role": "assistant", "content": reply}]
    )
    assert fresh.history == []
    assert len({session.session_id, fork.session_id, fresh.session_id}) == 3


def test_each_session_sees_its_own_history_and_no_other(session, stage):
    unused = session.fork()
    session.send("one")
    fork = session.fork()
    session.send("two")
    for sender, prompt in [(fork, "a"), (unused, "b"), (session.reset(), "c"), (session.fork(1), "d"), (session, "e")]:
        assert sender.send(prompt) == f"re {prompt}"
    assert [said(request) for request in stage.server.requests[2:]] == [
        ["one", "re one", "a"],
        ["b"],
        ["c"],
        ["one", "re one", "d"],
        ["one", "re one", "two", "re two", "e"],
    ]


def test_eight_forks_run_at_once_and_apart(session, stage):
    session.send("root")
    everyone = threading.Event()
    stage.server.script = lambda request: Reply(f"re {request.prompt}", gate=everyone)
    with ThreadPoolExecutor(8) as threads:
        replies = threads.map(lambda number: session.fork().send(f"fork {number}"), range(8))
        stage.server.wait_for_requests(9)
        everyone.set()
    assert list(replies) == [f"re fork {number}" for number in range(8)]
    assert sorted(map(said, stage.server.requests[1:])) == [["root", "re root", f"fork {n}"] for n in range(8)]


def test_a_failed_or_cancelled_turn_leaves_no_trace(session, stage):
    session.send("one")
    stage.server.script = Reply(status=500)
    assert failure(session.send, "lost").kind == "unavailable"
    watch, too_late = Watch(), threading.Event()
    stage.server.script = lambda request: watch.cancelled.set() or Reply("late", gate=too_late)
    assert failure(session.send, "dropped", watch).kind == "cancelled"
    too_late.set()
    stage.server.script = "fine"
    session.send("two")
    assert said(stage.server.requests[-1]) == [m["content"] for m in session.history[:3]] == ["one", "re one", "two"]


@only(*METERED)
def test_each_turn_costs_what_the_ledger_says_after_forks_and_resumes(session, stage):
    stage.server.script = Reply("an answer", cached_tokens=5)
    session.send("one")
    fork = session.fork()
    fork.send("two")
    journalled = json.loads(json.dumps([asdict(turn) for turn in fork.turns]))
    resumed = Conversation(session.harness, [Turn(**turn | {"usage": Usage(**turn["usage"])}) for turn in journalled])
    resumed.send("three")
    assert said(stage.server.requests[-1]) == ["one", "an answer", "two", "an answer", "three"]
    for turn, charge in zip(resumed.turns, stage.server.ledger, strict=True):
        tokens = charge.input_tokens, charge.output_tokens
        assert turn.usage == Usage(*tokens, 5, pytest.approx(charge.usd), sum(tokens))
    assert session.harness.estimate_usd(1_000_000, 1_000_000) == pytest.approx(18)


@only(*METERED, "function")
def test_an_image_reaches_the_model_and_stays_in_the_history(session, stage):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
    session.send([{"type": "text", "text": "look"}, image])
    session.fork().send("again")
    assert [request.images for request in stage.server.requests] == [[PIXEL], [PIXEL]]


def test_long_and_odd_text_passes_unchanged(session, stage):
    odd = '[/bold] list[int] \x1b[31m → 漢字 \u2028 \x85 {env:HOME} $(id) "quoted" \\n end'
    prompt = odd + "\nfiller line" * 42_000
    stage.server.script = odd + "x" * 100_000
    assert session.send(prompt) == odd + "x" * 100_000
    assert len(prompt) > 500_000
    assert said(stage.server.requests[0]) == [prompt]


def test_a_history_made_elsewhere_is_carried_on(session, stage):
    session.turns = (Turn("earlier question", "earlier answer", anchor={"harness": "another", "record": "0" * 32}),)
    session.send("next")
    session.send("last")
    for request in stage.server.requests:
        assert (request.text.count("earlier question"), request.text.count("earlier answer")) == (1, 1)
    assert session.history[2]["content"] == "next"
