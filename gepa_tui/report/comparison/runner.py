"""Makes a comparison's runs, one at a time so that none slows another, and within the total cap."""

import time
from collections.abc import Callable

from gepa_tui.errors import InputError, RunFailed
from gepa_tui.journal import launcher
from gepa_tui.journal.commands import Command, Configure, Stop
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.view import RunView
from gepa_tui.report.comparison.experiment import Experiment, Slot, read

_POLL = 0.05
_ROUNDING = 1e-6
_LEAST_FAIR_SHARE = 0.9


def make_run(experiment: Experiment, slot: Slot, on_progress: Callable[[RunView], None]) -> RunView:
    """Starts, resumes or rejoins it."""
    allowance = _allowance(experiment, slot)
    try:
        _launch(slot)
        view = _follow(slot, allowance, on_progress)
    finally:
        experiment.views[slot] = read(slot.folder)
    if view.refusal:
        raise InputError(f"{slot.arm.label}: {view.refusal}")
    if view.status in ("failed", "crashed"):
        raise RunFailed(f"{slot.arm.label}: {view.stop_reason} The log is {slot.folder.log}")
    return view


def stop_run(experiment: Experiment, slot: Slot) -> None:
    if slot.folder.is_live():
        with JournalReader(slot.folder) as journal:
            journal.submit(Stop())
        experiment.views[slot] = _follow(slot, {}, lambda view: None)


def _allowance(experiment: Experiment, slot: Slot) -> dict[str, float]:
    """What the other runs have left of each cap. They can pass their own dollar limits a little, or be given more."""
    allowance = {limit: cap - experiment.spent(limit, slot) for limit, cap in experiment.plan.caps.items()}
    for limit, left in allowance.items():
        if left < _LEAST_FAIR_SHARE * getattr(slot.arm.task.budget, limit) and not slot.folder.is_live():
            option = "--usd" if limit == "usd" else "--calls"
            raise RunFailed(
                f"The total cap leaves too little for a fair run of {slot.arm.label}. Raise it with {option}."
            )
    return allowance


def _launch(slot: Slot) -> None:
    if slot.folder.is_live():
        return
    if read(slot.folder).started:
        launcher.resume(slot.folder, attended=False)
    else:
        launcher.start(slot.arm.launch_with(f"search.seed={slot.seed}"), slot.folder.path, attended=False)


def _lowered(slot: Slot, view: RunView, allowance: dict[str, float]) -> Command | None:
    budget = view.settings if view.worker else slot.arm.task.budget
    changes = {
        limit: str(max(left, _ROUNDING) if limit == "usd" else max(int(left), 1))
        for limit, left in allowance.items()
        if getattr(budget, limit) is None or getattr(budget, limit) > max(left, limit != "usd") + _ROUNDING
    }
    return Configure(changes) if changes else None


def _follow(slot: Slot, allowance: dict[str, float], on_progress: Callable[[RunView], None]) -> RunView:
    view, awaited = RunView(), None
    with JournalReader(slot.folder) as journal:
        while True:
            journal.refresh(view)
            if not view.worker_is_live:
                return view
            if (awaited is None or awaited in view.answers) and (command := _lowered(slot, view, allowance)):
                awaited = journal.submit(command)
            on_progress(view)
            time.sleep(_POLL)
