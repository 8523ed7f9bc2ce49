"""Fitting feedback into a model's window. Room is counted in characters."""

from collections.abc import Iterator
from typing import Any

from gepa_tui import display

MOST_ROOM = 600_000
USUAL_ROOM = 200_000
LEAST_ROOM = 1_000
ROOM_BESIDE_FILES = 60_000
"""An agent can search the whole feedback in its workspace, and pays for the prompt again at each step."""

# At about three characters a token, this leaves half the window for the candidate and the reply.
_CHARACTERS_A_TOKEN_OF_WINDOW = 1.5
_SHARE_FOR_VALUES = 0.9


def room_in(window_tokens: int | None) -> int:
    return int(window_tokens * _CHARACTERS_A_TOKEN_OF_WINDOW) if window_tokens else USUAL_ROOM


def fitted(value: Any, room: int, advice: str) -> Any:
    """Clip the longest texts to one length, so that a long log never pushes out the verdict beside it."""
    lengths, left = sorted(_lengths(value)), int(room * _SHARE_FOR_VALUES)
    for place, length in enumerate(lengths):
        if length > (share := left // (len(lengths) - place)):
            return _clipped(value, max(share, 200), advice)
        left -= length
    return value


def _lengths(value: Any) -> Iterator[int]:
    if isinstance(value, str):
        yield len(value)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _lengths(item)


def _clipped(value: Any, limit: int, advice: str) -> Any:
    if isinstance(value, dict):
        return {key: _clipped(item, limit, advice) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_clipped(item, limit, advice) for item in value]
    return display.clip(value, limit, advice) if isinstance(value, str) else value
