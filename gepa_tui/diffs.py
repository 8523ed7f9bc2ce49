"""Line diffs that mark the changed words, since a prompt's lines are whole paragraphs."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal

_TOKEN = re.compile(r"\s*\w+|\s*[^\w\s]|\s+")
_WORD = re.compile(r"\w+")
_LOOK_AHEAD = 12
_LEAST_LIKENESS = 0.3
# difflib is quadratic or worse. Past this many comparisons a stretch with no landmark is shown as replaced whole.
_MOST_COMPARISONS = 250_000

Pieces = list[tuple[str, bool]]
"""(text, whether it changed). Joined, they are the line."""


@dataclass(frozen=True, slots=True)
class DiffLine:
    kind: Literal["same", "removed", "added"]
    number: int
    """From 1: in the old text for a removed line, otherwise in the new."""
    pieces: Pieces
    """A line with no counterpart on the other side is one unmarked piece."""

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.pieces)


def diff(old: str, new: str) -> list[DiffLine]:
    """Every line of both texts, in order."""
    if old.endswith("\n") and new.endswith("\n"):
        old, new = old[:-1], new[:-1]
    before, after = (text.split("\n") if text else [] for text in (old, new))
    lines: list[DiffLine] = []
    i = j = 0
    for next_i, next_j in [*_matches(before, after), (len(before), len(after))]:
        if next_i > i or next_j > j:
            removed, added = _mark_words(before[i:next_i], after[j:next_j])
            lines += [DiffLine("removed", number, pieces) for number, pieces in enumerate(removed, i + 1)]
            lines += [DiffLine("added", number, pieces) for number, pieces in enumerate(added, j + 1)]
        if next_j < len(after):
            lines.append(DiffLine("same", next_j + 1, [(after[next_j], False)]))
        i, j = next_i + 1, next_j + 1
    return lines


def hunks(lines: list[DiffLine], context: int = 2) -> list[list[DiffLine]]:
    """The changed stretches, each with `context` unchanged lines around it."""
    changed = [at for at, line in enumerate(lines) if line.kind != "same"]
    near = {at + offset for at in changed for offset in range(-context, context + 1)}
    stretches = groupby(range(len(lines)), key=near.__contains__)
    return [[lines[at] for at in positions] for is_near, positions in stretches if is_near]


def counts(lines: list[DiffLine]) -> tuple[int, int]:
    """(lines added, lines removed)."""
    kinds = Counter(line.kind for line in lines)
    return kinds["added"], kinds["removed"]


def _mark_words(removed: list[str], added: list[str]) -> tuple[list[Pieces], list[Pieces]]:
    old, new = ([[(line, False)] for line in lines] for lines in (removed, added))
    for i, j in _counterparts(removed, added):
        before, after = _TOKEN.findall(removed[i]), _TOKEN.findall(added[j])
        kept = _matches(before, after)
        old[i], new[j] = _pieces(before, {at for at, _ in kept}), _pieces(after, {at for _, at in kept})
    return old, new


def _counterparts(removed: list[str], added: list[str]) -> Iterator[tuple[int, int]]:
    """Pairs of lines that share enough words to be read as one line, edited."""
    vocabularies, start = [set(_WORD.findall(line)) for line in added], 0
    for i, line in enumerate(removed):
        words = set(_WORD.findall(line))
        ahead = vocabularies[start : start + _LOOK_AHEAD]
        likeness = [2 * len(words & other) / (len(words) + len(other) or 1) for other in ahead]
        if likeness and max(likeness) >= _LEAST_LIKENESS:
            start += likeness.index(max(likeness)) + 1
            yield i, start - 1


def _pieces(tokens: list[str], kept: set[int]) -> Pieces:
    pieces: Pieces = []
    for changed, positions in groupby(range(len(tokens)), key=lambda at: at not in kept):
        text = "".join(tokens[at] for at in positions)
        if changed and pieces and text[0] == " " and text.strip():
            pieces[-1], text = (pieces[-1][0] + " ", False), text[1:]
        pieces.append((text, changed))
    return pieces


def _matches(a: Sequence[str], b: Sequence[str]) -> list[tuple[int, int]]:
    """Positions of the items that both keep. Items that occur once in each anchor it, as in patience diff."""
    pairs: list[tuple[int, int]] = []
    i = j = 0
    for next_i, next_j in [*_landmarks(a, b), (len(a), len(b))]:
        if next_i > i and next_j > j:
            pairs += [(i + x, j + y) for x, y in _matches_between(a[i:next_i], b[j:next_j])]
        pairs.append((next_i, next_j))
        i, j = next_i + 1, next_j + 1
    return pairs[:-1]


def _landmarks(a: Sequence[str], b: Sequence[str]) -> list[tuple[int, int]]:
    in_a, in_b, place = Counter(a), Counter(b), {item: j for j, item in enumerate(b)}
    unique = [(i, place[item]) for i, item in enumerate(a) if in_a[item] == 1 == in_b.get(item) and item.strip()]
    tails: list[int] = []
    lengths = []
    for _, j in unique:
        lengths.append(length := bisect_left(tails, j))
        tails[length : length + 1] = [j]
    longest_rising: list[tuple[int, int]] = []
    for pair, length in zip(reversed(unique), reversed(lengths), strict=True):
        if length == len(tails) - len(longest_rising) - 1:
            longest_rising.append(pair)
    return longest_rising[::-1]


def _matches_between(a: Sequence[str], b: Sequence[str]) -> list[tuple[int, int]]:
    shorter = min(len(a), len(b))
    head = next((at for at in range(shorter) if a[at] != b[at]), shorter)
    tail = next((at for at in range(shorter - head) if a[-1 - at] != b[-1 - at]), shorter - head)
    old, new = a[head : len(a) - tail], b[head : len(b) - tail]
    pairs = [(at, at) for at in range(head)]
    if len(old) * len(new) <= _MOST_COMPARISONS and not set(old).isdisjoint(new):
        blocks = SequenceMatcher(None, old, new).get_matching_blocks()
        pairs += [(head + i + at, head + j + at) for i, j, size in blocks for at in range(size)]
    return pairs + [(len(a) - at, len(b) - at) for at in range(tail, 0, -1)]
