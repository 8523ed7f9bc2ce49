"""A two-step program: plan, then solve."""

from typing import Any

from gepa_tui.task.metrics import Numeric
from harnesses import LiteLLM, Turn

MODEL = LiteLLM("openai/gpt-4.1-nano")


def ask(instruction: str, text: str) -> Turn:
    return MODEL.chat([{"role": "system", "content": instruction}, {"role": "user", "content": text}])


def evaluate(candidate: dict[str, str], example: dict[str, str]) -> tuple[float, dict[str, Any]]:
    plan = ask(candidate["planner"], example["question"])
    solution = ask(candidate["solver"], f"{example['question']}\n\nPlan:\n{plan.reply}")
    score, feedback = Numeric().mark(solution.reply, example["answer"])
    costs = plan.usage.cost_usd, solution.usage.cost_usd
    return score, {
        "question": example["question"],
        "plan": plan.reply,
        "output": solution.reply,
        "feedback": feedback,
        # Only the reflection on that component sees this.
        "planner_specific_info": {"role": "The solver sees the question and this plan, and nothing else."},
        "cost_usd": None if None in costs else sum(filter(None, costs)),
    }
