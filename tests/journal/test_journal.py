import sqlite3
import stat
import subprocess

import pytest

from gepa_tui import display
from gepa_tui.errors import InputError
from gepa_tui.journal import events as e
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.summary import summary_json
from gepa_tui.journal.verdict import Interval, is_within_noise
from gepa_tui.journal.writer import JournalWriter
from tests.engine import toy


def test_the_engines_view_is_the_viewers_and_replay_is_a_prefix(tmp_path):
    engines = toy.run(tmp_path, test=5, schedule="pipeline", metric_calls=400)
    journal = JournalReader(RunFolder(tmp_path))
    assert summary_json(journal.view()) == summary_json(engines) | {"worker_pid": None}
    second = [seq for seq, _, event in journal.events() if isinstance(event, e.CandidateAdded)][1]
    then = journal.view(until=second)
    assert (then.status, len(then.candidates)) == ("running", 2)
    assert then.meter.calls < engines.meter.calls


def test_text_is_stored_exactly_and_shown_harmlessly(tmp_path):
    text = "[/bold] \x1b[31m\x1b]0;title\x07 → 漢字 \x00\r\n"
    with JournalWriter(RunFolder(tmp_path)) as journal:
        journal.append(e.NoteChanged(text))
        journal.append(e.NoteChanged("half \ud83d", appended=True))
        journal.commit()
    assert toy.read(tmp_path).note == text + "half ?"
    assert display.sanitise(text) == "[/bold] ␛[31m␛]0;title� → 漢字 �\n"


def test_a_newer_format_is_refused(tmp_path):
    toy.queue(tmp_path)
    sqlite3.connect(tmp_path / "journal.db").execute(f"PRAGMA user_version = {e.FORMAT_VERSION + 1}").connection.close()
    with pytest.raises(InputError, match="newer gepa-tui"):
        toy.read(tmp_path)


@pytest.mark.parametrize("damage", [lambda data: b"junk" * 999, lambda data: b"", lambda data: data[: len(data) // 2]])
def test_a_damaged_journal_is_named_and_left_alone(tmp_path, damage):
    toy.run(tmp_path, metric_calls=60)
    journal = tmp_path / "journal.db"
    journal.write_bytes(damaged := damage(journal.read_bytes()))
    for attempt in (toy.read, toy.run):
        with pytest.raises(InputError, match="is damaged"):
            attempt(tmp_path)
    assert journal.read_bytes() == damaged


def test_a_run_is_private_and_invisible_to_git(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / "mine.txt").write_text("the user's")
    for name in ("run", "shared"):
        toy.run(tmp_path / name, metric_calls=60)
        assert not [p for p in ("journal.db", "best", "workspace") if (tmp_path / name / p).stat().st_mode & 0o077]
    assert stat.S_IMODE((tmp_path / "run").stat().st_mode) == 0o700
    status = subprocess.run(["git", "status", "--porcelain", "-uall"], cwd=tmp_path, capture_output=True, text=True)
    assert status.stdout == "?? shared/mine.txt\n"


def test_a_run_does_not_overwrite_the_users_files(tmp_path):
    (tmp_path / "note.md").write_text("mine")
    with pytest.raises(InputError, match=r"overwrite its note\.md"):
        toy.run(tmp_path)


def test_the_interval_is_students():
    assert Interval.of([1, 2, 3, 4]).margin == pytest.approx(2.054, abs=1e-3)
    assert Interval.of([0, 1] * 20).margin == pytest.approx(0.1619, abs=1e-3)
    assert [is_within_noise(gaps) for gaps in ([1] * 5, [1] * 6, [1, -1] * 20, [1] * 9 + [0] * 30)] == [
        True,
        False,
        True,
        False,
    ]
