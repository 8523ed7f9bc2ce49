"""Plain files that a run keeps for people and agents to read."""

import re
from collections.abc import Iterable
from pathlib import Path

from gepa_tui import keys


def file_names(components: Iterable[str]) -> dict[str, str]:
    """A harmless and distinct file name for each component, whatever it is called."""
    names: dict[str, str] = {}
    for component in components:
        stem = re.sub(r"[^A-Za-z0-9_.-]+", "_", component).strip(".")[:100] or "component"
        while f"{stem}.txt".lower() in map(str.lower, names.values()):
            stem += "_"
        names[component] = f"{stem}.txt"
    return names


def write_text(path: Path, text: str) -> None:
    """Private, free of keys, and never seen half written."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.new")
    draft.touch(mode=0o600)
    draft.write_bytes(keys.mask_bytes(text.encode(errors="replace")))
    draft.replace(path)
