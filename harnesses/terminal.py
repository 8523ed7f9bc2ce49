"""Lending this terminal to an agent's interactive program."""

import os
import signal
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from harnesses.errors import SessionError


def hand_over(command: Sequence[str], env: Mapping[str, str], cwd: Path) -> None:
    """The program gets a terminal of its own, which hangs up on it if this process dies."""
    import pexpect

    if not os.isatty(0):
        raise SessionError("setup", "Taking over an agent needs a terminal")
    child = pexpect.spawn(command[0], list(command[1:]), cwd=str(cwd), env={**env, "PWD": str(cwd)}, dimensions=_size())
    hears_signals = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGWINCH, lambda *_: child.setwinsize(*_size())) if hears_signals else None
    try:
        child.interact(escape_character=None)
    finally:
        if hears_signals:
            signal.signal(signal.SIGWINCH, previous)
        child.close(force=True)


def _size() -> tuple[int, int]:
    columns, rows = os.get_terminal_size(0)
    return rows, columns
