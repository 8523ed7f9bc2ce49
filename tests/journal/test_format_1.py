"""Every release must open and resume this run. Migrate the code that reads it; never change the run."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader

FIXTURE = Path(__file__).with_name("format-1")


def cli(*arguments):
    return subprocess.run([sys.executable, "-m", "gepa_tui", *arguments], check=True, stdout=subprocess.PIPE).stdout


def test_it_opens_whole_and_resumes_where_it_has_been_moved_to(tmp_path):
    run = shutil.copytree(FIXTURE, tmp_path / "moved") / "run"
    recorded, shown = json.loads((FIXTURE / "shown.json").read_text()), json.loads(cli("show", run, "--json"))
    assert {name: shown[name] for name in recorded} == recorded

    session = shown["best"]["session"]
    cli("steer", run, "fork", session)
    cli("resume", run, "--set", "budget.metric_calls=400")
    with JournalReader(RunFolder(run)) as journal:
        view = journal.view()
        fork = next(entry for entry in view.sessions.values() if entry.opened.by == "user")
        replies = [journal.turn(turn).reply.partition("\n")[0] for turn in view.history(fork.id)]
        assert journal.rollouts(1, "parent")[0].feedback.startswith("missing")
    assert replies == [f"Turn {number + 1}." for number in range(view.sessions[session].turn_count + 1)]
    assert (view.status, view.notices) == ("finished", [])
    assert len(view.candidates) > len(recorded["candidates"])
    assert recorded["metric_calls"] < view.meter.calls <= 400
