"""`seed_candidate=None`: the reflector writes the first text."""

from typing import Any

from gepa import optimize_anything as oa

from gepa_tui import keys
from gepa_tui.errors import RunFailed
from gepa_tui.evaluation.digests import digest
from gepa_tui.files import write_text
from gepa_tui.journal.folder import RunFolder
from gepa_tui.reflection.proposer import BadReply
from gepa_tui.reflection.replies import NoText, Truncated, proposed_text
from harnesses.errors import SessionError
from harnesses.session import Conversation


def generated_seed(given: Any, reflector: Conversation, folder: RunFolder | None) -> str:
    """Kept in the run's folder under its prompt's digest, so that the same request is not paid for twice."""
    prompt = keys.mask(oa._build_seed_generation_prompt(given.objective, given.background, given.dataset))
    kept = folder and folder.path / f"seed-{digest([given.objective, given.background])[:12]}.txt"
    if kept and kept.exists():
        return kept.read_bytes().decode()
    try:
        text = _write(reflector.fork(), prompt)
    except (SessionError, BadReply) as error:
        raise RunFailed(f"The reflector gave no seed candidate: {error}") from error
    if kept:
        write_text(kept, text)
    return text


def _write(session: Conversation, prompt: str) -> str:
    try:
        return _text_from(session, prompt)
    except NoText as problem:
        return _text_from(session, f"{problem} Reply again, with the whole text in one ``` block.")


def _text_from(session: Conversation, prompt: str) -> str:
    reply = session.send(prompt)
    if session.turns[-1].truncated:
        raise Truncated
    return proposed_text(reply, "")
