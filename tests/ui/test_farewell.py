from gepa_tui.journal.launcher import save
from gepa_tui.journal.records import Launch
from gepa_tui.ui.app import farewell
from tests.engine import toy


def test_the_command_to_come_back_has_a_line_of_its_own(story):
    lines = farewell(story.folder, toy.read(story.folder.path)).splitlines()
    assert lines == ["The run is still running, best c4 0.792.", "Come back with: gepa-tui open aime-20270115-080000"]


def test_a_finished_script_leaves_its_verdict_and_the_place_of_its_output(finished):
    save(finished.folder, Launch("optimise.py", "."))
    text = farewell(finished.folder, toy.read(finished.folder.path))
    assert "Held-out: seed 0.367" in text and str(finished.folder.log) in text
