import functools

import pytest

from tests.report.driving import command


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """`gepa-tui`, in this process and in an empty folder, without a terminal."""
    monkeypatch.chdir(tmp_path)
    return functools.partial(command, capsys)
