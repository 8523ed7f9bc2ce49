"""The files that a command needs, read once, so that the user's own are neither changed nor needed during a run."""

import glob
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from gepa_tui.errors import InputError
from gepa_tui.task.schema import Task
from gepa_tui.task.sources import Source
from gepa_tui.task.texts import MEGABYTE, read_bytes

SIZE_LIMIT = 100 * MEGABYTE
FILE_LIMIT = 5000
_LINKED = (".venv", "venv", "node_modules")
_SECRET = (".env*", "*.env", ".ssh", ".aws", ".netrc", ".npmrc", ".pypirc")
_SKIPPED = (*_LINKED, *_SECRET, ".git", ".hg", ".gepa-tui", ".tox", ".*_cache", "__pycache__")


@dataclass(frozen=True)
class _File:
    content: bytes
    stat: os.stat_result


class Snapshot:
    def __init__(self, task: Task, sources: Mapping[str, Source]) -> None:
        self._sources, self._folder = sources, _normal(task.folder)
        self.places = {
            name: Path(sources[name].record.path) if name in sources else self._folder / _file_name(name)
            for name in task.candidate
        }
        """Where each component is written, as if this were the user's own folder."""
        self.files = _read(path for path in _listed(task) if path not in self.places.values())
        self._modes = {name: Path(source.record.path).stat().st_mode for name, source in sources.items()}
        folders = [path.parent for path in (*self.files, *self.places.values())]
        self._root = Path(os.path.commonpath([self._folder, *folders]))

    def lay_out(self, into: Path, candidate: Mapping[str, str]) -> Path:
        """Returns the copy of the task's folder."""
        for path, file in self.files.items():
            copy = self._write(into, path, file.content, file.stat.st_mode)
            # So that `make` sees only the candidate as new.
            os.utime(copy, ns=(file.stat.st_atime_ns, file.stat.st_mtime_ns))
        for name, text in candidate.items():
            content = self._sources[name].filled(text) if name in self._sources else text.encode(errors="replace")
            self._write(into, self.places[name], content, self._modes.get(name, 0o644))
        working = into / self._folder.relative_to(self._root)
        working.mkdir(parents=True, exist_ok=True)
        for name in _LINKED:
            if (self._folder / name).is_dir() and not (working / name).exists():
                (working / name).symlink_to(self._folder / name)
        return working

    def _write(self, into: Path, path: Path, content: bytes, mode: int) -> Path:
        copy = into / path.relative_to(self._root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
        copy.chmod(mode & 0o777 | 0o600)
        return copy


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _file_name(component: str) -> str:
    if "/" in component or "\0" in component or not component.strip("."):
        raise InputError(f"The component {component!r} is written to a file of that name, so it must be a plain one.")
    return component


def _listed(task: Task) -> Iterator[Path]:
    """Unless they are named, the data files stay behind: they hold the answers to the test."""
    data = {_normal(task.locate(name)) for name in task.data.files.values()} if task.data else set()
    for pattern in ["."] if task.evaluator.files is None else task.evaluator.files:
        path = task.locate(pattern)
        found = [str(path)] if path.exists() else glob.glob(pattern, root_dir=task.folder, recursive=True)  # noqa: PTH207
        if not found:
            raise InputError(f"evaluator.files: nothing matches {pattern!r} in {task.folder}.")
        for each in (_normal(task.folder / name) for name in sorted(found)):
            within = _walk(each) if each.is_dir() else [each]
            yield from (file for file in within if file == _normal(path) or file not in (*data, _normal(task.path)))


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed and copied, or a write through one would reach the original."""
    if folder.resolve() in above or not os.access(folder, os.R_OK | os.X_OK) or (folder / "journal.db").exists():
        return
    for path in sorted(folder.iterdir()):
        if any(fnmatch(path.name, pattern) for pattern in _SKIPPED):
            continue
        if path.is_dir():
            yield from _walk(path, (*above, folder.resolve()))
        elif path.is_file():
            yield path


def _read(paths: Iterator[Path]) -> dict[Path, _File]:
    stats: dict[Path, os.stat_result] = {}
    size = 0
    for path in paths:
        if path not in stats:
            stats[path] = path.stat()
            size += stats[path].st_size
        if size > SIZE_LIMIT or len(stats) > FILE_LIMIT:
            raise InputError(
                f"Each evaluation would copy more than the limit of {FILE_LIMIT:,} files or {SIZE_LIMIT // MEGABYTE} MB"
                f" (reached at {path}). List what the command needs as evaluator.files."
            )
    return {path: _File(read_bytes(path, SIZE_LIMIT), stat) for path, stat in stats.items()}
