"""A small deterministic task that gepa and gepa-tui can both be given, and that steps on none of gepa's faults."""

import hashlib
import re
import threading

from gepa import EvaluationBatch


def chance(*parts):
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) / 2**32


def reflect(prompt):
    """Adds a word that depends on the whole prompt."""
    current = re.search(r"```\n(.*?)\n```", prompt, re.DOTALL)[1]
    return f"```\n{current} w{chance(prompt):.8f}\n```"


def counting_reflector():
    """Never repeats itself, even when asked the same again: a duplicate is something that only gepa evaluates."""
    asked, lock = {}, threading.Lock()

    def reflection_lm(prompt):
        with lock:
            asked[prompt] = times = asked.get(prompt, 0) + 1
        return reflect(f"{prompt}{times}")

    return reflection_lm


def score_of(candidate, example):
    """Above 0 and below 1. Each component helps on examples of its own, which is what makes merges worth trying."""
    words = list(candidate.values())[example % len(candidate)].split()
    # Where the parents tie and conflict on two components, gepa's merge depends on PYTHONHASHSEED.
    tie_break = chance(*candidate.values()) / 1000 if len(candidate) > 2 and example == 100 else 0
    return min(62, max(1, 16 + sum(round(5 * chance(word, example) - 2) for word in words))) / 64 + tie_break


class Silent:
    def log(self, message):
        pass


class Adapter:
    propose_new_texts = None

    def __init__(self):
        self.calls = 0
        self._counting = threading.Lock()

    def score(self, candidate, example):
        return score_of(candidate, example)

    def evaluate(self, batch, candidate, capture_traces=False):
        with self._counting:
            self.calls += len(batch)
        scores = [self.score(candidate, example) for example in batch]
        objectives = [
            {"own": score, "luck": chance(*candidate.values(), n)} for n, score in zip(batch, scores, strict=True)
        ]
        traces = [{"example": n, "score": score} for n, score in zip(batch, scores, strict=True)]
        return EvaluationBatch([f"out {n}" for n in batch], scores, traces if capture_traces else None, objectives)

    def make_reflective_dataset(self, candidate, batch, components):
        return dict.fromkeys(components, batch.trajectories)


def task(components=1, train=10, val=8, **more):
    """The arguments of `optimize`, made afresh."""
    return {
        "seed_candidate": {f"part{number}": f"seed{number}" for number in range(components)},
        "trainset": list(range(train)),
        "valset": list(range(100, 100 + val)),
        "adapter": Adapter(),
        "reflection_lm": counting_reflector(),
        "logger": Silent(),
    } | more


class Recorder:
    """A callback that keeps every event."""

    def __init__(self):
        self.events = []

    def __getattr__(self, name):
        if not name.startswith("on_"):
            raise AttributeError(name)
        return lambda event: self.events.append((name, event))

    def named(self, name):
        return [event for each, event in self.events if each == f"on_{name}"]
