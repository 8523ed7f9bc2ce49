"""A command's words and environment. An example reaches it as data: no shell ever reads one of its values."""

import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gepa_tui import keys
from gepa_tui.errors import InputError
from gepa_tui.task.columns import PLACEHOLDER, as_text, find_column

_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?~#\n]|^\s*(\w+=|(exit|test|\[|!|\.|source|exec|:)\s)")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`]*\"""")
_ARGUMENT = re.compile(r"(--?[\w-]+=)?\{([^{}]+)\}")
_CODE_OPTION = re.compile(r"-[a-z]*c|-e|--eval|--command")
_INTERPRETER = re.compile(r"(ba|da|z|k|fi)?sh|python[\d.]*|node|perl|ruby")
_SECRET_WORD = re.compile(r"(^|_)(API_?KEY|KEYS?|TOKENS?|SECRETS?|PASSWORD|CREDENTIALS?)(_|\d|$)", re.IGNORECASE)
_LONGEST_VARIABLE = 30_000


def variable_for(column: str) -> str:
    return "EXAMPLE_" + re.sub(r"\W+", "_", column, flags=re.ASCII).strip("_").upper()


class Invocation:
    def __init__(
        self, command: str | list[str], columns: Sequence[str], files: Mapping[str, str], pass_env: Sequence[str]
    ) -> None:
        """`files` are the components' paths, which `{component}` stands for."""
        self._columns = [column for column in columns if column not in files]
        self.written = _split(command)
        if isinstance(command, str) and _SHELL_SYNTAX.search(_QUOTED.sub("x", command)):
            self._words = ["/bin/sh", "-c", _with_paths(command, {n: shlex.quote(path) for n, path in files.items()})]
        else:
            self._words = [_with_paths(word, files) for word in self.written]
        self._refuse_values_in_code()
        self._inherited = {
            name: value for name, value in os.environ.items() if name in pass_env or not _is_secret(name, value)
        }
        if missing := [name for name in pass_env if name not in os.environ]:
            raise InputError(f"evaluator.pass_env: {missing[0]} is not set.")
        keys.remember(*(os.environ[name] for name in pass_env if _is_secret(name, "")))
        # Last, for a machine that has no `python` but ours.
        self._inherited["PATH"] = os.pathsep.join(
            [os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)]
        )

    @property
    def program(self) -> str:
        return self._words[0]

    def _refuse_values_in_code(self) -> None:
        for at, word in enumerate(self._words):
            is_code = at == 0 or (
                _CODE_OPTION.fullmatch(self._words[at - 1])
                and any(_INTERPRETER.fullmatch(Path(each).name) for each in self._words[:at])
            )
            for match in PLACEHOLDER.finditer(word.replace("${", "$")):
                column = find_column(match[1] or match[2], self._columns)
                if column and (is_code or not _ARGUMENT.fullmatch(word)):
                    raise InputError(
                        f"evaluator.command: {match[0]} must be an argument of its own, outside any shell syntax, or a"
                        f' row could run as code. In a shell line, write "${variable_for(column)}".'
                    )

    def words(self, example: Mapping[str, Any]) -> list[str]:
        def filled(word: str) -> str:
            match = _ARGUMENT.fullmatch(word)
            column = match and find_column(match[2], self._columns)
            return f"{match[1] or ''}{as_text(example.get(column))}" if match and column else word

        return list(map(filled, self._words))

    def environment(self, example: Mapping[str, Any]) -> dict[str, str]:
        values = {variable_for(column): as_text(value) for column, value in example.items()}
        fitting = {name: text for name, text in values.items() if len(text) <= _LONGEST_VARIABLE and "\0" not in text}
        return self._inherited | fitting


def _split(command: str | list[str]) -> list[str]:
    try:
        return command if isinstance(command, list) else shlex.split(command, comments=True) or [command]
    except ValueError as error:
        raise InputError(f"evaluator.command: {str(error).lower()} in {command!r}.") from error


def _with_paths(text: str, files: Mapping[str, str]) -> str:
    return re.sub(r"(?<!\$)\{([^{}]+)\}", lambda match: files.get(match[1], match[0]), text)


def _is_secret(name: str, value: str) -> bool:
    return keys.is_secret_name(name) or _SECRET_WORD.search(name) is not None or keys.mask(value) != value
