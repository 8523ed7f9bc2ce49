"""Chooses the evaluation tier for each entry point, and says what its scores depend on."""

import logging
from dataclasses import dataclass
from typing import Any

from gepa.adapters.default_adapter.default_adapter import DefaultAdapter

from gepa_tui.bridge.default_adapter import TaskModelEvaluator
from gepa_tui.bridge.models import as_reflector, listed
from gepa_tui.bridge.options import Options
from gepa_tui.bridge.refiner import RefiningEvaluator
from gepa_tui.bridge.reflecting import is_dspy
from gepa_tui.bridge.takeover import TEXT_COMPONENT
from gepa_tui.errors import InputError
from gepa_tui.evaluation.adapters import AdapterEvaluator
from gepa_tui.evaluation.batches import BatchEvaluator
from gepa_tui.evaluation.evaluator import Evaluator
from gepa_tui.evaluation.functions import FunctionEvaluator
from gepa_tui.evaluation.scoring import ScoringEvaluator

_MOST_UNLIMITED_WORKERS = 256
_log = logging.getLogger("gepa_tui")


@dataclass(frozen=True)
class Evaluating:
    evaluator: Evaluator
    code: list[Any]
    """The functions, objects and model names that a resumed run must not have changed."""


def for_optimize(given: Any, options: Options) -> Evaluating:
    _require_threads(options, "an adapter")
    adapter = given.adapter or DefaultAdapter(given.task_lm, given.evaluator)
    settings = {
        "workers": options.max_workers,
        "timeout": options.timeout,
        "raise_on_exception": given.raise_on_exception,
    }
    if type(adapter) is DefaultAdapter:
        model = getattr(adapter.model, "model", adapter.model)
        return Evaluating(TaskModelEvaluator(adapter, **settings), [model, adapter.evaluator])
    if is_dspy(adapter):
        from gepa_tui.bridge.dspy_evaluation import DspyEvaluator

        evaluator = DspyEvaluator(adapter, **settings)
        return Evaluating(evaluator, evaluator.code)
    return Evaluating(AdapterEvaluator(adapter, **settings), [adapter])


def for_optimize_anything(given: Any, options: Options) -> Evaluating:
    evaluator, code = _function_tier(given, options), [given.evaluator, given.batch_evaluator]
    if (refiner := given.refiner) is None:
        return Evaluating(evaluator, code)
    if not (models := listed(refiner.refiner_lm or given.reflection_lm)):
        raise InputError("The refiner needs a refiner_lm or a reflection_lm.")
    model = as_reflector(models[0], None if refiner.refiner_lm else given.reflection_lm_kwargs, False).harness
    refining = RefiningEvaluator(evaluator, model, refiner.max_refinements)
    return Evaluating(refining, [*code, model.model, refiner.max_refinements])


def _function_tier(given: Any, options: Options) -> ScoringEvaluator:
    conventions = {
        "single_task": given.dataset is None and given.valset is None,
        "only_component": None if isinstance(given.seed_candidate, dict) else TEXT_COMPONENT,
        "raise_on_exception": given.raise_on_exception,
        "best_evals_kept": given.best_example_evals_k,
        "timeout": options.timeout,
        "as_gepa": True,
    }
    if options.max_workers and options.max_workers > 1 and not given.parallel:
        raise InputError("max_workers cannot go with parallel=False.")
    workers = (options.max_workers or given.max_workers or _MOST_UNLIMITED_WORKERS) if given.parallel else 1
    # The refiner works pair by pair, and gives pairs to `evaluator` where there is one.
    if given.evaluator is not None and (given.batch_evaluator is None or given.refiner is not None):
        placement = {"executor": options.executor, "parallel": given.parallel, "capture_stdio": given.capture_stdio}
        return FunctionEvaluator(given.evaluator, workers=workers, **placement, **conventions)
    _require_threads(options, "batch_evaluator")
    if given.parallel and given.refiner is None:
        _log.info("batch_evaluator gets every evaluation, so the thread pool of parallel=True is not used.")
    return BatchEvaluator(
        given.batch_evaluator, workers=workers if given.refiner else options.max_workers or 1, **conventions
    )


def _require_threads(options: Options, what: str) -> None:
    if options.executor != "threads":
        raise InputError(f"executor={options.executor!r} runs optimize_anything's evaluator, and cannot run {what}.")
