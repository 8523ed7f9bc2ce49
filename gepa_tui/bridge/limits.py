"""gepa's stoppers are asked between iterations, and overshoot. Those that mean a budget become hard caps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gepa.utils import stop_condition as stoppers

from gepa_tui.bridge.options import Options
from gepa_tui.errors import InputError


@dataclass
class Limits:
    metric_calls: int | None = None
    proposals: int | None = None
    reflection_usd: float | None = None
    stoppers: list[Any] = field(default_factory=list)

    def tighten(self, name: str, limit: float) -> None:
        if limit != math.inf:
            known = getattr(self, name)
            setattr(self, name, limit if known is None else min(known, limit))


def require_a_limit(given: Any, options: Options) -> None:
    if not (list(_stoppers_in(given)) or options.max_usd or options.max_minutes or options.max_proposals):
        raise InputError("Give a stopping condition: max_metric_calls, max_usd, max_minutes or stop_callbacks.")


def limits_of(given: Any, options: Options, has_reflectors: bool, is_one_by_one: bool) -> Limits:
    """gepa's "proposals" are iterations, which is the same only while each makes one."""
    limits = Limits(proposals=options.max_proposals)
    for stopper in _stoppers_in(given):
        kind = type(stopper)
        if kind is stoppers.MaxMetricCallsStopper:
            calls = stopper.max_metric_calls
            limits.tighten("metric_calls", int(calls) if calls != math.inf else calls)
        elif kind is stoppers.MaxCandidateProposalsStopper and is_one_by_one:
            limits.tighten("proposals", stopper.max_proposals)
        elif kind is stoppers.MaxReflectionCostStopper:
            _limit_reflection(limits, stopper, given, has_reflectors)
        else:
            limits.stoppers.append(stopper)
    return limits


def _stoppers_in(given: Any) -> Iterator[Any]:
    yield from _flattened(given.stop_callbacks)
    if given.run_dir is not None:
        yield stoppers.FileStopper(str(Path(given.run_dir) / "gepa.stop"))
    if given.max_metric_calls is not None:
        yield stoppers.MaxMetricCallsStopper(given.max_metric_calls)
    if (iterations := getattr(given, "max_candidate_proposals", None)) is not None:
        yield stoppers.MaxCandidateProposalsStopper(iterations)
    if given.max_reflection_cost is not None:
        strategy = given.reflection_strategy
        payer = strategy if hasattr(strategy, "total_cost") else given.reflection_lm
        yield stoppers.MaxReflectionCostStopper(given.max_reflection_cost, payer)


def _flattened(stopper: Any) -> Iterator[Any]:
    if type(stopper) is stoppers.CompositeStopper and stopper.mode == "any":
        stopper = stopper.stoppers
    if isinstance(stopper, Sequence):
        for each in stopper:
            yield from _flattened(each)
    elif stopper is not None:
        yield stopper


def _limit_reflection(limits: Limits, stopper: Any, given: Any, has_reflectors: bool) -> None:
    """A payer that keeps a total may also spend where we do not see it, so its stopper stays."""
    payer = stopper._reflection_lm
    is_metered = has_reflectors and (payer is None or payer is given.reflection_lm)
    if is_metered:
        limits.tighten("reflection_usd", stopper.max_reflection_cost_usd)
    if hasattr(payer, "total_cost"):
        limits.stoppers.append(stopper)
    elif not is_metered:
        raise InputError(
            "max_reflection_cost cannot be enforced: the proposer makes its own calls and has no total_cost."
            " Let it take a `reflection_lm` parameter, or use another limit."
        )
