"""Validates in growing chunks, and gives up on a proposal once it is unlikely to matter."""

import math
import random
from collections.abc import Sequence

from gepa_tui import display
from gepa_tui.engine.run import Run
from gepa_tui.engine.steps import Steps
from gepa_tui.engine.trial import Trial

_FIRST_CHUNK = 16
_STANDARD_ERRORS = 1.0


def chunk_ends(size: int) -> list[int]:
    ends, end = [], _FIRST_CHUNK
    while end * 1.5 <= size:
        ends.append(end)
        end *= 2
    return [*ends, size]


def is_losing(gaps: Sequence[float]) -> bool:
    mean = math.fsum(gaps) / len(gaps)
    error = math.sqrt(math.fsum((gap - mean) ** 2 for gap in gaps) / (len(gaps) - 1) / len(gaps))
    return mean + _STANDARD_ERRORS * error < 0


async def race(run: Run, steps: Steps, trial: Trial) -> None:
    """Ends with the proposal in the pool, or out of the race. What the user asked for is always validated whole."""
    view, examples = run.view, steps.validation_examples()
    random.Random(trial.proposal.id).shuffle(examples)
    may_lose = trial.proposal.by != "user" and run.search.validation_policy is None
    start = 0
    for end in chunk_ends(len(examples)) if may_lose else [len(examples)]:
        await steps.validate({trial: examples[start:end]})
        start = end
        if not trial.is_open:
            return
        if end < len(examples) and view.best:
            theirs = view.best.scores_by_example()
            shared = [example for example in examples[:end] if example in theirs]
            own, leader = [trial.validation[each].score for each in shared], [theirs[each] for each in shared]
            if len(shared) > 1 and is_losing(
                [a - b for a, b in zip(view.filled(own), view.filled(leader), strict=True)]
            ):
                scores = f"{display.score(view.shown_mean(own))} against {display.score(view.shown_mean(leader))}"
                reason = f"It trailed c{view.best.index} after {end} of {len(examples)} validation examples ({scores})."
                steps.trials.book_calls()
                steps.trials.finish(trial, "raced", reason)
                return
    await run.control.until(lambda: view.candidates)
    if trial.is_open:
        steps.trials.join(trial)
