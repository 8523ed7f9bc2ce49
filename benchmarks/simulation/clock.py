"""Virtual time, in which a rollout typically takes 1. Waiting is free, so hours of search take a second."""

import asyncio
import heapq
import random
import selectors

from gepa_tui.evaluation.threads import Threads

SLOTS = 32
REFLECTION_TIME = 15
_SECONDS = 0.01
"""Of the engine's clock, for a rollout. The engine polls every so many seconds, and a longer unit only adds polls."""


class Latency:
    def __init__(self, seed):
        self._rng = random.Random(f"latency {seed}")

    def rollout(self):
        return self._rng.lognormvariate(0, 0.5)

    def reflection(self):
        return REFLECTION_TIME * self._rng.lognormvariate(0, 0.4)

    def rollouts(self, count):
        """Until the last of them ends, with `SLOTS` at a time."""
        slots = [0.0] * SLOTS
        for _ in range(count):
            heapq.heapreplace(slots, slots[0] + self.rollout())
        return max(slots)


class VirtualTime(Threads):
    """Stands in for the engine's threads and clock: a blocking call runs at once, and its wait is then simulated."""

    def __init__(self):
        super().__init__()
        self.now = 0.0
        self._waited = 0.0

    def wait(self, duration):
        self._waited += duration

    async def run(self, function, *arguments):
        self._waited = 0.0
        result = function(*arguments)
        await asyncio.sleep(self._waited * _SECONDS)
        return result

    def new_loop(self):
        clock = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                clock.now += (timeout or 0.0) / _SECONDS
                return []

        class Loop(asyncio.SelectorEventLoop):
            def time(self):
                return clock.now * _SECONDS

        return Loop(Selector())
