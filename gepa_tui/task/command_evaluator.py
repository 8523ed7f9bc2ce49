"""Scores a candidate by running the task's command in a private copy of its files."""

import json
import os
import shutil
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from gepa_tui import display
from gepa_tui.errors import InputError
from gepa_tui.evaluation.calls import CandidateCrashed, Ending
from gepa_tui.evaluation.evaluator import Job, Rollout
from gepa_tui.evaluation.scoring import Conventions, ScoringEvaluator
from gepa_tui.evaluation.threads import Threads
from gepa_tui.task.execution import Execution, execute
from gepa_tui.task.invocation import Invocation
from gepa_tui.task.printed import Printed, printed_score
from gepa_tui.task.schema import Task
from gepa_tui.task.snapshot import Snapshot
from gepa_tui.task.sources import Source
from harnesses.errors import SessionError
from harnesses.supervisor import ProcessGroup

_SHOWN_CHARACTERS = 12_000


class CommandEvaluator(ScoringEvaluator):
    def __init__(self, task: Task, sources: Mapping[str, Source], columns: Sequence[str]) -> None:
        settings = task.evaluator
        super().__init__(Conventions(settings.minimise, single_task=task.data is None), keeps_history=False)
        self.workers, self._timeout, self._folder = settings.lanes, settings.time_limit, task.folder
        self.snapshot = Snapshot(task, sources)
        paths = {name: os.path.relpath(path, task.folder) for name, path in self.snapshot.places.items()}
        self.invocation = Invocation(settings.command, columns, paths, settings.pass_env)
        self.scoring = "output" if settings.minimise else settings.score
        """`auto` becomes `exit` or `output` at the first success, so no later candidate can choose how it is scored."""
        self._running: set[ProcessGroup] = set()
        self._changing = threading.Lock()
        self._is_closed = False

    def open(self) -> None:
        program = self.invocation.program
        sought = str(self._folder / program) if "/" in program else program
        if not shutil.which(sought, path=self.invocation.environment({})["PATH"]):
            raise InputError(f"evaluator.command: there is no program {program!r} that can be run.")

    async def run(self, jobs: Sequence[Job], threads: Threads) -> list[Rollout]:
        (job,) = jobs
        try:
            execution = await threads.run(self._execute, job)
            ending = Ending(self._judge(execution, job))
        except CandidateCrashed as crash:
            ending = Ending(error=crash)
        return [self.rollout(job, ending)]

    def _execute(self, job: Job) -> Execution:
        with self._changing:
            if self._is_closed:
                raise SessionError("cancelled", "The run has ended")
            self._running.add(group := ProcessGroup())
        try:
            with group:
                return self._execute_in(group, job)
        finally:
            self._running.discard(group)

    def _execute_in(self, group: ProcessGroup, job: Job) -> Execution:
        try:
            working = self.snapshot.lay_out(group.folder / "copy", job.candidate)
        except InputError as error:
            raise CandidateCrashed(str(error)) from error
        example = group.write("example.json", json.dumps(job.example) + "\n")
        words, env = self.invocation.words(job.example), self.invocation.environment(job.example)
        if any("\0" in word or len(os.fsencode(word)) >= 2**17 for word in words):
            raise InputError(f"{job.split} example {job.position} cannot be an argument. Read it from standard input.")
        return execute(group, words, env | {"GEPA_EXAMPLE": str(example)}, working, example, self._timeout)

    def _judge(self, execution: Execution, job: Job) -> tuple[float, dict[str, Any]]:
        code = execution.code
        printed = None if self.scoring == "exit" else printed_score(execution.stdout)
        # A failing test runner may still report its score, but a number before a crash is just a number.
        printed = printed if printed and code is not None and (code == 0 or printed.is_json) else None
        if self.scoring == "auto" and (printed or code == 0):
            self.scoring = "output" if printed else "exit"
        shown = _shown(execution, printed, job)
        if code is None:
            raise CandidateCrashed(
                shown | {"error": f"The command timed out after {self._timeout:g} s, and was ended."}
            )
        if self.scoring == "exit":
            return float(code == 0), shown | {"feedback": f"The command exited with code {code}."}
        if printed is None:
            fault = f"exited with code {code}" if code else "printed no score"
            raise CandidateCrashed(shown | {"error": f"The command {fault}."})
        if printed.score is None:
            raise CandidateCrashed(shown | {"error": "The score that the command printed is not a finite number."})
        return printed.score, shown

    def save(self) -> Any:
        return self.scoring

    def restore(self, state: Any) -> None:
        self.scoring = state or self.scoring

    def close(self) -> None:
        with self._changing:
            self._is_closed = True
        for group in list(self._running):
            group.close()


def _shown(execution: Execution, printed: Printed | None, job: Job) -> dict[str, Any]:
    fields = printed.fields if printed else {}
    streams = {
        "stdout" if "output" in fields else "output": printed.rest if printed else execution.stdout,
        "stderr": execution.stderr,
    }
    texts = {name: display.clip(text.strip(), _SHOWN_CHARACTERS) for name, text in streams.items() if text.strip()}
    return ({"example": dict(job.example)} if job.example else {}) | texts | fields
