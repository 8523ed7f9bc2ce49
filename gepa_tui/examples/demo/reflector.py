"""The demo's reflector: a heuristic, not a language model. All that it knows comes from the prompts of its session."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from gepa_tui.examples.demo.router import Rule, parse, route, stems
from harnesses.function import FunctionHarness
from harnesses.prices import Price
from harnesses.turns import Delta, text_of

_FUNCTION_WORDS = stems(
    "about after again all already also although and any anyway are around because been before behind between both but"
    " came can cannot come could did didn does doesn doing don down each even ever every for from get give goes got had"
    " has hasn have haven hello her here his how instead into isn its just keep know last like long look make many more"
    " most much must need never new next nobody not nothing now off once one only other our out over own please"
    " rather really said same say see seem send sent should since some somebody someone still such take taken than that"
    " the their them then there these they thing think this those though three through time too twice two under until"
    " use very want was wasn way week went were what when where whatever which while who why will with within without"
    " won would yet you your"
)
_FIRST_BLOCK = re.compile(r"^(`{3,})\n(.*?)\n\1$", re.MULTILINE | re.DOTALL)
_EXAMPLE = re.compile(r"^## ticket\n(.+?)\n\n## output\n.*?belongs to (\w+)", re.MULTILINE | re.DOTALL)
_WORDS_FROM_A_TICKET = 2


class Ticket(NamedTuple):
    text: str
    team: str


class RuleWriter(FunctionHarness):
    name = "heuristic"

    def __init__(self, words_per_second: float = 0) -> None:
        super().__init__(self._reply, model="not a language model", price=Price(0, 0))
        self._pause = 1 / words_per_second if words_per_second else 0

    def _reply(self, sent: str | list[dict[str, Any]]) -> Iterator[Delta]:
        prompts = [sent] if isinstance(sent, str) else [text_of(m["content"]) for m in sent if m["role"] == "user"]
        for delta in reflect(prompts):
            for piece in re.findall(r"\s*\S+\s*", delta.text) if self._pause else [delta.text]:
                yield Delta(delta.kind, piece)
                # The rulebook is mostly a copy, so it goes by faster than the reasoning.
                time.sleep(self._pause / (25 if delta.text.startswith("```") else 1))


def reflect(prompts: list[str]) -> Iterator[Delta]:
    prompt = prompts[-1]
    seen = list(dict.fromkeys(ticket for earlier in prompts for ticket in _tickets(earlier)))
    if not (current := _FIRST_BLOCK.search(prompt)):
        yield Delta("text", _what_i_know(seen))
        return
    editor = Editor(current[2], seen)
    edits = re.findall(r"^## Edit \d+.*\n```diff\n((?:.*\n)*?)```", prompt, re.MULTILINE)
    hint = prompt.partition("## Guidance from the user\n")[2].partition("\n## ")[0]
    steps = editor.combine(edits) if edits else editor.learn(_tickets(prompt))
    for reasoning in (steps, editor.follow(hint)):
        yield from (Delta("thinking", f"{thought}\n") for thought in reasoning)
    yield Delta("text", f"{editor.summary()}\n\n")
    yield Delta("text", f"```\n{editor.rulebook}\n```")


def _tickets(prompt: str) -> list[Ticket]:
    return [Ticket(*found) for found in _EXAMPLE.findall(prompt)]


def _what_i_know(seen: list[Ticket]) -> str:
    counts = ", ".join(f"{count} for {team}" for team, count in Counter(each.team for each in seen).most_common())
    return (
        "I am a heuristic, not a language model, so I cannot understand questions. I pick telling words from misrouted"
        f" tickets and drop rules that misfire. This session has shown me {len(seen)} tickets{counts and ': '}{counts}."
    )


class Editor:
    """Changes a rulebook, and says why as it goes."""

    def __init__(self, rulebook: str, seen: list[Ticket]) -> None:
        self._original = list(parse(rulebook))
        self._rules = list(self._original)
        self._comments = [line for line in rulebook.splitlines() if line.startswith("#")]
        self._seen = seen
        self._teams_of: dict[str, Counter[str]] = defaultdict(Counter)
        for ticket in seen:
            for stem in set(stems(ticket.text).split()):
                self._teams_of[f" {stem} "][ticket.team] += 1

    @property
    def rulebook(self) -> str:
        by_team = sorted(self._rules, key=lambda rule: (rule.phrase == "*", rule.team))
        return "\n".join([*self._comments, *map(str, by_team)])

    def summary(self) -> str:
        added, dropped = set(self._rules) - set(self._original), set(self._original) - set(self._rules)
        teams = ", ".join(sorted({rule.team for rule in added | dropped})) or "no team"
        return f"Rules added: {len(added)}. Rules dropped: {len(dropped)}. They concern {teams}."

    def learn(self, tickets: list[Ticket]) -> Iterator[str]:
        yield f"Reading {len(tickets)} tickets. This session remembers {len(set(self._seen) - set(tickets))} more."
        for ticket in tickets:
            team, matched = route(self.rulebook, ticket.text)
            if team != ticket.team:
                yield f'"{ticket.text}" went to {team}, not {ticket.team}.'
                yield from self._drop_misfires(matched, ticket)
            if team != ticket.team or not matched:
                yield from self._add_words(ticket)

    def _drop_misfires(self, matched: list[Rule], ticket: Ticket) -> Iterator[str]:
        for rule in matched:
            teams = self._teams_of[stems(rule.phrase)]
            if rule.team != ticket.team and teams[rule.team] * 2 <= teams.total():
                self._rules.remove(rule)
                yield f"  `{rule}` misleads, so it goes."

    def _add_words(self, ticket: Ticket) -> Iterator[str]:
        ruled = {stems(rule.phrase) for rule in self._rules}
        words = {stems(word): word for word in re.findall(r"[^\W\d_]{3,}", ticket.text.lower())}
        telling = [
            stem
            for stem in words
            if stem not in _FUNCTION_WORDS and stem not in ruled and set(self._teams_of[stem]) == {ticket.team}
        ]
        telling.sort(key=lambda stem: (self._teams_of[stem].total(), min(len(stem), 7)), reverse=True)
        if chosen := [words[stem] for stem in telling[:_WORDS_FROM_A_TICKET]]:
            self._rules += [Rule(word, ticket.team) for word in chosen]
            yield f"  I have seen {' and '.join(map(repr, chosen))} only in {ticket.team} tickets."

    def combine(self, edits: list[str]) -> Iterator[str]:
        for number, edit in enumerate(edits, 1):
            plus, minus = (parse("\n".join(re.findall(rf"^\{sign}(.*)", edit, re.MULTILINE))) for sign in "+-")
            self._rules = [rule for rule in self._rules if rule in plus or rule not in minus]
            ruled = {stems(rule.phrase) for rule in self._rules}
            fresh = [rule for rule, sought in plus.items() if sought not in ruled]
            self._rules += fresh
            yield f"Edit {number} brings {', '.join(rule.phrase for rule in fresh) or 'nothing new'}."

    def follow(self, hint: str) -> Iterator[str]:
        """Understands `refund -> returns`, "send refund and broken to returns" and "drop order"."""
        teams = {ticket.team for ticket in self._seen} | {rule.team for rule in self._rules}
        for sentence in filter(str.strip, re.split(r"[.;\n]", hint.lower())):
            words = re.findall(r"[^\W\d_]{3,}", sentence)
            team = next((word for word in reversed(words) if word in teams), None)
            about_rules = stems("rule word ticket team route mention belong mean add focus drop remove delete avoid")
            keywords = [w for w in words if w != team and stems(w) not in _FUNCTION_WORDS + about_rules]
            drops = re.search(r"\b(drop|remove|delete|avoid)\b", sentence)
            if keywords and (team or drops):
                self._rules = [rule for rule in self._rules if stems(rule.phrase) not in map(stems, keywords)]
                self._rules += [Rule(word, team) for word in keywords if team and not drops]
                yield f"As the hint says: {', '.join(keywords)} {'dropped' if drops else f'-> {team}'}."
            elif team:
                yield f"The hint points at {team}, so I take more words from its tickets."
                for ticket in [each for each in self._seen if each.team == team][-8:]:
                    yield from self._add_words(ticket)
            else:
                yield f'I cannot follow "{sentence.strip()}". I understand hints such as "refund -> returns".'
