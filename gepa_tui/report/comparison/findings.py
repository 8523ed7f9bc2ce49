"""What a set of runs shows, and what it does not."""

import itertools
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gepa_tui import display
from gepa_tui.errors import InputError
from gepa_tui.journal.events import RunStarted, Scores
from gepa_tui.journal.verdict import Interval
from gepa_tui.journal.view import RunView
from gepa_tui.report.comparison import uncertainty

LETTERS = string.ascii_uppercase
_MOST_ARMS_IN_ALL_PAIRS = 4


@dataclass(frozen=True)
class Arm:
    letter: str
    label: str
    runs: dict[Path, RunView]
    """Those that have started."""
    planned: int = 1


@dataclass(frozen=True)
class Difference:
    """`other` minus `base`, in the user's units."""

    base: Arm
    other: Arm
    interval: Interval
    paired: bool
    better: Arm | None
    """None is within noise."""
    counts_seeds: bool

    @property
    def headline(self) -> str:
        if self.better is None:
            return f"{self.other.letter} and {self.base.letter} are within noise"
        worse = self.base if self.better is self.other else self.other
        if self.counts_seeds:
            return f"{self.better.letter} is better than {worse.letter}"
        return f"{self.better.letter}'s text is better than {worse.letter}'s"

    @property
    def detail(self) -> str:
        mean, margin = self.interval.mean, self.interval.margin
        figures = f"{self.other.letter} - {self.base.letter} = {display.score(mean, '+')} ({self.interval.bounds('+')})"
        looks_clear = self.better is None and margin is not None and abs(mean) > margin
        return figures + ("" if self.paired else ", unpaired") + (", on too few examples or seeds" * looks_clear)


class Findings:
    def __init__(self, title: str, arms: Sequence[Arm]) -> None:
        self.title, self.arms = title, arms
        self.views = [view for arm in arms for view in arm.runs.values()]
        self._tasks = [view.started for view in self.views if view.started]
        if len({task.minimise for task in self._tasks}) > 1:
            raise InputError("Some of these runs minimise their score and others maximise it, so none can be ranked.")
        self.minimise = any(task.minimise for task in self._tasks)
        self.is_held_out = all(task.test_size for task in self._tasks)
        self.basis = "Held-out" if self.is_held_out else "Validation"
        self._grids = {arm.letter: grid for arm in arms if (grid := self._grid(arm))}
        self.scores = {letter: uncertainty.score(grid) for letter, grid in self._grids.items()}
        self.differences = self._differences()

    def final_scores(self, view: RunView) -> Scores | None:
        """Of the best candidate, once the run has finished."""
        if view.best is None or view.status != "finished":
            return None
        return view.held_out.get(view.best.index) if self.is_held_out else view.best.scores

    def scored(self, arm: Arm) -> list[RunView]:
        return [view for view in arm.runs.values() if self.final_scores(view)]

    def _crashed(self, arm: Arm) -> bool:
        return any(view.shown_mean(self.final_scores(view) or []) is None for view in self.scored(arm))

    def _grid(self, arm: Arm) -> list[list[float]]:
        """Empty where a crash leaves no honest mean: to drop only that run would flatter the arm."""
        rows = [
            [view.shown(score) or 0.0 for score in view.filled(self.final_scores(view) or [])]
            for view in ([] if self._crashed(arm) else self.scored(arm))
        ]
        # A validation policy can score each run's best on other examples, which leaves only the means.
        return rows if len(self._examples(arm)) == 1 else [[sum(row) / len(row)] for row in rows]

    def _examples(self, *arms: Arm) -> set[object]:
        return {
            (_splits(view.started), () if self.is_held_out else tuple(view.best.scores_by_example()))
            for arm in arms
            for view in self.scored(arm)
            if view.started and view.best
        }

    def _differences(self) -> list[Difference]:
        arms = [arm for arm in self.arms if arm.letter in self._grids]
        pairs = list(itertools.combinations(arms, 2))
        pairs = pairs if len(arms) <= _MOST_ARMS_IN_ALL_PAIRS else pairs[: len(arms) - 1]
        return [self._difference(base, other, len(pairs)) for base, other in pairs]

    def _difference(self, base: Arm, other: Arm, comparisons: int) -> Difference:
        grids, paired = (self._grids[base.letter], self._grids[other.letter]), len(self._examples(base, other)) == 1
        interval, within_noise = uncertainty.difference(*grids, paired=paired, comparisons=comparisons)
        better = None if within_noise else other if (interval.mean < 0) == self.minimise else base
        return Difference(base, other, interval, paired, better, counts_seeds=min(map(len, grids)) > 1)

    def cautions(self) -> Iterator[str]:
        """What a reader must know before believing the table."""
        if len(set(map(_splits, self._tasks))) > 1:
            yield "The splits differ, so these runs were not trained and scored on the same examples."
        for part, words in (("evaluator", "The evaluators differ"), ("seed", "They began from different texts")):
            if len({task.fingerprint.get(part) for task in self._tasks}) > 1:
                yield f"{words}, and that is a part of any difference."
        if not self.is_held_out:
            yield "Not every run has a held-out split. Validation scores flatter what was chosen on them."
        for arm in self.arms:
            if self._crashed(arm):
                yield f"{arm.letter} has no score: a best candidate crashed on an example, which leaves no honest mean."
            elif (count := len(self.scored(arm))) < arm.planned:
                yield f"{arm.letter}: {count} of {arm.planned} runs have finished with a score, and only those count."
        if any(not each.counts_seeds for each in self.differences):
            advice = " For that: gepa-tui compare TASK --vary KEY=A,B --seeds 3" * (self.arms[0].planned == 1)
            yield f"One run cannot tell a better setting from a lucky search.{advice}"

    @property
    def method(self) -> str:
        grids = self._grids.values()
        has_seeds, has_examples = any(len(grid) > 1 for grid in grids), any(len(grid[0]) > 1 for grid in grids)
        counted = " and between ".join(["seeds"] * has_seeds + ["examples"] * has_examples)
        if not counted:
            return "An interval takes several scores."
        together = f" The {len(self.differences)} differences hold together at 95%." if self.differences[1:] else ""
        return f"Intervals are 95%, and count the variation between {counted}.{together}"


def _splits(task: RunStarted) -> object:
    data = sorted(item for item in task.fingerprint.items() if item[0] not in ("seed", "evaluator"))
    return task.train_size, task.val_size, task.test_size, tuple(data)
