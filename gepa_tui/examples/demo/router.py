"""A keyword router for support tickets, and the evaluator of its rulebook."""

import functools
import re
import time
from collections import Counter
from typing import Any, NamedTuple


class Rule(NamedTuple):
    phrase: str
    team: str

    def __str__(self) -> str:
        return f"{self.phrase} -> {self.team}"


def stems(text: str) -> str:
    """Each word without its ending, between spaces, so that `in` finds whole words."""
    words = re.findall(r"[^\W_]+", text.lower())
    return f" {' '.join(re.sub(r'(?<=...)(ing|ed|es|e|s)$', '', word) for word in words)} "


@functools.lru_cache(maxsize=64)
def parse(rulebook: str) -> dict[Rule, str]:
    """The rules in order, each with the stems that it looks for."""
    lines = re.findall(r"^[ \t]*([^#\s].*?)[ \t]*->[ \t]*(\w+)[ \t]*(?:#.*)?$", rulebook, re.MULTILINE)
    return {Rule(phrase, team.lower()): stems(phrase) for phrase, team in lines}


def route(rulebook: str, ticket: str) -> tuple[str, list[Rule]]:
    rules, words = parse(rulebook), stems(ticket)
    matched = [rule for rule, sought in rules.items() if sought.strip() and sought in words]
    votes: Counter[str] = Counter()
    for rule in matched:
        votes[rule.team] += len(rules[rule].split())
    fallback = next((rule.team for rule in rules if rule.phrase == "*"), "nobody")
    return max(votes, key=votes.__getitem__, default=fallback), matched


def evaluate(candidate: dict[str, str], example: dict[str, str]) -> tuple[float, dict[str, Any]]:
    team, matched = route(candidate["rulebook"], example["ticket"])
    verdict = "Right" if team == example["team"] else "Wrong"
    feedback = (
        f"{verdict}: it belongs to {example['team']}. Rules that matched: {'; '.join(map(str, matched)) or 'none'}."
    )
    return float(verdict == "Right"), {"ticket": example["ticket"], "output": team, "feedback": feedback, "cost_usd": 0}


def evaluate_slowly(candidate: dict[str, str], example: dict[str, str]) -> tuple[float, dict[str, Any]]:
    """For watching."""
    time.sleep(0.2)
    return evaluate(candidate, example)
