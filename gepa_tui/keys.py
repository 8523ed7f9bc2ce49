"""Keeps provider keys out of everything that we write down or send to a reflector."""

import os
import re

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?|AUTH|CUSTOM_HEADERS)$", re.IGNORECASE)
# A shorter value, such as "dummy" or "ollama", is also an ordinary word, and masking it would change a candidate.
_SHORTEST_SECRET = 12

_secrets: tuple[bytes, ...] = ()


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def remember(*values: str) -> None:
    """Mask these from now on, with every key that the environment holds at this moment."""
    global _secrets
    from_environment = [value for name, value in os.environ.items() if is_secret_name(name) and value[:1] != "/"]
    found = {os.fsencode(value.strip()) for value in (*values, *from_environment)}
    known = {secret for secret in found if len(secret) >= _SHORTEST_SECRET}.union(_secrets)
    _secrets = tuple(sorted(known, key=len, reverse=True))


def mask_bytes(data: bytes) -> bytes:
    """The mask is as long as the key, so that a pickle stays valid."""
    for secret in _secrets:
        data = data.replace(secret, b"*" * len(secret))
    return data


def mask(text: str) -> str:
    return mask_bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


remember()
