"""What the function tiers share: `score` or `(score, side_info)` in, rollouts and reflective records out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gepa.optimize_anything import OptimizationState

from gepa_tui import display
from gepa_tui.errors import InputError
from gepa_tui.evaluation.calls import CandidateCrashed, Ending
from gepa_tui.evaluation.digests import digest
from gepa_tui.evaluation.evaluator import BadScore, Evaluator, Job, ReflectiveDataset, Rollout
from gepa_tui.evaluation.threads import Threads

TRANSIENT = "_gepa_transient_failure"
_OUTPUT_KEYS = ("output", "outputs", "generated outputs", "response", "prediction", "full_assistant_response")
_SHOWN_CHARACTERS = 20_000
_WORST_OBJECTIVE = -1e300  # For minus infinity, which the journal's JSON cannot hold.


def checked_score(job: Job, value: Any, minimise: bool) -> float | None:
    """The worst infinity is a common way to say that a candidate failed, so it counts as a crash."""
    try:
        number = math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        raise BadScore(job, value) from None
    score = 0.0 - number if minimise else number
    if score == -math.inf:
        return None
    if not math.isfinite(score):
        raise BadScore(job, value)
    return score


def checked_objectives(job: Job, objectives: Any) -> dict[str, float]:
    try:
        if all(value < math.inf for value in objectives.values()):
            return {name: max(float(value), _WORST_OBJECTIVE) for name, value in objectives.items()}
    except (AttributeError, TypeError):
        pass
    raise BadScore(job, objectives)


def as_text(value: Any) -> str:
    if isinstance(value, Mapping):
        value = "\n".join(f"{key}: {item}" for key, item in value.items())
    return display.clip("" if value is None else str(value), _SHOWN_CHARACTERS)


def split_for_screen(record: Mapping[str, Any]) -> tuple[str, str]:
    """The output, and all else as feedback."""
    rest = dict(record)
    output = next((rest.pop(key) for key in record if str(key).lower() in _OUTPUT_KEYS), None)
    feedback = next((rest.pop(key) for key in record if str(key).lower() == "feedback"), None)
    return as_text(output), "\n".join(filter(None, (as_text(feedback), as_text(rest))))


@dataclass(frozen=True)
class Conventions:
    """How the user's function expects to be called and answered."""

    minimise: bool = False
    single_task: bool = False
    only_component: str | None = None
    """The function takes this component's text instead of the dict."""
    raise_on_exception: bool = False
    as_gepa: bool = False
    """Outputs and reflective records are those of `optimize_anything`, with nothing added."""
    best_evals_kept: int = 30


