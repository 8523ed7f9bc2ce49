"""Keeps provider keys out of everything that we write down or send to a reflector."""

import os
import re
from collections.abc import Callable

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?|AUTH|CUSTOM_HEADERS)$", re.IGNORECASE)

_secrets: tuple[bytes, ...] = ()
_listeners: list[Callable[[bytes], object]] = []


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def _could_be_real(secret: bytes) -> bool:
    """A stand-in such as "dummy", "xxxxxxxxxxxx" or "000000000000" also occurs in candidates and in scores."""
    return len(secret) >= 12 and len(set(secret)) >= 4 and not re.fullmatch(rb"[\d.eE+-]+", secret)


def remember(*values: str) -> None:
    """Mask these from now on, with every key that the environment holds at this moment."""
    global _secrets
    from_environment = [value for name, value in os.environ.items() if is_secret_name(name) and value[:1] != "/"]
    found = {os.fsencode(value.strip()) for value in (*values, *from_environment)}
    known = {secret for secret in found if _could_be_real(secret)}.union(_secrets)
    for secret in known.difference(_secrets):
        for listener in _listeners:
            listener(secret)
    _secrets = tuple(sorted(known, key=len, reverse=True))


def share_with(listener: Callable[[bytes], object]) -> None:
    """Pass on each key that is found from now on, for another process to mask."""
    _listeners.append(listener)


def mask_bytes(data: bytes) -> bytes:
    """The mask is as long as the key, so that a pickle stays valid."""
    for secret in _secrets:
        data = data.replace(secret, b"*" * len(secret))
    return data


def unfinished(text: str) -> int:
    """How many characters at the end of a stream could be the start of a key."""
    tail = text[-400:].encode(errors="replace")
    starts = (size for secret in _secrets for size in range(1, len(secret)) if tail.endswith(secret[:size]))
    return max(starts, default=0)


def mask(text: str) -> str:
    return mask_bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


remember()
