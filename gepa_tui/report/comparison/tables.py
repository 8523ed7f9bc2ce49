"""A comparison's figures: the table that the terminal and the page share, and the JSON."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from gepa_tui import display
from gepa_tui.journal.verdict import Interval
from gepa_tui.journal.view import RunView
from gepa_tui.report.comparison.findings import Arm, Findings


def _mean(values: Iterable[float | None]) -> float | None:
    given = list(values)
    known = [value for value in given if value is not None]
    return fmean(known) if known and len(known) == len(given) else None


def _means(views: Sequence[RunView]) -> dict[str, Any]:
    return {
        "val_score": _mean(view.val_score(view.best) if view.best else None for view in views),
        "metric_calls": _mean(view.meter.calls for view in views),
        "tokens": _mean(view.meter.tokens for view in views),
        "cost_usd": _mean(view.cost_usd for view in views),
        "seconds": _mean(view.meter.seconds for view in views),
    }


def _counted(findings: Findings, arm: Arm) -> list[RunView]:
    """The runs behind the score or, until there are any, those under way."""
    return findings.scored(arm) or list(arm.runs.values())


def header(findings: Findings) -> list[str]:
    return ["Runs", findings.basis, "95% interval", *["Val"] * findings.is_held_out, "Calls", "Tokens", "Cost", "Time"]


def cells(findings: Findings, arm: Arm) -> list[str]:
    score, means = findings.scores.get(arm.letter), _means(_counted(findings, arm))
    row = [f"{len(findings.scored(arm))}/{arm.planned}"]
    if arm.runs:
        row += [display.score(score.mean), score.bounds()] if score else ["-", "-"]
        row += [display.score(means["val_score"])] * findings.is_held_out
        row += [f"{means['metric_calls']:,.0f}", f"{means['tokens']:,.0f}"]
        row += [display.dollars(means["cost_usd"]), display.duration(means["seconds"])]
    return row + ["-"] * (len(header(findings)) - len(row))


def spending(findings: Findings) -> str:
    views = findings.views
    usd = sum(view.meter.usd for view in views)
    cost = display.dollars(usd)
    if any(view.cost_usd is None for view in views):
        cost = f"at least {cost}" if usd else "an unknown cost"
    elif any(view.cost_is_reflection_only for view in views):
        cost += " (reflection only)"
    seconds, calls = sum(view.meter.seconds for view in views), sum(view.meter.calls for view in views)
    means = "Figures are means for one run. " * any(arm.planned > 1 for arm in findings.arms)
    return f"{means}In all: {calls:,} metric calls, {cost}, {display.duration(seconds)}."


def _interval(interval: Interval) -> dict[str, Any]:
    mean, margin = interval.mean, interval.margin
    return {"mean": mean, "interval": None if margin is None else [mean - margin, mean + margin], "n": interval.n}


def _arm(findings: Findings, arm: Arm) -> dict[str, Any]:
    score = findings.scores.get(arm.letter)
    runs = [
        {"path": str(path), "status": view.status, "score": view.shown_mean(findings.final_scores(view) or [])}
        | _means([view])
        for path, view in arm.runs.items()
    ]
    named = {"arm": arm.letter, "label": arm.label, "score": score and _interval(score)}
    return named | _means(_counted(findings, arm)) | {"planned_runs": arm.planned, "runs": runs}


def as_json(findings: Findings) -> dict[str, Any]:
    return {
        "basis": "held_out" if findings.is_held_out else "validation",
        "minimise": findings.minimise,
        "arms": [_arm(findings, arm) for arm in findings.arms],
        "differences": [
            {"arm": each.other.letter, "minus": each.base.letter}
            | _interval(each.interval)
            | {"within_noise": each.better is None, "better": each.better and each.better.letter}
            | {"paired": each.paired, "counts_seeds": each.counts_seeds}
            for each in findings.differences
        ],
        "warnings": list(findings.cautions()),
    }
