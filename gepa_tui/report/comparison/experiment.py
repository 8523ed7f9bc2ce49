"""A planned comparison on disk. Its runs are ordinary ones, so their journals are all the state that it needs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gepa_tui.errors import InputError
from gepa_tui.files import write_text
from gepa_tui.journal.folder import Lock, RunFolder
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.view import RunView
from gepa_tui.report.comparison.findings import Arm, Findings
from gepa_tui.report.comparison.plan import ArmPlan, Request, make_plan

_TERMS = "terms.json"


@dataclass(frozen=True, eq=False)
class Slot:
    arm: ArmPlan
    seed: int
    folder: RunFolder


def read(folder: RunFolder) -> RunView:
    if not folder.journal.exists():
        return RunView()
    with JournalReader(folder) as journal:
        return journal.view()


def _slug(text: str) -> str:
    return re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")[-30:] or "_"


class Terms(msgspec.Struct):
    """What a comparison began with. Later runs keep to it, or they could not be compared with the first."""

    shares: dict[str, float]
    premises: dict[str, str]


def _latest(root: Path, identity: str) -> tuple[int, Terms | None]:
    """The number of the command's latest comparison, and its terms if one of its runs has started."""
    found = {path.parent.suffix[1:]: path for path in root.glob(f"*-{identity}.*/{_TERMS}")}
    records = {int(number): path for number, path in found.items() if number.isdecimal()}
    if not records:
        return 0, None
    record = records[max(records)]
    if not any(read(RunFolder(path)).started for path in root.glob(f"{record.parent.name}-[A-Z]-*")):
        return max(records), None
    try:
        return max(records), msgspec.json.decode(record.read_bytes(), type=Terms)
    except msgspec.DecodeError as error:
        raise InputError(f"{record} is damaged: {error}. Delete it to go on with the task as it is now.") from error


class Experiment:
    def __init__(self, request: Request, root: Path, fresh: bool) -> None:
        """Goes on with the command's latest comparison, unless `fresh`."""
        number, earlier = _latest(root, request.identity)
        earlier = None if fresh else earlier
        shares = {limit: cap / request.seeds for limit, cap in request.caps.items()}
        shares |= earlier.shares if earlier else {}
        self.plan = plan = make_plan(request, shares)
        self._terms = Terms(shares, plan.premises)
        if earlier and (changed := [part for part, now in plan.premises.items() if earlier.premises.get(part) != now]):
            raise InputError(
                f"The task's {' and '.join(changed)} changed since this comparison began, and old runs cannot be"
                " mixed with new. Put back what it started with, or begin again with --fresh."
            )
        self.path = root / f"{_slug(plan.name)}-{request.identity}.{max(1, number + fresh)}"
        self.page = self.path / "comparison.html"
        # Seed by seed, so that a comparison that is cut short has treated its arms alike.
        self.slots = [self._slot(arm, seed) for seed in plan.seeds for arm in plan.arms]
        self.views = {slot: read(slot.folder) for slot in self.slots}

    def _slot(self, arm: ArmPlan, seed: int) -> Slot:
        name = f"{self.path.name}-{arm.letter}-{_slug(' '.join(arm.choices.values()))}-seed{seed}"
        return Slot(arm, seed, RunFolder(self.path.with_name(name)))

    def claim(self) -> Lock:
        """Become the one process that starts its runs."""
        folder = RunFolder(self.path)
        folder.create()
        try:
            lock = folder.claim()
        except InputError:
            raise InputError("This comparison is already going on in another terminal.") from None
        write_text(self.path / _TERMS, msgspec.json.encode(self._terms).decode())
        self.views = {slot: read(slot.folder) for slot in self.slots}
        return lock

    def unfinished(self) -> list[Slot]:
        return [slot for slot, view in self.views.items() if view.status != "finished"]

    def spent(self, limit: str, apart_from: Slot | None = None) -> float:
        """What a dead worker had in flight may have been billed, so it counts."""
        meters = [view.meter for slot, view in self.views.items() if slot is not apart_from]
        return sum(meter.usd + meter.reserved_usd if limit == "usd" else meter.calls for meter in meters)

    def findings(self) -> Findings:
        return Findings(self.plan.name, list(self._arms()))

    def _arms(self) -> Iterator[Arm]:
        for arm in self.plan.arms:
            runs = {slot.folder.path: view for slot, view in self.views.items() if slot.arm is arm and view.started}
            yield Arm(arm.letter, arm.label, runs, len(self.plan.seeds))
