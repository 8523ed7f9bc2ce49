"""Everything that defines a run. Task files and gepa's entry points both come down to this."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from gepa.core.data_loader import DataLoader
from gepa.core.state import FrontierType

from gepa_tui.engine.observer import Observer
from gepa_tui.evaluation.evaluator import Evaluator
from gepa_tui.journal.events import Settings, SourceFile
from gepa_tui.reflection.guards import Guards
from gepa_tui.reflection.proposer import Proposer
from harnesses.session import Conversation
from harnesses.turns import Usage


@dataclass
class Merging:
    limit: int = 5
    overlap_floor: int = 5


@dataclass
class Search:
    """gepa's strategy objects. One left as None is our own: gepa's default, without its faults."""

    rng: random.Random = field(default_factory=lambda: random.Random(0))
    """Shared by the selector, the sampler and merge, as it is in gepa."""
    seed: int = 0
    """Of the `random` session strategy, which must not draw on `rng`."""
    candidate_selector: Any = "pareto"
    """An object, or pareto, current_best, epsilon_greedy or top_k_pareto."""
    batch_sampler: Any = None
    minibatch_size: int = 3
    component_selector: Any = None
    acceptance: Any = None
    validation_policy: Any = None
    frontier_type: FrontierType = "instance"
    merging: Merging | None = None
    sampling: Any = None
    """These three are the user's own objects. Without one, the name in `Settings` counts."""
    selection: Any = None
    session_strategy: Any = None
    perfect_score: float | None = None
    """Minibatches that reach it are skipped, and the run ends when a candidate reaches it on every validation row.
    It lapses once a higher score is seen."""
    stoppers: Sequence[Callable[[Any], bool]] = ()
    """Asked with the `GEPAState`, once before each iteration."""
    reflection_usd: float | None = None
    """A cap on reflection alone."""
    cache: bool = False
    track_best_outputs: bool = False


@dataclass
class Problem:
    name: str
    seed: dict[str, str]
    train: DataLoader[Any, Any]
    val: DataLoader[Any, Any]
    """The same object as `train` where there is no separate split. A single task has one example in both."""
    evaluator: Evaluator
    proposer: Proposer
    reflectors: Sequence[Conversation]
    """An unused session of each reflector. Empty where the proposer uses no session of ours."""
    settings: Settings
    fingerprint: dict[str, str]
    """A digest of each thing that scores depend on, by the name that `resume` gives when it has changed."""
    search: Search = field(default_factory=Search)
    guards: Guards = field(default_factory=Guards)
    test: DataLoader[Any, Any] | None = None
    objective: str = ""
    minimise: bool = False
    """For display only: the evaluator has already negated the scores."""
    sources: dict[str, SourceFile] = field(default_factory=dict)
    observer: Observer = field(default_factory=Observer)
    warnings: Sequence[str] = ()
    seed_turns: Sequence[Usage] = ()
    """What a reflector spent on writing the seed. The run begins with it on the bill."""
