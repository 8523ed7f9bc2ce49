"""What a comparison may cost, as shown before it starts."""

from collections.abc import Iterator

from gepa_tui import display
from gepa_tui.report.comparison.experiment import Experiment
from gepa_tui.task.forecast import total


def _amount(limit: str, amount: float) -> str:
    if limit in ("usd", "reflection_usd"):
        return display.dollars(amount) + " of reflection" * (limit != "usd")
    return f"{amount:,.10g} {limit.replace('_', ' ')}"


def estimate_lines(experiment: Experiment) -> Iterator[str]:
    plan, left = experiment.plan, experiment.unfinished()
    yield f"{plan.name}: {len(plan.arms)} arms x {len(plan.seeds)} seeds = {len(experiment.slots)} runs, one at a time."
    for arm in plan.arms:
        limits = [_amount(*limit) for limit in arm.task.budget.model_dump(exclude_none=True).items()]
        yield f"  {arm.letter}  {display.one_line(arm.label, 200)}: each run up to {' or '.join(limits)}"
    yield from (f"warning: {warning}" for warning in plan.warnings)
    if plan.caps:
        yield f"Total cap: {' and '.join(_amount(*cap) for cap in plan.caps.items())}."
    if len(left) < len(experiment.slots) or experiment.spent("metric_calls"):
        spent = [_amount(limit, experiment.spent(limit)) for limit in plan.caps or ["metric_calls"]]
        yield f"Going on: {len(experiment.slots) - len(left)} finished, {len(left)} to go, {' and '.join(spent)} spent."
    usd = total([plan.forecasts[plan.arms.index(slot.arm)].usd for slot in left])
    cost = "cannot be foreseen" if usd is None else f"is roughly {display.dollars(usd)} at list prices"
    yield f"The cost {cost}." + " Dollars have no cap: --usd sets one." * ("usd" not in plan.caps)
