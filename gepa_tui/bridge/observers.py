"""Passes the engine's hooks to everything that gepa's arguments ask for."""

from collections.abc import Callable, Sequence
from typing import Any

from tqdm import tqdm

from gepa_tui.engine.observer import Observer
from gepa_tui.engine.trial import Trial, summarise
from gepa_tui.evaluation.adapters import AdapterEvaluator
from gepa_tui.evaluation.evaluator import Evaluator
from gepa_tui.journal.events import RolloutStage


class ProgramTrace(Observer):
    """Fills in the parts of gepa's state that only its users read."""

    state: Any

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator

    def pool_ready(self, state: Any) -> None:
        self.state = state

    def evaluated(self, trials: Sequence[Trial], stage: RolloutStage) -> None:
        # Backwards, because the round's own entry is its first child's.
        for trial in reversed(trials) if stage == "child" else ():
            entry, parents = self.state.full_program_trace[trial.proposal.round], trial.proposal.parents
            before, after = summarise(trial.before, 0.0).scores, summarise(trial.after, 0.0).scores
            if trial.proposal.kind == "merge":
                entry |= {"subsample_ids": trial.example_ids, "new_program_subsample_scores": after}
                for number, parent in enumerate(parents, 1):
                    known = self.state.prog_candidate_val_subscores[parent]
                    entry[f"id{number}_subsample_scores"] = [known[example] for example in trial.example_ids]
                continue
            scores = {"subsample_scores": before, "new_subsample_scores": after}
            task = {"parent_idx": parents[0], "subsample_ids": trial.example_ids}
            if task in entry.get("tasks", []):
                next(each for each in reversed(entry["tasks"]) if each == task).update(scores)
            entry |= scores

    def iteration_started(self) -> None:
        if isinstance(self._evaluator, AdapterEvaluator):
            self.state.adapter_state = self._evaluator.save() or {}

    run_ended = iteration_started


class ProgressBar(Observer):
    def __init__(self, limit: int | None) -> None:
        self.bar = tqdm(total=limit, desc="GEPA Optimization", unit="rollouts")
        self._state: Any = None

    def pool_ready(self, state: Any) -> None:
        self._state = state

    def calls_spent(self, total: int, limit: int | None) -> None:
        self.bar.total = limit
        self.bar.update(total - self.bar.n)

    def run_ended(self) -> None:
        self.bar.update(self._state.total_num_evals - self.bar.n)


class Audience(Observer):
    """The pipeline proposes before the seed has its scores, and gepa's events all come after: those wait."""

    def __init__(self, members: Sequence[Observer]) -> None:
        self._members = members
        self._early: list[tuple[str, tuple[Any, ...]]] | None = []
        for hook in vars(Observer).keys() - vars(Audience).keys():
            if not hook.startswith("_"):
                setattr(self, hook, self._relay(hook))

    def _relay(self, hook: str) -> Callable[..., None]:
        def relay(*arguments: Any) -> None:
            if self._early is None or hook in ("run_started", "calls_spent"):
                self._tell(hook, arguments)
            else:
                self._early.append((hook, arguments))

        return relay

    def _tell(self, hook: str, arguments: tuple[Any, ...]) -> None:
        for member in self._members:
            getattr(member, hook)(*arguments)

    def pool_ready(self, state: Any) -> None:
        early, self._early = self._early or [], None
        current = state.i
        # Each early event is told with the iteration that it had.
        state.i -= sum(hook == "iteration_started" for hook, _ in early)
        self._tell("pool_ready", (state,))
        for hook, arguments in early:
            state.i += hook == "iteration_started"
            self._tell(hook, arguments)
        state.i = current
