"""The screen's speed in a real pseudo-terminal, beside a Textual app that shows one word.

python -m benchmarks.screen [start] [keys] [large]
"""

import os
import random
import statistics
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import pexpect
import psutil

from gepa_tui.journal import events as e
from gepa_tui.journal import launcher
from gepa_tui.journal.commands import Edit, Pause, Stop
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.records import Launch
from tests.rig import bare_environment, wait_until
from tests.ui.story import SEED, Scribe, conclude, tell
from tests.ui.terminal import PROGRAM

PEER = """
from textual.app import App
from textual.widgets import Static
class Peer(App):
    def compose(self): yield Static("quit")
    def on_key(self, event): self.query_one(Static).update("pressed " + event.key)
Peer().run()
"""
BUSY_TASK = """
candidate = { text = "start" }
data = { path = "rows.csv", input = "row", val_size = 100, test_size = 0 }
evaluator = { python = "busy.py:evaluate", timeout = 600 }
reflector = { python = "busy.py:reflect" }
search = { width = 8 }
budget = { metric_calls = 1000000 }
"""
BUSY_CODE = """
import itertools, os, random, time
turns = itertools.count()

def evaluate(candidate, example):
    while candidate["text"] == "spin" and os.path.exists("slow"):
        sum(range(100_000))
    return random.random()

def reflect(prompt):
    words = random.choices("the model should check each step of its answer before it ends".split(), k=400)
    while os.path.exists("slow"):
        yield random.choice(words) + (" " if random.random() < 0.97 else "\\n")
        time.sleep(1 / 200)
    lines = (" ".join(words[at : at + 20]) for at in range(0, 400, 20))
    yield f"\\n```\\nVersion {next(turns)}\\n" + "\\n".join(lines) + "\\n```"
"""
# Each key, and text that only the frame which answers it can hold: another diff, another tab, another layout.
KEYS = [("g", b"has no parent"), ("G", b"vs c"), ("]", b"characters"), ("[", b"vs c"), ("2", b"made"), ("1", b"vs c")]


class Screen:
    def __init__(self, *arguments, program=PROGRAM, size=(120, 36)):
        started = time.perf_counter()
        self.terminal = pexpect.spawn(program, list(map(str, arguments)), env=dict(os.environ), dimensions=size[::-1])
        self.terminal.delaybeforesend = None
        self.process = psutil.Process(self.terminal.pid)
        self.wait_for(b"quit")
        self.first_frame, self.first_frame_cpu = time.perf_counter() - started, self.cpu()

    def close(self):
        self.terminal.close(force=True)

    def wait_for(self, text):
        seen = b""
        while text not in seen:
            seen = seen[-len(text) :] + self.terminal.read_nonblocking(1 << 16, 30)

    def cpu(self):
        return sum(self.process.cpu_times()[:2])

    def watch(self, seconds):
        """The share of a core that it uses meanwhile."""
        before, started = self.cpu(), time.perf_counter()
        while (left := started + seconds - time.perf_counter()) > 0:
            with suppress(pexpect.TIMEOUT):
                self.terminal.read_nonblocking(1 << 16, left)
        return (self.cpu() - before) / seconds

    def latencies(self, keys, rounds):
        seconds, cpu, dice = [], [], random.Random(0)
        for key, answer in keys * rounds:
            self.watch(dice.uniform(0.12, 0.2))
            before, started = self.cpu(), time.perf_counter()
            self.terminal.send(key)
            self.wait_for(answer)
            seconds.append(time.perf_counter() - started)
            cpu.append(self.cpu() - before)
        median, p95 = (statistics.quantiles(seconds, n=20)[at] * 1000 for at in (9, 18))
        p95_cpu = statistics.quantiles(cpu, n=20)[18] * 1000
        return f"median {median:.0f} ms, p95 {p95:.0f} ms (p95 of CPU: {p95_cpu:.0f} ms)"


def peer():
    return Screen("-c", PEER, program=sys.executable)


def stop(folder):
    with JournalReader(folder) as journal:
        journal.submit(Stop())
    wait_until(lambda: not folder.is_live())


