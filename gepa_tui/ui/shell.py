"""The Textual application: its themes, its command palette and its first screen."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from gepa_tui.errors import InputError
from gepa_tui.journal.folder import RunFolder
from gepa_tui.ui import ink
from gepa_tui.ui.actions import ACTIONS
from gepa_tui.ui.feed import Feed
from gepa_tui.ui.screens.run import RunScreen


class GepaApp(App[None]):
    CSS_PATH = "app.tcss"
    TITLE = "gepa-tui"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+z", "suspend_process")]

    def __init__(self, folder: RunFolder | None = None) -> None:
        """With no folder it starts at home."""
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.feed = Feed(folder) if folder else None
        """Of the run that was opened last."""
        self.failure: InputError | None = None
        for theme in (ink.DARK, ink.LIGHT, ink.COLOURLESS):
            self.register_theme(theme)
        preferred = ink.COLOURLESS.name if self.no_color else ink.preferred_theme()
        self.theme = preferred if preferred in self.available_themes else ink.DARK.name
        self.animation_level = "none"

    def on_mount(self) -> None:
        if self.feed:
            self.push_screen(RunScreen(self.feed), lambda _: self.exit())
        else:
            from gepa_tui.ui.screens.home import HomeScreen

            self.push_screen(HomeScreen(self.show_run))

    def show_run(self, folder: RunFolder, resume: bool = False) -> None:
        feed = self.feed = Feed(folder)
        self.push_screen(RunScreen(feed, resume), lambda _: feed.stop_watching())

    def on_unmount(self) -> None:
        if self.feed:
            self.feed.stop_watching()

    def _handle_exception(self, error: Exception) -> None:
        """Records are read as they are drawn, so a damaged journal can surface anywhere. It needs no traceback."""
        if isinstance(error, InputError):
            self.failure = error
            self.exit()
        else:
            super()._handle_exception(error)

    def action_switch_theme(self) -> None:
        if not self.no_color:
            self.theme = (ink.LIGHT if self.current_theme.dark else ink.DARK).name
            ink.remember_theme(self.theme)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if isinstance(screen, RunScreen):
            for action in ACTIONS.values():
                yield SystemCommand(f"{action.meaning}  ({action.key})", "", partial(screen.action_do, action.name))
        else:
            yield SystemCommand(ACTIONS["theme"].meaning, "", self.action_switch_theme)
            yield SystemCommand("Quit. Runs go on without the screen", "", self.exit)
