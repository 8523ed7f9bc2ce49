"""The worker process. `journal.launcher` starts it, and gives it the launch on standard input."""

import contextlib
import os
import signal
import sys
import traceback

import msgspec

from gepa_tui.errors import InputError, RunFailed
from gepa_tui.journal import launcher, log
from gepa_tui.journal.events import WorkerRefused
from gepa_tui.journal.folder import Lock, RunFolder
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.records import Launch
from gepa_tui.journal.writer import JournalWriter


def _run(launch: Launch, folder: RunFolder, lock: Lock, attended: bool) -> int:
    with contextlib.suppress(FileNotFoundError):
        os.chdir(launch.cwd)
    if launch.target.endswith(".py"):
        from gepa_tui.bridge.script import run_script

        return run_script(launch, folder, lock, attended)
    from gepa_tui.engine.entry import run_problem
    from gepa_tui.task.loading import load_problem

    with JournalReader(folder) as journal:
        started = journal.view().started
    problem = load_problem(launch, paced=attended, started=started)
    run_problem(problem, folder, attended=attended, lock=lock, on_accepted=lambda: launcher.save(folder, launch))
    return 0


def _report_if_never_started(folder: RunFolder, reason: str) -> None:
    with JournalWriter(folder) as journal:
        if journal.view().launching:
            journal.append(WorkerRefused(reason))
            journal.commit()


def main() -> None:
    folder, lock, attended = RunFolder(sys.argv[1]), Lock(int(sys.argv[2])), sys.argv[3] == "attended"
    launch = msgspec.json.decode(sys.stdin.buffer.read(), type=Launch)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    code = 1
    with log.capturing(folder):
        try:
            code = _run(launch, folder, lock, attended)
        except InputError as error:
            _report_if_never_started(folder, str(error))
        except RunFailed as error:
            print(error)  # The journal says so too, unless that is what failed.
        except KeyboardInterrupt:
            _report_if_never_started(folder, "Interrupted before the run began.")
        except BaseException as error:
            traceback.print_exc()
            _report_if_never_started(folder, f"{type(error).__name__}: {error} (the traceback is in {folder.log})")
    # An evaluator's own threads must not keep the run locked.
    os._exit(code)


if __name__ == "__main__":
    main()