def demo():
    screen = Screen("demo")
    stop(RunFolder.find("last"))
    return screen


def start():
    conclude(run := tell(Path("small")))
    launches = {"peer": peer, "home": Screen, "open": lambda: Screen("open", run.folder.path), "demo": demo}
    taken = {name: [] for name in launches}
    for _ in range(6):
        for name, launch in launches.items():
            with closing(launch()) as screen:
                taken[name].append((screen.first_frame, screen.first_frame_cpu))
    medians = {
        name: [statistics.median(column) for column in zip(*runs[1:], strict=True)] for name, runs in taken.items()
    }
    for name, (wall, cpu) in medians.items():
        print(
            f"first frame, {name}: {wall:.2f} s ({cpu:.2f} s of CPU), {wall / medians['peer'][0]:.2f} times the peer's"
        )


def keys():
    for name, text in {"task.toml": BUSY_TASK, "busy.py": BUSY_CODE}.items():
        Path(name).write_text(text)
    Path("rows.csv").write_text("row\n" + "".join(f"row {number}\n" for number in range(200)))
    folder = launcher.start(Launch(str(Path("task.toml").absolute()), str(Path.cwd())), attended=True)
    try:
        with JournalReader(folder) as journal:
            wait_until(lambda: len(journal.view().candidates) >= 8, timeout=120)
            Path("slow").touch()
            wait_until(lambda: len({session for _, session, _, _ in journal.deltas()}) >= 8)
            journal.submit(Edit(0, {"text": "spin"}))
            _press_keys(folder, psutil.Process(journal.view().worker.pid))
            journal.submit(Pause())
            Path("slow").unlink()
        with closing(Screen("open", folder.path)) as screen:
            screen.watch(6)
            print(f"idle on a paused run: {screen.watch(10):.1%} of a core")
    finally:
        Path("slow").unlink(missing_ok=True)
        stop(folder)


def _press_keys(folder, worker):
    worker.cpu_percent()
    with closing(peer()) as screen:
        print(f"key to repaint, peer: {screen.latencies([('a', b'pressed a'), ('b', b'pressed b')], 30)}")
    for size in ((120, 36), (240, 64)):
        with closing(Screen("open", folder.path, size=size)) as screen:
            busy = screen.watch(3)
            print(f"key to repaint, 8 streams, {size}: {screen.latencies(KEYS, 20)}; {busy:.0%} of a core between keys")
    print(f"meanwhile the worker used {worker.cpu_percent():.0f}% of a core")


def large():
    """The worst case: every proposal joins the pool, with its own session and 100 evaluations."""
    run, dice = Scribe(Path("large"), val_size=94, metric_calls=600_000, usd=None), random.Random(0)
    run.accept(0, run.scores(20))
    turns = [0]
    for number in range(1, 5001):
        parent = dice.randrange(max(0, number - 12), number)
        origin, inherited = ("fork", turns[parent]) if turns[parent] < 40 else ("reset", 0)
        session = run.session(f"s{parent}" if parent else None, origin, inherited=inherited)
        turns.append(inherited + 1)
        text = "\n".join([SEED, *(f"Rule {rule}: check the result again." for rule in range(number, number + 40))])
        run.propose([parent], session, text, 20 + int(60 * (number / 5000) ** 0.5 * dice.random()))
    run.emit(e.RunEnded("finished", "Done."))
    run.close()
    with closing(Screen("open", run.folder.path)) as screen:
        print(f"{run.proposals:,} proposals, {run.calls:,} evaluations: ", end="")
        print(f"opens in {screen.first_frame:.2f} s ({screen.first_frame_cpu:.2f} s of CPU)")
        print(f"key to repaint there: {screen.latencies(KEYS, 10)}")
        print(f"memory: {screen.process.memory_info().rss / 2**20:.0f} MB")
        screen.watch(4)
        print(f"idle there: {screen.watch(10):.1%} of a core")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        environment = bare_environment(Path(scratch))
        os.environ.clear()
        os.environ.update(environment, COLORTERM="truecolor")
        os.chdir(scratch)
        print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
        for part in (start, keys, large):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part()
