"""Starts a run's worker: an ordinary subprocess, in a session of its own so that it outlives the terminal."""

import contextlib
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import msgspec

from gepa_tui.errors import InputError
from gepa_tui.files import write_text
from gepa_tui.journal.commands import Configure
from gepa_tui.journal.events import WorkerLaunched
from gepa_tui.journal.folder import RunFolder, default_name
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.records import Launch
from gepa_tui.journal.settings import LIMITS
from gepa_tui.journal.writer import JournalWriter


def start(launch: Launch, run_dir: Path | None = None, *, attended: bool) -> RunFolder:
    """Begin a new run. An `attended` one pauses on a fault and waits for the user, where another would fail."""
    folder = RunFolder(run_dir) if run_dir else RunFolder.new(default_name(Path(launch.target)))
    if folder.journal.exists():
        with JournalReader(folder) as journal:
            if journal.view().started:
                raise InputError(f"{folder.path} already holds a run. Go on with it: gepa-tui resume {folder.path}")
    folder.create()
    _spawn(folder, launch, attended, {}, is_new=True)
    return folder


def resume(
    folder: RunFolder, overrides: list[str] | None = None, reflector: str | None = None, *, attended: bool
) -> None:
    """Start the worker again. It runs the task's code, so only a user's own request may lead here."""
    launch = read_launch(folder)
    restated = _overruling_steering(folder, overrides or [], reflector)
    overrides, reflector = launch.overrides + (overrides or []), reflector or launch.reflector
    _spawn(folder, msgspec.structs.replace(launch, overrides=overrides, reflector=reflector), attended, restated)


def _overruling_steering(folder: RunFolder, overrides: list[str], reflector: str | None) -> dict[str, str]:
    """Steering outlasts a resume, so an override has to steer too if it only repeats what the task says."""
    wanted = {"reflector": "none"} if reflector else {}
    for key, _, value in (override.partition("=") for override in overrides):
        section, _, name = key.strip().partition(".")
        if section in ("budget", "search") and name in (*LIMITS, "schedule", "width", "session_strategy"):
            wanted[name] = value.strip(" \"'")
    if not wanted:
        return {}
    with JournalReader(folder) as journal:
        view = journal.view()
    declared = view.worker.declared if view.worker else view.settings
    return {name: value for name, value in wanted.items() if getattr(view.settings, name) != getattr(declared, name)}


def save(folder: RunFolder, launch: Launch) -> None:
    """The worker calls this once it has accepted a launch, so that a mistyped override spoils no later resume."""
    write_text(folder.launch, msgspec.json.encode(msgspec.structs.replace(launch, run_dir=str(folder.path))).decode())


def discard_if_refused(folder: RunFolder) -> None:
    """Remove a new run that never began, unless its log has something to say about why."""
    if folder.journal.exists() and not folder.is_live() and not (folder.log.exists() and folder.log.stat().st_size):
        with JournalReader(folder) as journal:
            view = journal.view()
        if view.refusal and not view.started:
            shutil.rmtree(folder.path)


def read_launch(folder: RunFolder) -> Launch:
    if not folder.launch.exists():
        raise InputError(f"{folder.path.name} was started from Python. Call it again with the same run_dir to go on.")
    try:
        launch = msgspec.json.decode(folder.launch.read_bytes(), type=Launch)
    except msgspec.DecodeError as error:
        raise InputError(f"{folder.launch} is damaged: {error}.") from error
    if launch.target == "demo" or Path(launch.target).exists() or not launch.run_dir:
        return launch
    target, cwd = (
        os.path.normpath(folder.path / os.path.relpath(old, launch.run_dir)) for old in (launch.target, launch.cwd)
    )
    return msgspec.structs.replace(launch, target=target, cwd=cwd) if Path(target).exists() else launch


def _spawn(folder: RunFolder, launch: Launch, attended: bool, changes: dict[str, str], is_new: bool = False) -> None:
    with contextlib.ExitStack() as stack:
        # The worker inherits the lock, so there is no moment at which the run looks dead or can be claimed twice.
        lock = folder.claim()
        stack.callback(lock.release)
        assert lock.descriptor is not None
        journal = stack.enter_context(JournalWriter(folder))
        journal.forget_stops()
        if changes:
            journal.submit(Configure(changes))
        if is_new:
            save(folder, launch)
        # -P keeps the current folder off the import path, where a user's file could shadow one of our imports.
        command = [sys.executable, "-P", "-m", "gepa_tui.cli.worker", str(folder.path), str(lock.descriptor)]
        worker = subprocess.Popen(
            [*command, "attended" if attended else "unattended"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock.descriptor],
            start_new_session=True,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8:replace"},
        )
        threading.Thread(target=worker.wait, daemon=True).start()
        assert worker.stdin
        with worker.stdin:  # The worker waits for this, so it writes nothing before our event.
            journal.append(WorkerLaunched(worker.pid))
            journal.commit()
            worker.stdin.write(msgspec.json.encode(launch))
