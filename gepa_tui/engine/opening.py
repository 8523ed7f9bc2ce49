"""What is settled before anything is spent: that the run is the same run, and that its budget can work."""

import msgspec

from gepa_tui.engine.problem import Problem
from gepa_tui.engine.reflectors import require_price
from gepa_tui.errors import InputError
from gepa_tui.evaluation.evaluator import Job
from gepa_tui.journal.events import RunStarted, Settings
from gepa_tui.journal.settings import SAMPLING
from gepa_tui.journal.view import RunView


def describe(problem: Problem) -> RunStarted:
    sizes = (len(problem.train), len(problem.val), len(problem.test) if problem.test else 0)
    return RunStarted(
        problem.name, problem.seed, *sizes, problem.fingerprint, problem.objective, problem.minimise, problem.sources
    )


def require_same_task(problem: Problem, view: RunView) -> None:
    if view.started is None:
        return
    then, now = view.started.fingerprint, problem.fingerprint
    if different := [name for name in then | now if then.get(name) != now.get(name)]:
        can_apply_seed = "seed" in different and problem.sources
        undo = " `gepa-tui apply RUN --candidate c0` writes the seed back." if can_apply_seed else ""
        raise InputError(
            f"The {' and the '.join(different)} changed since this run began, and old scores cannot be mixed with new."
            f" Put back what it started with, or start a new run.{undo}"
        )


def settings_for(problem: Problem, view: RunView) -> Settings:
    """Steering outlasts a resume, except where the task itself has changed the same setting since."""
    if view.worker is None:
        return problem.settings
    declared = msgspec.structs.asdict(problem.settings)
    changes = {name: value for name, value in declared.items() if value != getattr(view.worker.declared, name)}
    return msgspec.structs.replace(view.settings, **changes)


def require_prices(problem: Problem) -> None:
    for reflector in problem.reflectors:
        require_price(reflector.harness)
    if problem.evaluator.refunds_outages:
        (example,) = problem.val.fetch(problem.val.all_ids()[:1])
        if problem.evaluator.estimate_usd(Job(problem.seed, example, 0, "val", None, False)) is None:
            raise InputError(
                "A dollar cap cannot be enforced, because the price of the evaluator's model is unknown. Give the"
                " evaluator `price = { input = ..., output = ... }` in dollars per million tokens, or drop the cap."
            )


def held_out_calls(problem: Problem, view: RunView) -> int:
    """For the best candidate, and for the seed unless an earlier ending scored it."""
    return len(problem.test or ()) * problem.evaluator.worst_calls * (1 if 0 in view.held_out else 2)


def review_budget(problem: Problem, settings: Settings, view: RunView) -> list[str]:
    """Refuses a budget that cannot score the seed, and warns of one that can do no more than that."""
    if not len(problem.train) or not len(problem.val):
        raise InputError(f"The {'validation' if len(problem.train) else 'training'} split has no examples.")
    limit, search = settings.metric_calls, problem.search
    if limit is None or view.started or search.validation_policy:
        return []
    validation, held_out = len(problem.val) * problem.evaluator.worst_calls, held_out_calls(problem, view)
    shape = SAMPLING.fullmatch(settings.sampling) if settings.schedule == "rounds" else None
    minibatches = (
        2 * search.minibatch_size * (int(shape[1]) * int(shape[2]) if shape else 1) * problem.evaluator.worst_calls
    )
    needed = 2 * validation + minibatches + held_out
    if limit >= needed:
        return []
    parts = f"{validation} for the seed, {minibatches} for minibatches, {validation} for the candidate"
    message = (
        f"A budget of {limit} metric calls cannot validate one candidate. That takes {needed}: {parts}"
        f"{f' and {held_out} for the held-out scores' if held_out else ''}."
    )
    if limit < validation + held_out:
        raise InputError(f"{message} Raise the budget or use fewer examples.")
    return [f"{message} Only the seed will be scored."]
