"""After a deliberate change: pytest tests/ui/test_snapshots.py --snapshot-update"""

import pytest

from gepa_tui.ui.screens.run import RunScreen
from gepa_tui.ui.shell import GepaApp
from tests.ui.driving import NARROW, WIDE, User

LIVE = {
    "diff": (WIDE, [], "For the sum of all"),
    "why_in_light": (WIDE, ["T", "]", "]"], "Two of three failures"),
    "sessions": (WIDE, ["2"], "turn  in"),
    "grid": (WIDE, ["4", *"[[[[", "l"], "val 1"),
    "monitor": ((200, 50), ["."], "raced"),
    "narrow_candidates": (NARROW, ["."], "rejected"),
    "narrow_diff": (NARROW, ["enter"], "4 better"),
    "narrow_agents_in_light": (NARROW, ["T", "4", *"[[["], "Processes"),
    "narrow_help": (NARROW, ["?"], "Go to a pane"),
}
FINISHED = {
    "finished": (WIDE, ["]", "]", "]"], "Feedback"),
    "replay": (WIDE, ["{"], "step 38/"),
}


def compare(snap_compare, folder, size, keys, expected):
    async def prepare(pilot):
        user = User(pilot)
        await user.sees("q quit")
        await user.settle()
        await user.press(*keys)
        await user.sees(expected)
        for field in pilot.app.screen.query("Input"):
            field.cursor_blink = False
        await user.settle()
        for screen in pilot.app.screen_stack:
            if isinstance(screen, RunScreen):
                screen.sync()
                screen.live.draw_due()
        await user.settle()

    return snap_compare(GepaApp(folder), terminal_size=size, run_before=prepare)


@pytest.mark.parametrize("name", LIVE)
def test_live(snap_compare, story, name):
    assert compare(snap_compare, story.folder, *LIVE[name])


@pytest.mark.parametrize("name", FINISHED)
def test_finished(snap_compare, finished, name):
    assert compare(snap_compare, finished.folder, *FINISHED[name])


def test_fork_without_colour(snap_compare, story, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert compare(snap_compare, story.folder, WIDE, ["f"], "Keep up to")


def test_home(snap_compare, finished):
    assert compare(snap_compare, None, NARROW, [], "+0.417")
