"""What models cost and hold, read from litellm's own list without the seconds that importing litellm takes."""

import functools
import importlib.metadata
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_MILLION = 1_000_000


@dataclass(frozen=True, slots=True)
class Price:
    """Dollars per million tokens. Cached input costs as much as other input unless `cached` is given."""

    input: float
    output: float
    cached: float | None = None

    def __post_init__(self) -> None:
        if not all(math.isfinite(rate) and rate >= 0 for rate in (self.input, self.output, self.cached or 0)):
            raise ValueError(f"A price is in dollars per million tokens and cannot be negative: {self}")

    @property
    def free(self) -> bool:
        return self.input == self.output == 0

    def usd(self, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float:
        cached = self.input if self.cached is None else self.cached
        fresh_tokens = input_tokens - cached_tokens
        return (fresh_tokens * self.input + cached_tokens * cached + output_tokens * self.output) / _MILLION


PriceLike = Price | Mapping[str, float]


def as_price(price: PriceLike | None) -> Price | None:
    return Price(**price) if isinstance(price, Mapping) else price


def listed_price(model: str) -> Price | None:
    entry = _listing(model)
    rates = [entry.get(key) for key in ("input_cost_per_token", "output_cost_per_token", "cache_read_input_token_cost")]
    per_input, per_output, per_cached = (None if rate is None else rate * _MILLION for rate in rates)
    return None if per_input is None or per_output is None else Price(per_input, per_output, per_cached)


def listed_context_limit(model: str) -> int | None:
    return _listing(model).get("max_input_tokens")


def _listing(model: str) -> Mapping[str, Any]:
    if entry := _entry(model):
        return entry
    provider, _, name = model.partition("/")
    entry = _entry(name)
    return entry if entry.get("litellm_provider", "").startswith(provider) else {}


def _entry(name: str) -> Mapping[str, Any]:
    entry = _catalogue().get(name, {})
    return {**_entry(entry["alias_of"]), **entry} if "alias_of" in entry else entry


@functools.cache
def _catalogue() -> dict[str, dict[str, Any]]:
    path = importlib.metadata.distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    catalogue: dict[str, dict[str, Any]] = json.loads(Path(str(path)).read_bytes())
    return catalogue
