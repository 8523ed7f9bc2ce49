"""Rollouts in the journal: written as they arrive, and found again on resume or by the opt-in cache."""

import dataclasses
import hashlib
import json
import math
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle

from gepa_tui import display
from gepa_tui.engine.problem import Problem
from gepa_tui.engine.recorder import Recorder
from gepa_tui.engine.splits import Split
from gepa_tui.evaluation.evaluator import Job, Rollout
from gepa_tui.journal.events import FailureScoreSet, RolloutStage

_SHOWN_CHARS = 20_000


@dataclass(eq=False)
class Request:
    """One candidate on some examples, for one stage of one proposal."""

    proposal: int
    stage: RolloutStage
    candidate: dict[str, str]
    split: Split
    positions: list[int]

    @cached_property
    def is_minibatch(self) -> bool:
        return self.stage in ("parent", "child")

    def slot(self, index: int) -> int:
        """A minibatch may hold an example twice, and a validation may come in several requests."""
        return index if self.is_minibatch else self.positions[index]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(sorted(self.candidate.items())).encode()).hexdigest()[:32]


class RolloutStore:
    def __init__(self, recorder: Recorder, problem: Problem) -> None:
        self._recorder, self._journal, self._view = recorder, recorder.journal, recorder.view
        self._evaluator, self._search = problem.evaluator, problem.search
        self._train = problem.train
        self._shown_examples: set[tuple[str, int]] = set()
        scored = [
            *(each.scores for each in self._view.candidates),
            *(p.before or () for p in self._view.proposals.values()),
        ]
        self.highest = max((score for scores in scored for score in scores if score is not None), default=-math.inf)

    def stored(self, proposal: int, stage: RolloutStage) -> dict[int, Rollout]:
        rows = self._journal.stored_rollouts(proposal, stage)
        # A parent's rollout is bought for its trace, so one that could not be pickled has to be bought again.
        found = {slot: _load(score, data) for slot, score, data in rows if data or stage != "parent"}
        for rollout in found.values():
            self._notice(rollout.score)
        return found

    def cache_key(self, request: Request, index: int) -> str | None:
        if not self._search.cache:
            return None
        split = "train" if request.split.loader is self._train else request.split.name
        return f"{request.digest} {split} {request.positions[index]}"

    def cached(self, request: Request, key: str) -> Rollout | None:
        for wanted in [f"{key} traced"] if request.is_minibatch else [key, f"{key} traced"]:
            if row := self._journal.cached_rollout(wanted):
                return _load(*row)
        return None

    def add(self, request: Request, index: int, job: Job, rollout: Rollout) -> None:
        self._notice(rollout.score)
        if (job.split, job.position) not in self._shown_examples:
            self._shown_examples.add((job.split, job.position))
            self._journal.add_example(job.split, job.position, display.clip(_as_text(job.example), _SHOWN_CHARS))
        data = self._dump(request, rollout)
        key = self.cache_key(request, index) if data and rollout.cacheable and rollout.score is not None else None
        output, feedback = self._evaluator.describe(rollout)
        self._journal.add_rollout(
            (request.proposal, request.stage, request.slot(index)),
            job.position,
            rollout.score,
            (display.clip(output, _SHOWN_CHARS), display.clip(feedback, _SHOWN_CHARS)),
            f"{key} traced" if key and request.is_minibatch else key,
            data,
        )

    def _dump(self, request: Request, rollout: Rollout) -> bytes | None:
        keeps_output = request.is_minibatch or self._search.track_best_outputs
        if not (self._search.cache or (self._recorder.durable and (keeps_output or rollout.objectives is not None))):
            return None
        if not (request.is_minibatch or self._search.cache) and rollout.output is rollout.objectives is None:
            return None
        traces = rollout.traces if request.is_minibatch else ()
        try:
            data: bytes = cloudpickle.dumps((rollout.output if keeps_output else None, traces, rollout.objectives))
        except Exception:
            return None if request.is_minibatch else pickle.dumps((None, (), rollout.objectives))
        return data

    def _notice(self, score: float | None) -> None:
        if score is None:
            return
        self.highest = max(self.highest, score)
        # Far enough down that one crash in ten thousand examples outweighs the rest, and near enough that sums of
        # scores keep their precision.
        if score * 1e4 < self._view.failure_score:
            self._recorder.emit(FailureScoreSet(-(10.0 ** min(300, max(6, math.ceil(math.log10(-score)) + 6)))))


def reused(rollout: Rollout) -> Rollout:
    return dataclasses.replace(rollout, calls=0, cost_usd=None, tokens=0)


def _load(score: float | None, data: bytes | None) -> Rollout:
    output, traces, objectives = pickle.loads(data) if data else (None, (), None)
    return Rollout(score, output, traces, objectives, calls=0)


def _as_text(example: Any) -> str:
    if isinstance(example, Mapping):
        return "\n".join(f"{name}: {value}" for name, value in example.items())
    return "" if example is None else str(example)
