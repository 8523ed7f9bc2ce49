"""The bulky rows that stand beside the events, and are read only when someone looks at them."""

from typing import Any

from gepa_tui.journal.events import Record, RolloutStage


class RolloutRecord(Record, frozen=True):
    proposal: int
    stage: RolloutStage
    example: int
    score: float | None
    output: str
    feedback: str


class TurnRecord(Record, frozen=True):
    prompt: str | list[dict[str, Any]]
    reply: str
    activity: list[tuple[str, str]] = []
    """What streamed, in order, as (kind, text): text, thinking, tool and retry."""
    truncated: bool = False
    anchor: dict[str, Any] = {}


class Launch(Record, frozen=True):
    """How to start the worker again. Only `resume` acts on it."""

    target: str
    """The absolute path of a task file or a script, or `demo`."""
    cwd: str
    overrides: list[str] = []
    reflector: str | None = None
    arguments: list[str] = []
    run_dir: str = ""
    """Where the run was when this was saved, to find a task that has moved along with it."""
