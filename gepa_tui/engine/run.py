"""The parts of a running engine, wired together and restored from the journal."""

from typing import Any

from gepa.strategies.acceptance import StrictImprovementAcceptance
from gepa.strategies.batch_sampler import EpochShuffledBatchSampler
from gepa.strategies.component_selector import RoundRobinReflectionComponentSelector

from gepa_tui.engine.budget import Budget
from gepa_tui.engine.checkpoint import Checkpoint
from gepa_tui.engine.control import Control
from gepa_tui.engine.dispatch import Dispatcher
from gepa_tui.engine.merging import Merger
from gepa_tui.engine.notebook import Notebook
from gepa_tui.engine.pool import Pool
from gepa_tui.engine.problem import Problem
from gepa_tui.engine.recorder import Recorder
from gepa_tui.engine.reflectors import Reflectors
from gepa_tui.engine.rollouts import RolloutStore
from gepa_tui.engine.selectors import FreshMinibatches, ParentSelector, named_selector
from gepa_tui.engine.sessions import Sessions
from gepa_tui.engine.speaker import Speaker
from gepa_tui.engine.splits import Split
from gepa_tui.evaluation.threads import Threads
from gepa_tui.journal.events import Settings, SettingsChanged
from gepa_tui.journal.settings import SESSION_STRATEGIES
from gepa_tui.reflection.strategies import Stateless, resolve_session_strategy
from gepa_tui.reflection.workspace import Workspace
from harnesses.session import Conversation


class Run:
    def __init__(
        self,
        problem: Problem,
        recorder: Recorder,
        threads: Threads,
        attended: bool,
        switched_to: dict[str, Conversation],
    ) -> None:
        """`switched_to` holds, by label, the reflector that steering chose in an earlier worker."""
        self.problem, self.search, self.observer = problem, problem.search, problem.observer
        self.recorder, self.view, self.emit = recorder, recorder.view, recorder.emit
        self.folder, self.threads = recorder.journal.folder, threads
        self.train, self.val = Split("train", problem.train), Split("val", problem.val)
        self.control = Control(recorder, attended)
        self.budget = Budget(recorder, self.control, self.search.reflection_usd)
        self.store = RolloutStore(recorder, problem)
        self.dispatcher = Dispatcher(problem.evaluator, self.store, recorder, self.control, self.budget, threads)
        self.pool = Pool(problem, recorder, self.store, self.val)
        self.reflectors = Reflectors(list(problem.reflectors), self.view, self.control)
        for label, prototype in switched_to.items():
            self.reflectors.add(prototype, label)
        self.sessions = Sessions(recorder, self.reflectors)
        self.speaker = Speaker(self.sessions, self.reflectors, recorder, self.control, self.budget, threads)
        self.notebook = Notebook(recorder)
        self.workspace = Workspace(self.folder.workspace, self.view)
        shared = {"rng": self.search.rng, "train": problem.train, "val": problem.val, "state": self.pool.state}
        self.checkpoint = Checkpoint(recorder, shared, self.sessions.id_of, self.sessions.get)
        self._set_up_strategies()
        self._strategy_name: str | None = None
        recorder.on_write_error = self.control.fault

    def _set_up_strategies(self) -> None:
        search, problem, checkpoint = self.search, self.problem, self.checkpoint
        self.parents = ParentSelector(named_selector(search), self.pool)
        self.minibatches = search.batch_sampler or FreshMinibatches(
            EpochShuffledBatchSampler(search.minibatch_size, search.rng)
        )
        self.choose_components = search.component_selector or RoundRobinReflectionComponentSelector()
        self.acceptance = search.acceptance or StrictImprovementAcceptance()
        self.merger = search.merging and Merger(search.merging, search, self.pool, self.view)
        for role, strategy in {
            "candidate selector": self.parents.selector,
            "batch sampler": self.minibatches,
            "component selector": self.choose_components,
            "acceptance criterion": self.acceptance,
            "sampling strategy": search.sampling,
            "selection strategy": search.selection,
            "validation policy": search.validation_policy,
            "merge log": self.merger and self.merger.log,
        }.items():
            checkpoint.keep_object(role, strategy)
        checkpoint.keep("random state", search.rng.getstate, search.rng.setstate)
        checkpoint.keep("iteration", self._iteration, self._restore_iteration)
        checkpoint.keep("evaluator's state", problem.evaluator.save, problem.evaluator.restore)
        checkpoint.keep("proposer's state", problem.proposer.save, problem.proposer.restore)

    def _iteration(self) -> Any:
        state = self.pool.state
        turns = state.named_predictor_id_to_update_next_for_program_candidate
        return state.i, turns if len(self.problem.seed) > 1 else []

    def _restore_iteration(self, saved: Any) -> None:
        state = self.pool.state
        state.i, turns = saved
        state.named_predictor_id_to_update_next_for_program_candidate[: len(turns)] = turns
        state.full_program_trace += [{"i": iteration} for iteration in range(state.i + 1)]

    def configure(self, settings: Settings) -> None:
        self.emit(SettingsChanged(settings, self.reflectors.describe()))
        if (name := settings.session_strategy) != self._strategy_name:
            self._strategy_name, own = name, self.search.session_strategy
            is_own = own is not None and (
                name == self.problem.settings.session_strategy or name not in SESSION_STRATEGIES
            )
            strategy = resolve_session_strategy(own if is_own else name, self.search.seed)
            self.sessions.manager.strategy = strategy
            self.checkpoint.keep_object("session strategy", strategy)
        self.control.notify()

    @property
    def is_stateful(self) -> bool:
        return not isinstance(self.sessions.manager.strategy, Stateless)

    @property
    def perfect_score(self) -> float | None:
        perfect = self.search.perfect_score
        return None if perfect is None or self.store.highest > perfect else perfect

    def calls_for(self, examples: int) -> int:
        return examples * self.problem.evaluator.worst_calls