class ScoringEvaluator(Evaluator):
    def __init__(self, conventions: Conventions, keeps_history: bool) -> None:
        self.conventions = conventions
        self.keeps_history = keeps_history
        self.best_evals: dict[str, list[dict[str, Any]]] = {}
        self._example_keys: dict[tuple[str, int], str] = {}

    def candidate_of(self, job: Job) -> dict[str, str] | str:
        component = self.conventions.only_component
        return dict(job.candidate) if component is None else job.candidate[component]

    def opt_state(self, job: Job) -> OptimizationState:
        return OptimizationState(list(self._history(job)))

    def _history(self, job: Job) -> list[dict[str, Any]]:
        place = (job.split, job.position)
        if place not in self._example_keys:
            self._example_keys[place] = digest(job.example, unique=True)
        return self.best_evals.setdefault(self._example_keys[place], [])

    def rollout(self, job: Job, ending: Ending) -> Rollout:
        raw, side_info = self._failure(ending) if ending.error else _unpack(job, ending.value)
        score = None if ending.error else checked_score(job, raw, self.conventions.minimise)
        cost, tokens = self._spending(job, side_info)
        if not self.conventions.as_gepa and not self.conventions.single_task and (ending.error or not side_info):
            side_info = {"example": job.example} | side_info
        for name, text in ending.captured.items():
            side_info[f"_gepa_{name}" if name in side_info else name] = text
        if self.keeps_history and score is not None:
            self._remember(job, raw, side_info)
        output = (raw, job.candidate, side_info) if self.conventions.as_gepa else side_info
        cacheable = not ending.error and not side_info.get(TRANSIENT)
        return Rollout(score, output, (side_info,), self._objectives(job, side_info), 1, cost, tokens, cacheable)

    def _failure(self, ending: Ending) -> tuple[float, dict[str, Any]]:
        assert ending.error
        if isinstance(ending.error, CandidateCrashed):
            return 0.0, dict(ending.error.side_info)
        if ending.outage:
            raise ending.outage
        if self.conventions.raise_on_exception:
            raise ending.error
        return 0.0, {"error": str(ending.error) if self.conventions.as_gepa else ending.traceback}

    def _spending(self, job: Job, side_info: dict[str, Any]) -> tuple[float | None, int]:
        """Kept from the reflector, except where gepa would show it."""
        read = side_info.get if self.conventions.as_gepa else side_info.pop
        cost = read("cost_usd", None)
        if cost is not None and not (isinstance(cost, int | float) and 0 <= cost < math.inf):
            if self.conventions.as_gepa:  # The name is not reserved there.
                return None, 0
            raise InputError(f"The evaluator reported a cost_usd of {cost!r} for {job.split} example {job.position}.")
        return cost, read("tokens", 0) if isinstance(side_info.get("tokens"), int) else 0

    def _remember(self, job: Job, score: Any, side_info: dict[str, Any]) -> None:
        history = self._history(job)
        history.append({"score": score, "side_info": side_info})
        history.sort(key=lambda entry: entry["score"], reverse=not self.conventions.minimise)
        del history[self.conventions.best_evals_kept :]

    def _objectives(self, job: Job, side_info: dict[str, Any]) -> dict[str, float] | None:
        objectives = checked_objectives(job, side_info["scores"]) if "scores" in side_info else {}
        for name in job.candidate:
            specific = side_info.get(f"{name}_specific_info")
            if isinstance(specific, dict) and "scores" in specific:
                objectives |= {f"{name}::{k}": v for k, v in checked_objectives(job, specific["scores"]).items()}
        return objectives if objectives or self.conventions.as_gepa else None

    async def reflective_dataset(
        self, candidate: dict[str, str], rollouts: Sequence[Rollout], components: list[str], threads: Threads
    ) -> ReflectiveDataset:
        return {name: [self._record(rollout, name) for rollout in rollouts] for name in components}

    def _side_info(self, rollout: Rollout) -> dict[str, Any]:
        side_info: dict[str, Any] = rollout.output[2] if self.conventions.as_gepa and rollout.output else rollout.output
        return side_info or {}

    def _record(self, rollout: Rollout, component: str) -> dict[str, Any]:
        record: dict[str, Any] = {}
        for key, value in self._side_info(rollout).items():
            if key == f"{component}_specific_info":
                record.update(value)
            elif not str(key).endswith("_specific_info"):
                record["Scores (Higher is Better)" if key == "scores" else key] = value
        if not self.conventions.as_gepa and rollout.cacheable and rollout.score is not None:
            minimise = self.conventions.minimise
            label = "score (lower is better)" if minimise else "score"
            record.setdefault(label, 0.0 - rollout.score if minimise else rollout.score)
        return record

    def describe(self, rollout: Rollout) -> tuple[str, str]:
        side_info = self._side_info(rollout)
        return split_for_screen(side_info) if side_info else ("", "")

    def save(self) -> Any:
        return self.best_evals

    def restore(self, state: Any) -> None:
        self.best_evals.update(state or {})


def _unpack(job: Job, value: Any) -> tuple[Any, dict[str, Any]]:
    if not isinstance(value, tuple):
        return value, {}
    if len(value) != 2:
        raise BadScore(job, value)
    score, side_info = value
    if isinstance(side_info, str):
        return score, {"feedback": side_info}
    try:
        return score, {} if side_info is None else dict(side_info)
    except (TypeError, ValueError):
        raise InputError(f"The evaluator's side_info must be a dict, not {type(side_info).__name__}.") from None
