"""Failures that reach the user as one line, without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The user gave us something that we cannot use. Exit code 2."""


class RunFailed(RuntimeError):
    """The run could not go on. Exit code 1."""


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    choices = list(valid)
    nearest = difflib.get_close_matches(name, choices, n=1)
    suggestion = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {what} {name!r}.{suggestion} Expected one of: {', '.join(choices)}.")
