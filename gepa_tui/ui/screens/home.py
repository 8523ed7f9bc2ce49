"""Home: this folder's runs and task files, the demo, and the way to a new run."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from gepa_tui import display
from gepa_tui.errors import InputError
from gepa_tui.journal import launcher
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.records import Launch
from gepa_tui.ui import catalogue, wording
from gepa_tui.ui.catalogue import Catalogue, RunCard
from gepa_tui.ui.screens.dialogs import Choice, Reader
from gepa_tui.ui.text import BLANK, Line, Paragraph, block, fit, labelled, say, spread
from gepa_tui.ui.widgets.document import Document
from gepa_tui.ui.widgets.footer import Footer, Hint, SearchBox
from gepa_tui.ui.widgets.lines import Lines
from gepa_tui.ui.widgets.rows import RowList

_STARTS = {
    "demo": (
        "Try the demo",
        "needs no key and no network",
        "A real optimisation of a support-ticket router's rulebook, paced for watching. Its reflector is a small"
        " heuristic, not a language model. Fork a session with f, reset one with r, and give a hint with i.",
    ),
    "new": (
        "New run",
        "from your prompt and data, or code and a command",
        "A form that previews your data, offers the agents and models on this machine, shows what the budget"
        " buys, and saves a task file that you can edit and run again.",
    ),
}
_KEYS = {
    "j k": "Move",
    "enter": "Open this run, or start this task",
    "c": "Carry on a run that has ended",
    "D": "Delete this run",
    "d": "Start the demo",
    "n": "Set up a new run",
    "/": "Filter",
    "T": "Switch between light and dark",
    "q": "Quit. Runs go on without the screen",
}
_FIGURES = 51


class Entry(NamedTuple):
    kind: str
    """demo, new, task or run."""
    path: Path = Path()


def _age(then: float) -> str:
    minutes = max(0, int(time.time() - then) // 60)
    return f"{minutes // 1440}d" if minutes >= 2880 else f"{minutes // 60}h" if minutes >= 60 else f"{minutes}m"


class _Masthead(Lines):
    def draw(self, width: int, height: int) -> list[Line]:
        name = [
            (" gepa-tui ", "key badge"),
            ("  Optimise prompts and code by reflection: watch it, steer it.", "muted"),
        ]
        return [spread(name, [(display.one_line(Path.cwd().name, 24) + "/", "")] * (width >= 100), width)]


class _Starts(RowList[Entry]):
    header_rows = 0
    resting_cursor = ""

    def row(self, key: Entry, width: int) -> Line:
        if key.kind == "task":
            return [
                ("   ", ""),
                (f"Run {key.path.name}".ljust(24) + " ", "bold"),
                ("a task file in this folder", "muted"),
            ]
        title, remark, _ = _STARTS[key.kind]
        return [(f"{key.kind[0]}  ", "key"), (title.ljust(25), "bold"), (remark, "muted")]


class _Runs(RowList[Entry]):
    resting_cursor = ""

    def __init__(self) -> None:
        super().__init__("runs", "pane")
        self.cards: dict[Path, RunCard] = {}

    def when_empty(self) -> str:
        return "No runs in this folder yet. Press d for the demo, or n for your own."

    def header(self, width: int) -> Line:
        return spread(
            [("run", "muted")],
            [(f"{'status':<11}{'best':>7}{'change':>8}{'calls':>9}{'cost':>10}{'age':>6}", "muted")],
            width,
        )

    def row(self, key: Entry, width: int) -> Line:
        card = self.cards.get(key.path) or RunCard("…", [])
        return [
            *fit([(key.path.name + " ", "")], width - _FIGURES),
            (f"{card.status:<11}", wording.STATUS_STYLES.get(card.status, "muted")),
            (f"{card.best:>7}", "bold"),
            (f"{card.gain[0]:>8}", card.gain[1]),
            (f"{card.calls:>9}{card.cost:>10}{_age(card.updated_at) if card.updated_at else '':>6}", "muted"),
        ]


class HomeScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(key, f"do('{name}')")
            for key, name in {"d": "demo", "n": "new", "c": "resume", "slash": "search"}.items()
        ),
        Binding("D,delete", "do('delete')"),
        Binding("question_mark", "do('help')"),
        Binding("q,ctrl+c", "app.quit"),
        Binding("T", "app.switch_theme"),
        Binding("colon", "app.command_palette"),
        Binding("escape", "do('back')"),
        Binding("j,down", "cross(1)", priority=True),
        Binding("k,up", "cross(-1)", priority=True),
    ]

    def __init__(self, show_run: Callable[[RunFolder, bool], None]) -> None:
        super().__init__(id="home")
        self._show_run = show_run
        self._catalogue = Catalogue()
        self._tasks: dict[Path, str] = {}
        self._is_reading = False
        self.starts, self.runs, self.about = _Starts("starts", "pane"), _Runs(), Document("about", "pane")
        self.footer = Footer(self._hints)

    def compose(self) -> ComposeResult:
        yield from (_Masthead("masthead"), self.starts, self.runs, self.about, self.footer)

    def on_mount(self) -> None:
        self._list()
        self.set_focus(self.runs if self.runs.keys else self.starts)
        self.set_interval(2, self.on_screen_resume)
        self.app.theme_changed_signal.subscribe(self, lambda _: self._sync())

    def on_screen_resume(self) -> None:
        if self.is_active and not self._is_reading:
            self._is_reading = True
            self.run_worker(self._read())

    def _list(self) -> None:
        self._tasks = catalogue.task_files()
        self.starts.set_keys([Entry("demo"), Entry("new"), *(Entry("task", path) for path in self._tasks)])
        self.starts.styles.height = min(6, len(self.starts.keys)) + 2
        known = {entry.path for entry in self.runs.all_keys}
        found = [folder.path for folder in RunFolder.all()]
        # A live run's journal is for ever the newest, so rows keep the order in which they were first seen.
        kept = [entry for entry in self.runs.all_keys if entry.path in found]
        self.runs.set_keys([Entry("run", path) for path in found if path not in known] + kept)

    async def _read(self) -> None:
        self._list()
        self._sync()
        for entry in self.runs.all_keys:
            card = await asyncio.to_thread(self._catalogue.card, RunFolder(entry.path))
            if card != self.runs.cards.get(entry.path):
                self.runs.cards[entry.path] = card
                self._sync()
        self._is_reading = False

    @property
    def _entry(self) -> Entry:
        has_run = self.runs.keys and not self.starts.has_focus
        return (self.runs.cursor if has_run else self.starts.cursor) or Entry("demo")

    def _about(self, entry: Entry) -> list[Paragraph]:
        if entry.kind == "run":
            card = self.runs.cards.get(entry.path)
            return [say(line) for line in card.summary] if card else [say("Reading…", "muted")]
        return block(self._tasks[entry.path], "muted") if entry.kind == "task" else [say(_STARTS[entry.kind][2])]

    def _sync(self) -> None:
        entry, query = self._entry, self.runs.query_text
        self.starts.entitle([("Start", "title")])
        legend = [(self.runs.search_legend(), "warn @back")] * bool(query)
        self.runs.entitle([("Runs", "title"), (f" ({len(self.runs.all_keys)})", "muted")], legend)
        self.about.entitle([(entry.path.name or _STARTS[entry.kind][0], "title")])
        self.about.show(entry, self._about(entry))
        for widget in (self.starts, self.runs, self.footer):
            widget.redraw()

    def on_moved(self) -> None:
        self._sync()

    def on_descendant_focus(self) -> None:
        self._sync()

    def _hints(self) -> tuple[list[Hint], list[Hint]]:
        on_run = [("enter", "open", "open"), ("c", "carry on", "resume"), ("D", "delete", "delete")]
        left = on_run if self._entry.kind == "run" else [("enter", "start", "open")]
        always = [("d", "demo", "demo"), ("n", "new run", "new"), ("/", "filter", "search")]
        return left + always, [("?", "help", "help"), ("q", "quit", "quit")]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """The cursor crosses between the two lists only from their facing ends."""
        if action != "cross":
            return True
        here, end = (self.starts, -1) if parameters == (1,) else (self.runs, 0)
        return here.has_focus and (not here.keys or here.cursor == here.keys[end])

    def action_cross(self, direction: int) -> None:
        self.set_focus(self.runs if direction > 0 and self.runs.keys else self.starts)

    def action_do(self, action: str) -> None:
        self.footer.hush()
        self.run_worker(self.footer.reporting(self._do(self._entry.kind if action in ("open", "menu") else action)))

    async def _do(self, action: str) -> None:
        match action:
            case "demo":
                self._start("demo")
            case "new":
                from gepa_tui.ui.screens.new_run import NewRun  # It brings pydantic and the table readers.

                if saved := await self.app.push_screen_wait(NewRun()):
                    await self._start_task(saved)
            case "task":
                await self._start_task(self._entry.path)
            case "run" | "resume":
                self._show_run(self._folder(), action == "resume")
            case "delete":
                await self._delete(self._folder())
            case "search":
                await SearchBox(self.runs).open(self.footer)
            case "back":
                self.runs.search("")
            case "help":
                page = [BLANK, *(labelled(key, (meaning, "")) for key, meaning in _KEYS.items())]
                self.app.push_screen(Reader("Keys", lambda: page))
            case "quit":
                self.app.exit()

    def _folder(self) -> RunFolder:
        if self._entry.kind != "run":
            raise InputError("Put the cursor on a run first.")
        return RunFolder(self._entry.path)

    def _start(self, target: str) -> None:
        try:
            folder = launcher.start(Launch(target, str(Path.cwd())), attended=True)
        except OSError as error:
            raise InputError(f"Could not start a run here: {error}") from error
        self._show_run(folder, False)

    async def _start_task(self, path: Path) -> None:
        from gepa_tui.task.forecast import forecast_from_list_prices
        from gepa_tui.task.spec import read_task

        self.footer.tell(f"Reading {path.name}", "muted")
        buys = await asyncio.to_thread(lambda: forecast_from_list_prices(read_task(path, [], None)))
        self.footer.hush()
        text = f"This runs the task's evaluator and calls its models.\nIts budget buys {buys}."
        if (
            await self.app.push_screen_wait(Choice(f"Start {path.name}?", {"y": "Start it", "n": "Not now"}, text))
            == "y"
        ):
            self._start(str(path.absolute()))

    async def _delete(self, folder: RunFolder) -> None:
        if folder.is_live():
            raise InputError(f"{folder.path.name} is still going. Open it and stop it first.")
        text = "Its candidates, sessions and log are deleted for good."
        choice = Choice(f"Delete {folder.path.name}?", {"n": "Keep it", "y": "Delete it"}, text)
        if await self.app.push_screen_wait(choice) == "y":
            catalogue.delete(folder)
            self._list()
            self._sync()
            self.footer.tell(f"Deleted {folder.path.name}.")
