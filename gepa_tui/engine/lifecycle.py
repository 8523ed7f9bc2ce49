"""A run from its first event to its last: the search, the held-out scores, and the watch kept over both."""

import asyncio
import contextlib
import traceback

from gepa_tui import display
from gepa_tui.engine.control import SearchOver
from gepa_tui.engine.opening import held_out_calls
from gepa_tui.engine.pipeline import Pipeline
from gepa_tui.engine.rollouts import Request
from gepa_tui.engine.rounds import Rounds
from gepa_tui.engine.run import Run
from gepa_tui.engine.splits import Split
from gepa_tui.engine.steering import Steering
from gepa_tui.engine.steps import Steps
from gepa_tui.errors import InputError, RunFailed
from gepa_tui.evaluation.evaluator import BadScore
from gepa_tui.journal import events as e

POLL = 0.05
UNWATCHED_PAUSE = 3600.0
TICK = 1.0
_GRACE = 1.0


class Lifecycle:
    def __init__(self, run: Run) -> None:
        self._run, self._view, self._control = run, run.view, run.control
        self._steps = Steps(run)
        self._steering = Steering(run, self._steps)
        self._watched_at = 0.0

    async def live(self, has_new_settings: bool) -> None:
        run = self._run
        if has_new_settings:
            self._steps.trials.progress.reset()
        run.budget.held_back = held_out_calls(run.problem, self._view)
        run.pool.state.total_num_evals = run.budget.calls
        run.recorder.take_ballast()
        self._steps.trials.write_best()
        run.observer.run_started()
        await self._steering.obey()
        self._keep_time()
        tasks = [asyncio.create_task(work) for work in (self._work(), self._poll(), self._tick())]
        for task in tasks:
            task.add_done_callback(self._end_on_error)
        ending = await self._control.ending
        await self._wind_down([*tasks, *self._steering.questions])
        self._steps.trials.write_best()
        if self._view.candidates and ending.status != "failed":
            self._steps.trials.book_calls()
            run.observer.run_ended()
        run.budget.record()
        run.emit(ending)
        run.recorder.drop_ballast()
        run.checkpoint.touch()
        run.recorder.commit()

    def _end_on_error(self, task: "asyncio.Task[None]") -> None:
        if task.cancelled() or (error := task.exception()) is None:
            return
        is_ours = isinstance(error, RunFailed | InputError | BadScore)
        if not is_ours and self._run.recorder.durable:
            self._run.emit(e.Noticed(display.clip("".join(traceback.format_exception(error)), 6_000), "info"))
        self._control.end("failed", str(error) if is_ours else f"{type(error).__name__}: {error}", error)

    async def _wind_down(self, tasks: "list[asyncio.Task[None]]") -> None:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if in_flight := self._run.dispatcher.in_flight:
            # Paid for already, and worth a moment's wait.
            _, late = await asyncio.wait(in_flight, timeout=_GRACE)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)
        self._run.budget.write_off()

    async def _work(self) -> None:
        search = asyncio.create_task(self._search())
        search.add_done_callback(lambda _: self._control.notify())
        try:
            await self._control.until(lambda: search.done() or self._control.finish_reason)
        finally:
            search.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await search
        if self._control.ending.done():
            return
        self._require_some_reflection()
        await self._score_held_out()
        while self._steering.questions:
            await asyncio.wait(self._steering.questions)
        self._control.end("finished", self._control.finish_reason or "")

    async def _search(self) -> None:
        rounds, pipeline = Rounds(self._run, self._steps), Pipeline(self._run, self._steps)
        try:
            while not self._control.finish_reason:
                await (rounds if self._view.settings.schedule == "rounds" else pipeline).search()
        except SearchOver as over:
            self._control.finish(str(over))

    def _require_some_reflection(self) -> None:
        """A budget can run out before three failures in a row, and the seed must not then pass for a result."""
        proposals = self._view.proposals.values()
        failures = [each.reason for each in proposals if each.outcome == "failed"]
        if failures and all(each.texts is None for each in proposals):
            raise RunFailed(f"No reflection succeeded. The last: {failures[-1]}")
        if not self._view.candidates:
            raise RunFailed(f"The seed was not validated. {self._control.finish_reason}")

    async def _score_held_out(self) -> None:
        run, view = self._run, self._view
        if not run.problem.test:
            return None
        test = Split("test", run.problem.test)
        run.budget.held_back = 0
        # The user may exclude the best candidate meanwhile.
        while view.best and (
            unscored := [view.candidates[i] for i in sorted({0, view.best.index} - view.held_out.keys())]
        ):
            requests = [
                Request(each.proposal.id, "test", each.components, test, test.all_positions()) for each in unscored
            ]
            try:
                results = await run.dispatcher.evaluate(requests)
            except SearchOver as over:
                return run.emit(e.Noticed(f"There is no held-out score. {over} Resume with more to get one."))
            for candidate, rollouts in zip(unscored, results, strict=True):
                run.emit(e.HeldOutScored(candidate.index, [rollout.score for rollout in rollouts]))
        return None

    async def _poll(self) -> None:
        run = self._run
        while True:
            await self._steering.obey()
            run.speaker.flush_streams()
            was_blocked = run.recorder.is_blocked
            if run.recorder.journal.has_pending and run.recorder.commit() and was_blocked:
                self._control.notify()
            run.observer.calls_spent(run.budget.calls - run.budget.calls_in_flight, self._view.settings.metric_calls)
            self._keep_time()
            await asyncio.sleep(POLL)

    def _keep_time(self) -> None:
        run = self._run
        waves = run.budget.held_back / (1 if run.problem.evaluator.grouped else run.problem.evaluator.workers)
        if self._view.candidates and (reason := run.budget.lateness(waves * run.dispatcher.latency.value)):
            self._control.finish(reason)

    async def _tick(self) -> None:
        run, loop = self._run, asyncio.get_running_loop()
        while True:
            await asyncio.sleep(TICK)
            if not run.recorder.journal.is_in_place():
                raise RunFailed(f"The run's folder was deleted or moved while it ran: {run.folder.path}")
            has_agents = any(each.harness.reads_files for each in run.reflectors.by_label.values())
            run.budget.tick(await run.threads.run(run.reflectors.processes) if has_agents else [])
            run.budget.record()
            run.notebook.read()
            pause = self._view.pause
            if pause is None or pause.until is not None or run.folder.is_watched():
                self._watched_at = loop.time()
            elif loop.time() - max(self._watched_at, self._control.paused_since) > UNWATCHED_PAUSE:
                self._control.end("stopped", f"Nobody watched for an hour. It was paused: {pause.reason}")
