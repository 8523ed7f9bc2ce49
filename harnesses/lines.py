"""Agents speak in lines of JSON, which arrive in arbitrary pieces."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from harnesses.errors import SessionError

MAX_LINE_BYTES = 64 * 2**20


def split_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Split at newlines only: `str.splitlines`, and httpx with it, also split at characters that JSON leaves bare."""
    pending = bytearray()
    for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(pending + end)
            pending.clear()
        pending += rest
        if len(pending) > MAX_LINE_BYTES:
            raise SessionError("runaway", f"The agent printed a line of over {MAX_LINE_BYTES >> 20} MB")
    if pending:
        yield bytes(pending)


def json_objects(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """Lines that are anything else are an agent's chatter, or were cut short by its death."""
    for line in lines:
        try:
            value = json.loads(line) if line.lstrip().startswith(b"{") else None
        except ValueError:
            continue
        if value is not None:
            yield value
