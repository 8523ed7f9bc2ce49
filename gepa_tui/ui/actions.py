"""Every action of the run screen, once. Its keys, footer, menus, palette and help are all made from this table."""

from dataclasses import dataclass

from textual.binding import Binding, BindingType

_KEY_NAMES = {"question_mark": "?", "colon": ":", "slash": "/", "full_stop": ".", "exclamation_mark": "!"}
_KEY_NAMES |= {"less_than_sign": "<", "greater_than_sign": ">", "left_curly_bracket": "{", "right_curly_bracket": "}"}
_KEY_NAMES |= {"left_square_bracket": "[", "right_square_bracket": "]", "escape": "esc"}


@dataclass(frozen=True)
class Action:
    name: str
    keys: str
    label: str
    meaning: str

    @property
    def key(self) -> str:
        first = self.keys.split(",")[0]
        return _KEY_NAMES.get(first, first)


CANDIDATE = (
    Action("propose", "n", "propose", "Propose from this candidate next"),
    Action("edit", "e", "edit", "Edit this candidate and submit it"),
    Action("edit_outside", "E", "editor", "Edit this candidate in $EDITOR and submit it"),
    Action("exclude", "X", "exclude", "Exclude this candidate, or take it back"),
    Action("mark", "m", "mark", "Mark this candidate as the base of diffs"),
    Action("write", "w", "write", "Write this candidate to a file"),
    Action("copy", "y", "copy", "Copy the selection, this candidate or this page"),
)
SESSION = (
    Action("fork", "f", "fork", "Fork this session from any turn, with a hint"),
    Action("reset", "r", "reset", "Reset this session: an empty one takes its place"),
    Action("ask", "a", "ask", "Ask this session a question"),
    Action("take_over", "o", "take over", "Take over a fork in the agent's own program"),
    Action("cancel", "x", "cancel", "Cancel this proposal"),
)
RUN = (
    Action("pause", "p", "pause", "Pause or continue the run"),
    Action("step", "s", "step", "Step: go on until one proposal ends"),
    Action("hint", "i", "hint", "Give the reflector a hint, or clear the hints"),
    Action("budget", "B", "budget", "Change the budget"),
    Action("settings", "S", "settings", "Change the strategy, width or reflector"),
    Action("note", "N", "notes", "Edit the reflector's notes (note.md)"),
    Action("carry_on", "c", "carry on", "Carry on a run that has ended"),
    Action("finish", "F", "finish", "Finish now and score the held-out split"),
    Action("stop", "Q", "stop", "Stop the run and stay on this screen"),
    Action("leave", "q,ctrl+c", "quit", "Quit: stop the run, or leave it running"),
)
VIEW = (
    Action("best", "b", "best", "Jump to the best candidate"),
    Action("rejected", "full_stop", "rejected", "Show or hide rejected and unfinished proposals"),
    Action("base", "d", "diff base", "Diff against the parent, the seed or the mark"),
    Action("previous_tab", "left_square_bracket", "tab", "Previous tab, or axis of the chart"),
    Action("next_tab", "right_square_bracket", "tab", "Next tab, or axis of the chart"),
    Action("search", "slash", "search", "Filter a list, or search a text"),
    Action("zoom", "z", "zoom", "Zoom this pane"),
    Action("back", "escape", "back", "Back: end the search, the zoom or the replay"),
    Action("warnings", "exclamation_mark", "warnings", "Read the warnings and the answers to steering"),
    Action("theme", "T", "theme", "Switch between light and dark"),
    Action("commands", "colon", "commands", "Find a command by name"),
    Action("help", "question_mark", "help", "List the keys"),
)
REPLAY = (
    Action("replay", "R", "replay", "Replay the run from its start, or end the replay"),
    Action("earlier", "less_than_sign", "earlier", "Replay: one step earlier"),
    Action("later", "greater_than_sign", "later", "Replay: one step later"),
    Action("much_earlier", "left_curly_bracket", "rewind", "Replay: a twentieth of the run earlier"),
    Action("much_later", "right_curly_bracket", "skip", "Replay: a twentieth of the run later"),
    Action("play", "space", "play", "Replay: play or hold"),
)
GROUPS = {"Candidates": CANDIDATE, "Sessions": SESSION, "The run": RUN, "View": VIEW, "Replay": REPLAY}
ACTIONS = {action.name: action for group in GROUPS.values() for action in group}

MOVES = (
    ("j k ↓ ↑", "Move or scroll; also page up and page down"),
    ("h l ← →", "Fold and unfold a tree; move in the grid and chart"),
    ("g G", "First and last; G follows a stream again"),
    ("1-9 tab", "Go to a pane"),
    ("enter", "Open what the cursor is on"),
    ("n N", "Next and previous match, while searching a text"),
    ("mouse", "Click keys, tabs and rows; right-click a row for its actions; drag to select text"),
)


def bindings() -> list[BindingType]:
    return [Binding(action.keys, f"do('{action.name}')", action.label) for action in ACTIONS.values()]
