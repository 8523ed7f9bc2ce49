"""What the engine itself costs, with an evaluator and a reflector that are free: CPU, memory, resume and start-up.

Run as `python -m benchmarks.engine`. Each measurement has a process of its own.
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace


class FreeAdapter:
    """Every child wins its minibatch, and gets random right and wrong answers on validation."""

    propose_new_texts = None

    def evaluate(self, batch, candidate, capture_traces=False):
        from gepa import EvaluationBatch

        number = int(candidate["text"])
        rng = random.Random(number)
        scores = [number / 1e6 if row < 0 else float(rng.random() < 0.5) for row in batch]
        return EvaluationBatch([None] * len(batch), scores, [None] * len(batch) if capture_traces else None)

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        return {"text": [{"Feedback": "Go on."}]}


def free_evaluator(candidate, example):
    number = int(candidate["text"])
    return number / 1e6 if example < 0 else float(hash((number, example)) % 7 < 3), {"Feedback": "Go on."}


def search(contender, candidates, rows, run_dir):
    import gepa
    from gepa.optimize_anything import EngineConfig, GEPAConfig, ReflectionConfig, TrackingConfig

    import gepa_tui

    numbers, quiet = itertools.count(1), SimpleNamespace(log=lambda message: None)
    train, val, calls = [-1, -2, -3], list(range(rows)), candidates * (rows + 6) - 6

    def reflect(prompt):
        return f"```\n{next(numbers)}\n```"

    if contender == "threads":
        engine = EngineConfig(run_dir=run_dir, max_metric_calls=calls, max_workers=16, track_best_outputs=False)
        config = GEPAConfig(engine, ReflectionConfig(reflection_lm=reflect), TrackingConfig(quiet))
        result = gepa_tui.optimize_anything(
            {"text": "0"}, evaluator=free_evaluator, dataset=train, valset=val, config=config
        )
    else:
        optimize, folder = (gepa.optimize, None) if contender == "gepa" else (gepa_tui.optimize, run_dir)
        options = {"reflection_lm": reflect, "max_metric_calls": calls, "logger": quiet, "run_dir": folder}
        result = optimize({"text": "0"}, train, val, FreeAdapter(), **options)
    assert result.num_candidates == candidates


def measure(*command):
    """(CPU seconds, wall seconds, peak MB)."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - started, megabytes


def report(name, figures):
    print("| {} | {:.2f} s CPU | {:.2f} s | {:.0f} MB |".format(name, *figures), flush=True)
    return figures[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--search", type=json.loads, help=argparse.SUPPRESS)
    if arguments := parser.parse_args().search:
        return search(*arguments)
    with tempfile.TemporaryDirectory() as scratch:

        def run(name, contender, candidates, rows):
            folder = str(Path(scratch, f"{contender}-{candidates}-{rows}"))
            figures = measure("-m", "benchmarks.engine", "--search", json.dumps([contender, candidates, rows, folder]))
            return report(f"{name}, {candidates} candidates x {rows} rows", figures)

        def command(name, *words):
            return report(name, min(measure("-m", "gepa_tui", *words) for _ in range(5)))

        theirs = run("gepa, saving nothing", "gepa", 500, 300)
        ours = run("ours, with the journal", "ours", 500, 300)
        print(f"gepa takes {theirs / ours:.1f} times the CPU")
        run("ours, a function on 16 threads", "threads", 500, 300)
        run("ours", "ours", 50, 300)
        run("ours", "ours", 500, 3000)
        run("ours", "ours", 5000, 300)
        run("resume", "ours", 5000, 300)
        command("--help", "--help")
        for candidates in (50, 500, 5000):
            command(f"show, {candidates} candidates", "show", str(Path(scratch, f"ours-{candidates}-300")))
    return None


if __name__ == "__main__":
    main()
