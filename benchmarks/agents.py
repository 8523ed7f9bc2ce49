"""What a reflection costs us beside one plain `claude -p` or `opencode run`, with the same instant model.

python -m benchmarks.agents [ROUNDS]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil

from harnesses import Conversation, create_harness
from tests.rig import CLAUDE_MODEL, OPENCODE_MODEL, ModelServer, Reply, bare_environment, model_environment

PROMPT = "A line of feedback on the candidate.\n" * 540
HISTORY_TURNS = 5
CONCURRENT = 8
AGENTS = {
    "claude_code": (CLAUDE_MODEL, ["claude", "-p", "--model", CLAUDE_MODEL]),
    "opencode": (OPENCODE_MODEL, ["opencode", "run", "--model", OPENCODE_MODEL]),
}


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def fixed_bytes(server, action):
    """Everything sent for a one-word prompt, hidden calls such as a session's title included."""
    server.requests.clear()
    action("hi")
    return sum(request.size for request in server.requests)


def memory_of_concurrent_turns(server, session):
    """Megabytes while all the turns wait for the model: with shared pages counted once, and once for each process."""
    gate = threading.Event()
    server.requests.clear()
    server.script = Reply("ok", gate=gate)
    with ThreadPoolExecutor(CONCURRENT) as threads:
        replies = threads.map(lambda _: session.fork().send(PROMPT), range(CONCURRENT))
        try:
            server.wait_for_requests(CONCURRENT)
            sizes = [psutil.Process(agent.pid).memory_full_info() for agent in session.harness.processes()]
        finally:
            gate.set()
    assert set(replies) == {"ok"}
    return sum(getattr(size, "pss", size.uss) for size in sizes) / 1e6, sum(size.rss for size in sizes) / 1e6


def measure(name, server, folder, rounds):
    model, command = AGENTS[name]

    def plain(prompt=PROMPT):
        subprocess.run(command, input=prompt, text=True, capture_output=True, check=True, cwd=folder / "workspace")

    with closing(create_harness(name, model)) as harness:
        session = Conversation(harness)
        start = seconds(lambda: (harness.open(folder / "workspace", folder / "store"), session.send(PROMPT)))
        for _ in range(HISTORY_TURNS - 1):
            session.send(PROMPT)
        plain()
        actions = [plain, lambda: session.reset().send(PROMPT), lambda: session.fork().send(PROMPT)]
        timings = [[seconds(action) for action in actions] for _ in range(rounds)]
        peer, new, fork = map(statistics.median, zip(*timings, strict=True))
        peer_bytes, our_bytes = fixed_bytes(server, plain), fixed_bytes(server, session.reset().send)
        shared, resident = memory_of_concurrent_turns(server, session)
    print(f"{name} ({len(PROMPT) // 1000} KB prompt, medians of {rounds})")
    print(f"  plain `{' '.join(command[:2])}`: {peer * 1000:.0f} ms")
    print(f"  ours, new session: {new * 1000:.0f} ms ({peer / new:.2f}x lower)")
    print(f"  ours, fork of {HISTORY_TURNS} turns: {fork * 1000:.0f} ms ({peer / fork:.2f}x lower)")
    print(f"  ours, start and first turn, once a run: {start * 1000:.0f} ms")
    print(f"  fixed request bytes: {our_bytes:,} against {peer_bytes:,} ({peer_bytes / our_bytes:.1f}x fewer)")
    print(f"  {CONCURRENT} at once: {shared:.0f} MB ({resident:.0f} MB of summed RSS)")


def main(rounds=9):
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        env = bare_environment(Path(scratch))
        os.environ.clear()
        os.environ.update(env | model_environment(server, env["HOME"]))
        for name in AGENTS:
            measure(name, server, Path(scratch, name), rounds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
