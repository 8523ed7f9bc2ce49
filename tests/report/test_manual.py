import re
import shlex
from pathlib import Path

from tests.rig.environment import ROOT


def test_the_examples_in_the_manual_run(cli):
    lines = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/results.md").read_text(), re.DOTALL)).splitlines()
    outcomes = [cli(*shlex.split(line)[1:]) for line in lines]
    assert [outcome.code for outcome in outcomes] == [0] * 6
    assert Path("rulebook.txt").read_text() == Path("first-export/best/rulebook.txt").read_text()
    assert "Held-out: seed" in Path("first-export/report.html").read_text()
    assert "between seeds" in outcomes[3].out and "lucky search" in Path("runs.html").read_text()
