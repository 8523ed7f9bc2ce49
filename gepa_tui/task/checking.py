"""Tries a task's real evaluator and reflectors once each, before a budget is spent on them."""

import asyncio
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from gepa_tui import display
from gepa_tui.engine import opening
from gepa_tui.engine.problem import Problem
from gepa_tui.engine.reflectors import label_of, open_harness
from gepa_tui.errors import InputError
from gepa_tui.evaluation.evaluator import Job, ReflectiveDataset, Rollout
from gepa_tui.evaluation.threads import Threads
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.view import RunView
from gepa_tui.reflection.proposer import BadReply, Reflection
from gepa_tui.task.command_evaluator import CommandEvaluator
from gepa_tui.task.forecast import Rates, forecast, total, validated_share
from gepa_tui.task.loading import build_problem
from gepa_tui.task.schema import Task
from harnesses.errors import SessionError
from harnesses.session import Conversation
from harnesses.turns import Content, Turn

T = TypeVar("T")

_SCORED_BY = {
    "exit": "its exit code",
    "output": "the score that it prints",
    "auto": 'not yet known. If the exit code is the score, set evaluator.score = "exit"',
}


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "failed"]
    subject: str
    text: str
    details: dict[str, str] = field(default_factory=dict)


@dataclass
class _Spending:
    usd: list[float | None] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def note(self, usd: float | None, started: float) -> str:
        self.usd.append(usd)
        self.seconds.append(time.monotonic() - started)
        return f"in {self.seconds[-1]:.1f}s, {'at an unknown cost' if usd is None else f'for {display.dollars(usd)}'}"

    @property
    def means(self) -> tuple[float | None, float | None]:
        usd, count = total(self.usd), len(self.seconds)
        return usd and usd / count, sum(self.seconds) / count if count else None


def check_task(task: Task) -> Iterator[Finding]:
    """Raises `InputError`, before anything is spent, for what would keep a run from starting."""
    problem = build_problem(task)
    warnings = [*problem.warnings, *opening.review_budget(problem, problem.settings, RunView())]
    if problem.settings.usd is not None:
        opening.require_prices(problem)
    yield _overview(task, problem)
    yield from (Finding("warning", "task", warning) for warning in warnings)
    trial = _Trial(problem)
    with closing(problem.evaluator):
        yield _attempt("evaluator", "", trial.evaluate)
    for session in problem.reflectors:
        with tempfile.TemporaryDirectory(prefix="gepa-tui-") as folder, closing(session.harness):
            yield _attempt("reflector", f"{label_of(session.harness)}: ", trial.reflect, session, RunFolder(folder))
    (call_usd, call_seconds), (turn_usd, turn_seconds) = trial.calls.means, trial.turns.means
    is_unmetered = call_usd is None and not task.evaluator.model
    rates = Rates(0.0 if is_unmetered else call_usd, turn_usd, call_seconds, turn_seconds)
    if call_seconds is None or turn_seconds is None:
        return
    buys = forecast(task, len(problem.val), len(problem.test or ()), rates)
    validated = validated_share(task, len(problem.val))
    basis = f"this one try, if {validated:.0%} of proposals earn a validation; sessions cost more as they grow"
    details = {"from": basis, "dollars": "reflection only, as the evaluator reports no cost_usd" * is_unmetered}
    yield Finding("ok", "budget", str(buys), details)


def _overview(task: Task, problem: Problem) -> Finding:
    parts = ", ".join(f"{name} ({len(text):,} characters)" for name, text in problem.seed.items())
    sizes = f"{len(problem.train):,} training, {len(problem.val):,} validation, {len(problem.test or ()):,} test"
    search = f"{problem.settings.schedule}, with {problem.settings.session_strategy} sessions"
    details = {"candidate": parts, "examples": sizes if task.data else "none: a single task", "search": search}
    return Finding("ok", "task", task.path.name, details)


def _attempt(subject: str, label: str, step: Callable[..., Finding], *arguments: Any) -> Finding:
    try:
        return step(*arguments)
    except (InputError, SessionError, BadReply) as error:
        return Finding("failed", subject, f"{label}{error}")
    except Exception as error:
        return Finding("failed", subject, f"{label}{type(error).__name__}: {error}")


class _Trial:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.calls, self.turns = _Spending(), _Spending()
        self._component = next(iter(problem.seed))
        self._feedback: ReflectiveDataset = {}

    def evaluate(self) -> Finding:
        problem, evaluator = self._problem, self._problem.evaluator
        (example,) = problem.train.fetch(problem.train.all_ids()[:1])
        evaluator.open()
        job, started = Job(problem.seed, example, 0, "train", None, traces=True), time.monotonic()
        (rollout,) = _as_in_a_run(lambda threads: evaluator.run([job], threads))
        spent = self.calls.note(rollout.cost_usd, started)
        self._feedback = _as_in_a_run(
            lambda threads: evaluator.reflective_dataset(problem.seed, [rollout], [self._component], threads)
        )
        return self._describe(rollout, spent)

    def _describe(self, rollout: Rollout, spent: str) -> Finding:
        evaluator = self._problem.evaluator
        output, feedback = evaluator.describe(rollout)
        # The cause of a crash stands at the end of its traceback.
        details = {"output": output, "feedback": feedback if rollout.score is not None else display.clip(feedback, 260)}
        if isinstance(evaluator, CommandEvaluator):
            details["scored by"] = _SCORED_BY[evaluator.scoring]
        if rollout.score is None:
            return Finding("failed", "evaluator", f"The seed got no score, {spent}", details)
        score = display.score(0.0 - rollout.score if self._problem.minimise else rollout.score)
        return Finding("ok", "evaluator", f"The seed scored {score} on one example, {spent}", details)

    def reflect(self, session: Conversation, folder: RunFolder) -> Finding:
        problem, name = self._problem, self._component
        open_harness(session.harness, folder)
        feedback = self._feedback if self._feedback.get(name) else {name: [{"feedback": "There is none yet."}]}
        known, started = len(session.turns), time.monotonic()
        draft = _as_in_a_run(
            lambda threads: problem.proposer.propose(
                Reflection(problem.seed, feedback, [name], _Dialogue(session, threads), threads)
            )
        )
        spent = self.turns.note(total([turn.usage.cost_usd for turn in session.turns[known:]]), started)
        text = f"{label_of(session.harness)} proposed {len(draft.texts[name]):,} characters {spent}"
        objection = problem.guards.objection(problem.seed, draft.texts)
        return Finding("warning" if objection else "ok", "reflector", text, {"refused": objection or ""})


@dataclass
class _Dialogue:
    session: Conversation
    threads: Threads

    async def ask(self, content: Content, *, follow_up: bool = False) -> Turn:
        await self.threads.run(self.session.send, content)
        return self.session.turns[-1]

    def select(self, parent_candidate_idx: int | None) -> Conversation:
        return self.session


def _as_in_a_run(work: Callable[[Threads], Awaitable[T]]) -> T:
    """The loop has a thread of its own, so that code that needs the caller's thread gets it."""
    threads, done = Threads(), Future[T]()

    async def perform() -> None:
        try:
            done.set_result(await work(threads))
        except BaseException as error:
            done.set_exception(error)
        finally:
            threads.close()

    threading.Thread(target=asyncio.run, args=(perform(),), daemon=True).start()
    threads.serve_as_caller()
    return done.result()
