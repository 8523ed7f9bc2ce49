"""The queue in front of the evaluator: budgeted, by priority, retried through outages, and journalled."""

import asyncio
import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from gepa_tui import display
from gepa_tui.engine.budget import Budget, Estimate, OutOfBudget
from gepa_tui.engine.control import Control
from gepa_tui.engine.recorder import Recorder
from gepa_tui.engine.rollouts import Request, RolloutStore, reused
from gepa_tui.engine.throttle import Throttle
from gepa_tui.evaluation.evaluator import Evaluator, Job, Rollout
from gepa_tui.evaluation.threads import Threads
from gepa_tui.journal.events import Noticed
from harnesses.errors import SessionError
from harnesses.turns import Usage

_NOTICE_EVERY = 30.0


@dataclass(eq=False, slots=True)
class _Order:
    """One call of `evaluate`."""

    done: "asyncio.Future[None]"
    results: dict[Request, dict[int, Rollout]]
    missing: int = 0


@dataclass(eq=False, slots=True)
class _Item:
    order: _Order
    request: Request
    index: int
    job: Job
    cache_key: str | None
    twins: list["_Item"] = field(default_factory=list)
    """The same pair, wanted again while the cache waits for it."""

    @property
    def is_wanted(self) -> bool:
        return not self.order.done.done() or any(twin.is_wanted for twin in self.twins)


