"""A small deterministic task for the real engine: a text scores on each example whose word it holds."""

import random
import re
import threading
from contextlib import contextmanager

from gepa.core.data_loader import ListDataLoader

from gepa_tui.engine.entry import run_problem
from gepa_tui.engine.problem import Problem, Search
from gepa_tui.evaluation.functions import FunctionEvaluator
from gepa_tui.journal.commands import Pause, Stop
from gepa_tui.journal.events import Settings
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.writer import JournalWriter
from gepa_tui.reflection.prompts import TaskPrompts
from gepa_tui.reflection.rewriter import Rewriter
from harnesses import as_conversation
from tests.rig import wait_until


def rows(count, split, words=40):
    rng = random.Random(split)
    return [{"word": f"w{rng.randrange(words)}", "id": f"{split}-row-{number}"} for number in range(count)]


def evaluate(candidate, example):
    if example["word"] in " ".join(candidate.values()).split():
        return 1.0, {"Input": example["id"], "Feedback": "fine"}
    return 0.0, {"Input": example["id"], "Feedback": f"missing {example['word']}"}


def last_prompt(request):
    return request if isinstance(request, str) else request[-1]["content"]


def reflect(request):
    """Adds the first missing word, or for a fold every added one. Every third word is one that it cannot learn."""
    prompt = last_prompt(request).split("## Your task")[0]
    if not (current := re.search(r"```\n(.*?)\n```", prompt, re.DOTALL)):
        return f"You asked: {prompt}"
    wanted = re.findall(r"missing (w\d+)", prompt)[:1] + re.findall(r"^\+(\S+)$", prompt, re.MULTILINE)
    learned = [f"not-{word}" if word[0] == "w" and int(word[1:]) % 3 == 0 else word for word in wanted]
    return "Because.\n```\n" + "\n".join(dict.fromkeys([*current[1].split("\n"), *learned])) + "\n```"


class Recording:
    """Wraps a function, and keeps the arguments of every call."""

    def __init__(self, function):
        self.function, self.calls = function, []
        self.__name__ = function.__name__

    def __call__(self, first, example=None):
        self.calls.append(first if example is None else (first, example))
        return self.function(first) if example is None else self.function(first, example)


def problem(evaluator=evaluate, reflector=reflect, *, val=12, test=0, workers=4, search=None, parts=None, **settings):
    reflectors = reflector if isinstance(reflector, list) else [reflector]
    fields = {
        "name": "toy",
        "seed": {"text": "start"},
        "train": ListDataLoader(rows(60, "train")),
        "val": ListDataLoader(rows(val, "val")),
        "test": ListDataLoader(rows(test, "test")) if test else None,
        "evaluator": FunctionEvaluator(evaluator, workers=workers) if callable(evaluator) else evaluator,
        "proposer": Rewriter(TaskPrompts()),
        "reflectors": [as_conversation(each) for each in reflectors],
        "settings": Settings(**{"metric_calls": 200, "session_strategy": "parent_linked", **settings}),
        "fingerprint": {"seed": "a", "data": "b"},
        "search": Search(**{"perfect_score": 1.0, **(search or {})}),
    }
    return Problem(**fields | (parts or {}))


def run(folder, *arguments, **options):
    return run_problem(problem(*arguments, **options), RunFolder(folder)).view


def read(folder):
    with JournalReader(RunFolder(folder)) as journal:
        return journal.view()


def queue(folder, *commands):
    folder = RunFolder(folder)
    folder.create()
    with JournalWriter(folder) as journal:
        for command in commands:
            journal.submit(command)


class Cockpit:
    """A viewer of a run that goes on in another thread."""

    def __init__(self, folder):
        self.journal = JournalReader(RunFolder(folder))
        self._view = self.journal.view()

    @property
    def view(self):
        self.journal.refresh(self._view)
        return self._view

    def wait(self, condition):
        wait_until(lambda: condition(self.view))
        return self._view

    def steer(self, command):
        number = self.journal.submit(command)
        return self.wait(lambda view: number in view.answers).answers[number]

    def do(self, command):
        answer = self.steer(command)
        assert answer.accepted, answer.message
        return answer


@contextmanager
def live(folder, task, paused=True):
    queue(folder, *[Pause()] * paused)
    failures = []

    def work():
        try:
            run_problem(task, RunFolder(folder), attended=True)
        except Exception as error:
            failures.append(error)

    cockpit = Cockpit(folder)
    earlier = cockpit.view.worker
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        cockpit.wait(lambda view: view.worker is not earlier or failures)
        yield cockpit
    finally:
        if thread.is_alive():
            cockpit.journal.submit(Stop())
        thread.join(30)
    assert not thread.is_alive()
    assert not failures
