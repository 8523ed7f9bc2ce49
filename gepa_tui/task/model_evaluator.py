"""Sends each example to the task's model, and marks the reply with a metric or a judge."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gepa_tui import display
from gepa_tui.evaluation.calls import CandidateCrashed, Ending, outage_in
from gepa_tui.evaluation.digests import digest
from gepa_tui.evaluation.evaluator import Job, Rollout
from gepa_tui.evaluation.scoring import Conventions, ScoringEvaluator
from gepa_tui.evaluation.threads import Threads
from gepa_tui.task.columns import as_text
from gepa_tui.task.forecast import total
from gepa_tui.task.judge import judge_messages, read_verdict
from gepa_tui.task.messages import USUAL_REPLY_TOKENS, inputs_text, task_messages
from gepa_tui.task.metrics import Mark, Metric
from harnesses.errors import SessionError
from harnesses.lm import LiteLLM
from harnesses.turns import Turn, Usage, estimate_tokens

_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Judge:
    model: LiteLLM
    rubric: str


class ModelEvaluator(ScoringEvaluator):
    refunds_outages = True

    def __init__(
        self, model: LiteLLM, marker: Metric | Judge, inputs: Sequence[str], answer: str | None, workers: int
    ) -> None:
        super().__init__(Conventions(), keeps_history=False)
        self.workers = workers
        self._model, self._marker, self._inputs, self._answer = model, marker, inputs, answer
        self.models = [model, marker.model] if isinstance(marker, Judge) else [model]
        self._unjudged: dict[str, Turn] = {}
        """Replies that are paid for, and wait for the judge to come back."""

    def open(self) -> None:
        for model in self.models:
            model.check()

    def estimate_usd(self, job: Job) -> float | None:
        tokens = sum(estimate_tokens(message["content"]) for message in self._messages(job))
        costs = [
            model.estimate_usd(tokens + earlier * USUAL_REPLY_TOKENS, USUAL_REPLY_TOKENS)
            for earlier, model in enumerate(self.models)
        ]
        return total(costs)

    async def run(self, jobs: Sequence[Job], threads: Threads) -> list[Rollout]:
        (job,) = jobs
        spent: list[Usage] = []
        shown = {"input": inputs_text(job.example, self._inputs)} if self._inputs else {}
        try:
            reply, mark = await threads.run(self._attempt, job, spent)
        except SessionError as error:
            spent += [error.usage] if error.usage else []
            if outage_in(error):
                error.usage = _sum(spent) if spent else None
                raise
            return [self.rollout(job, Ending(error=CandidateCrashed(shown | {"error": str(error)} | _bill(spent))))]
        side_info = shown | {"output": reply, "feedback": mark.feedback} | _bill(spent)
        return [self.rollout(job, Ending((mark.score, side_info)))]

    def _messages(self, job: Job) -> list[dict[str, Any]]:
        return task_messages(job.candidate, job.example, self._inputs)

    def _attempt(self, job: Job, spent: list[Usage]) -> tuple[str, Mark]:
        if not (messages := self._messages(job)):
            return "", Mark(0.0, "The candidate is empty, so there was nothing to send.")
        key = digest((messages, job.split, job.position))
        if (turn := self._unjudged.pop(key, None)) is None:
            turn = self._model.chat(messages)
            spent.append(turn.usage)
        reply = _THINKING.sub("", turn.reply).strip()
        try:
            mark = self._mark(job, reply, spent)
        except SessionError as error:
            if outage_in(error):
                self._unjudged[key] = turn
            raise
        cut_off = "\nThe reply was cut off at the token limit." if turn.truncated else ""
        return reply, Mark(mark.score, mark.feedback + cut_off)

    def _mark(self, job: Job, reply: str, spent: list[Usage]) -> Mark:
        answer = job.example[self._answer] if self._answer else None
        if not isinstance(judge := self._marker, Judge):
            return judge.mark(reply, answer)
        task_input = inputs_text(job.example, self._inputs)
        turn = judge.model.chat(judge_messages(judge.rubric, task_input, reply, as_text(answer)))
        spent.append(turn.usage)
        if (mark := read_verdict(turn.reply)) is None:
            raise SessionError("unavailable", f"The judge gave no grade from 0 to 10: {display.one_line(turn.reply)}")
        return mark

    def save(self) -> Any:
        return dict(self._unjudged)

    def restore(self, state: Any) -> None:
        self._unjudged.update(state or {})


def _sum(spent: list[Usage]) -> Usage:
    tokens_in, tokens_out = sum(each.input_tokens for each in spent), sum(each.output_tokens for each in spent)
    return Usage(tokens_in, tokens_out, cost_usd=total([each.cost_usd for each in spent]))


def _bill(spent: list[Usage]) -> dict[str, Any]:
    usage = _sum(spent)
    return {"cost_usd": usage.cost_usd, "tokens": usage.input_tokens + usage.output_tokens}
