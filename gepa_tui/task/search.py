"""A task file's [search] and [budget], in the engine's terms."""

import random
from typing import Any

from gepa.strategies.acceptance import ImprovementOrEqualAcceptance
from gepa.strategies.component_selector import AllReflectionComponentSelector

from gepa_tui.engine.problem import Merging, Search
from gepa_tui.errors import InputError
from gepa_tui.journal.events import Settings
from gepa_tui.task.schema import Task, is_reference
from gepa_tui.task.usercode import UserCode

_METHODS = {
    "candidate_selector": "select_candidate_idx",
    "batch_sampler": "next_minibatch_ids",
    "component_selector": "__call__",
    "acceptance": "should_accept",
    "validation_policy": "get_eval_batch",
    "sampling": "sample_tasks",
    "selection": "select",
    "session_strategy": "select",
    "stoppers": "__call__",
}
_BUILT_IN: dict[tuple[str, str], Any] = {
    ("component_selector", "all"): AllReflectionComponentSelector,
    ("acceptance", "improvement_or_equal"): ImprovementOrEqualAcceptance,
}


def build_search(task: Task, code: UserCode) -> Search:
    given = task.search
    strategies = {key: _strategy(key, getattr(given, key), code) for key in _METHODS if key != "stoppers"}
    strategies["candidate_selector"] = strategies["candidate_selector"] or given.candidate_selector
    known_maximum = 1.0 if task.evaluator.metric or task.evaluator.score == "exit" else None
    perfect = known_maximum if given.perfect_score is None else given.perfect_score
    return Search(
        rng=random.Random(given.seed),
        seed=given.seed,
        minibatch_size=given.minibatch if task.data else 1,
        frontier_type=given.frontier,
        merging=Merging(**given.merge.model_dump()) if given.merge else None,
        perfect_score=0.0 - perfect if perfect is not None and task.evaluator.minimise else perfect,
        stoppers=[_strategy("stoppers", reference, code) for reference in given.stoppers],
        reflection_usd=task.budget.reflection_usd,
        cache=given.cache,
        track_best_outputs=given.track_best_outputs,
        **strategies,
    )


def _strategy(key: str, value: str | None, code: UserCode) -> Any:
    """None stands for the engine's own."""
    if value is None or not is_reference(value):
        return _BUILT_IN.get((key, value or ""), lambda: None)()
    own = code.load(f"search.{key}", value)
    if not callable(getattr(own, _METHODS[key], None)):
        raise InputError(f"search.{key}: {value} has no {_METHODS[key]} method.")
    return own


def build_settings(task: Task, search: Search) -> Settings:
    def name(key: str, default: str) -> str:
        own = getattr(search, key)
        return getattr(task.search, key) or default if own is None else type(own).__name__

    return Settings(
        **task.budget.model_dump(exclude={"reflection_usd"}),
        schedule=task.search.effective_schedule,
        session_strategy=name("session_strategy", "parent_linked"),
        sampling=name("sampling", "1x1"),
        selection=name("selection", "all"),
        width=task.search.width,
    )
