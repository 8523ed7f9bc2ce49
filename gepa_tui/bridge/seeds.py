"""`seed_candidate=None`: the reflector writes the first text."""

import time
from typing import Any

import msgspec
from gepa import optimize_anything as oa

from gepa_tui import keys
from gepa_tui.engine import throttle
from gepa_tui.errors import RunFailed
from gepa_tui.evaluation.digests import digest
from gepa_tui.files import write_text
from gepa_tui.journal.folder import RunFolder
from gepa_tui.reflection.proposer import BadReply
from gepa_tui.reflection.replies import NoText, Truncated, proposed_text
from harnesses.errors import SessionError
from harnesses.session import Conversation
from harnesses.turns import Usage

_RETRIES = 3


class WrittenSeed(msgspec.Struct):
    text: str
    turns: list[Usage]


def generated_seed(given: Any, reflector: Conversation, folder: RunFolder | None) -> WrittenSeed:
    """Kept in the run's folder under its objective's digest, so that a resumed run does not pay for another."""
    prompt = keys.mask(oa._build_seed_generation_prompt(given.objective, given.background, given.dataset))
    kept = folder and folder.path / f"seed-{digest([given.objective, given.background])[:12]}.json"
    if kept and kept.exists():
        return msgspec.json.decode(kept.read_bytes(), type=WrittenSeed)
    session = reflector.fork()
    try:
        text = _write(session, prompt)
    except (SessionError, BadReply) as error:
        raise RunFailed(f"The reflector gave no seed candidate: {error}") from error
    seed = WrittenSeed(text, [turn.usage for turn in session.turns[len(reflector.turns) :]])
    if kept:
        write_text(kept, msgspec.json.encode(seed).decode())
    return seed


def _write(session: Conversation, prompt: str) -> str:
    try:
        return _text_from(session, prompt)
    except NoText as problem:
        return _text_from(session, f"{problem} Reply again, with the whole text in one ``` block.")


def _text_from(session: Conversation, prompt: str) -> str:
    reply = _through_outages(session, prompt)
    if session.turns[-1].truncated:
        raise Truncated
    return proposed_text(reply, "")


def _through_outages(session: Conversation, prompt: str) -> str:
    for wait in throttle.WAITS[:_RETRIES]:
        try:
            return session.send(prompt)
        except SessionError as error:
            if error.kind not in ("rate_limit", "unavailable"):
                raise
            time.sleep(max(wait, min(error.retry_after or 0.0, throttle.WAITS[-1])))
    return session.send(prompt)
