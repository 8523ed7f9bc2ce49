"""gepa's `task_lm`, one example at a time: each is saved as it arrives, with its cost."""

import re
from collections.abc import Sequence
from typing import Any

from gepa.adapters.default_adapter.default_adapter import ContainsAnswerEvaluator, DefaultAdapter, EvaluationResult
from gepa.lm import LM

from gepa_tui.bridge.models import GepaModel
from gepa_tui.evaluation.adapters import AdapterEvaluator
from gepa_tui.evaluation.calls import CandidateCrashed, outage_in
from gepa_tui.evaluation.evaluator import Job, Rollout
from gepa_tui.evaluation.threads import Threads
from harnesses.errors import SessionError
from harnesses.turns import Turn, estimate_tokens

_USUAL_REPLY_TOKENS = 300
# Chinese, Japanese and Thai put no spaces between words.
_LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"


def has_whole(answer: str, response: str) -> bool:
    """`4` is in `It is 4.` and `4.0`, but not in `42`, `4.5` or `-4`."""
    before = rf"(?<!{_LETTER})" * bool(re.match(_LETTER, answer))
    after = rf"(?!{_LETTER})" * bool(re.match(_LETTER, answer[-1:]))
    if answer[:1].isdigit():
        before += r"(?<!\d[.,])(?<!^-)(?<!\W-)"
    if answer[-1:].isdigit():
        after += r"(?!\.0*[1-9]|,\d{3}\b)"
    return re.search(before + re.escape(answer) + after, response) is not None


class WholeAnswer(ContainsAnswerEvaluator):
    """With gepa's feedback, word for word."""

    def __call__(self, data: Any, response: str) -> EvaluationResult:
        answer = str(data["answer"])
        row: Any = {"answer": answer, "additional_context": data.get("additional_context") or {}}
        return super().__call__(row, answer if has_whole(answer, response) else "")


class TaskModelEvaluator(AdapterEvaluator):
    """The user's own callables stay on the caller's thread, as in gepa, unless `workers` are asked for."""

    def __init__(self, adapter: Any, *, workers: int | None, timeout: float | None, raise_on_exception: bool) -> None:
        model, metric = adapter.model, adapter.evaluator
        self._metric = WholeAnswer(metric.failure_score) if type(metric) is ContainsAnswerEvaluator else metric
        self._is_named = isinstance(model, str)
        self._model: GepaModel | None = None
        if self._is_named or type(model) is LM:
            params = adapter.litellm_batch_completion_kwargs | ({"timeout": timeout} if timeout else {})
            self._model, timeout = GepaModel(adapter._lm or model, params), None
        super().__init__(
            DefaultAdapter(model, self._metric), workers=workers, timeout=timeout, raise_on_exception=raise_on_exception
        )
        self.grouped, self.refunds_outages = False, self._model is not None
        if self._is_named:
            self.workers = workers or adapter.max_litellm_workers

    def open(self) -> None:
        if self._model:
            self._model.check()

    def estimate_usd(self, job: Job) -> float | None:
        tokens = sum(estimate_tokens(message["content"]) for message in _messages(job))
        return self._model.estimate_usd(tokens, _USUAL_REPLY_TOKENS) if self._model else None

    async def run(self, jobs: Sequence[Job], threads: Threads) -> list[Rollout]:
        if self._model is None:
            return await super().run(jobs, threads)
        (job,) = jobs
        try:
            turn = await threads.run(self._model.chat, _messages(job))
        except SessionError as error:
            if outage_in(error):
                raise
            rollout, usage = Rollout(None, CandidateCrashed(str(error)), cacheable=False), error.usage
        else:
            rollout, usage = await self._marked(job, turn, threads), turn.usage
        if usage:
            rollout.cost_usd, rollout.tokens = usage.cost_usd, usage.input_tokens + usage.output_tokens
        return [rollout]

    async def _marked(self, job: Job, turn: Turn, threads: Threads) -> Rollout:
        reply = turn.reply.strip() if self._is_named else turn.reply
        arguments = (DefaultAdapter(lambda messages: reply, self._metric).evaluate, [job.example], job.candidate, True)
        try:
            batch = await self.call(threads, *arguments)
        except Exception as error:
            if outage := outage_in(error):
                raise SessionError(outage.kind, str(outage), outage.retry_after, turn.usage) from error
            raise
        return self.rollouts([job], batch)[0]

    def describe(self, rollout: Rollout) -> tuple[str, str]:
        if not rollout.traces:
            return super().describe(rollout)
        return str(rollout.traces[0]["full_assistant_response"]), str(rollout.traces[0]["feedback"])


def _messages(job: Job) -> list[dict[str, Any]]:
    system = next(iter(job.candidate.values()))
    return [{"role": "system", "content": system}, {"role": "user", "content": f"{job.example['input']}"}]
