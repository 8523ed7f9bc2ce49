"""`log.txt`: whatever the worker and the user's code print, without keys and within a size."""

import codecs
import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gepa_tui import keys

if TYPE_CHECKING:
    from gepa_tui.journal.folder import RunFolder

LIMIT = 8 << 20
"""At this size the log becomes `log.txt.1`, in place of the one before."""


@contextlib.contextmanager
def capturing(folder: "RunFolder") -> Iterator[None]:
    """Through another process: a thread could not drain the pipe while a C extension prints with the GIL held."""
    read_secrets, write_secrets = os.pipe()
    command = [sys.executable, "-P", "-m", __name__, str(folder.log), str(read_secrets)]
    scribe = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[read_secrets])
    os.close(read_secrets)
    assert scribe.stdin
    keys.share_with(lambda secret: os.write(write_secrets, secret.hex().encode() + b"\n"))
    for descriptor in (1, 2):
        os.dup2(scribe.stdin.fileno(), descriptor)
    scribe.stdin.close()
    try:
        yield
    finally:
        with Path(os.devnull).open("wb") as nowhere:
            for descriptor in (1, 2):
                os.dup2(nowhere.fileno(), descriptor)
        with contextlib.suppress(subprocess.TimeoutExpired):
            scribe.wait(1)


def _transcribe(path: Path, secrets: int) -> None:
    os.umask(0o077)
    os.set_blocking(secrets, False)
    held = b""
    while data := os.read(0, 1 << 20):
        with contextlib.suppress(BlockingIOError):
            keys.remember(*(os.fsdecode(bytes.fromhex(line.decode())) for line in os.read(secrets, 1 << 20).split()))
        data = keys.mask_bytes(held + data)
        cut = len(data) - keys.unfinished(data[-400:].decode("ascii", "replace"))
        _append(path, data[:cut])
        held = data[cut:]
    _append(path, held)


def _append(path: Path, data: bytes) -> None:
    # With a full disk or a deleted folder the pipe must still be drained, or the worker would block on a print.
    with contextlib.suppress(OSError), path.open("ab") as file:
        file.write(data)
        if file.tell() > LIMIT:
            path.replace(path.with_name(f"{path.name}.1"))


class LogTail:
    def __init__(self, folder: "RunFolder", from_start: bool) -> None:
        self._path = folder.log
        self._offset = 0 if from_start or not self._path.exists() else self._path.stat().st_size
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def read(self) -> str:
        """What has been added since the last read."""
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset if self._offset <= os.fstat(file.fileno()).st_size else 0)
                data = file.read()
                self._offset = file.tell()
        except OSError:
            return ""
        return self._decoder.decode(data)


if __name__ == "__main__":
    _transcribe(Path(sys.argv[1]), int(sys.argv[2]))
