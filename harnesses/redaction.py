"""Providers quote the key that they refuse, and errors are stored and shown."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_SECRET_NAME = re.compile(r"key|token|secret|password|authorization|credential|headers", re.IGNORECASE)
_KEY_SHAPE = re.compile(r"\bsk-[\w*-]{12,}|(?<=[?&]key=)[\w-]+|(?<=Bearer )[\w.~+/=-]{12,}|(?<=://)[^/\s@]+(?=@)")
_SHORTEST_SECRET = 8
_LONGEST_MESSAGE = 500


def secrets_in(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from secrets_in(value)
        elif isinstance(value, str) and len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name):
            yield value


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Hide these secrets, the environment's, and anything shaped like a key."""
    for secret in sorted({*secrets, *secrets_in(os.environ)}, key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    return _KEY_SHAPE.sub("[hidden]", text)


def safe_line(text: str, secrets: Iterable[str] = ()) -> str:
    line = " ".join(redact(text, secrets).split())
    return line if len(line) <= _LONGEST_MESSAGE else line[:_LONGEST_MESSAGE] + "…"


def holds_secret(data: bytes) -> bool:
    text = data.decode("latin-1")
    return bool(re.search(r"sk-[\w-]{20,}", text, re.ASCII)) or any(secret in text for secret in secrets_in(os.environ))
