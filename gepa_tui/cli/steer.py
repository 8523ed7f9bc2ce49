"""`gepa-tui steer`: words to commands. The engine carries them out, as it does for the screen."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gepa_tui import display
from gepa_tui.cli.running import RunName
from gepa_tui.errors import InputError, RunFailed, unknown

if TYPE_CHECKING:
    from gepa_tui.journal.commands import Command
    from gepa_tui.journal.reader import JournalReader
    from gepa_tui.journal.view import RunView

USAGE = {
    "pause": "",
    "continue": "",
    "step": "",
    "stop": "",
    "finish": "",
    "fork": "SESSION [--turn N] [--hint TEXT]",
    "reset": "SESSION [--no-notes] [--hint TEXT]",
    "ask": "SESSION QUESTION [--turn N]",
    "take-over": "SESSION [--turn N]",
    "hint": "TEXT [--always]",
    "note": "FILE",
    "edit": "CANDIDATE FILE [--component NAME]",
    "exclude": "CANDIDATE [--undo]",
    "propose": "CANDIDATE [--hint TEXT]",
    "cancel": "PROPOSAL",
    "budget": "metric_calls|usd|minutes|proposals=VALUE ...",
    "set": "session_strategy|schedule|sampling|selection|width|reflector=VALUE ...",
}
ACTIONS_HELP = "\b\nActions:\n" + "\n".join(f"  {action} {usage}" for action, usage in USAGE.items())


@dataclass(frozen=True)
class _Options:
    hint: str
    turn: int | None
    no_notes: bool
    always: bool
    undo: bool
    component: str | None


def steer(
    run: RunName,
    action: str,
    words: Annotated[list[str] | None, typer.Argument(metavar="...")] = None,
    hint: Annotated[str, typer.Option(help="Guidance for the proposal that this makes.")] = "",
    turn: Annotated[int | None, typer.Option(help="Keep the history up to this turn.")] = None,
    no_notes: Annotated[bool, typer.Option("--no-notes", help="Leave note.md out of the new session.")] = False,
    always: Annotated[bool, typer.Option("--always", help="Give the hint to every later reflection.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Let an excluded candidate back in.")] = False,
    component: Annotated[str | None, typer.Option(help="Which component the file replaces.")] = None,
) -> None:
    """Steer a run: fork, reset, hint, pause, set limits and more."""
    from gepa_tui.journal.folder import RunFolder
    from gepa_tui.journal.reader import JournalReader

    words, options = words or [], _Options(hint, turn, no_notes, always, undo, component)
    _check_usage(action, words, options)
    with JournalReader(RunFolder.find(run)) as journal:
        view = journal.view()
        if action == "take-over":
            from gepa_tui.cli.take_over import take_over

            return take_over(journal, view, _session(words[0]), turn)
        command = _command(action, words, options, view)
        # A script may go on after its search has ended, and can still be stopped.
        if view.status not in ("running", "paused") and not (action == "stop" and view.worker_is_live):
            return _leave_for_resume(journal, view, action, command)
        _send(journal, view, action, command)
    return None


def _check_usage(action: str, words: list[str], options: _Options) -> None:
    if action not in USAGE:
        raise unknown("action", action, USAGE)
    usage = USAGE[action]
    given = [
        f"--{name.replace('_', '-')}"
        for name, value in vars(options).items()
        if value not in ("", None) and value is not False
    ]
    fits = (
        all("=" in word for word in words) and words
        if "..." in usage
        else len(words) == len(usage.split("[")[0].split())
    )
    if not fits or any(option not in usage for option in given):
        raise InputError(f"Usage: gepa-tui steer RUN {action} {usage}".rstrip())


def _number(word: str, letter: str) -> int:
    if not word.removeprefix(letter).isdecimal():
        raise InputError(f"Expected an id such as {letter}3; got {word!r}.")
    return int(word.removeprefix(letter))


def _session(word: str) -> str:
    return f"s{_number(word, 's')}"


def _read(file: str) -> str:
    try:
        return sys.stdin.read() if file == "-" else Path(file).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {file} as UTF-8 text: {error}") from error


def _command(action: str, words: list[str], options: _Options, view: "RunView") -> "Command":
    from gepa_tui.journal import commands as c

    def component() -> str:
        names = list(view.started.seed) if view.started else []
        if options.component is None and len(names) != 1:
            raise InputError(f"Say which component the file replaces: --component {'|'.join(names)}")
        return options.component or names[0]

    def configure() -> c.Configure:
        pairs = (word.partition("=") for word in words)
        return c.Configure({name.rpartition(".")[2].replace("-", "_"): value for name, _, value in pairs})

    makers: dict[str, Callable[[], Command]] = {
        "pause": c.Pause,
        "continue": c.Continue,
        "step": c.Step,
        "stop": c.Stop,
        "finish": c.Finish,
        "fork": lambda: c.Fork(_session(words[0]), options.turn, options.hint),
        "reset": lambda: c.Reset(_session(words[0]), not options.no_notes, options.hint),
        "ask": lambda: c.Ask(_session(words[0]), words[1], options.turn),
        "hint": lambda: c.Hint(words[0], options.always),
        "note": lambda: c.SetNote(_read(words[0])),
        "edit": lambda: c.Edit(_number(words[0], "c"), {component(): _read(words[1])}),
        "exclude": lambda: c.Exclude(_number(words[0], "c"), options.undo),
        "propose": lambda: c.Propose(_number(words[0], "c"), options.hint),
        "cancel": lambda: c.Cancel(_number(words[0], "p")),
        "budget": configure,
        "set": configure,
    }
    return makers[action]()


def _leave_for_resume(journal: "JournalReader", view: "RunView", action: str, command: "Command") -> None:
    """Starting the worker would run the task's code and spend money, which only `resume` does."""
    from gepa_tui.journal.commands import Configure
    from gepa_tui.journal.settings import changed

    resume = f"gepa-tui resume {journal.folder.path}"
    if action in ("continue", "stop"):
        raise InputError(f"The run is {view.status}. To go on: {resume}")
    if (session := getattr(command, "session", None)) and session not in view.sessions:
        raise InputError(f"There is no session {session!r}.")
    if getattr(command, "candidate", -1) >= len(view.candidates):
        raise InputError(f"There is no such candidate: the run has {len(view.candidates)}, from c0.")
    if isinstance(command, Configure):
        changed(view.settings, command.changes)
    journal.submit(command)
    more = " --set budget.metric_calls=N" if view.status == "finished" and action != "budget" else ""
    print(f"The run is {view.status}, so this is queued. It takes effect with: {resume}{more}")


def _send(journal: "JournalReader", view: "RunView", action: str, command: "Command") -> None:
    def wait_for(condition: Callable[[], object]) -> None:
        while not condition():
            if not view.worker_is_live:
                raise RunFailed("The run ended before it answered. This will take effect if it is resumed.")
            time.sleep(0.02)
            journal.refresh(view)

    number = journal.submit(command)
    wait_for(lambda: number in view.answers or (action == "stop" and view.ended and not view.launching))
    answer = view.answers.get(number)
    if answer and not answer.accepted:
        raise InputError(answer.message)
    print(display.sanitise(answer.message if answer else "The run has ended."))
    if action == "stop":
        # So that a `resume` straight after this finds the run free. A script may go on after its run, though.
        deadline = time.monotonic() + 10
        wait_for(lambda: not view.worker_is_live or time.monotonic() > deadline)
    if action == "ask" and answer and answer.session:
        entry = view.sessions[answer.session]
        wait_for(lambda: entry.own_turns or entry.dropped)
        if entry.dropped:
            raise RunFailed(entry.dropped)
        print(display.sanitise(journal.turn(entry.own_turns[0]).reply))
