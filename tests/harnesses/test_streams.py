"""Properties of the parsers of agents' output."""

import json
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harnesses import SessionError
from harnesses.claude_code.stream import ClaudeStream
from harnesses.lines import json_objects, split_lines
from harnesses.opencode.stream import OpenCodeStream

scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=8)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=4), inner), max_leaves=5
)
objects = st.dictionaries(st.text(max_size=4), values, max_size=3)
steps = st.lists(st.lists(st.text(min_size=1), min_size=1, max_size=3), min_size=1, max_size=4)


@given(st.lists(objects | st.binary(max_size=20)), st.lists(st.integers(0, 400)), st.sampled_from([b"\n", b"\r\n"]))
def test_objects_are_found_among_noise_however_the_bytes_are_cut(items, cuts, newline):
    lines = [
        json.dumps(item, ensure_ascii=False).encode() if isinstance(item, dict) else b"log " + item.replace(b"\n", b"")
        for item in items
    ]
    data = newline.join([*lines, b'{"cut": "sho'])
    chunks = [data[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    assert list(json_objects(split_lines(chunks))) == [item for item in items if isinstance(item, dict)]


def claude_step(name, pieces, finished=True):
    streamed = [
        {"type": "message_start", "message": {"id": name, "usage": {"input_tokens": 1}}},
        *({"type": "content_block_delta", "delta": {"type": "text_delta", "text": piece}} for piece in pieces),
    ]
    yield from ({"type": "stream_event", "event": event} for event in streamed)
    content = [{"type": "text", "text": "".join(pieces)}]
    yield {"type": "assistant", "uuid": name, "message": {"id": name, "content": content}}
    if finished:
        yield {"type": "stream_event", "event": {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}}


def claude_events(said):
    for number, pieces in enumerate(said):
        yield from claude_step(f"step {number}", pieces)
    yield {"type": "result", "is_error": False, "result": "only the last piece"}


def opencode_message(name, role, pieces):
    def part(kind, **fields):
        return "message.part.updated", {"part": {"id": name + kind, "messageID": name, "type": kind, **fields}}

    yield "message.updated", {"info": {"id": name, "role": role}}
    if role == "assistant":
        yield part("step-start")
        yield from (("message.part.delta", {"partID": name + "text", "field": "text", "delta": p}) for p in pieces)
    yield part("text", text="".join(pieces))
    if role == "assistant":
        tokens = {"input": 1, "output": 1, "reasoning": 1, "cache": {"read": 1, "write": 1}}
        yield part("step-finish", reason="stop", cost=0.5, tokens=tokens)


def opencode_events(said, copied=()):
    events = []
    for number, pieces in enumerate(copied):
        events += [
            *opencode_message(f"asked {number}", "user", ["old"]),
            *opencode_message(f"old {number}", "assistant", pieces),
        ]
    events += [*opencode_message("prompt", "user", ["prompt"]), ("session.status", {"status": {"type": "busy"}})]
    for number, pieces in enumerate(said):
        events += opencode_message(f"step {number}", "assistant", pieces)
    return [{"type": kind, "properties": properties} for kind, properties in [*events, ("session.idle", {})]]


def opencode_stream():
    return OpenCodeStream(max_steps=40, max_usd=None, price=None, reports_cost=True)


def fed(stream, events):
    return "".join(delta.text for event in events for delta in stream.feed(event))


both_parsers = pytest.mark.parametrize(
    ("make", "events_of"), [(ClaudeStream, claude_events), (opencode_stream, opencode_events)]
)


@both_parsers
@given(said=steps, noise=st.lists(st.tuples(st.integers(0, 30), objects)))
def test_the_reply_is_every_steps_text_whatever_unknown_events_come_between(make, events_of, said, noise):
    events, stream = list(events_of(said)), make()
    for place, unknown in noise:
        events.insert(place, {**unknown, "type": "from a later version"})
    assert fed(stream, events) == "".join(map("".join, said))
    assert stream.reply == "\n\n".join(map("".join, said))


def with_one_value_replaced(value, data):
    if not (isinstance(value, dict) and value and data.draw(st.integers(0, 3))):
        return data.draw(values)
    key = data.draw(st.sampled_from(sorted(value)))
    return {**value, key: with_one_value_replaced(value[key], data)}


@both_parsers
@given(said=steps, data=st.data())
def test_a_malformed_event_is_at_worst_a_failed_turn(make, events_of, said, data):
    events, stream = list(events_of(said)), make()
    place = data.draw(st.integers(0, len(events) - 1))
    events[place] = with_one_value_replaced(events[place], data)
    with suppress(SessionError):
        fed(stream, [event for event in events if isinstance(event, dict)])
        assert isinstance(stream.reply, str)
        assert isinstance(stream.usage.input_tokens, int)


@given(said=steps, copied=steps)
def test_what_an_opencode_fork_copies_is_neither_reply_nor_cost(said, copied):
    stream = opencode_stream()
    fed(stream, opencode_events(said, copied))
    assert stream.reply == "\n\n".join(map("".join, said))
    assert (stream.usage.cost_usd, stream.usage.input_tokens) == (0.5 * len(said), 3 * len(said))
    assert len(stream.entries) == 1 + len(said)


@given(said=steps, stale=st.text(min_size=1))
def test_a_reply_that_claude_code_began_and_asked_for_again_is_dropped(said, stale):
    stream = ClaudeStream()
    fed(stream, [*claude_step("broken", [stale], finished=False), *claude_events(said)])
    assert stream.reply == "\n\n".join(map("".join, said))
    assert stream.last_uuid == f"step {len(said) - 1}"
