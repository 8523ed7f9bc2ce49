"""Finds which of a task's labels a reply gives."""

import re
import unicodedata
from collections.abc import Iterable

_TOKEN = re.compile(r"(?<!\w)-\d+|[^\W_]+(?:[+#]+|-(?!\S))?")
_NEGATIONS = {"not", "non", "isn", "nor", "neither", "never", "than"}
_FILLERS = {"t", "a", "an", "the"}
_SHORT = 2

Words = tuple[str, ...]


def _tokens(text: str) -> Words:
    return tuple(_TOKEN.findall(unicodedata.normalize("NFKC", text)))


def words_of(text: str) -> Words:
    """`Card arrival.` is `card_arrival`, but `C++` is not `C` and `-1` is not `1`."""
    return tuple(token.casefold() for token in _tokens(text)) or (text.strip(),)


class Labels:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = {words_of(name): name for name in names}
        self._lengths = sorted({len(words) for words in self._names}, reverse=True)

    def given_in(self, reply: str) -> list[str]:
        """Its conclusion, if that is a label and nothing else. Otherwise every label that it mentions."""
        lines = [line for line in reply.splitlines() if line.strip("` \t}")] or [""]
        for conclusion in (reply, lines[-1], lines[-1].rpartition(":")[2], lines[0], lines[0].rpartition(":")[2]):
            if (name := self._names.get(words_of(conclusion))) and not self._is_a_list(lines):
                return [name]
        return list(dict.fromkeys(self._mentions(reply)))

    def _is_a_list(self, lines: list[str]) -> bool:
        return len({words_of(line) for line in lines} & self._names.keys()) > 1

    def _mentions(self, reply: str) -> Iterable[str]:
        tokens, words, at = _tokens(reply), words_of(reply), 0
        while at < len(tokens):
            length = next((n for n in self._lengths if words[at : at + n] in self._names), 0)
            name = self._names.get(words[at : at + length])
            before = [word for word in words[max(0, at - 3) : at] if word not in _FILLERS]
            # The label `A` is not the word "a".
            is_meant = name and (len(name) > _SHORT or tokens[at] == name)
            if name and is_meant and not _NEGATIONS.intersection(before[-1:]):
                yield name
            at += length or 1
