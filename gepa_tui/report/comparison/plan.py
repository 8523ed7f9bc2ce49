"""From `--vary` and `--seeds` to the runs to make, each checked before anything is spent."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from gepa_tui.engine.opening import review_budget
from gepa_tui.errors import InputError
from gepa_tui.evaluation.digests import digest
from gepa_tui.journal.records import Launch
from gepa_tui.journal.view import RunView
from gepa_tui.report.comparison.findings import LETTERS
from gepa_tui.task.forecast import Forecast, forecast_from_list_prices
from gepa_tui.task.loading import build_problem
from gepa_tui.task.schema import Task
from gepa_tui.task.spec import read_task

CAPPED = ("metric_calls", "usd")
"""The limits that add up to a total cap."""

_WAYS_OF_REACHING = {"api_base", "price", "timeout", "max_processes"}


@dataclass(frozen=True)
class Request:
    common: Launch
    varied: dict[str, list[str]]
    seeds: int
    caps: dict[str, float]

    @property
    def identity(self) -> str:
        """The same command finds the same runs, whatever its seeds and caps."""
        common = self.common
        return digest([common.target, common.overrides, common.reflector, list(self.varied.items())])[:6]


@dataclass(frozen=True)
class ArmPlan:
    letter: str
    choices: dict[str, str]
    launch: Launch
    task: Task

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.choices.items())

    def with_overrides(self, *overrides: str) -> "ArmPlan":
        launch = self.launch_with(*overrides)
        return replace(self, launch=launch, task=read_task(launch.target, launch.overrides, launch.reflector))

    def launch_with(self, *overrides: str) -> Launch:
        launch = self.launch
        return Launch(launch.target, launch.cwd, [*launch.overrides, *overrides], launch.reflector)


@dataclass(frozen=True)
class Plan:
    name: str
    arms: list[ArmPlan]
    seeds: range
    caps: dict[str, float]
    premises: dict[str, str]
    """Digests of what must stay the same for runs made at different times to be comparable."""
    forecasts: list[Forecast]
    warnings: list[str]


def _arm(letter: str, choices: dict[str, str], common: Launch) -> ArmPlan:
    overrides = [*common.overrides, *(f"{key}={value}" for key, value in choices.items() if key != "reflector")]
    launch = Launch(common.target, common.cwd, overrides, choices.get("reflector", common.reflector))
    return ArmPlan(letter, choices, launch, read_task(launch.target, launch.overrides, launch.reflector))


def _within(arms: list[ArmPlan], limit: str, each_seed: float) -> list[ArmPlan]:
    """Budgets shrink in proportion, so that arms which differ in budget still do."""
    own = [getattr(arm.task.budget, limit) for arm in arms]
    if None in own:
        shares = [min(amount or math.inf, each_seed / len(arms)) for amount in own]
    else:
        shares = [min(amount, amount * each_seed / sum(own)) for amount in own]
    amounts = [int(share) if limit == "metric_calls" else round(share, 9) for share in shares]
    if not all(amounts):
        raise InputError(f"The total cap on {limit} leaves nothing for each run.")
    return [arm.with_overrides(f"budget.{limit}={amount}") for arm, amount in zip(arms, amounts, strict=True)]


def _on_the_same_splits(arms: list[ArmPlan]) -> list[ArmPlan]:
    """Default sizes follow the budget, so arms with different budgets take the sizes of the smallest."""
    if len({arm.task.budget.metric_calls for arm in arms}) == 1 or not arms[0].task.data:
        return arms
    problems = [build_problem(arm.task) for arm in arms]
    sizes = {"val": {len(each.val) for each in problems}, "test": {len(each.test or ()) for each in problems}}
    pins = {f"data.{split}_size": min(found) for split, found in sizes.items() if len(found) > 1}
    return [
        arm.with_overrides(*(f"{key}={size}" for key, size in pins.items() if key not in arm.choices)) for arm in arms
    ]


def _premises(task: Task, fingerprint: dict[str, str]) -> dict[str, object]:
    return {
        **fingerprint,
        "name": task.name,
        "budget": task.budget.model_dump(),
        "search": task.search.model_dump(),
        "reflector": [each.model_dump(exclude=_WAYS_OF_REACHING) for each in task.reflector],
        "reflection": [task.objective, task.background, task.reflection.model_dump()],
    }


def make_plan(request: Request, shares: Mapping[str, float]) -> Plan:
    """`shares` are what one seed's runs may spend together."""
    common, varied, seeds = request.common, request.varied, request.seeds
    combinations = (dict(zip(varied, values, strict=True)) for values in itertools.product(*varied.values()))
    arms = [_arm(letter, choices, common) for letter, choices in zip(LETTERS, combinations, strict=False)]
    for limit, share in shares.items():
        arms = _within(arms, limit, share)
    arms = _on_the_same_splits(arms)
    warnings, premises = [], []
    for arm in arms:
        problem = build_problem(arm.task)
        warnings += [*problem.warnings, *review_budget(problem, problem.settings, RunView())]
        premises.append(_premises(arm.task, problem.fingerprint))
    budgets = {limit: [getattr(arm.task.budget, limit) for arm in arms] for limit in CAPPED}
    return Plan(
        name=problem.name,
        arms=arms,
        seeds=range(arms[0].task.search.seed, arms[0].task.search.seed + seeds),
        caps={limit: seeds * sum(each) for limit, each in budgets.items() if None not in each} | request.caps,
        premises={part: digest([each.get(part) for each in premises]) for part in premises[0]},
        forecasts=[forecast_from_list_prices(arm.task) for arm in arms],
        warnings=list(dict.fromkeys(warnings)),
    )
