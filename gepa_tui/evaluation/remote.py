"""What processes and Ray share: shipping the function, serving its calls, and a pool that replaces its workers."""

import asyncio
import importlib.util
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

import cloudpickle

from gepa_tui.errors import InputError
from gepa_tui.evaluation.calls import Call, CandidateCrashed, Ending, timed_out
from gepa_tui.evaluation.capture import Capture
from gepa_tui.evaluation.executors import Executor
from gepa_tui.evaluation.threads import Threads


class WorkerLost(Exception):
    """The worker went away during a call, and nothing says that the candidate did it."""


class _FileFinder:
    """Finds the modules that the engine loaded from files which are on no import path."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return importlib.util.spec_from_file_location(name, self._files[name]) if name in self._files else None


class Server:
    """The far end. Requests and replies are bytes, so that a bad pickle is an answer and not a death."""

    def load(self, shipment: bytes) -> str:
        """What went wrong, if anything."""
        path, files, home, self._stdio, function = cloudpickle.loads(shipment)
        sys.path[:] = dict.fromkeys([*path, *sys.path])
        sys.meta_path.append(_FileFinder(files))
        os.environ.update(home)
        self._runner = asyncio.Runner()
        try:
            self._function = cloudpickle.loads(function)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return ""

    def serve(self, request: bytes) -> bytes:
        try:
            call = Call(self._function, *cloudpickle.loads(request), Capture(self._stdio))  # type: ignore[call-arg]
            begun = call.begin()
            return _reply(begun if isinstance(begun, Ending) else self._runner.run(call.finish(begun)))
        except Exception as error:
            return bytes(cloudpickle.dumps(f"{type(error).__name__}: {error}"))


def _reply(ending: Ending) -> bytes:
    if ending.error:
        try:
            ending.error = cloudpickle.loads(cloudpickle.dumps(ending.error))
        except Exception:
            ending.error = RuntimeError(f"{type(ending.error).__name__}: {ending.error}")
        assert ending.error
        ending.error.add_note(ending.traceback)
    return bytes(cloudpickle.dumps(ending))


class Worker(ABC):
    @abstractmethod
    async def ask(self, method: str, payload: bytes, threads: Threads) -> Any:
        """Call the `Server`. Raises `WorkerLost`, or `CandidateCrashed` where the process ended itself."""

    @abstractmethod
    def kill(self) -> None: ...


class WorkerPool(Executor):
    """Workers start when they are needed. A call takes the first that is free, and its timeout counts from then."""

    def __init__(self, function: Callable[..., Any], size: int, timeout: float | None, stdio: bool) -> None:
        self._function, self._size, self._timeout, self._stdio = function, size, timeout, stdio
        self._workers: set[Worker] = set()
        self._free: asyncio.Queue[Worker | Exception] = asyncio.Queue()
        self._starting: set[asyncio.Task[None]] = set()
        self._calls = 0
        self._has_loaded = False

    @abstractmethod
    def start_worker(self) -> Worker: ...

    def open(self) -> None:
        try:
            function = cloudpickle.dumps(self._function)
        except Exception as error:
            raise InputError(f"The evaluator cannot be sent to another process: {error}.") from error
        modules = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in sys.modules.copy().items()}
        files = {name: file for name, file in modules.items() if "." not in name and str(file).endswith(".py")}
        home = {"HOME": os.environ["HOME"]} if "HOME" in os.environ else {}
        self._shipment = cloudpickle.dumps((sys.path, files, home, self._stdio, function))

    async def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any], threads: Threads) -> Ending:
        try:
            request = cloudpickle.dumps((arguments, keywords))
        except Exception as error:
            raise InputError(f"An example cannot be sent to another process: {error}.") from error
        self._calls += 1
        try:
            self._grow(threads)
            worker = await self._free.get()
            if isinstance(worker, Exception):
                self._free.put_nowait(worker)
                raise worker
            return await self._call_on(worker, request, threads)
        finally:
            self._calls -= 1

    def _grow(self, threads: Threads) -> None:
        while len(self._workers) < min(self._calls, self._size):
            self._workers.add(worker := self.start_worker())
            self._starting.add(task := asyncio.create_task(self._prepare(worker, threads)))
            task.add_done_callback(self._starting.discard)

    async def _prepare(self, worker: Worker, threads: Threads) -> None:
        try:
            problem = await worker.ask("load", self._shipment, threads)
        except (WorkerLost, CandidateCrashed) as loss:
            if self._has_loaded and isinstance(loss, WorkerLost):
                self._drop(worker)
                self._grow(threads)
                return
            problem = str(loss)
        self._has_loaded |= not problem
        failure = InputError(f"The evaluator could not be loaded in another process: {problem}")
        self._free.put_nowait(failure if problem else worker)

    async def _call_on(self, worker: Worker, request: bytes, threads: Threads) -> Ending:
        try:
            async with asyncio.timeout(self._timeout):
                reply = await worker.ask("serve", request, threads)
        except BaseException as interruption:
            self._drop(worker)
            if isinstance(interruption, TimeoutError) and self._timeout:
                return timed_out(self._timeout)
            if isinstance(interruption, CandidateCrashed):
                return Ending(error=interruption)
            raise
        self._free.put_nowait(worker)
        ending: Ending | str = cloudpickle.loads(reply)
        if isinstance(ending, str):
            raise InputError(f"An example or its result cannot be sent between processes: {ending}")
        return ending

    def _drop(self, worker: Worker) -> None:
        self._workers.discard(worker)
        worker.kill()

    def close(self) -> None:
        self._calls = 0
        while self._workers:
            self._workers.pop().kill()
