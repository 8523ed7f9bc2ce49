"""Checks on a proposal that cost nothing, made before it is evaluated."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gepa_tui.reflection.kinds import Kind, guess_kind

_PLACEHOLDER = re.compile(r"\{\{\s*[A-Za-z_][\w.]*\s*\}\}|\$?\{[A-Za-z_]\w*\}")
_TEX_ARGUMENT = re.compile(r"(\\[A-Za-z]+|[\^_])(\{[^{}]*\})+")
_WORD = re.compile(r"\w+")
_COPIED_WORDS = 8


@dataclass(frozen=True)
class Guards:
    placeholders: list[str] | None = None
    """What a proposal must keep. None finds them in the seed, unless it is code."""
    max_chars: int | None = None
    kinds: Mapping[str, Kind] = field(default_factory=dict)

    def protected(self, name: str, seed_text: str) -> list[str]:
        if self.placeholders is not None:
            spelled = (f"{{{each}}}" if f"{{{each}}}" in seed_text else each for each in self.placeholders)
            return [each for each in spelled if each in seed_text]
        if (self.kinds.get(name) or guess_kind(seed_text)) == "code":
            return []
        return list(dict.fromkeys(_PLACEHOLDER.findall(_TEX_ARGUMENT.sub("", seed_text))))

    def objection(self, seed: Mapping[str, str], texts: Mapping[str, str]) -> str | None:
        for name, text in texts.items():
            if lost := [each for each in self.protected(name, seed[name]) if each not in text]:
                return f"It drops the placeholder {', '.join(lost)} from {name}."
            if self.max_chars is not None and len(text) > self.max_chars:
                return f"{name} has {len(text):,} characters; the limit is {self.max_chars:,}."
        return None


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, Mapping) or hasattr(value, "toDict"):
        yield from _strings(list(value.values()))
    elif hasattr(value, "__dataclass_fields__"):
        yield from _strings([getattr(value, name) for name in value.__dataclass_fields__])


def _runs(text: str) -> Iterator[int]:
    words = _WORD.findall(text.lower())
    return map(hash, zip(*(words[offset:] for offset in range(_COPIED_WORDS)), strict=False))


class CopyDetector:
    """Finds passages of eight or more words from the training rows that reflectors have been shown."""

    def __init__(self) -> None:
        self._rows: set[int] = set()
        self._runs: set[int] = set()

    def learn(self, position: int, example: Any) -> None:
        if position not in self._rows:
            self._rows.add(position)
            for text in _strings(example):
                self._runs.update(_runs(text))

    def passages(self, before: str, after: str) -> list[str]:
        fresh = self._runs.intersection(_runs(after)).difference(_runs(before)) if self._runs else set()
        if not fresh:
            return []
        words = list(_WORD.finditer(after))
        spans: list[list[int]] = []
        for first, run in zip(range(len(words) - _COPIED_WORDS + 1), _runs(after), strict=False):
            if run in fresh:
                start, end = words[first].start(), words[first + _COPIED_WORDS - 1].end()
                if spans and start <= spans[-1][1]:
                    spans[-1][1] = end
                else:
                    spans.append([start, end])
        return [after[start:end] for start, end in spans]
