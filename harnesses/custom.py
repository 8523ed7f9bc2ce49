"""A user's own `Session`, made to behave like ours."""

import gzip
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harnesses.codec import PickleCodec, SessionCodec
from harnesses.function import failure_in_user_code
from harnesses.harness import Harness
from harnesses.records import restate
from harnesses.redaction import holds_secret
from harnesses.relay import Steps, relay
from harnesses.session import Session
from harnesses.turns import Content, Delta, Turn, Usage, Watch, estimate_tokens, text_of


class CustomSessionHarness(Harness):
    """Each turn is taken on a fork that is then left alone, so any turn can be forked and a failed one is dropped.

    The forks are saved by `codec`, by the session's own `codec` attribute, or else by pickling. One that cannot be
    saved, or would put a key on disk, lasts as long as this process; after that its history is restated as text.
    """

    name = "custom"

    def __init__(self, session: Session, codec: SessionCodec | None = None) -> None:
        self.model = type(session).__name__
        self._codec: SessionCodec = codec or getattr(session, "codec", None) or PickleCodec()
        self._root = session.fork()
        self._forks: dict[str, Session] = {}
        self._folder: Path | None = None
        self._forking = threading.Lock()

    def open(self, workspace: Path, store: Path) -> None:
        self._folder = store / self.name

    def begin(self) -> list[Turn]:
        """The turns that the user's session already had."""
        said = [m.get("content", "") for m in self._root.history if m.get("role") in ("user", "assistant")]
        exchanges = list(zip(said[::2], said[1::2], strict=False))
        turns = [Turn(prompt, text_of(reply)) for prompt, reply in exchanges[:-1]]
        return turns + [Turn(prompt, text_of(reply), anchor=self._keep(self._root)) for prompt, reply in exchanges[-1:]]

    def complete(self, history: Sequence[Turn], content: Content, watch: Watch) -> Turn:
        return relay(lambda: self._steps(history, content), watch, None)

    def _steps(self, history: Sequence[Turn], content: Content) -> Steps:
        try:
            with self._forking:
                before = self._find(history[-1]) if history else None if self._root.history else self._root
                session = self._root.reset() if before is None else before.fork()
            reply = session.send(text_of(restate(history, content) if before is None else content))
            if not isinstance(reply, str):
                raise TypeError(f"{self.model}.send must return text, but returned {type(reply).__name__}")
        except Exception as error:
            raise failure_in_user_code(error) from error
        yield Delta("text", reply)
        tokens_in = estimate_tokens(content) + (history[-1].usage.context_tokens if history else 0)
        usage = Usage(tokens_in, estimate_tokens(reply), context_tokens=tokens_in + estimate_tokens(reply))
        yield Turn(content, reply, usage, anchor=self._keep(session))

    def _keep(self, session: Session) -> dict[str, str]:
        record = uuid.uuid4().hex
        self._forks[record] = session
        # A user's object can fail to encode in any way, and the turn is already paid for.
        with suppress(Exception):
            if self._folder and not holds_secret(data := self._codec.encode(session)):
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                (self._folder / record).write_bytes(gzip.compress(data))
        return {"harness": self.name, "record": record}

    def _find(self, turn: Turn) -> Session | None:
        record = str(turn.anchor.get("record"))
        if turn.anchor.get("harness") != self.name or not record.isalnum():
            return None
        if record not in self._forks and self._folder:
            with suppress(Exception):
                self._forks[record] = self._codec.decode(gzip.decompress((self._folder / record).read_bytes()))
        return self._forks.get(record)
