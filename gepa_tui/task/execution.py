"""Runs one command to its end or its timeout, in bounded memory."""

import os
import selectors
import subprocess
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gepa_tui import display, keys
from harnesses.supervisor import ProcessGroup

_HEAD_BYTES = 2**16
_TAIL_BYTES = 2**20
_POLL_SECONDS = 0.05
_REAPER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py"))] if sys.platform == "linux" else []


@dataclass(frozen=True)
class Execution:
    code: int | None
    """None if it timed out."""
    stdout: str
    stderr: str


class _Stream:
    """The start and the end of what a program prints."""

    def __init__(self) -> None:
        self._head = b""
        self._tail: deque[bytes] = deque()
        self._kept = self._dropped = 0

    def add(self, chunk: bytes) -> None:
        if len(self._head) < _HEAD_BYTES:
            self._head += chunk
            return
        self._tail.append(chunk)
        self._kept += len(chunk)
        while self._kept > _TAIL_BYTES:
            size = len(self._tail.popleft())
            self._kept, self._dropped = self._kept - size, self._dropped + size

    def text(self) -> str:
        # With no line break after the mark, the rest of a line that was cut cannot pass for a score.
        gap = f"\n[... {self._dropped:,} bytes clipped ...] ".encode() if self._dropped else b""
        printed = keys.mask_bytes(b"".join([self._head, gap, *self._tail]))
        return display.without_escapes(printed.decode(errors="replace"))


def execute(
    group: ProcessGroup, words: Sequence[str], env: Mapping[str, str], cwd: Path, stdin: Path, timeout: float
) -> Execution:
    """Closing `group` afterwards ends whatever still runs."""
    process, deadline = group.start([*_REAPER, *words], env, cwd, stdin).process, time.monotonic() + timeout
    assert process.stdout and process.stderr
    stdout, stderr = _Stream(), _Stream()
    with process.stdout, process.stderr, selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, stdout)
        selector.register(process.stderr, selectors.EVENT_READ, stderr)
        while selector.get_map() and time.monotonic() < deadline:
            has_ended = process.poll() is not None
            ready = selector.select(0 if has_ended else _POLL_SECONDS)
            if has_ended and not ready:  # A child that it left behind still holds the pipes.
                break
            for key, _ in ready:
                if chunk := os.read(key.fd, _HEAD_BYTES):
                    key.data.add(chunk)
                else:
                    selector.unregister(key.fileobj)
        try:
            code: int | None = process.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            code = None
    return Execution(code, stdout.text(), stderr.text())
