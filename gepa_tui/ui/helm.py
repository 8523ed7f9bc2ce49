"""Sends commands to the engine, tells the user of each answer, and starts a worker again when asked to."""

import asyncio
from typing import Any

from textual.app import App

from gepa_tui.errors import InputError
from gepa_tui.journal import launcher
from gepa_tui.journal.commands import Command, Configure
from gepa_tui.journal.events import CommandAnswered, Settings
from gepa_tui.journal.settings import changed
from gepa_tui.ui.feed import Feed
from gepa_tui.ui.screens.dialogs import Field, Form, Values
from gepa_tui.ui.widgets.footer import Footer

LIMIT_LABELS = {"metric_calls": "Metric calls", "usd": "Dollars", "minutes": "Minutes", "proposals": "Proposals"}


def setting_text(settings: Settings, name: str) -> str:
    value = getattr(settings, name)
    return "" if value is None else str(value).removesuffix(".0")


def changes_in(values: Values, settings: Settings) -> Values:
    changes = {name: text for name, text in values.items() if text != setting_text(settings, name)}
    changed(settings, changes)
    return changes


def limit_fields(settings: Settings, more: bool = False) -> list[Field]:
    """The limits that are set come first. With `more`, each offers half as much again."""
    fields = []
    for name, label in sorted(LIMIT_LABELS.items(), key=lambda limit: getattr(settings, limit[0]) is None):
        limit, text = getattr(settings, name), setting_text(settings, name)
        if more and limit:
            label, text = f"{label} ({text})", f"+{-(-limit // 2) if isinstance(limit, int) else limit / 2}"
        fields.append(Field(name, label, text, "no limit"))
    return fields


class Helm:
    def __init__(self, app: App[Any], feed: Feed, footer: Footer) -> None:
        self._app, self._feed, self._footer = app, feed, footer
        self._awaited: dict[int, asyncio.Future[CommandAnswered | None]] = {}

    @property
    def is_running(self) -> bool:
        return self._feed.live.status in ("running", "paused")

    @property
    def is_waiting(self) -> bool:
        return bool(self._awaited)

    async def send(self, command: Command, doing: str) -> CommandAnswered | None:
        """None if the user would not carry on a run that has ended, or if no worker was there to answer."""
        if self.is_running:
            number = self._feed.reader.submit(command)
        elif (queued := await self.carry_on(command, doing)) is not None:
            number = queued
        else:
            return None
        self._footer.tell(f"{doing}…", "muted")
        return await self._await(number)

    def _await(self, number: int) -> asyncio.Future[CommandAnswered | None]:
        return self._awaited.setdefault(number, asyncio.get_running_loop().create_future())

    def deliver(self) -> None:
        view = self._feed.live
        for number, future in list(self._awaited.items()):
            if answer := view.answers.get(number):
                self._footer.tell(answer.message, "good" if answer.accepted else "bad")
            elif not view.worker_is_live:
                self._footer.tell(f"{view.refusal or 'The run ended first.'} Your request waits for a resume.", "bad")
            else:
                continue
            del self._awaited[number]
            if not future.done():
                future.set_result(answer)

    async def carry_on(self, command: Command | None = None, doing: str = "") -> int | None:
        """Ask, then start the worker with `command` queued for it. Returns the command's number."""
        feed, view = self._feed, self._feed.live
        launch = launcher.read_launch(feed.folder)
        what = "the demo" if launch.target == "demo" else f"the code of {' '.join([launch.target, *launch.arguments])}"
        what += "".join(f" --set {override}" for override in launch.overrides)
        text = f"The run has {view.status}. {doing and f'{doing} needs a worker. '}Carrying on runs {what}."
        fields = limit_fields(view.settings, more=view.status == "finished") if view.started else []
        form = Form("Carry on?", text, fields, "carry on", lambda values: changes_in(values, view.settings))
        if (values := await self._app.push_screen_wait(form)) is None:
            return None
        if feed.folder.is_live():
            raise InputError("The run's last worker is still going. Try again once it has ended.")
        if changes := changes_in(values, view.settings):
            self._await(feed.reader.submit(Configure(changes)))
        number = feed.reader.submit(command) if command else None
        launcher.resume(feed.folder, attended=True)
        feed.poll()
        self._footer.tell("Starting the worker.")
        return number
