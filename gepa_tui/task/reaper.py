"""Runs a command on Linux, and then kills whatever it left behind, even a child that moved to a group of its own.

It is a script, started for each evaluation, so it imports as little as it can.
"""

import ctypes
import os
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36


def _wait_for(command: int) -> int:
    while signal.sigwait({signal.SIGCHLD, signal.SIGTERM}) == signal.SIGCHLD:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
    return 128 + signal.SIGTERM


def _kill_children() -> None:
    """The orphans of each generation become our children in turn. Ends with `ChildProcessError`."""
    while True:
        if os.waitpid(-1, os.WNOHANG)[0]:
            continue
        for name in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
            try:
                with open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
                    if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(int(name), signal.SIGKILL)
            except (OSError, IndexError):
                continue
        signal.sigtimedwait({signal.SIGCHLD}, 0.05)


def main(words: list[str]) -> int:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, signal.SIGTERM})
    try:
        command = os.posix_spawnp(words[0], words, os.environ, setsigmask=(), setsigdef=(signal.SIGPIPE,))
    except OSError as error:
        print(f"{words[0]}: {error.strerror}", file=sys.stderr)
        return 127
    code = _wait_for(command)
    try:
        _kill_children()
    finally:
        os._exit(code)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
