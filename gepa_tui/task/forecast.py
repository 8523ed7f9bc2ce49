"""What a budget buys, roughly."""

import math
from dataclasses import dataclass

from gepa_tui import display
from gepa_tui.journal.settings import AGENT_LANES, LANES, SAMPLING
from gepa_tui.task.columns import Row
from gepa_tui.task.dataset import load_dataset
from gepa_tui.task.messages import USUAL_REPLY_TOKENS, task_messages
from gepa_tui.task.schema import ModelSettings, Task
from gepa_tui.task.sources import read_sources, seed_of, whole_texts
from harnesses.prices import Price, listed_price
from harnesses.turns import estimate_tokens

_VALIDATED, _FOLDS = 1 / 3, 1 / 7
"""The share of proposals that is taken to get a whole validation: each on its own, or as a fold of the others."""
_CHEAP_VALIDATION = 8
TURN_TOKENS = (4000, 1000)


@dataclass(frozen=True)
class Rates:
    """Of one metric call and of one reflection. None is unknown."""

    call_usd: float | None = None
    turn_usd: float | None = None
    call_seconds: float | None = None
    turn_seconds: float | None = None


@dataclass(frozen=True)
class Forecast:
    proposals: int | None
    metric_calls: int | None
    usd: float | None
    minutes: float | None
    limit: str | None
    """The part of the budget that runs out first, of those that can be foreseen."""

    def __str__(self) -> str:
        if self.proposals is None:
            return "unknown, until the cost and speed of a call are known"
        parts = [
            f"about {display.count(self.proposals, 'proposal')}",
            f"{self.metric_calls:,} metric calls",
            "an unknown cost" if self.usd is None else display.dollars(self.usd),
            *([] if self.minutes is None else [display.duration(max(1, self.minutes * 60))]),
        ]
        return f"{', '.join(parts)} (until budget.{self.limit})"


def forecast(task: Task, val: int, test: int, rates: Rates) -> Forecast:
    """Each resource has a fixed part, for the seed and the held-out scores, and a part for each proposal."""
    fixed, each = val + 2 * test, _minibatch_calls(task, val) + validated_share(task, val) * val
    uses = {"proposals": (0.0, 1.0), "metric_calls": (float(fixed), each)}
    if rates.call_usd is not None and rates.turn_usd is not None:
        uses["usd"] = (fixed * rates.call_usd, each * rates.call_usd + rates.turn_usd)
    if rates.call_seconds is not None and rates.turn_seconds is not None:
        busy = rates.call_seconds / task.evaluator.lanes
        waiting = rates.turn_seconds + 2 * rates.call_seconds
        uses["minutes"] = (fixed * busy / 60, _seconds_a_proposal(task, val, each * busy, waiting) / 60)
    affordable = {
        name: max(0, math.floor((cap - start) / step))
        for name, (start, step) in uses.items()
        if (cap := getattr(task.budget, name)) is not None and step > 0
    }
    if not affordable:
        return Forecast(None, None, None, None, None)
    limit = min(affordable, key=affordable.__getitem__)
    totals = {name: start + step * affordable[limit] for name, (start, step) in uses.items()}
    return Forecast(affordable[limit], round(totals["metric_calls"]), totals.get("usd"), totals.get("minutes"), limit)


def validated_share(task: Task, val: int) -> float:
    return _FOLDS if _folds(task, val) else _VALIDATED


def _folds(task: Task, val: int) -> bool:
    return task.search.effective_schedule == "pipeline" and val > _CHEAP_VALIDATION


def _has_agents(task: Task) -> bool:
    return any(reflector.harness not in (None, "lm") for reflector in task.reflector)


def _minibatch_calls(task: Task, val: int) -> float:
    """Of a parent and its child. The pipeline judges them on several minibatches, and a fold on none."""
    if not task.data:
        return 2
    draws = 3 if _has_agents(task) and task.search.effective_schedule == "pipeline" else 1 + _folds(task, val)
    return 2 * draws * task.search.minibatch * (1 - _FOLDS * _folds(task, val))


def _seconds_a_proposal(task: Task, val: int, evaluating: float, waiting: float) -> float:
    if task.search.effective_schedule == "pipeline":
        lanes = AGENT_LANES if _has_agents(task) else LANES
        return max(evaluating, waiting / (task.search.width or (lanes if _folds(task, val) else lanes // 2)))
    shape = SAMPLING.fullmatch(task.search.sampling or "")
    return evaluating + waiting / (int(shape[1]) * int(shape[2]) if shape else 1)


def forecast_from_list_prices(task: Task) -> Forecast:
    """Reads the task's data, but calls nothing, so it cannot say how long the run takes."""
    sources = read_sources(task)
    seed = whole_texts(seed_of(task, sources), sources)
    dataset = load_dataset(task, seed.values())
    _, val, test = dataset.sizes if dataset else (1, 1, 0)
    rows, inputs = (dataset.rows("train")[:50], dataset.inputs) if dataset else ([Row()], [])
    tokens = sum(estimate_tokens(sent["content"]) for row in rows for sent in task_messages(seed, row, inputs))
    call = [_usd(model, tokens // len(rows), USUAL_REPLY_TOKENS) for model in task.evaluator.models]
    turn = [_usd(reflector, *TURN_TOKENS) for reflector in task.reflector]
    turn_usd = total(turn)
    rates = Rates(0.0 if task.evaluator.command else total(call), turn_usd and turn_usd / len(turn))
    return forecast(task, val, test, rates)


def _usd(settings: ModelSettings, input_tokens: int, output_tokens: int) -> float | None:
    price = Price(**settings.price.model_dump()) if settings.price else listed_price(settings.model or "")
    return price.usd(input_tokens, output_tokens) if price else None


def total(costs: list[float | None]) -> float | None:
    """Unknown if any part is."""
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known and len(known) == len(costs) else None
