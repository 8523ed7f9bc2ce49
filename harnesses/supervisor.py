"""Processes that cannot outlive this one."""

import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

import psutil

from harnesses.errors import SessionError
from harnesses.failures import NOTHING_BILLED
from harnesses.harness import AgentProcess
from harnesses.limits import POLL_SECONDS
from harnesses.redaction import safe_line

GRACE_SECONDS = 2
MAX_OUTPUT_BYTES = 256 * 2**20
_KEPT_ERROR_BYTES = 8192

# The watchman leads the process group and reads a pipe that only we hold. However we die, the pipe closes.
_WATCHMAN = f'trap "" TERM HUP; read _; kill -TERM 0; sleep {GRACE_SECONDS}; rm -rf "$1"; kill -KILL 0'
_lifelines: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()


def _drop_lifelines() -> None:
    """A forked copy of this process, such as an evaluator's, must not keep our agents alive."""
    for lifeline in _lifelines:
        lifeline.close()


os.register_at_fork(after_in_child=_drop_lifelines)


class ProcessGroup:
    """A private folder and the processes started beside it. All of it goes at `close`, or when this process dies."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="gepa-tui-agent-")).resolve()
        self._members: list[subprocess.Popen[bytes]] = []
        self._changing = threading.Lock()
        self._watchman = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHMAN, "watchman", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            env={"PATH": os.defpath + os.pathsep + os.environ.get("PATH", "")},
            process_group=0,
        )
        assert self._watchman.stdin
        self._lifeline = self._watchman.stdin
        _lifelines.add(self._lifeline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text, encoding="utf-8")
        return path

    def start(self, command: Sequence[str], env: Mapping[str, str], cwd: Path, stdin: Path | None = None) -> "Child":
        """Input comes from a file, since writing a long prompt into a pipe would block on a program that hangs."""
        with self._changing, (stdin or Path(os.devnull)).open("rb") as source:
            if self._lifeline.closed:
                raise SessionError("cancelled", "The agent was closed", usage=NOTHING_BILLED)
            process = subprocess.Popen(
                command,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=cwd,
                env={**env, "PWD": str(cwd)},
                process_group=self._watchman.pid,
            )
            self._members = [*(member for member in self._members if member.returncode is None), process]
        return Child(process)

    def processes(self, state: str) -> list[AgentProcess]:
        found = []
        for member in self._members:
            with suppress(psutil.Error):
                if member.poll() is None:
                    found.append(AgentProcess(member.pid, state, psutil.Process(member.pid).memory_info().rss))
        return found

    def close(self) -> None:
        with self._changing:
            if self._lifeline.closed:
                return
            self._signal(signal.SIGTERM)
            for member in self._members:
                with suppress(subprocess.TimeoutExpired):
                    member.wait(GRACE_SECONDS)
            self._signal(signal.SIGKILL)
            for process in (*self._members, self._watchman):
                process.wait()
            self._lifeline.close()
            shutil.rmtree(self.folder, ignore_errors=True)

    def _signal(self, number: signal.Signals) -> None:
        # macOS refuses to signal a group of zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._watchman.pid, number)


class Child:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process = process
        self._errors = b""

    def output(self, check: Callable[[], None] = lambda: None) -> Generator[bytes, None, None]:
        """Standard output until the program ends. `check` is called many times a second, and raises to give up."""
        stdout, stderr = self.process.stdout, self.process.stderr
        assert stdout and stderr
        printed = 0
        with stdout, stderr, selectors.DefaultSelector() as selector:
            selector.register(stdout, selectors.EVENT_READ)
            selector.register(stderr, selectors.EVENT_READ)
            while selector.get_map():
                check()
                ended = self.process.poll() is not None
                ready = selector.select(POLL_SECONDS)
                if ended and not ready:
                    return
                for key, _ in ready:
                    chunk = os.read(key.fd, 2**16)
                    printed += len(chunk)
                    if printed > MAX_OUTPUT_BYTES:
                        raise SessionError("runaway", f"The agent printed over {MAX_OUTPUT_BYTES >> 20} MB")
                    if not chunk:
                        selector.unregister(key.fileobj)
                    elif key.fileobj is stdout:
                        yield chunk
                    else:
                        self._errors = (self._errors + chunk)[-_KEPT_ERROR_BYTES:]

    def last_words(self, secrets: Sequence[str] = ()) -> str:
        """How the program ended and what it complained of, on one line."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(GRACE_SECONDS)
        code = self.process.returncode
        ending = "stopped answering" if code is None else f"exited with code {code}"
        if code is not None and code < 0:
            ending = f"was killed by signal {-code}"
        complaint = safe_line(self._errors.decode(errors="replace"), secrets)
        return f"{ending}: {complaint}" if complaint else ending
