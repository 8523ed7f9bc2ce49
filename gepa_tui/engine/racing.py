"""Validates in growing chunks, and gives up on a proposal once it trails the leader."""

import math
import random

from gepa_tui import display
from gepa_tui.engine.run import Run
from gepa_tui.engine.steps import Steps
from gepa_tui.engine.trial import Trial
from gepa_tui.journal.entities import Candidate
from gepa_tui.journal.events import Scores
from gepa_tui.journal.view import RunView

_FIRST_CHUNK = 16
# In standard errors. A fold carries the work of several proposals, so it gets more benefit of the doubt.
_FOLD_ALLOWANCE = 1.0
_SINGLE_ALLOWANCE = 0.7


def _chunk_ends(size: int) -> list[int]:
    ends, end = [], _FIRST_CHUNK
    while end * 1.5 <= size:
        ends.append(end)
        end *= 2
    return [*ends, size]


def _paired(trial: Trial, rival: Candidate) -> tuple[Scores, Scores]:
    theirs = rival.scores_by_example()
    shared = [example for example in trial.validation if example in theirs]
    return [trial.validation[example].score for example in shared], [theirs[example] for example in shared]


def lead(view: RunView, trial: Trial, rival: Candidate) -> float:
    """Over the examples validated so far, in standard errors of the paired difference."""
    gaps = [own - theirs for own, theirs in zip(*map(view.filled, _paired(trial, rival)), strict=True)]
    if len(gaps) < 2 or not (mean := math.fsum(gaps) / len(gaps)):
        return 0.0
    error = math.hypot(*(gap - mean for gap in gaps)) / math.sqrt(len(gaps) * (len(gaps) - 1))
    return mean / error if error else math.copysign(math.inf, mean)


async def race(run: Run, steps: Steps, trial: Trial) -> None:
    """Ends with the proposal in the pool, or out of the race. What the user asked for is always validated whole."""
    view, examples = run.view, steps.validation_examples()
    random.Random(trial.proposal.id).shuffle(examples)
    may_lose = trial.proposal.by != "user" and run.search.validation_policy is None
    allowance = _FOLD_ALLOWANCE if trial.proposal.kind == "fold" else _SINGLE_ALLOWANCE
    for end in _chunk_ends(len(examples)) if may_lose else [len(examples)]:
        await steps.validate({trial: examples[len(trial.validation) : end]})
        await run.control.until(lambda: view.candidates)
        if not trial.is_open:
            return
        if end < len(examples) and view.best and lead(view, trial, view.best) < -allowance:
            own, theirs = (display.score(view.shown_mean(scores)) for scores in _paired(trial, view.best))
            progress = f"{end} of {len(examples)} validation examples"
            steps.trials.book_calls()
            steps.trials.finish(trial, "raced", f"It trailed c{view.best.index} after {progress} ({own} to {theirs}).")
            return
    steps.trials.join(trial)
