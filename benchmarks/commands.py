"""Each command on a small run and on one ten times as large, with an evaluator and a reflector that are free.

Run as `python -m benchmarks.commands`.
"""

import contextlib
import tempfile
from pathlib import Path

from benchmarks.engine import measure

SIZES = (20_000, 200_000)
TASK = """
candidate.text = "0"
data = { path = "rows.csv", val_size = 300, test_size = 100 }
evaluator.python = "free.py:evaluate"
reflector.python = "free.py:reflect"
budget.metric_calls = 1000
"""
CODE = """
import itertools, zlib
numbers = itertools.count(1)

def evaluate(candidate, example):
    number = int(candidate["text"].split()[0])
    luck = zlib.crc32(f"{number} {example['row']}".encode()) % 1000
    return float(luck < 400 + number / 100), {"Feedback": "wrong " * 100}

def reflect(request):
    return f"```\\n{next(numbers)} " + "Check each step of the answer before you give it. " * 40 + "\\n```"
"""
SCRIPT = """
import sys
from benchmarks.engine import search
search("gepa", int(sys.argv[1]) // 306, 300, None)
"""
COMMANDS = {
    "run TASK": "run task.toml --run-dir {calls} --set budget.metric_calls={calls}",
    "run SCRIPT": "run script.py --run-dir script-{calls} -- {calls}",
    "resume": "resume {calls}",
    "show": "show {calls}",
    "export": "export {calls}",
    "compare": "compare first {calls}",
    "steer": "steer {calls} pause",
}


def main():
    root = Path(__file__).parents[1]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("benchmarks").symlink_to(root / "benchmarks")
        rows = "row\n" + "".join(f"row {number}\n" for number in range(2000))
        for name, text in {"task.toml": TASK, "free.py": CODE, "script.py": SCRIPT, "rows.csv": rows}.items():
            Path(name).write_text(text)
        measure("-m", "gepa_tui", "run", "task.toml", "--run-dir", "first")
        print("| |", " | ".join(f"{calls:,} metric calls" for calls in SIZES), "|")
        for name, words in COMMANDS.items():
            figures = [measure("-m", "gepa_tui", *words.format(calls=calls).split()) for calls in SIZES]
            print(f"| `{name}` |", " | ".join(f"{wall:.2f} s, {mb:.0f} MB" for _, wall, mb in figures), "|", flush=True)


if __name__ == "__main__":
    main()