class Dispatcher:
    def __init__(
        self,
        evaluator: Evaluator,
        store: RolloutStore,
        recorder: Recorder,
        control: Control,
        budget: Budget,
        threads: Threads,
    ) -> None:
        self._evaluator, self._store, self._threads = evaluator, store, threads
        self._recorder, self._control, self._budget = recorder, control, budget
        self._loop = asyncio.get_running_loop()
        self._throttle = Throttle("The evaluator", control)
        self._minibatches: deque[_Item] = deque()
        self._validations: deque[_Item] = deque()
        # Minibatches go first, but not always: with few workers the lanes would starve every validation.
        self._picks = itertools.cycle((3, 2, 1, 0))
        self._awaited: dict[str, _Item] = {}
        self._is_scheduled = self._has_answered = False
        self._noticed_at = -_NOTICE_EVERY
        self.in_flight: set[asyncio.Task[None]] = set()
        self.latency = Estimate()
        control.on_change.append(self._dispatch_soon)

    async def evaluate(self, requests: Sequence[Request]) -> list[list[Rollout]]:
        """Buys only what the journal lacks. Cancelling withdraws whatever has not started."""
        order = _Order(self._loop.create_future(), {request: {} for request in requests})
        items = [item for request in requests for item in self._missing(order, request)]
        if items:
            order.missing = len(items)
            self._enqueue(items)
            try:
                await order.done
            except BaseException:
                self._withdraw()
                raise
        return [[order.results[request][index] for index in range(len(request.positions))] for request in requests]

    def _missing(self, order: _Order, request: Request) -> list[_Item]:
        stored, items = self._store.stored(request.proposal, request.stage), []
        for index, example in enumerate(request.split.fetch(request.positions)):
            if rollout := stored.get(request.slot(index)):
                order.results[request][index] = rollout
                continue
            job = Job(
                request.candidate, example, request.positions[index], request.split.name, request, request.is_minibatch
            )
            key = self._store.cache_key(request, index)
            if key and (rollout := self._store.cached(request, key)):
                order.results[request][index] = rollout
                self._store.add(request, index, job, rollout)
            else:
                items.append(_Item(order, request, index, job, key and f"{key} {request.is_minibatch}"))
        return items

    def _enqueue(self, items: list[_Item]) -> None:
        distinct = {item.cache_key or item for item in items if item.cache_key not in self._awaited}
        self._budget.claim(len(distinct) * self._evaluator.worst_calls)
        for item in items:
            first = self._awaited.setdefault(item.cache_key, item) if item.cache_key else item
            (self._queue_of(item) if first is item else first.twins).append(item)
        self._dispatch_soon()

    def _queue_of(self, item: _Item) -> deque[_Item]:
        return self._minibatches if item.request.is_minibatch else self._validations

    def drop(self, proposal: int) -> None:
        """A cancelled proposal shares its order with the rest of its round, which must not wait for it."""
        for queue in (self._minibatches, self._validations):
            for item in [
                each for each in queue if each.request.proposal == proposal and each.request.stage != "parent"
            ]:
                if not item.twins:
                    queue.remove(item)
                    self._forget(item)
                    self._deliver(item, Rollout(None, calls=0))

    def _withdraw(self) -> None:
        for queue in (self._minibatches, self._validations):
            for _ in range(len(queue)):
                item = queue.popleft()
                queue.append(item) if item.is_wanted else self._forget(item)

    def _forget(self, item: _Item) -> None:
        self._budget.unclaim(self._evaluator.worst_calls)
        self._awaited.pop(item.cache_key or "", None)

    def _dispatch_soon(self) -> None:
        if not self._is_scheduled:
            self._is_scheduled = True
            self._loop.call_soon(self._dispatch)

    def _dispatch(self) -> None:
        self._is_scheduled = False
        starting = []
        while self._has_room() and (items := self._take()):
            calls = len(items) * self._evaluator.worst_calls
            starting.append((items, calls, self._budget.start_calls(calls), self._throttle.enter()))
        # The calls are on record before they are made, so that a crash cannot hide them from the cap.
        if (starting or self._recorder.journal.has_pending) and not self._recorder.commit():
            for items, calls, reserved, _ in reversed(starting):
                self._throttle.leave()
                self._budget.fail_calls(calls, reserved, Usage(cost_usd=0.0), refund=True)
                self._requeue(items)
            return
        for start in starting:
            task = self._loop.create_task(self._run(*start))
            self.in_flight.add(task)
            task.add_done_callback(self.in_flight.discard)

    def _has_room(self) -> bool:
        # Under a dollar cap, the first call goes alone to show what a call costs.
        is_probing = self._recorder.view.settings.usd is not None and not self._has_answered
        width = 1 if is_probing else self._evaluator.workers
        return self._throttle.busy < width and self._throttle.has_room and self._control.is_running

    def _take(self) -> list[_Item]:
        queues = [queue for queue in (self._minibatches, self._validations) if queue]
        if not queues:
            return []
        if next(self._picks) == 0:
            queues.reverse()
        items = [queues[0][0]]
        if self._evaluator.grouped and self._evaluator.one_batch_at_a_time:
            items = list(itertools.takewhile(lambda item: item.request is queues[0][0].request, queues[0]))
        elif self._evaluator.grouped:
            items = list(itertools.chain(*queues))
        self._budget.guessed_call_usd = self._budget.guessed_call_usd or self._guess(items[0].job)
        if reason := self._budget.obstacle(len(items) * self._evaluator.worst_calls):
            if not self._budget.is_busy:  # Otherwise what is in flight may yet cost less than was reserved.
                self._fail([item for queue in queues for item in queue], OutOfBudget(reason))
            return []
        for item in items:
            self._queue_of(item).popleft()
        return items

    def _guess(self, job: Job) -> float:
        return 0.0 if self._has_answered else self._evaluator.estimate_usd(job) or 0.0

    async def _run(self, items: list[_Item], calls: int, reserved: float, ticket: int) -> None:
        started = self._loop.time()
        try:
            rollouts = await self._evaluator.run([item.job for item in items], self._threads)
        except SessionError as outage:
            self._throttle.leave()
            self._budget.fail_calls(calls, reserved, outage.usage, self._evaluator.refunds_outages)
            self._report(outage, self._throttle.failed(ticket, outage))
            self._requeue(items)
        except Exception as error:
            self._throttle.leave()
            self._budget.fail_calls(calls, reserved, None, refund=False)
            self._abandon(items, error)
        else:
            self._throttle.leave()
            self._throttle.succeeded()
            self._has_answered = True
            self.latency.add((self._loop.time() - started) / len(items))
            self._budget.settle_calls(calls, reserved, rollouts)
            try:
                self._receive(items, rollouts)
            except Exception as error:
                self._abandon(items, error)
        self._dispatch_soon()
        if not self._budget.calls_in_flight:
            self._control.notify()

    def _receive(self, items: list[_Item], rollouts: list[Rollout]) -> None:
        for item, rollout in zip(items, rollouts, strict=True):
            if item.cache_key:
                del self._awaited[item.cache_key]
            for each in (item, *item.twins):
                self._store.add(each.request, each.index, each.job, rollout)
                self._deliver(each, rollout if each is item else reused(rollout))

    def _deliver(self, item: _Item, rollout: Rollout) -> None:
        order = item.order
        order.results[item.request][item.index] = rollout
        order.missing -= 1
        if not order.missing and not order.done.done():
            # Before its owner wakes, so that the owner finds these rollouts committed.
            self._dispatch_soon()
            order.done.set_result(None)

    def _requeue(self, items: list[_Item]) -> None:
        try:
            self._budget.claim(len(items) * self._evaluator.worst_calls)
        except OutOfBudget as error:
            self._abandon(items, error)
            return
        for item in reversed(items):
            self._queue_of(item).appendleft(item)
        self._withdraw()

    def _abandon(self, items: list[_Item], error: Exception) -> None:
        for item in items:
            self._awaited.pop(item.cache_key or "", None)
        self._fail(items, error)

    def _fail(self, items: list[_Item], error: Exception) -> None:
        for item in items:
            for each in (item, *item.twins):
                if not each.order.done.done():
                    each.order.done.set_exception(error)
        self._withdraw()

    def _report(self, outage: SessionError, wait: float | None) -> None:
        if wait is not None and self._loop.time() - self._noticed_at >= _NOTICE_EVERY:
            self._noticed_at = self._loop.time()
            cause = display.one_line(str(outage), 200).rstrip(".")
            self._recorder.emit(Noticed(f"The evaluator failed ({cause}). Trying again in {wait:g}s, more slowly."))
