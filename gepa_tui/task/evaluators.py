"""Builds the evaluator that a task file describes."""

from typing import Any

from gepa_tui.errors import InputError
from gepa_tui.evaluation.adapters import AdapterEvaluator
from gepa_tui.evaluation.batches import BatchEvaluator
from gepa_tui.evaluation.evaluator import Evaluator
from gepa_tui.evaluation.functions import FunctionEvaluator
from gepa_tui.task.command_evaluator import CommandEvaluator
from gepa_tui.task.dataset import Dataset
from gepa_tui.task.framing import Framed
from gepa_tui.task.metrics import prepare_metric
from gepa_tui.task.model_evaluator import Judge, ModelEvaluator
from gepa_tui.task.schema import Task
from gepa_tui.task.sources import Source
from gepa_tui.task.usercode import UserCode
from harnesses.lm import LiteLLM


def build_evaluator(task: Task, dataset: Dataset | None, sources: dict[str, Source], code: UserCode) -> Evaluator:
    if task.evaluator.command:
        return CommandEvaluator(task, sources, dataset.columns if dataset else [])
    evaluator = _model_evaluator(task, dataset) if task.evaluator.model else _python_evaluator(task, dataset, code)
    has_regions = any(source.record.marked_region for source in sources.values())
    return Framed(evaluator, sources) if has_regions else evaluator


def _python_evaluator(task: Task, dataset: Dataset | None, code: UserCode) -> Evaluator:
    settings, kind = task.evaluator, task.evaluator.kind
    target = code.load(f"evaluator.{kind}", getattr(settings, kind))
    options: dict[str, Any] = {"timeout": settings.timeout, "minimise": settings.minimise}
    if kind == "adapter":
        return AdapterEvaluator(target, workers=settings.workers, **options)
    if not callable(target):
        raise InputError(f"evaluator.{kind}: {getattr(settings, kind)} is a {type(target).__name__}, not a function.")
    options |= {"workers": settings.lanes, "single_task": dataset is None}
    if kind == "batch":
        return BatchEvaluator(target, **options)
    return FunctionEvaluator(target, executor=settings.executor, **options)


def _model_evaluator(task: Task, dataset: Dataset | None) -> ModelEvaluator:
    settings = task.evaluator
    inputs, answer = (dataset.inputs, dataset.answer) if dataset else ([], None)
    models = [
        LiteLLM(str(each.model), timeout=settings.time_limit, **each.harness_options()) for each in settings.models
    ]
    marker = Judge(models[1], settings.rubric) if settings.rubric else prepare_metric(task, dataset)
    return ModelEvaluator(models[0], marker, inputs, answer, settings.lanes)
