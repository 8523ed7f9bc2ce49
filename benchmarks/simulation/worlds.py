"""Simulated tasks, each with a task model and a reflector that see nothing but the text they are sent.

A candidate is a list of rules, one to a line. Every example has a topic and a difficulty, and is answered rightly when
the candidate's skill on that topic exceeds the difficulty. Part of the difficulty is drawn anew for each candidate,
since rewording a prompt changes a real model's answers here and there.
"""

import functools
import random
import re
import zlib
from dataclasses import dataclass

SEED_TEXT = "Answer the question."
FAILURES_READ = 3
"""However long the feedback, a reflector acts on this many failures, so a larger minibatch is no free gain."""


def chance(*key):
    """A fixed number in [0, 1) for each key."""
    mixed = zlib.crc32(repr(key).encode()) * 0x9E3779B97F4A7C15 % 2**64
    return (mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9 % 2**64 / 2**64


@dataclass(frozen=True)
class World:
    seed: int
    val_size: int
    topics = 16
    noise = 0.15
    fold_keeps = 2 / 3

    def examples(self, split, count):
        rng = random.Random(f"{self.seed} {split}")
        topics = rng.choices(range(self.topics), self.frequencies(), k=count)
        return [{"id": f"{split}{row}", "topic": topic, "difficulty": rng.random()} for row, topic in enumerate(topics)]

    def frequencies(self):
        return [1 / (rank + 6) for rank in range(self.topics)]

    def evaluate(self, text, example):
        key = (zlib.crc32(text.encode()), example["id"])
        difficulty = chance(key, "anew") if chance(key) < self.noise else example["difficulty"]
        is_right = difficulty < _skills(self, text)[example["topic"]]
        return float(is_right), f"{'Right' if is_right else 'Wrong'} on topic {example['topic']}."

    def held_out(self, text):
        """The exact score on unseen examples."""
        weights = self.frequencies()
        return sum(w * min(1, max(0, s)) for w, s in zip(weights, _skills(self, text), strict=True)) / sum(weights)

    def reply(self, prompt, rng):
        rules = re.search(r"```\n(.*?)\n```", prompt, re.DOTALL)[1].split("\n")
        edits = re.findall(r"## Edit \d.*?```diff\n(.*?)```", prompt, re.DOTALL)
        failures = [int(topic) for topic in re.findall(r"Wrong on topic (\d+)", prompt)[:FAILURES_READ]]
        rules = self.combine(rules, edits, rng) if edits else self.revise(rules, failures, rng)
        return "```\n" + "\n".join(rules) + "\n```"

    def revise(self, rules, failures, rng):
        """Writes a rule of unknown worth for most failed topics, in place of any earlier one."""
        for topic in failures:
            if rng.random() < 0.7:
                rules = _with_rule(rules, f"topic {topic}: tip {rng.randrange(10**6)}")
        return self.rewritten(rules, rng)

    def combine(self, rules, edits, rng):
        for rule in re.findall(r"^\+(topic .*)$", "\n".join(edits), re.MULTILINE):
            if rng.random() < self.fold_keeps:
                rules = _with_rule(rules, rule)
        return self.rewritten(rules, rng)

    def rewritten(self, rules, rng):
        """Each rewrite changes the wording, and one in five loses a rule."""
        kept = rules[1:]
        if kept and rng.random() < 0.2:
            del kept[rng.randrange(len(kept))]
        return [f"{SEED_TEXT} (wording {rng.randrange(10**6)})", *kept]


def _with_rule(rules, rule):
    return [*(each for each in rules if not each.startswith(rule.partition(":")[0] + ":")), rule]


def _tips(rules):
    return [(int(found[1]), rule) for rule in rules if (found := re.match(r"topic (\d+):", rule))]


@functools.lru_cache(maxsize=4096)
def _skills(world, text):
    return world.skills(text.split("\n"))


class Additive(World):
    """Six tips in ten mend their topic. The others do nothing for it, and a little harm everywhere."""

    def skills(self, rules):
        skills, harm = [0.35] * self.topics, 0.0
        for topic, rule in _tips(rules):
            if chance(self.seed, rule) < 0.6:
                skills[topic] = 0.95
            else:
                harm += 0.006
        return [skill - harm for skill in skills]


class Noisy(World):
    """Each tip moves its topic a little and all topics less, more often up than down, under heavy noise."""

    topics = 20
    noise = 0.5

    def skills(self, rules):
        skills, everywhere = [0.45] * self.topics, 0.0
        for topic, rule in _tips(rules):
            skills[topic] += 0.5 * chance(self.seed, rule) - 0.1
            everywhere += 0.024 * chance(self.seed, rule, "everywhere") - 0.012
        return [skill + everywhere for skill in skills]


class Deceptive(World):
    """Two approaches, each refined one step at a time. The quick one leads at first, and the deep one ends higher.

    The deep one starts out good on a quarter of the topics only. Any combination of edits is junk.
    """

    topics = 20

    def skills(self, rules):
        found = re.search(r"approach (\w+), step (-?\d+)", rules[-1])
        if not found:
            return [0.2 if "muddle" in rules[-1] else 0.35] * self.topics
        step = int(found[2])
        if found[1] == "quick":
            return [0.48 + 0.02 * min(step, 4)] * self.topics
        return [0.8 if topic % 4 == 0 else 0.27 + 0.07 * min(step, 8) for topic in range(self.topics)]

    def revise(self, rules, failures, rng):
        found = re.search(r"approach (\w+), step (-?\d+)", rules[-1])
        if found and rng.random() < 0.9:
            approach, step = found[1], int(found[2]) + rng.choices([1, 0, -1, -3], [4, 2, 2, 2])[0]
        else:
            approach, step = rng.choice(["quick", "deep"]), 0
        return [*self.rewritten(rules[:1], rng), f"approach {approach}, step {min(step, 8)}"]

    def combine(self, rules, edits, rng):
        return [*self.rewritten(rules[:1], rng), "a muddle of approaches"]


TASKS = {
    "additive, 45 rows": (Additive, 45, 2000),
    "additive, 150 rows": (Additive, 150, 6000),
    "noisy, 150 rows": (Noisy, 150, 6000),
    "deceptive, 100 rows": (Deceptive, 100, 5000),
}
"""Name: (world, validation rows, metric calls)."""
TRAIN_SIZE = 150
