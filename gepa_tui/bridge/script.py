"""`gepa-tui run script.py`: the script runs as it is, and gepa's entry points lead to our engine."""

import atexit
import contextlib
import gc
import io
import runpy
import shlex
import sys
import threading
import traceback
from pathlib import Path
from types import TracebackType

import gepa.api
import gepa.optimize_anything

from gepa_tui import keys
from gepa_tui.bridge import api, venue
from gepa_tui.bridge.literals import keys_in
from gepa_tui.bridge.script_host import ScriptHost
from gepa_tui.errors import InputError, RunFailed
from gepa_tui.journal.events import ScriptExited
from gepa_tui.journal.folder import Lock, RunFolder
from gepa_tui.journal.records import Launch


def run_script(launch: Launch, folder: RunFolder, lock: Lock, attended: bool) -> int:
    """Changes this process for good, so only the worker calls it. Raises where the script never began a search."""
    script = Path(launch.target)
    try:
        keys.remember(*keys_in(script.read_bytes(), launch.arguments))
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{script.name} cannot be run: {error}") from error
    host = venue.host = ScriptHost(launch, folder, lock, attended)
    vars(gepa)["optimize"] = vars(gepa.api)["optimize"] = api.optimize
    vars(gepa.optimize_anything)["optimize_anything"] = api.optimize_anything
    sys.argv = [str(script), *launch.arguments]
    sys.path.insert(0, str(script.resolve().parent))
    with host.obeying_stops():
        code, cause = _execute(script)
        _finish_as_python_would()
    if not host.has_begun:
        raise InputError(cause or _no_search(script))
    code = 0 if host.was_stopped and code == 130 else code
    if code and cause:
        print(cause, file=sys.stderr)
    host.record(ScriptExited(code))
    return code


def _execute(script: Path) -> tuple[int, str]:
    """The exit code, and why it is not 0."""
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return ending.code or 0, f"{script.name} exited with code {ending.code}." if ending.code else ""
        return 1, str(ending.code)
    except KeyboardInterrupt:
        return 130, f"{script.name} was interrupted."
    except (InputError, RunFailed) as error:
        return 2 if isinstance(error, InputError) else 1, str(error)
    except Exception as error:
        traceback.print_exception(type(error), error, _from_the_script(error, script))
        advice = _import_advice(script) if isinstance(error, ImportError) else ""
        return 1, f"{script.name} raised {type(error).__name__}: {str(error).rstrip('.')}.{advice}"
    return 0, ""


def _from_the_script(error: Exception, script: Path) -> TracebackType | None:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename != str(script):
        frames = frames.tb_next
    return frames


def _no_search(script: Path) -> str:
    return (
        f"{script.name} ended without calling gepa.optimize, optimize_anything or dspy.GEPA."
        f" To improve the file itself: gepa-tui init {shlex.quote(script.name)} --command COMMAND"
    )


def _import_advice(script: Path) -> str:
    command = f"gepa-tui run {shlex.quote(script.name)}"
    return (
        f" The script runs in gepa-tui's own Python, {sys.executable}. Install gepa-tui in the script's environment"
        f" with that environment's pip, and run `{command}` from there."
    )


def _finish_as_python_would() -> None:
    """The worker leaves by `os._exit`, which waits for no thread, runs no exit handler and flushes no file."""
    with contextlib.suppress(KeyboardInterrupt):
        vars(threading)["_shutdown"]()
        atexit._run_exitfuncs()
    for file in [each for each in gc.get_objects() if issubclass(type(each), io.TextIOWrapper | io.BufferedWriter)]:
        with contextlib.suppress(OSError, ValueError):
            file.flush()
