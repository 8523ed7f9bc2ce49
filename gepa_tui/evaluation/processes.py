"""`executor = "processes"`: each worker leads a process group, which ends with it or with the engine."""

import contextlib
import os
import signal
import subprocess
import sys
from multiprocessing.connection import Connection, Pipe
from typing import Any

from gepa_tui.evaluation.calls import CandidateCrashed
from gepa_tui.evaluation.remote import Server, Worker, WorkerLost, WorkerPool
from gepa_tui.evaluation.threads import Threads

# A thread of the worker could not do this: a call that is stuck in C code never gives up the GIL.
_END_GROUP_AT_END_OF_INPUT = ["/bin/sh", "-c", "read _; kill -9 0"]


class Processes(WorkerPool):
    def start_worker(self) -> Worker:
        return _Process()


class _Process(Worker):
    def __init__(self) -> None:
        self._connection, far_end = Pipe()
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(far_end.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[far_end.fileno()],
                start_new_session=True,
            )

    async def ask(self, method: str, payload: bytes, threads: Threads) -> Any:
        return await threads.run(self._exchange, method, payload)

    def _exchange(self, method: str, payload: bytes) -> Any:
        with contextlib.suppress(EOFError, OSError):
            self._connection.send((method, payload))
            # A process that the evaluator forked can hold the connection open after the worker has died.
            while not (answered := self._connection.poll(0.5)) and self._process.poll() is None:
                pass
            if answered:
                return self._connection.recv()
        code = self._process.wait()
        if code in (-signal.SIGKILL, -signal.SIGTERM):
            raise WorkerLost("The evaluator's process was killed")
        cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
        raise CandidateCrashed(f"The evaluator's process ended with {cause}.")

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        assert self._process.stdin
        self._process.stdin.close()
        self._process.wait()


def _serve(connection: Connection) -> None:
    os.set_inheritable(connection.fileno(), False)
    guard = subprocess.Popen(_END_GROUP_AT_END_OF_INPUT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    server = Server()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            method, payload = connection.recv()
            reply = getattr(server, method)(payload)
            sys.stdout.flush()
            connection.send(reply)
    guard.wait()


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
