"""Writes the user's files: each one atomically, and all of them or none."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path


def save_all(contents: Mapping[Path, Iterable[bytes]]) -> None:
    """A file that exists keeps its mode and owner. A link at one of these paths is replaced, not followed."""
    with contextlib.ExitStack() as cleanup:
        drafts = {path: _draft(path, chunks, cleanup) for path, chunks in contents.items()}
        with contextlib.ExitStack() as undo:
            for path, draft in drafts.items():
                if path.is_file():
                    undo.callback(_draft(path, [path.read_bytes()], cleanup).replace, path)
                else:
                    undo.callback(path.unlink, missing_ok=True)
                draft.replace(path)
            undo.pop_all()


def _draft(path: Path, chunks: Iterable[bytes], cleanup: contextlib.ExitStack) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".gepa-tui-{secrets.token_hex(6)}")
    with draft.open("xb") as file:
        cleanup.callback(draft.unlink, missing_ok=True)
        if path.is_file():
            status = path.stat()
            with contextlib.suppress(PermissionError):
                os.fchown(file.fileno(), status.st_uid, status.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
    return draft


def is_ours(path: str) -> bool:
    """The examples that come with gepa-tui are never written to."""
    return Path(path).is_relative_to(Path(__file__).parents[1])
