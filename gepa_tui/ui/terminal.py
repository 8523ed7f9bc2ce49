"""Lends the terminal to another program."""

import signal
import subprocess
from typing import Any

from textual.app import App, SuspendNotSupported

from gepa_tui.errors import InputError


def hand_over(app: App[Any], command: list[str], stderr: int | None = None) -> subprocess.CompletedProcess[str]:
    # Ctrl-C belongs to the other program meanwhile. A handler, unlike SIG_IGN, is not inherited.
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with app.suspend():
            # Textual does not take the terminal back if an exception leaves this block.
            try:
                return subprocess.run(command, stderr=stderr, text=True, errors="replace", check=False)
            except OSError as error:
                problem = f"Could not run {command[0]}: {error.strerror}."
    except SuspendNotSupported:
        problem = "This needs a real terminal."
    finally:
        signal.signal(signal.SIGINT, previous)
    raise InputError(problem)
