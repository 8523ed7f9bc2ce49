"""Draws the training, validation and test splits. Rows with the same input stay on one side."""

import hashlib
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from gepa_tui.errors import InputError
from gepa_tui.task.schema import Budget

T = TypeVar("T")

FEWEST_TO_SPLIT = 8
MOST_TRAINING_ROWS = 2000
_MOST_HELD_OUT = 300
_FEWEST_HELD_OUT = 5
_SHARES = {"val": 0.3, "test": 0.2}
_USUAL_CALLS = 2000
_PASSES_IN_A_BUDGET = 20


@dataclass(frozen=True)
class Sizes:
    """None leaves a size to the data and the budget."""

    train: int | None = None
    val: int | None = None
    test: int | None = None


def default_size(split: str, inputs: int, budget: Budget) -> int:
    """Twenty passes over a split fill the budget: two for the test, and the rest for validations and minibatches."""
    affordable = (budget.metric_calls or _USUAL_CALLS) // _PASSES_IN_A_BUDGET
    return max(1, min(round(inputs * _SHARES[split]), max(affordable, _FEWEST_HELD_OUT), _MOST_HELD_OUT))


def draw(groups: Mapping[str, Sequence[T]], val: int, test: int, train: int, seed: int) -> dict[str, list[T]]:
    """`groups` are the rows of each input. A held-out input counts once, or its repeats would narrow the interval.

    Inputs are shuffled by a digest of each, so sorting the file changes nothing, and editing a row moves few others.
    """
    if val + test >= len(groups):
        raise InputError(
            f"The data has {len(groups):,} different inputs: too few for {val:,} validation and {test:,} test examples "
            "and some to train on. Lower data.val_size or data.test_size."
        )
    order = sorted(groups, key=lambda key: hashlib.blake2b(f"{seed} {key}".encode(errors="replace")).digest())
    training = order[test : len(order) - val][:train]
    # Every input gets a place before any gets a second.
    rows = [groups[key][0] for key in training] + [row for key in training for row in groups[key][1:]]
    return {
        "train": rows[:train],
        "val": [groups[key][0] for key in order[::-1][:val]],
        "test": [groups[key][0] for key in order[:test]],
    }


def sample(rows: Sequence[T], size: int | None, seed: int) -> list[T]:
    """A file that is a split of its own is used whole and in order, unless it is larger than `size`."""
    return list(rows) if size is None or size >= len(rows) else random.Random(seed).sample(rows, size)
