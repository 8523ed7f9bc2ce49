"""Regenerates the pictures in this folder from real runs of the demo: just screenshots

It needs the DejaVu Sans Mono font.
"""

import asyncio
import os
import re
import shutil
import tempfile
from importlib import resources
from pathlib import Path

import resvg_py

from gepa_tui.journal import launcher
from gepa_tui.journal.commands import Pause, Stop
from gepa_tui.journal.folder import RUNS, RunFolder
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.records import Launch
from tests.rig import bare_environment, wait_until
from tests.ui.driving import NARROW, WIDE, using

HERE = Path(__file__).parent.absolute()
FONT = "DejaVu Sans Mono"


async def take(user, name):
    await user.settle()
    svg = user.app.export_screenshot(title="gepa-tui", simplify=True)
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL).replace("Fira Code", FONT).replace("arial", FONT)
    # At this size the font's cells are as wide as the export's, so borders join.
    svg = svg.replace("font-size: 20px", "font-size: 20.26px")
    (HERE / f"{name}.png").write_bytes(bytes(resvg_py.svg_to_bytes(svg_string=svg, shape_rendering="crisp_edges")))
    print(f"{name}.png")


async def is_streaming(user):
    """Until most reflections have written enough to fill their panes."""
    live = user.run.live

    def is_full():
        writing = [pane for pane in live.panes if pane.display and pane.proposal and live.feed.writing(pane.proposal)]
        return sum(pane.row_count() > 6 for pane in writing) >= 2 and all(pane.row_count() > 3 for pane in live.shown)

    await user.until(is_full)
    user.run.footer.hush()


async def grown_to(user, candidates):
    for count in range(1, candidates + 1):
        await user.until(lambda count=count: len(user.view.candidates) >= count)


async def watch(folder):
    async with using(folder) as user:
        await grown_to(user, 4)
        await user.press("b", "2")
        await user.opens("f")
        await user.type("Prefer two-word rules")
        await take(user, "fork")
        await user.press("enter", "1")
        await grown_to(user, 6)
        await user.press("b", "r")
        await user.in_dialog()
        await user.press("enter")
        await grown_to(user, 7)
        await user.press("b")
        await is_streaming(user)
        await take(user, "run")
        await user.press("2")
        await take(user, "sessions")
        await user.press("1", "T")
        await is_streaming(user)
        await take(user, "light")
        await user.press("T")
    for name, size in {"small": NARROW, "monitor": (200, 52)}.items():
        async with using(folder, size) as user:
            await user.until(lambda: any(map(user.run.feed.writing, user.view.open_proposals.values())))
            await asyncio.sleep(1.5)
            await take(user, name)


def start_other_runs():
    """So that home has a run in each of the usual states."""
    others = [
        ("demo-rounds", "search.schedule=rounds", Stop()),
        ("demo-no-sessions", "search.session_strategy=none", Pause()),
        ("demo-wide", "search.width=6", None),
    ]
    for name, setting, command in others:
        folder = launcher.start(Launch("demo", str(Path.cwd()), [setting]), RUNS / name, attended=True)
        with JournalReader(folder) as journal:
            wait_until(lambda: (best := journal.view().best) and best.index)
            if command:
                journal.submit(command)


async def review(folder):
    async with using(folder) as user:
        if folder.is_live():
            await user.opens("F")
            await user.press("y")
        await user.sees("FINISHED")
        user.run.footer.hush()
        await user.press("b", "4", *"[[[[", *"lll")
        await take(user, "grid")
        await user.press(*"[[", "1", "R", *"}" * 7)
        await user.until(lambda: user.run.feed.replay.is_caught_up)
        await user.press("b")
        await take(user, "replay")
    shutil.copy(str(resources.files("gepa_tui") / "examples/demo/tickets.csv"), ".")
    start_other_runs()
    async with using(size=NARROW) as user:
        await user.sees("finished", "stopped", "paused", "running")
        await user.press("G")
        await user.sees("Held-out")
        await take(user, "home")
        await user.pilot.resize_terminal(*WIDE)
        await user.opens("n")
        await user.sees("The budget buys", "through litellm")
        await take(user, "new-run")


def main():
    folder = launcher.start(Launch("demo", str(Path.cwd())), attended=True)
    try:
        asyncio.run(watch(folder))
        asyncio.run(review(folder))
    finally:
        for run in RunFolder.all():
            with JournalReader(run) as journal:
                journal.submit(Stop())
        wait_until(lambda: not any(run.is_live() for run in RunFolder.all()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        environment = bare_environment(Path(scratch))
        os.environ.clear()
        os.environ.update(environment)
        (project := Path(scratch, "support")).mkdir()
        os.chdir(project)
        main()
