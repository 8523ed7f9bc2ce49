"""The installed `gepa-tui` in a real pseudo-terminal, read through a terminal emulator."""

import os
import sys
import time
from pathlib import Path

import pexpect
import pyte

PROGRAM = str(Path(sys.executable).with_name("gepa-tui"))


class Terminal:
    def __init__(self, *arguments, env=None, cwd=None, size=(120, 36)):
        self.screen = pyte.Screen(*size)
        self.output = b""
        self._emulator = pyte.ByteStream(self.screen)
        # Not inherited: readline has put LINES and COLUMNS into this process's own environment.
        env = env or dict(os.environ)
        self.process = pexpect.spawn(PROGRAM, list(map(str, arguments)), env=env, cwd=cwd, dimensions=size[::-1])
        self.process.delaybeforesend = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.close(force=True)

    @property
    def text(self):
        return "\n".join(self.screen.display).replace("\xa0", " ")

    def read(self):
        """Whether the program is still there."""
        try:
            data = self.process.read_nonblocking(1 << 16, timeout=0.05)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.output += data
        self._emulator.feed(data)
        return True

    def until(self, condition):
        deadline = time.monotonic() + 90
        while not (value := condition()):
            assert self.read() and time.monotonic() < deadline, f"Gave up waiting. The screen:\n{self.text}"
        return value

    def sees(self, *texts):
        self.until(lambda: all(map(self.text.__contains__, texts)))

    def press(self, keys, *expected):
        self.process.send(keys)
        self.sees(*expected)

    def exit_code(self):
        while self.read():
            pass
        self.process.close()
        return self.process.exitstatus
