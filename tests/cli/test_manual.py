"""The manual's examples are run as they stand, with every model answered by the loopback server."""

import itertools
import re
import shlex
import shutil

import pytest

from harnesses import as_conversation
from tests.rig.environment import ROOT

EXAMPLES = ROOT / "gepa_tui" / "examples"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_getting_started(project, server, clean_env):
    versions = itertools.count()

    def script(request):
        if current := re.search(r"```\n(.*?)\n```", request.prompt, re.DOTALL):
            return f"```\n{current[1]}\n# version {next(versions)}\n```"
        return "billing" if "# version" in request.system else "no idea"

    server.script = script
    (project.path / "task.toml").unlink()
    for file in ("demo/tickets.csv", "classification/prompt.md", "code/pack.py", "code/score.py"):
        shutil.copy(EXAMPLES / file, project.path)
    for line in "".join(blocks("getting-started.md", "sh")).splitlines():
        words = shlex.split(line)[1:]
        project.cli(*words, *["--yes"] * (words[0] == "apply"), env=clean_env)
    assert "# version" in (project.path / "prompt.md").read_text()
    assert len(list(project.path.glob("*-export/report.html"))) == 1


@pytest.mark.parametrize(("page", "number"), [("sessions.md", 0), ("agents.md", 1), ("python.md", 0)])
def test_a_python_example(page, number, server, claude_code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.script = lambda request: "```\nSay yes.\n```" if "```" in request.prompt else request.system
    rows = [{"input": f"question {row}", "answer": "yes", "additional_context": {}} for row in range(3)]
    names = {"train": rows, "val": rows}
    exec(blocks(page, "python")[number], names)
    if "result" in names:
        assert names["result"].best_candidate == {"system_prompt": "Say yes."}
    if "Shouting" in names:
        assert as_conversation(names["Shouting"]()).send("hi") == "HI"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
