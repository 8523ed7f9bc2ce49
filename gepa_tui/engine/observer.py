"""Hooks for gepa's callbacks, trackers and logger, which need live objects that the journal does not hold."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gepa.core.state import GEPAState

from gepa_tui.journal.events import RolloutStage

if TYPE_CHECKING:
    from gepa_tui.engine.trial import Trial


class Observer:
    """Called on the engine's loop, in the order in which gepa's engine reaches the same points.

    Under `pipeline`, each proposal is an iteration of its own, and iterations overlap.
    """

    def run_started(self) -> None:
        pass

    def pool_ready(self, state: GEPAState[Any, Any]) -> None:
        """The seed is validated, or the pool is restored. `state` stays current, and its budget hooks fire by stage."""

    def calls_spent(self, total: int, limit: int | None) -> None:
        pass

    def iteration_started(self) -> None:
        pass

    def sampled(self, trials: Sequence["Trial"]) -> None:
        pass

    def evaluating(self, trials: Sequence["Trial"], stage: RolloutStage) -> None:
        """For the parent and child stages."""

    def evaluated(self, trials: Sequence["Trial"], stage: RolloutStage) -> None:
        pass

    def reflecting(self, trial: "Trial") -> None:
        pass

    def drafted(self, trial: "Trial") -> None:
        pass

    def finished(self, trial: "Trial") -> None:
        """With any outcome. An accepted trial's candidate has just joined the pool."""

    def error(self, exception: Exception, will_continue: bool) -> None:
        pass

    def iteration_ended(self, accepted: bool) -> None:
        pass

    def run_ended(self) -> None:
        pass
