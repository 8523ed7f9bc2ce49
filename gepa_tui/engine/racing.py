"""Validates in growing chunks, and gives up on a proposal once it is unlikely to matter."""

import math
import random
from collections.abc import Sequence

from gepa_tui import display
from gepa_tui.engine.run import Run
from gepa_tui.engine.steps import Steps
from gepa_tui.engine.trial import Trial
from gepa_tui.journal.entities import Candidate
from gepa_tui.journal.events import Scores
from gepa_tui.journal.view import RunView

_FIRST_CHUNK = 16
P = dict(z=1.0, zs=1.0, rival=0)


def chunk_ends(size: int) -> list[int]:
    ends, end = [], _FIRST_CHUNK
    while end * 1.5 <= size:
        ends.append(end)
        end *= 2
    return [*ends, size]


def paired(scores: dict[int, float | None], rival: Candidate) -> tuple[Scores, Scores]:
    theirs = rival.scores_by_example()
    shared = [example for example in scores if example in theirs]
    return [scores[example] for example in shared], [theirs[example] for example in shared]


def lead(view: RunView, own: Scores, theirs: Scores) -> float:
    """In standard errors of the paired difference."""
    gaps: Sequence[float] = [a - b for a, b in zip(view.filled(own), view.filled(theirs), strict=True)]
    if len(gaps) < 2 or not (mean := math.fsum(gaps) / len(gaps)):
        return 0.0
    error = math.sqrt(math.fsum((gap - mean) ** 2 for gap in gaps) / (len(gaps) - 1) / len(gaps))
    return mean / error if error else math.copysign(math.inf, mean)


async def race(run: Run, steps: Steps, trial: Trial) -> None:
    """Ends with the proposal in the pool, or out of the race. What the user asked for is always validated whole."""
    view, examples = run.view, steps.validation_examples()
    random.Random(trial.proposal.id).shuffle(examples)
    may_lose = trial.proposal.by != "user" and run.search.validation_policy is None
    start = 0
    for end in chunk_ends(len(examples)) if may_lose else [len(examples)]:
        await steps.validate({trial: examples[start:end]})
        start = end
        await run.control.until(lambda: view.candidates)
        if not trial.is_open:
            return
        if end < len(examples):
            rival = view.candidates[trial.proposal.parents[0]] if not P["rival"] else view.best
            own, theirs = paired({example: each.score for example, each in trial.validation.items()}, rival)
            z = P["z"] if trial.proposal.kind == "fold" else P["zs"] - P.get("slope", 0) * math.log2(end / 16)
            if lead(view, own, theirs) < -z:
                scores = f"{display.score(view.shown_mean(own))} against {display.score(view.shown_mean(theirs))}"
                reason = f"It trailed c{rival.index} after {end} of {len(examples)} validation examples ({scores})."
                steps.trials.book_calls()
                steps.trials.finish(trial, "raced", reason)
                return
    steps.trials.join(trial)
