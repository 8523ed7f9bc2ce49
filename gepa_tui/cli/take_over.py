"""Opens a throw-away fork of a session in its agent's own program."""

from gepa_tui.errors import InputError
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.transcripts import load_turn
from gepa_tui.journal.view import RunView
from harnesses import create_harness
from harnesses.errors import SessionError

_AGENTS = ("claude_code", "opencode")


def take_over(journal: JournalReader, view: RunView, session: str, turn: int | None) -> None:
    if session not in view.sessions:
        raise InputError(f"There is no session {session!r}.")
    opened = view.sessions[session].opened
    if opened.harness not in _AGENTS:
        raise InputError(
            f"{session} is not a coding agent's session, so it has no program to open. Ask it a question instead."
        )
    model = next((each.model for each in view.reflectors if each.label == opened.reflector), None)
    harness = create_harness(opened.harness, model)
    try:
        harness.open(journal.folder.workspace, journal.folder.agents)
        harness.take_over([load_turn(journal, view, each) for each in view.history(session)[:turn]])
    except SessionError as error:
        raise InputError(str(error)) from error
    finally:
        harness.close()
