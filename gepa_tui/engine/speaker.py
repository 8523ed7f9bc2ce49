"""Takes one turn of one session: reserved, streamed to the journal, retried through outages, and recorded."""

import asyncio
import time
from collections import deque
from itertools import groupby

from gepa_tui import display, keys
from gepa_tui.engine.budget import Budget, OutOfBudget
from gepa_tui.engine.control import Control
from gepa_tui.engine.recorder import Recorder
from gepa_tui.engine.reflectors import Reflector, Reflectors
from gepa_tui.engine.sessions import Sessions
from gepa_tui.evaluation.threads import Threads
from gepa_tui.journal.events import TurnFailed
from harnesses.errors import SessionError
from harnesses.session import Conversation
from harnesses.turns import Content, Delta, Turn, Usage, Watch, text_of

_OUTAGES = ("setup", "auth", "rate_limit", "quota", "unavailable")
_STREAMED_CHARS = 1_000_000
_PAID_TRIES = 4


def tokens_in(content: Content) -> int:
    return len(text_of(content)) // 3 + 1


def context_tokens(session: Conversation) -> int:
    reported = session.turns[-1].usage.context_tokens if session.turns else 0
    return reported or sum(tokens_in(turn.prompt) + tokens_in(turn.reply) for turn in session.turns)


class _Stream:
    """Collects deltas from the harness's thread. It holds back the start of a key until the rest can be masked."""

    def __init__(self) -> None:
        self.incoming: deque[Delta] = deque()
        self.activity: list[tuple[str, str]] = []
        self._size = 0

    def add(self, delta: Delta) -> None:
        self._size += len(delta.text)
        if self._size <= _STREAMED_CHARS:
            self.incoming.append(delta)

    def drain(self, finished: bool = False) -> list[tuple[str, str]]:
        pieces = _joined(
            [(delta.kind, delta.text) for delta in (self.incoming.popleft() for _ in range(len(self.incoming)))]
        )
        if (
            pieces
            and not finished
            and (held := keys.unfinished(pieces[-1][1]))
            and pieces[-1][0] in ("text", "thinking")
        ):
            kind, text = pieces.pop()
            self.incoming.appendleft(Delta("text" if kind == "text" else "thinking", text[-held:]))
            pieces += [(kind, text[:-held])] if text[:-held] else []
        self.activity += pieces
        return pieces


def _joined(pieces: list[tuple[str, str]]) -> list[tuple[str, str]]:
    joined = []
    for kind, run in groupby(pieces, key=lambda piece: piece[0]):
        texts = [text for _, text in run]
        joined += [(kind, text) for text in (["".join(texts)] if kind in ("text", "thinking") else texts)]
    return joined


class Speaker:
    def __init__(
        self,
        sessions: Sessions,
        reflectors: Reflectors,
        recorder: Recorder,
        control: Control,
        budget: Budget,
        threads: Threads,
    ) -> None:
        self._sessions, self._reflectors, self._threads = sessions, reflectors, threads
        self._recorder, self._control, self._budget = recorder, control, budget
        self._streams: dict[str, _Stream] = {}

    def flush_streams(self) -> None:
        for session_id, stream in self._streams.items():
            for kind, text in stream.drain():
                self._recorder.journal.add_delta(session_id, kind, text)

    async def take_turn(self, session_id: str, content: Content, proposal: int | None) -> Turn:
        """A question (no proposal) is answered even while the run is paused, and is tried once."""
        session = self._sessions.get(session_id)
        content = _masked(content)
        paid_tries = 0
        while True:
            if proposal is not None:
                await self._control.running()
            if (chosen := self._reflectors.chosen) and proposal is not None:
                session.harness = chosen.harness  # The user's way out when the first one keeps failing.
            reflector, size = self._reflectors.of(session), context_tokens(session) + tokens_in(content)
            if (reserved := await self._reserve(reflector, size, proposal is None)) is None:
                continue
            ticket = reflector.throttle.enter()
            try:
                return await self._complete(session, session_id, content, proposal, reflector, size, reserved)
            except SessionError as error:
                charge = self._budget.fail_turn(reserved, error.usage)
                paid_tries += charge > 0
                retries = error.kind in _OUTAGES and proposal is not None and paid_tries < _PAID_TRIES
                wait = reflector.throttle.failed(ticket, error) if retries else None
                cause = display.clip(str(error), 2_000)
                self._recorder.emit(TurnFailed(session_id, proposal, cause, charge, wait and time.time() + wait))
                if not retries:
                    raise
            except BaseException as error:
                # A plain exception is the user's own callable failing; a cancelled call may well have been billed.
                charge = self._budget.fail_turn(reserved, Usage(cost_usd=0.0) if isinstance(error, Exception) else None)
                self._recorder.emit(TurnFailed(session_id, proposal, str(error) or "Interrupted.", charge))
                raise

    async def _reserve(self, reflector: Reflector, size: int, is_question: bool) -> float | None:
        """None where the wait ended for another reason, and the caller must look again."""
        throttle, budget = reflector.throttle, self._budget
        estimate = reflector.estimate_usd(size)
        shortfall = budget.shortfall(0, estimate)
        if shortfall and not budget.is_busy:
            raise OutOfBudget(shortfall)
        # Under a dollar cap, a reflector with no known price goes one turn at a time until it has reported a cost.
        is_blind = budget.caps_dollars and not reflector.turn_usd.count and reflector.list_price(1) is None
        if shortfall or (is_blind and throttle.busy) or not (throttle.has_room or is_question):
            await self._control.next_change()
            return None
        budget.start_turn(estimate)
        if self._recorder.commit():
            return estimate
        budget.fail_turn(estimate, Usage(cost_usd=0.0))
        await self._control.next_change()
        return None

    async def _complete(
        self,
        session: Conversation,
        session_id: str,
        content: Content,
        proposal: int | None,
        reflector: Reflector,
        size: int,
        reserved: float,
    ) -> Turn:
        stream = self._streams[session_id] = _Stream()
        watch, loop = Watch(stream.add), asyncio.get_running_loop()
        started = loop.time()
        try:
            turn = await self._threads.run(session.harness.complete, session.turns, content, watch)
        finally:
            watch.cancelled.set()
            del self._streams[session_id]
            self._recorder.journal.drop_deltas(session_id)
            reflector.throttle.leave()
            loop.call_soon(self._control.notify)
        reflector.throttle.succeeded()
        self._budget.settle_turn(reserved, turn.usage)
        stream.drain(finished=True)
        session.turns += (turn,)
        self._sessions.record_turn(session_id, proposal, turn, loop.time() - started, _joined(stream.activity))
        if turn.usage.cost_usd is not None:
            reflector.learn(size, turn.usage.cost_usd)
        elif self._budget.caps_dollars:
            self._control.fault(
                f"The dollar cap cannot be enforced: {reflector.label} reports no cost. Give it a `price`."
            )
        return turn


def _masked(content: Content) -> Content:
    if isinstance(content, str):
        return keys.mask(content)
    return [part | {"text": keys.mask(part["text"])} if "text" in part else part for part in content]
