"""Runs the toy task to its end, and is killed with SIGKILL again and again on the way, at seeded points.

Usage: python -m tests.engine.victim FOLDER SEED OPTIONS_JSON. Every real call is logged in FOLDER/calls.
"""

import functools
import hashlib
import itertools
import json
import os
import random
import signal
import sys
from pathlib import Path

from gepa_tui.engine.problem import Merging
from gepa_tui.journal.writer import JournalWriter
from harnesses import FunctionHarness, Price
from tests.engine import toy


def run(folder, options, evaluate=toy.evaluate, reflect=toy.reflect):
    options = dict(options)
    search = {"merging": Merging(overlap_floor=1)} if options.pop("merge", False) else {}
    parts = {"seed": {"a": "start", "b": "begin"}} if search else {}
    harness = FunctionHarness(reflect, model="toy", price=Price(1, 1))
    return toy.run(folder, evaluate, harness, val=20, test=5, search=search, parts=parts, **options)


def live_until(doom, folder, options):
    moments, log = itertools.count(), os.open(folder / "calls", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def mortal(function, describe=None):
        @functools.wraps(function)
        def wrapped(*arguments, **keywords):
            if next(moments) == doom:
                os.kill(os.getpid(), signal.SIGKILL)
            if describe:
                os.write(log, f"{describe(*arguments, **keywords)}\n".encode())
            result = function(*arguments, **keywords)
            if next(moments) == doom:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return wrapped

    JournalWriter.commit = mortal(JournalWriter.commit)
    evaluate = mortal(toy.evaluate, lambda candidate, example: "evaluation")
    reflect = mortal(toy.reflect, lambda request: f"reflection {hashlib.sha256(str(request).encode()).hexdigest()}")
    run(folder / "run", options, evaluate, reflect)


def main(folder, seed, options):
    rng = random.Random(seed)
    for kills in itertools.count():
        doom = rng.randint(1, 160) if kills < 15 else -1
        if (child := os.fork()) == 0:
            live_until(doom, folder, options)
            os._exit(0)
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            print(kills)
            return code
    return 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2]), json.loads(sys.argv[3])))
