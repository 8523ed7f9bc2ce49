import json
import os
import signal
import subprocess
import sys

import pytest

from tests.engine import toy
from tests.rig import wait_until

EVALUATOR = """
import os, pathlib, time
HERE = pathlib.Path(__file__).parent

def evaluate(candidate, example):
    with (HERE / "calls").open("a") as calls:
        calls.write("x")
    while (HERE / "hold").exists() and (HERE / "calls").stat().st_size > 60:
        time.sleep(0.01)
    if (HERE / "mischief.py").exists():
        exec((HERE / "mischief.py").read_text())
    is_right = example["word"] in candidate["text"].split()
    return float(is_right), {"Feedback": "fine" if is_right else f"missing {example['word']}"}

def reflect(request):
    import re
    prompt = request if isinstance(request, str) else request[-1]["content"]
    current = re.search(r"```\\n(.*?)\\n```", prompt, re.DOTALL)
    if not current:
        return "An answer."
    words = re.findall(r"missing (w\\d+)", prompt) + re.findall(r"^\\+(w\\d+)$", prompt, re.MULTILINE)
    return "```\\n" + "\\n".join(dict.fromkeys([*current[1].split("\\n"), *words])) + "\\n```"
"""
TASK = """
[candidate]
text = "start → 漢字"
[data]
train = "train.jsonl"
val = "val.jsonl"
test = "test.jsonl"
[evaluator]
python = "evaluate.py:evaluate"
workers = 2
[[reflector]]
python = "evaluate.py:reflect"
[search]
schedule = "rounds"
[budget]
metric_calls = 150
"""


class Project:
    """A user's folder with a task in it. Its evaluator waits after 60 calls for as long as a file `hold` exists."""

    def __init__(self, path):
        self.path, self.run_dir, self._started = path, path / "run", []
        (path / "evaluate.py").write_text(EVALUATOR)
        (path / "task.toml").write_text(TASK, encoding="utf-8")
        for split, count in (("train", 30), ("val", 10), ("test", 5)):
            (path / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in toy.rows(count, split)))

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "gepa_tui", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self._started.append(subprocess.Popen(command, cwd=self.path, **pipes, **options))
        return self._started[-1]

    def cli(self, *arguments, code=0, **options):
        process = self.start(*arguments, **options)
        output = process.communicate()[0]
        assert process.returncode == code, output
        assert "Traceback" not in output
        return output

    def hold(self, *arguments):
        (self.path / "hold").touch()
        process = self.start("run", "task.toml", "--run-dir", "run", *arguments)
        wait_until(lambda: self.calls > 60)
        return process

    def release(self):
        (self.path / "hold").unlink()

    @property
    def calls(self):
        return len((self.path / "calls").read_text()) if (self.path / "calls").exists() else 0

    def show(self):
        return json.loads(self.cli("show", "run", "--json"))

    def clean_up(self):
        if (self.run_dir / "journal.db").exists() and (view := toy.read(self.run_dir)).worker_is_live:
            os.kill(view.worker_pid, signal.SIGKILL)
        for process in self._started:
            with process:
                process.kill()


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    project.clean_up()
