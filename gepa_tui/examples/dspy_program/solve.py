"""An ordinary DSPy script, which knows nothing of gepa-tui. It needs `pip install dspy` and OPENAI_API_KEY.

gepa-tui run solve.py
gepa-tui run solve.py --reflector claude_code -- --calls 300
"""

import argparse
import json
from pathlib import Path
from typing import Any

import dspy

PROBLEMS = Path(__file__).parents[1] / "maths" / "problems.jsonl"


def load_examples() -> list[Any]:
    rows = [json.loads(line) for line in PROBLEMS.read_text(encoding="utf-8").splitlines()]
    return [dspy.Example(question=row["question"], solution=row["answer"]).with_inputs("question") for row in rows]


def metric(gold: Any, prediction: Any, trace: Any = None, pred_name: Any = None, pred_trace: Any = None) -> Any:
    expected = float(gold.solution.rpartition("####")[2].replace(",", ""))
    if prediction.answer == expected:
        return dspy.Prediction(score=1.0, feedback="Correct.")
    return dspy.Prediction(score=0.0, feedback=f"Wrong. A worked solution:\n{gold.solution}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Improve the instruction of a program that solves word problems.")
    parser.add_argument("--model", default="openai/gpt-4.1-nano")
    parser.add_argument("--reflection-model", default="openai/gpt-4.1")
    parser.add_argument("--calls", type=int, default=150, help="the budget, in runs of the program")
    arguments = parser.parse_args()

    task_lm, reflection_lm = (
        dspy.LM(name, model_type="chat") for name in (arguments.model, arguments.reflection_model)
    )
    dspy.configure(lm=task_lm)
    examples = load_examples()
    optimizer = dspy.GEPA(metric, max_metric_calls=arguments.calls, reflection_lm=reflection_lm)
    program = optimizer.compile(dspy.Predict("question -> answer: float"), trainset=examples[10:], valset=examples[:10])
    print(f"Best instruction: {program.signature.instructions}")


if __name__ == "__main__":
    main()
