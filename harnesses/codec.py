"""How a user's own session is kept between processes."""

from typing import Protocol

from harnesses.session import Session


class SessionCodec(Protocol):
    """What `encode` returns is written to the run folder, so it should leave out keys."""

    def encode(self, session: Session) -> bytes: ...

    def decode(self, data: bytes) -> Session: ...


class PickleCodec:
    def encode(self, session: Session) -> bytes:
        import cloudpickle

        return bytes(cloudpickle.dumps(session))

    def decode(self, data: bytes) -> Session:
        import cloudpickle

        session: Session = cloudpickle.loads(data)
        return session
