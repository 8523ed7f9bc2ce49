import time
from types import SimpleNamespace

import pytest

from gepa_tui.journal.commands import Stop
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from tests.rig import wait_until
from tests.ui.story import conclude, tell


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    yield folder
    for run in (RunFolder(launch.parent) for launch in folder.glob("**/launch.json")):
        if run.is_live():
            with JournalReader(run) as journal:
                journal.submit(Stop())
            wait_until(lambda run=run: not run.is_live())


@pytest.fixture
def story(project, monkeypatch):
    """The scripted run, live, on a clock that stands still."""
    run = tell(project / ".gepa-tui/runs/aime-20270115-080000")
    clock = SimpleNamespace(time=lambda: run.now, monotonic=time.monotonic)
    for module in ("feed", "screens.home"):
        monkeypatch.setattr(f"gepa_tui.ui.{module}.time", clock)
    yield run
    if run.folder.is_live():
        run.close()


@pytest.fixture
def finished(story):
    conclude(story)
    return story
