"""Column names, which people spell in any letter case and with any spacing."""

import json
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

PLACEHOLDER = re.compile(r"\{\{ *([^{}\n]{1,80}?) *\}\}|\{([^{}\n]{1,80})\}")


def plain(name: str) -> str:
    """What two spellings of one name have in common."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(name: str, columns: Iterable[str]) -> str | None:
    alike = [column for column in columns if plain(column) == plain(name)]
    return name if name in alike else next(iter(alike), None)


def placeholders(text: str) -> list[str]:
    return list(dict.fromkeys(match[1] or match[2] for match in PLACEHOLDER.finditer(text)))


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


class Row(dict[str, Any]):
    """An example. `row["text"]` also finds a column that was saved as `Text `."""

    def __missing__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(f"{name} (the columns are {', '.join(self)})")
        return self[find_column(name, self) or name]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and find_column(name, self) is not None

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401
