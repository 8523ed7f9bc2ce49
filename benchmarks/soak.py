"""A long real run against a faulty model server, steered at random, watching the worker for leaks.

Run as `just soak` (two minutes) or `just soak 60`. Exits 1 if anything grows or is left behind.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest import mock

import psutil

from gepa_tui.journal import commands as c
from gepa_tui.journal import launcher
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.records import Launch
from tests.rig import CLAUDE_MODEL, LM_MODEL, ModelServer, Reply, bare_environment, model_environment, wait_until

TASK = f"""
candidate.prompt = "Say yes or no."
data = {{ path = "rows.csv", input = "text", answer = "label", val_size = 40, test_size = 10 }}
evaluator = {{ model = "{LM_MODEL}", metric = "label", workers = 4, price = {{ input = 3, output = 15 }} }}
reflector = [
    {{ harness = "lm", model = "{LM_MODEL}", timeout = 10, price = {{ input = 3, output = 15 }} }},
    {{ harness = "claude_code", model = "{CLAUDE_MODEL}", timeout = 20 }},
]
search.width = 3
budget.metric_calls = 10_000_000
"""
ALLOWED_GROWTH = {"memory, MB": 15, "threads": 6, "descriptors": 10, "processes": 3}
"""Between the medians of the second quarter and the last, which also differ by what happens to be in flight."""


def faulty_model(rng):
    def script(request):
        luck = rng.random()
        if "```" not in request.prompt:
            return Reply(status=rng.choice([429, 500])) if luck < 0.01 else Reply(rng.choice(["yes", "no"]), delay=0.5)
        if luck < 0.1:
            faults = [Reply(status=429, retry_after=1), Reply(status=500), Reply(fault="break"), Reply(fault="stall")]
            return rng.choice([*faults, "Sorry.", Reply("```\ncut", truncated=True)])
        return Reply(f"```\nSay yes or no. Variant {rng.random()}\n```\n<note>Try {luck:.2f}.</note>", delay=3)

    return script


def random_command(rng, view):
    session, candidate = rng.choice([*view.sessions, "s1"]), rng.randrange(len(view.candidates) + 1)
    reflector = rng.choice(["none", *(each.label for each in view.reflectors)])
    commands = [
        c.Fork(session, hint="Shorter."),
        c.Reset(session),
        c.Ask(session, "Why?"),
        c.Hint("Be kind."),
        c.Pause(),
    ]
    commands += [c.Hint("Be kind.")]
    commands += [c.Propose(candidate), c.Edit(candidate, {"prompt": str(rng.random())}), c.Exclude(candidate)]
    commands += [c.Cancel(max(view.proposals, default=0)), c.Configure({"reflector": reflector})]
    return rng.choice([*commands, c.Configure({"schedule": rng.choice(["rounds", "pipeline", "pipeline"])})])


def soak(minutes, journal, server):
    rng, view, samples = random.Random(0), journal.view(), []
    worker, end = psutil.Process(view.worker_pid), time.monotonic() + 60 * minutes
    while time.monotonic() < end:
        time.sleep(2)
        journal.refresh(view)
        server.requests.clear()
        children = worker.children(recursive=True)
        samples.append((worker.memory_info().rss / 1e6, worker.num_threads(), worker.num_fds(), len(children)))
        if view.pause or rng.random() < 0.2:
            journal.submit(c.Continue() if view.pause else random_command(rng, view))
        for agent in view.meter.agents if rng.random() < 0.02 else []:
            for child in (child for child in children if child.pid == agent.pid and child.is_running()):
                child.kill()
    children = worker.children(recursive=True)
    journal.submit(c.Stop())
    _, left = psutil.wait_procs([worker, *children], timeout=30)
    return samples, [process for process in left if process.status() != psutil.STATUS_ZOMBIE]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=float)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as scratch, ModelServer(faulty_model(random.Random(1))) as server:
        folder = Path(scratch)
        (folder / "task.toml").write_text(TASK)
        (folder / "rows.csv").write_text("text,label\n" + "".join(f"{n},yes\n-{n},no\n" for n in range(150)))
        environment = bare_environment(folder) | model_environment(server, folder / "home")
        with mock.patch.dict(os.environ, environment, clear=True):
            run = launcher.start(Launch(str(folder / "task.toml"), scratch), folder / "run", attended=True)
        journal = JournalReader(run)
        wait_until(lambda: journal.view().status != "running" or journal.view().proposals)
        samples, left = soak(minutes, journal, server)
        view = journal.view()

    quarter, meter, is_sound = len(samples) // 4, view.meter, view.status == "stopped" and not left
    print(f"{view.proposal_count} proposals, {meter.calls} calls, {len(view.answers)} commands; {view.status}")
    print(f"processes left behind: {len(left)}")
    reported = f"{meter.usd - meter.estimated_usd:.4f} reported, {meter.estimated_usd:.4f} estimated for lost calls"
    print(f"dollars: {reported}, {server.usd:.4f} in the server's ledger")
    for column, (name, allowed) in enumerate(ALLOWED_GROWTH.items()):
        medians = [median(sample[column] for sample in samples[n * quarter : (n + 1) * quarter]) for n in range(4)]
        print(f"{name} by quarter: {', '.join(f'{value:.0f}' for value in medians)}")
        is_sound = is_sound and medians[3] - medians[1] <= allowed
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main())
