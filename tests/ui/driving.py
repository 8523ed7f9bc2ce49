"""Drives the app as a user would, and reads what it shows."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from gepa_tui.ui.screens.dialogs import Dialog
from gepa_tui.ui.screens.run import RunScreen
from gepa_tui.ui.shell import GepaApp

WIDE, NARROW = (120, 36), (80, 24)


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def run(self):
        return next(screen for screen in self.app.screen_stack if isinstance(screen, RunScreen))

    @property
    def view(self):
        return self.run.feed.live

    @property
    def rows(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.rows)

    async def until(self, condition):
        deadline = time.monotonic() + 60
        while not (value := condition()):
            assert time.monotonic() < deadline and self.app.is_running, f"Gave up waiting. The screen:\n{self.text}"
            await asyncio.sleep(0.02)
        return value

    async def sees(self, *texts):
        await self.until(lambda: all(map(self.text.replace("\xa0", " ").__contains__, texts)))

    async def press(self, *keys):
        """Pilot's own `press` waits for the whole process to be idle, which it never is with an engine in it."""
        for key in keys:
            event = events.Key(_character_to_key(key), key) if len(key) == 1 else events.Key(key, None)
            event.set_sender(self.app)
            self.app.post_message(event)
            await self.settle()

    async def settle(self):
        for _ in range(4):
            await self.pilot.pause(0)

    async def opens(self, key):
        await self.press(key)
        await self.in_dialog()

    async def in_dialog(self):
        await self.until(lambda: isinstance(self.app.screen, Dialog) and self.app.focused and "esc c" in self.text)

    async def type(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    async def fill(self, key, text="", *keys):
        """Open a form, type into its first field, and submit it."""
        await self.opens(key)
        if text:
            await self.type(text)
        await self.press(*keys, "enter")

    async def find(self, text):
        await self.sees(text)
        return next((row.index(text), y) for y, row in enumerate(self.rows) if text in row)

    async def click(self, text, **options):
        await self.pilot.click(offset=await self.find(text), **options)


@asynccontextmanager
async def using(folder=None, size=WIDE):
    async with GepaApp(folder).run_test(size=size) as pilot:
        user = User(pilot)
        await user.sees("q quit")
        await user.settle()
        yield user
