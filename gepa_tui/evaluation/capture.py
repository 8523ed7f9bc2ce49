"""Collects what one evaluator call logs and prints, apart from the calls that run beside it."""

import sys
import threading
from collections import deque
from contextvars import ContextVar
from typing import Any

from gepa import optimize_anything as oa

KEPT_CHARACTERS = 4_000_000
_STREAMS = ("stdout", "stderr")

_log: ContextVar[Any] = ContextVar("log", default=None)
_printing: ContextVar["Capture | None"] = ContextVar("printing", default=None)


class _LogHolder:
    """Stands in for the thread-local behind `oa.log`, which cannot tell two coroutines on one thread apart."""

    @property
    def context(self) -> Any:
        return _log.get()

    @context.setter
    def context(self, log: Any) -> None:
        _log.set(log)


vars(oa)["_log_tls"] = _LogHolder()


class _Buffer:
    """Keeps the start and the end of a flood."""

    # Most calls write nothing, so a buffer is set up at its first write.
    _lock = threading.Lock()
    _written = _end_size = 0
    _start: list[str]
    _end: deque[str]

    def write(self, text: str) -> int:
        half = KEPT_CHARACTERS // 2
        with self._lock:
            if not self._written:
                self._start, self._end = [], deque()
            room = max(0, half - self._written)
            self._written += len(text)
            if room:
                self._start.append(text[:room])
            if len(text) > room:
                self._end.append(text[max(room, len(text) - half) :])
                self._end_size += len(self._end[-1])
                while self._end_size - len(self._end[0]) >= half:
                    self._end_size -= len(self._end.popleft())
        return len(text)

    def text(self) -> str:
        if not self._written:
            return ""
        with self._lock:
            start, end = "".join(self._start), "".join(self._end)
            missing = self._written - len(start) - len(end)
        return f"{start}\n[... {missing:,} characters clipped ...]\n{end}" if missing else start + end


class _RoutedStream:
    def __init__(self, name: str) -> None:
        self._name = name
        self.original = getattr(sys, name)

    def write(self, text: str) -> int:
        capture = _printing.get()
        return int((capture.buffers[self._name] if capture else self.original).write(text) or 0)

    def writelines(self, lines: list[str]) -> None:
        self.write("".join(lines))

    def isatty(self) -> bool:
        return _printing.get() is None and bool(self.original.isatty())

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)


class _Routing:
    """`sys.stdout` and `sys.stderr` are replaced only while some call is being captured."""

    lock = threading.Lock()
    users = 0

    @classmethod
    def count(cls, change: int) -> None:
        with cls.lock:
            cls.users += change
            for name in _STREAMS:
                stream = getattr(sys, name)
                if cls.users and not isinstance(stream, _RoutedStream):
                    setattr(sys, name, _RoutedStream(name))
                elif not cls.users and isinstance(stream, _RoutedStream):
                    setattr(sys, name, stream.original)


class Capture:
    """Follows the context, so it reaches tasks and `asyncio.to_thread`. It can be entered more than once."""

    def __init__(self, stdio: bool) -> None:
        self._stdio = stdio
        self.buffers = {"stdout": _Buffer(), "stderr": _Buffer(), "log": _Buffer()} if stdio else {"log": _Buffer()}

    def __enter__(self) -> None:
        _log.set(self.buffers["log"])
        if self._stdio:
            _Routing.count(1)
            _printing.set(self)

    def __exit__(self, *exception: object) -> None:
        _log.set(None)
        if self._stdio:
            _printing.set(None)
            _Routing.count(-1)

    def texts(self) -> dict[str, str]:
        return {name: text for name, buffer in self.buffers.items() if (text := buffer.text())}
