"""Where the user's code runs."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from gepa_tui.errors import InputError
from gepa_tui.evaluation.calls import Call, Ending, timed_out
from gepa_tui.evaluation.capture import Capture
from gepa_tui.evaluation.coroutines import SideLoop
from gepa_tui.evaluation.threads import Threads


class Executor(ABC):
    def open(self) -> None:  # noqa: B027
        pass

    @abstractmethod
    async def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any], threads: Threads) -> Ending: ...

    @abstractmethod
    def close(self) -> None: ...


class InProcess(Executor):
    """On the pool's threads, or on the caller's. A call that passes its timeout is abandoned: nothing can end it."""

    def __init__(
        self, function: Callable[..., Any], *, on_caller: bool, timeout: float | None = None, stdio: bool = False
    ) -> None:
        if on_caller and timeout is not None:
            raise InputError(
                "A timeout cannot be kept on the caller's thread: leave out parallel=False or the timeout."
            )
        self._function, self._on_caller, self._timeout, self._stdio = function, on_caller, timeout, stdio
        self._side_loop = SideLoop()

    async def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any], threads: Threads) -> Ending:
        call = Call(self._function, arguments, keywords, Capture(self._stdio))
        begun = threads.on_caller(call.begin) if self._on_caller else threads.run(call.begin)
        try:
            if self._timeout is None:
                result = await begun
            else:
                async with asyncio.timeout(self._timeout):
                    result = await begun
            if isinstance(result, Ending):
                return result
            return await self._side_loop.run(lambda: call.finish(result), self._timeout)
        except TimeoutError:
            assert self._timeout is not None
            return timed_out(self._timeout, call.capture.texts())

    def close(self) -> None:
        self._side_loop.close()
