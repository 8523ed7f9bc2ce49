"""Caps, kept by reserving before work starts."""

import math
from collections.abc import Sequence

from gepa_tui import display
from gepa_tui.engine.control import Control, SearchOver
from gepa_tui.engine.recorder import Recorder
from gepa_tui.evaluation.evaluator import Rollout
from gepa_tui.journal.events import AgentSample, Metered, RunEnded
from harnesses.turns import Usage

_ROUNDING = 1e-9


class OutOfBudget(SearchOver):
    pass


class Estimate:
    """Follows recent values, but never falls below their mean: candidates, and so their costs, tend to grow."""

    def __init__(self, total: float = 0.0, count: int = 0) -> None:
        self._total, self.count = total, count
        self._recent = total / count if count else 0.0

    def add(self, value: float) -> None:
        self._total += value
        self.count += 1
        self._recent += (value - self._recent) * max(0.1, 1 / self.count)

    @property
    def value(self) -> float:
        return max(self._recent, self._total / self.count) if self.count else 0.0


class Budget:
    def __init__(self, recorder: Recorder, control: Control, reflection_usd: float | None) -> None:
        self._recorder, self._control, self._view = recorder, control, recorder.view
        self._reflection_cap = reflection_usd
        last = self._view.meter
        # What was in flight when the last worker ended may have been billed, and nobody will report it.
        self.calls, self._interrupted = last.calls, last.interrupted_calls + last.calls_in_flight
        self._usd, self._estimated = last.usd + last.reserved_usd, last.estimated_usd + last.reserved_usd
        self._evaluation_usd, self._priced_calls, self._tokens = last.evaluation_usd, last.priced_calls, last.tokens
        self._priced_turns, self._unpriced_turns = last.priced_turns, last.unpriced_turns
        self.calls_in_flight = self._turns_in_flight = self._claimed = 0
        self._calls_usd = self._turns_usd = 0.0
        self._agents: list[AgentSample] = []
        self.call_usd = Estimate(last.evaluation_usd, last.priced_calls)
        self.guessed_call_usd = 0.0
        self.held_back = 0
        """Calls kept for the held-out scores."""
        self._is_stale = True
        recorder.before_commit.append(self.record)

    @property
    def usd_per_call(self) -> float:
        return self.call_usd.value if self.call_usd.count else self.guessed_call_usd

    @property
    def caps_dollars(self) -> bool:
        return self._view.settings.usd is not None or self._reflection_cap is not None

    @property
    def is_busy(self) -> bool:
        return bool(self.calls_in_flight or self._turns_in_flight)

    def calls_left(self) -> float:
        limit = self._view.settings.metric_calls
        return math.inf if limit is None else limit - self.calls - self._claimed - self.held_back

    def _usd_left(self) -> float:
        if (limit := self._view.settings.usd) is None:
            return math.inf
        promised = (self._claimed + 1.1 * self.held_back) * self.usd_per_call
        return limit + _ROUNDING - self._usd - self._calls_usd - self._turns_usd - promised

    def shortfall(self, calls: int, turns_usd: float = 0.0) -> str | None:
        """Why this much more work cannot be promised, if it cannot."""
        if calls > self.calls_left():
            return self._no_more_calls(calls)
        if (usd := calls * self.usd_per_call + turns_usd) > self._usd_left():
            return self._no_more_dollars(usd)
        reflection_usd = self._usd - self._evaluation_usd + self._turns_usd + turns_usd
        if turns_usd and self._reflection_cap is not None and reflection_usd > self._reflection_cap + _ROUNDING:
            return f"The reflection budget of {display.dollars(self._reflection_cap)} is used up."
        return None

    def _no_more_calls(self, wanted: int) -> str:
        return (
            f"The budget of {self._view.settings.metric_calls} metric calls is used up: going on takes {wanted} more."
        )

    def _no_more_dollars(self, wanted: float) -> str:
        limit = display.dollars(self._view.settings.usd)
        needed = f": going on takes about {display.dollars(wanted)} more" if wanted else ""
        return f"The budget of {limit} is used up{needed}."

    def lateness(self, seconds_needed: float = 0.0) -> str | None:
        """Why there is no time for more, if there is none. An estimate is not remembered, so its verdict is."""
        if (minutes := self._view.settings.minutes) is None:
            return None
        ending = RunEnded("finished", f"The budget of {minutes:g} minutes is used up.")
        is_late = ending == self._view.last_ending or self._control.seconds + seconds_needed >= minutes * 60
        return ending.reason if is_late else None

    def require(self, calls: int, turns_usd: float = 0.0) -> None:
        if reason := self.shortfall(calls, turns_usd):
            raise OutOfBudget(reason)

    def claim(self, calls: int) -> None:
        """Promise calls to work that is queued: all of them or none, since half a validation is worth nothing."""
        if calls:
            self.require(calls)
            self._claimed += calls

    def unclaim(self, calls: int) -> None:
        self._claimed -= calls

    def obstacle(self, calls: int) -> str | None:
        """Why claimed calls cannot start after all: a cap was lowered, or costs outran their estimate."""
        settings = self._view.settings
        if settings.metric_calls is not None and self.calls + calls > settings.metric_calls:
            return self._no_more_calls(calls)
        spoken_for = self._usd + self._calls_usd + self._turns_usd + calls * self.usd_per_call
        if settings.usd is not None and spoken_for > settings.usd + _ROUNDING:
            return self._no_more_dollars(calls * self.usd_per_call)
        return None

    def start_calls(self, calls: int) -> float:
        reserved = calls * self.usd_per_call
        self._claimed -= calls
        self.calls += calls
        self.calls_in_flight += calls
        self._calls_usd += reserved
        self._is_stale = True
        return reserved

    def settle_calls(self, calls: int, reserved: float, rollouts: Sequence[Rollout]) -> None:
        self._release_calls(calls, reserved)
        self.calls -= calls
        for rollout in rollouts:
            self.calls += rollout.calls
            self._tokens += rollout.tokens
            if rollout.cost_usd is not None:
                self._usd += rollout.cost_usd
                self._evaluation_usd += rollout.cost_usd
                self._priced_calls += 1
                self.call_usd.add(rollout.cost_usd / max(1, rollout.calls))

    def fail_calls(self, calls: int, reserved: float, usage: Usage | None, refund: bool) -> None:
        self._release_calls(calls, reserved)
        self.calls -= calls if refund else 0
        self._evaluation_usd += self._charge(reserved, usage)

    def charge_feedback(self, usage: Usage) -> None:
        """It needs no reservation: it costs less than the evaluations that its proposal has yet to start."""
        self._evaluation_usd += self._charge(0.0, usage)
        self._is_stale = True

    def _release_calls(self, calls: int, reserved: float) -> None:
        self.calls_in_flight -= calls
        self._calls_usd = self._calls_usd - reserved if self.calls_in_flight else 0.0
        self._is_stale = True

    def start_turn(self, reserved: float) -> None:
        self._turns_in_flight += 1
        self._turns_usd += reserved
        self._is_stale = True

    def settle_turn(self, reserved: float, usage: Usage) -> None:
        self._release_turn(reserved)
        self._tokens += usage.input_tokens + usage.output_tokens
        self._usd += usage.cost_usd or 0.0
        self._priced_turns += usage.cost_usd is not None
        self._unpriced_turns += usage.cost_usd is None

    def fail_turn(self, reserved: float, usage: Usage | None) -> float:
        self._release_turn(reserved)
        return self._charge(reserved, usage)

    def _release_turn(self, reserved: float) -> None:
        self._turns_in_flight -= 1
        self._turns_usd = self._turns_usd - reserved if self._turns_in_flight else 0.0
        self._is_stale = True

    def _charge(self, reserved: float, usage: Usage | None) -> float:
        """What was reported, or else what was reserved."""
        reported = usage.cost_usd if usage else None
        self._tokens += usage.input_tokens + usage.output_tokens if usage else 0
        self._estimated += reserved if reported is None else 0.0
        charge = reserved if reported is None else reported
        self._usd += charge
        return charge

    def write_off(self) -> None:
        """The run is ending, and will not hear from the calls in flight."""
        self._interrupted += self.calls_in_flight
        self.fail_calls(self.calls_in_flight, self._calls_usd, None, refund=False)
        self._agents = []

    def tick(self, agents: list[AgentSample]) -> None:
        self._is_stale = self._is_stale or self._control.is_running or agents != self._agents
        self._agents = agents

    def record(self) -> None:
        if not self._is_stale:
            return
        self._is_stale = False
        self._recorder.emit(
            Metered(
                calls=self.calls,
                calls_in_flight=self.calls_in_flight,
                interrupted_calls=self._interrupted,
                usd=self._usd,
                reserved_usd=self._calls_usd + self._turns_usd,
                estimated_usd=self._estimated,
                evaluation_usd=self._evaluation_usd,
                priced_calls=self._priced_calls,
                priced_turns=self._priced_turns,
                unpriced_turns=self._unpriced_turns,
                tokens=self._tokens,
                seconds=round(self._control.seconds, 4),
                agents=self._agents,
            )
        )
