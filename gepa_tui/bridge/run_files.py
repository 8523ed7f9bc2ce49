"""The files that gepa leaves in `run_dir`, which scripts go on to read."""

import contextlib
import json
import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import cloudpickle
from gepa.gepa_utils import json_default

from gepa_tui import display, keys
from gepa_tui.errors import InputError
from gepa_tui.files import write_text
from gepa_tui.journal.folder import RunFolder

_STATE = "gepa_state.bin"
_POINTER = "gepa-tui-run.txt"


def holds_gepas_run(run_dir: Path) -> bool:
    return (run_dir / _STATE).exists() and not (RunFolder(run_dir).journal.exists() or (run_dir / _POINTER).exists())


def refuse_gepas_run(run_dir: Path) -> None:
    if holds_gepas_run(run_dir):
        raise InputError(
            f"run_dir {run_dir} holds a run of gepa itself, which has no journal to go on from."
            " Use another run_dir, with that run's best candidate as the seed."
        )


class RunLog:
    """gepa's default logger, which neither replaces `sys.stdout` nor lets a model's text drive the terminal."""

    def __init__(self, run_dir: Path | None, prints: bool) -> None:
        self._file, self._prints = run_dir and run_dir / "run_log.txt", prints
        self.is_silent = not (self._file or prints)

    def log(self, message: str) -> None:
        line = display.sanitise(message)
        if self._prints:
            encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
            print(line.encode(encoding, "backslashreplace").decode(encoding))
        if self._file:
            with contextlib.suppress(OSError), self._file.open("a", encoding="utf-8") as file:
                print(line, file=file)


def write_gepas_files(run_dir: Path, state: Any, folder: RunFolder) -> None:
    if folder.path != run_dir.absolute():
        write_text(run_dir / _POINTER, f"{folder.path}\n")
    write_text(run_dir / "candidates.json", json.dumps(state.program_candidates, indent=2))
    # A line for each iteration. With `indent`, this file would double the peak memory of a large run.
    iterations = ",\n".join(json.dumps(entry, default=json_default) for entry in state.full_program_trace)
    write_text(run_dir / "run_log.json", f"[\n{iterations}\n]")
    fields = {name: value for name, value in vars(state).items() if name not in ("_budget_hooks", "ranks")}
    try:
        data = cloudpickle.dumps(fields)
    except (pickle.PicklingError, TypeError) as error:
        warnings.warn(f"{_STATE} is written without the best outputs, which cannot be pickled: {error}", stacklevel=2)
        data = cloudpickle.dumps(fields | {"best_outputs_valset": None})
    (run_dir / _STATE).touch(mode=0o600)
    (run_dir / _STATE).write_bytes(keys.mask_bytes(data))
