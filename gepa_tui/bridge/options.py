"""The arguments that our entry points take beyond gepa's."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Self

from gepa_tui.errors import InputError, unknown
from gepa_tui.journal.settings import MOST_LANES, SCHEDULES

_COUNTS = ("width", "max_workers", "max_proposals", "max_chars")
_AMOUNTS = ("timeout", "max_usd", "max_minutes")


@dataclass(frozen=True)
class Options:
    """docs/python.md explains each."""

    session_strategy: Any = "auto"
    schedule: str = "rounds"
    width: int | None = None
    max_workers: int | None = None
    executor: str = "threads"
    timeout: float | None = None
    max_usd: float | None = None
    max_minutes: float | None = None
    max_proposals: int | None = None
    placeholders: list[str] | None = None
    max_chars: int | None = None

    def __post_init__(self) -> None:
        for name in (*_COUNTS, *_AMOUNTS):
            value, kinds = getattr(self, name), (int,) if name in _COUNTS else (int, float)
            if value is not None and (
                isinstance(value, bool) or not isinstance(value, kinds) or not 0 < value < math.inf
            ):
                raise InputError(f"{name} must be a {'whole ' * (name in _COUNTS)}number above 0, not {value!r}.")
        if self.schedule not in SCHEDULES:
            raise unknown("schedule", str(self.schedule), SCHEDULES)
        if self.width and (self.schedule != "pipeline" or self.width > MOST_LANES):
            raise InputError(
                f"width is the number of the pipeline's lanes, at most {MOST_LANES}: it needs that schedule."
            )
        if isinstance(self.placeholders, str):
            raise InputError(f"placeholders takes a list: write [{self.placeholders!r}].")

    @classmethod
    def taken_from(cls, keywords: dict[str, Any]) -> Self:
        return cls(**{each.name: keywords.pop(each.name) for each in dataclasses.fields(cls) if each.name in keywords})

    @property
    def names_a_strategy(self) -> bool:
        return self.session_strategy not in (None, "none", "auto")
