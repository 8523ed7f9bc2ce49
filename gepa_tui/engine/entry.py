"""Runs a problem to its end, in this process."""

import asyncio
import contextlib
import contextvars
import os
import tempfile
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from gepa_tui import keys
from gepa_tui.engine import opening
from gepa_tui.engine.lifecycle import Lifecycle
from gepa_tui.engine.pool import State
from gepa_tui.engine.problem import Problem
from gepa_tui.engine.recorder import Recorder
from gepa_tui.engine.reflectors import label_of, open_harness, require_price, session_named
from gepa_tui.engine.run import Run
from gepa_tui.engine.selectors import named_selector
from gepa_tui.errors import InputError, RunFailed
from gepa_tui.evaluation.threads import Threads
from gepa_tui.journal import events as e
from gepa_tui.journal.folder import Lock, RunFolder
from gepa_tui.journal.view import RunView
from gepa_tui.journal.writer import JournalWriter
from gepa_tui.reflection.strategies import resolve_session_strategy
from harnesses.errors import SessionError
from harnesses.session import Conversation


@dataclass(frozen=True)
class RunResult:
    state: State
    view: RunView


def run_problem(
    problem: Problem,
    folder: RunFolder | None,
    *,
    attended: bool = False,
    lock: Lock | None = None,
    on_accepted: Callable[[], None] = lambda: None,
    threads: Threads | None = None,
    new_loop: Callable[[], asyncio.AbstractEventLoop] = asyncio.new_event_loop,
) -> RunResult:
    """Start the run in `folder`, or go on with the one that is there. A `lock` that is passed in stays held.

    Raises `InputError` before anything is spent, and `RunFailed` or the evaluator's own exception if the run fails.
    `on_accepted` is called between the two. Ctrl-C stops the run, resumably, and then passes on.
    """
    keys.remember()
    with contextlib.ExitStack() as stack:
        durable = folder is not None
        folder = folder or RunFolder(stack.enter_context(tempfile.TemporaryDirectory(prefix="gepa-tui-")))
        if lock is None:
            folder.create()
            stack.callback(folder.claim().release)
        recorder = Recorder(stack.enter_context(JournalWriter(folder)), durable)
        if lock is None:
            recorder.journal.forget_stops()
        engine = _Engine(problem, recorder, threads or Threads(), attended)
        stack.callback(engine.close)
        engine.open()
        on_accepted()
        return engine.run(new_loop)


class _Engine:
    """The loop has a thread of its own, which leaves the caller's free for `Threads.on_caller` and for Ctrl-C."""

    def __init__(self, problem: Problem, recorder: Recorder, threads: Threads, attended: bool) -> None:
        self._problem, self._recorder, self._threads, self._attended = problem, recorder, threads, attended
        self._settings = opening.settings_for(problem, recorder.view)
        self._warnings: list[str] = []
        self._switched_to: dict[str, Conversation] = {}
        self._run: Run | None = None
        self._is_interrupted = False

    def open(self) -> None:
        problem, view, folder, settings = (
            self._problem,
            self._recorder.view,
            self._recorder.journal.folder,
            self._settings,
        )
        opening.require_same_task(problem, view)
        named_selector(problem.search)
        resolve_session_strategy(problem.search.session_strategy or problem.settings.session_strategy)
        self._warnings = opening.review_budget(problem, settings, view)
        for reflector in problem.reflectors:
            open_harness(reflector.harness, folder)
        if settings.reflector and settings.reflector.split(" #")[0] not in [
            label_of(each.harness) for each in problem.reflectors
        ]:
            self._switched_to[settings.reflector] = session_named(settings.reflector, folder)
        if settings.usd is not None:
            opening.require_prices(problem)
        for reflector in problem.reflectors if problem.search.reflection_usd is not None else []:
            require_price(reflector.harness)
        try:
            problem.evaluator.open()
        except SessionError as error:
            raise InputError(str(error)) from error
        for warning in self._warnings:
            warnings.warn(warning, stacklevel=2)

    def run(self, new_loop: Callable[[], asyncio.AbstractEventLoop]) -> RunResult:
        loop, done = new_loop(), Future[RunResult]()
        context = contextvars.copy_context()
        thread = threading.Thread(
            target=context.run, args=(self._host, loop, done), name="gepa-tui engine", daemon=True
        )
        thread.start()
        try:
            self._threads.serve_as_caller()
            return done.result()
        except KeyboardInterrupt:
            self._is_interrupted = True
            with contextlib.suppress(RuntimeError):  # The loop has closed already.
                loop.call_soon_threadsafe(self._stop)
            raise
        finally:
            thread.join()

    def _stop(self) -> None:
        if self._run:
            self._run.control.end("stopped", "Interrupted.")

    def _host(self, loop: asyncio.AbstractEventLoop, done: "Future[RunResult]") -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                done.set_result(runner.run(self._live()))
        except BaseException as error:
            done.set_exception(error)
        finally:
            self._threads.close()

    async def _live(self) -> RunResult:
        problem, recorder = self._problem, self._recorder
        if is_new := recorder.view.started is None:
            recorder.emit(opening.describe(problem))
            self._warnings += problem.warnings
        recorder.emit(e.WorkerStarted(os.getpid(), problem.settings))
        try:
            run = self._run = Run(problem, recorder, self._threads, self._attended, self._switched_to)
            for usage in problem.seed_turns if is_new else ():
                run.budget.start_turn(0.0)
                run.budget.settle_turn(0.0, usage)
            before = (run.view.settings, run.view.reflectors)
            run.configure(self._settings)
            for warning in self._warnings:
                recorder.emit(e.Noticed(warning))
            if self._is_interrupted:
                self._stop()
            await Lifecycle(run).live(has_new_settings=before != (run.view.settings, run.view.reflectors))
        except Exception as error:
            recorder.emit(e.RunEnded("failed", f"{type(error).__name__}: {error}"))
            recorder.commit()
            raise
        ending = run.control.ending.result()
        if ending.status == "failed":
            raise run.control.error or RunFailed(ending.reason)
        return RunResult(run.pool.state, run.view)

    def close(self) -> None:
        known = [each.prototype for each in self._run.reflectors.by_label.values()] if self._run else []
        with contextlib.ExitStack() as stack:
            stack.callback(self._problem.evaluator.close)
            for harness in {each.harness for each in (*self._problem.reflectors, *self._switched_to.values(), *known)}:
                stack.callback(harness.close)
