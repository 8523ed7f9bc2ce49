"""A run's folder: where its files are, and who holds it."""

import fcntl
import os
import time
from pathlib import Path

from gepa_tui.errors import InputError

RUNS = Path(".gepa-tui/runs")


class Lock:
    """The kernel drops it when its holder dies, so a held lock proves a live process."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor: int | None = descriptor
        os.set_inheritable(descriptor, False)
        # Otherwise an evaluator's forked child would keep a dead worker's run locked.
        os.register_at_fork(after_in_child=self.release)

    def release(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None


def _try_lock(path: Path, mode: int, flags: int = os.O_RDONLY | os.O_CREAT) -> int | None:
    descriptor = os.open(path, flags | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def _is_held(path: Path, probe: int) -> bool:
    try:
        descriptor = _try_lock(path, probe, os.O_RDONLY)
    except OSError:
        return False
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None


def default_name(target: Path) -> str:
    """Of a task or script. Most task files are called task.toml, and their folder tells them apart."""
    return target.resolve().parent.name if target.stem == "task" else target.stem


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()
        self.journal = self.path / "journal.db"
        self.launch = self.path / "launch.json"
        self.log = self.path / "log.txt"
        self.note = self.path / "note.md"
        self.best = self.path / "best"
        self.workspace = self.path / "workspace"
        self.agents = self.path / "agents"
        self._worker_lock = self.path / "worker.lock"
        self._viewer_lock = self.path / "viewer.lock"

    @classmethod
    def new(cls, name: str, root: Path = RUNS) -> "RunFolder":
        root.mkdir(parents=True, exist_ok=True)
        stem, number = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}", 1
        while True:
            path = root / (stem if number == 1 else f"{stem}-{number}")
            try:
                path.mkdir(mode=0o700)
            except FileExistsError:
                number += 1
            else:
                return cls(path)

    @classmethod
    def all(cls, root: Path = RUNS) -> list["RunFolder"]:
        """The newest first."""
        journals = sorted(root.glob("*/journal.db"), key=lambda journal: journal.stat().st_mtime, reverse=True)
        return [cls(journal.parent) for journal in journals]

    @classmethod
    def find(cls, name: str) -> "RunFolder":
        """A path, the name of one of this folder's runs or its unique start, or `last`."""
        if (folder := cls(name)).journal.is_file() or (folder := cls(RUNS / name)).journal.is_file():
            return folder
        runs = cls.all()
        matches = runs[:1] if name == "last" else [run for run in runs if run.path.name.startswith(name)]
        if len(matches) > 1:
            raise InputError(f"{name!r} matches several runs: {', '.join(run.path.name for run in matches[:8])}.")
        if not matches and name == "last":
            raise InputError(f"This folder has no runs under {RUNS} yet. Start one, or give a run's path.")
        if not matches:
            raise InputError(f"No run at {name!r}: it holds no journal.db and names nothing under {RUNS}.")
        return matches[0]

    def create(self) -> None:
        """A folder that already holds other files is the user's: only our own files in it are private and ignored."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        ours = (self.journal, self.launch, self.log, self.note, self.best, self.workspace, self.agents)
        if not any(self.path.iterdir()):
            self.path.chmod(0o700)
            (self.path / ".gitignore").write_text("*\n")
        elif not self.journal.exists() and not self._worker_lock.exists():
            if taken := [path.name for path in ours if path.exists()]:
                raise InputError(f"{self.path} is not a run, and a run would overwrite its {taken[0]}.")
            if not (self.path / ".gitignore").exists():
                names = [".gitignore", *(path.name for path in (*ours, self._worker_lock, self._viewer_lock))]
                (self.path / ".gitignore").write_text("".join(f"/{name}*\n" for name in names))

    def claim(self) -> Lock:
        """Become the run's one engine."""
        for _ in range(25):  # A viewer holds the lock for an instant when it asks whether the worker lives.
            if (descriptor := _try_lock(self._worker_lock, fcntl.LOCK_EX)) is not None:
                return Lock(descriptor)
            time.sleep(0.02)
        raise InputError(f"{self.path.name} is already running. Watch it with: gepa-tui open {self.path}")

    def is_live(self) -> bool:
        return _is_held(self._worker_lock, fcntl.LOCK_SH)

    def watch(self) -> Lock | None:
        """Count as a viewer, which keeps a paused worker from exiting. A read-only run needs none."""
        try:
            descriptor = os.open(self._viewer_lock, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        except OSError:
            return None
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        return Lock(descriptor)

    def is_watched(self) -> bool:
        return _is_held(self._viewer_lock, fcntl.LOCK_EX)
