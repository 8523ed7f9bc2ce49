"""Recognising a provider's failure in any client library's exception, without importing any of them."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from harnesses.errors import FailureKind, SessionError
from harnesses.redaction import safe_line
from harnesses.turns import Usage

NOTHING_BILLED = Usage(cost_usd=0.0)

_CLASS_NAMES: dict[FailureKind, str] = {
    "context": "ContextWindowExceededError",
    "refused": "ContentPolicyViolationError",
    "timeout": "APITimeoutError LMTimeoutError TimeoutException ReadTimeout ConnectTimeout",
    "auth": "AuthenticationError PermissionDeniedError LMAuthError LMBillingError",
    "rate_limit": "RateLimitError LMRateLimitError",
    "setup": "LMConfigurationError LMInvalidRequestError LMUnsupportedFeatureError",
    "unavailable": "APIConnectionError InternalServerError ServiceUnavailableError LMServerError LMTransportError "
    "LMStreamAssemblyError NetworkError RemoteProtocolError ProxyError ClientConnectionError URLError "
    "ConnectionRefusedError ConnectionResetError MaxRetryError",
}
_LOST_IN_FLIGHT = {"ReadTimeout", "ReadError", "RemoteProtocolError", "MidStreamFallbackError", "ConnectionResetError"}
_TOO_LONG = re.compile(
    r"prompt is too long|context.(length|window|size)|maximum context|too many tokens", re.IGNORECASE
)
_OUT_OF_CREDIT = re.compile(r"insufficient_quota|credit balance is too low", re.IGNORECASE)


def kind_of_status(status: int, message: str) -> FailureKind:
    if status in (401, 402, 403) or _OUT_OF_CREDIT.search(message):
        return "auth"
    if status == 429:
        return "rate_limit"
    if status == 413 or (status < 500 and _TOO_LONG.search(message)):
        return "context"
    if status == 408:
        return "timeout"
    return "unavailable" if status >= 500 or status == 409 else "setup"


def retry_after_in(headers: Mapping[str, str]) -> float | None:
    value = {name.lower(): value for name, value in headers.items()}.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None


def classify(error: BaseException, secrets: Iterable[str] = ()) -> SessionError | None:
    """The failure of a provider or connection that `error` is, or was raised from. None for any other error."""
    for link in _chain(error):
        if isinstance(link, SessionError):
            return link
        if kind := _kind(link):
            history = list(_chain(link, implicit=True))
            lost = kind == "timeout" or any(_class_names(earlier) & _LOST_IN_FLIGHT for earlier in history)
            wait = next((wait for wait in map(_retry_after, history) if wait is not None), None)
            message = safe_line(str(link) or type(link).__name__, secrets)
            return SessionError(kind, message, wait, None if lost else NOTHING_BILLED)
    return None


def _chain(error: BaseException | None, implicit: bool = False) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        grouped = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = error.__cause__ or grouped or (error.__context__ if implicit else None)


def _class_names(error: BaseException) -> set[str]:
    return {ancestor.__name__ for ancestor in type(error).__mro__}


def _kind(error: BaseException) -> FailureKind | None:
    names = _class_names(error)
    named = next((kind for kind, known in _CLASS_NAMES.items() if names.intersection(known.split())), None)
    if named in ("context", "refused", "timeout"):
        return named
    response = getattr(error, "response", None)
    statuses = [getattr(holder, name, None) for holder in (error, response) for name in ("status_code", "status")]
    status = next((status for status in statuses if isinstance(status, int) and 400 <= status < 600), None)
    if status:
        return kind_of_status(status, str(error))
    # requests' own ConnectionError has the name of the built-in one, which a broken local pipe also is.
    return named or ("unavailable" if type(error).__name__ == "ConnectionError" else None)


def _retry_after(error: BaseException) -> float | None:
    if isinstance(stated := getattr(error, "retry_after", None), int | float):
        return float(stated)
    places: list[Any] = [
        getattr(error, "litellm_response_headers", None),
        getattr(getattr(error, "response", None), "headers", None),
        getattr(error, "headers", None),
    ]
    return next((retry_after_in(headers) for headers in places if headers and hasattr(headers, "items")), None)
