"""Works out what `apply` would write. The paths in a run are only claims: a file counts once its digest agrees."""

import contextlib
import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gepa_tui.errors import InputError, unknown
from gepa_tui.journal.entities import Candidate
from gepa_tui.journal.events import SourceFile
from gepa_tui.journal.view import RunView
from gepa_tui.report.saving import is_ours, save_all
from gepa_tui.task.sources import Source, parse_source
from gepa_tui.task.texts import MEGABYTE, read_bytes, with_plain_newlines


@dataclass(frozen=True)
class Change:
    component: str
    named: Path
    path: Path
    """Where `named` leads, through any links."""
    old: bytes | None
    """None where the file is yet to be made."""
    new: bytes
    old_text: str
    new_text: str


def choose(view: RunView, name: str | None) -> Candidate:
    """`name` is `c3` or `3`, or None for the best."""
    if not view.candidates:
        raise InputError("This run has no scored candidate yet, so there is nothing to apply.")
    if name is None:
        if view.best is None:
            raise InputError("Every candidate of this run is excluded. Name one with --candidate.")
        return view.best
    number = name.lower().removeprefix("c")
    if not number.isdecimal() or int(number) >= len(view.candidates):
        raise InputError(f"There is no candidate {name!r}: this run has c0 to c{len(view.candidates) - 1}.")
    return view.candidates[int(number)]


def read_destinations(view: RunView, candidate: Candidate, options: Sequence[str]) -> dict[str, Path]:
    """Each option is `COMPONENT=FILE`, or `FILE` where only one component can be meant."""
    names = list(candidate.components)
    meant = names if len(names) == 1 else _homeless(view, candidate)
    destinations = {}
    for option in options:
        name, equals, file = option.partition("=")
        if equals and name not in names and len(names) > 1:
            raise unknown("component", name, names)
        if not (equals and name in names):
            if len(meant) != 1:
                raise InputError(f"Say which component goes there: --to COMPONENT={option}, of {', '.join(names)}.")
            name, file = meant[0], option
        if name in destinations:
            raise InputError(f"--to names two files for {name}.")
        destinations[name] = Path(file).expanduser().absolute()
    return destinations


def _homeless(view: RunView, candidate: Candidate) -> list[str]:
    """The components that changed, and came from no file."""
    assert view.started
    seed, sources = view.started.seed, view.started.sources
    return [name for name, text in candidate.components.items() if name not in sources and text != seed.get(name)]


def plan(view: RunView, candidate: Candidate, destinations: Mapping[str, Path]) -> list[Change]:
    """Leaves out the files that hold their text already."""
    assert view.started
    if homeless := [name for name in _homeless(view, candidate) if name not in destinations]:
        options = " ".join(f"--to {name}=FILE" for name in homeless) if len(candidate.components) > 1 else "--to FILE"
        raise InputError(f"{' and '.join(homeless)} came from inline text, not a file. Say where to write: {options}")
    changes = []
    for name, text in candidate.components.items():
        record = view.started.sources.get(name)
        if name in destinations:
            changes.append(_into_chosen_file(name, text, destinations[name], bool(record and record.marked_region)))
        elif record:
            changes.append(_into_source(view, name, text, record))
    if len({change.path for change in changes}) < len(changes):
        raise InputError("Two components lead to the same file, so one would overwrite the other.")
    changes = [change for change in changes if change.new != change.old]
    for change in changes:
        if change.old is not None and not os.access(change.path, os.W_OK):
            raise InputError(f"{change.path} is read-only.")
    return changes


def _into_chosen_file(name: str, text: str, path: Path, marked_region: bool) -> Change:
    if (old := _read(path)) is None:
        return Change(name, path, _real(path), None, text.encode(errors="replace"), "", text)
    return _change(name, text, old, parse_source(old, str(path), marked_region))


def _into_source(view: RunView, name: str, text: str, record: SourceFile) -> Change:
    elsewhere = f"Nothing was written. Choose a file yourself with --to {name}=FILE, which shows the diff first."
    if is_ours(record.path):
        raise InputError(f"{record.path}, where {name} came from, is a part of gepa-tui itself. {elsewhere}")
    if (old := _read(Path(record.path))) is None:
        raise InputError(f"{record.path}, where {name} came from, does not exist. {elsewhere}")
    seed = view.components_of(0)[name]
    if _digest(old) == record.sha256:
        source = parse_source(old, record.path, record.marked_region)
        if source.seed != seed and "****" in text:
            raise InputError(f"{record.path} holds a key, which the run has only as asterisks. {elsewhere}")
        return _change(name, source.seed if text == seed else text, old, source)
    with contextlib.suppress(InputError):
        source = parse_source(old, record.path, record.marked_region)
        if _digest(source.filled(seed)) == record.sha256 and _holds_a_candidate(view, name, source, old):
            return _change(name, text, old, source)
    raise InputError(f"{record.path} has changed since the run began. {elsewhere}")


def _holds_a_candidate(view: RunView, name: str, source: Source, content: bytes) -> bool:
    """Then its only change is an earlier `apply`, and writing over that loses nothing."""
    texts = {candidate.components[name] for candidate in view.candidates}
    alike = (text for text in texts if with_plain_newlines(text).rstrip("\n") == source.seed.rstrip("\n"))
    return any(source.filled(text) == content for text in alike)


def _change(name: str, text: str, old: bytes, source: Source) -> Change:
    named, new = Path(source.record.path).absolute(), old if text == source.seed else source.filled(text)
    new_text = with_plain_newlines(new.decode(source.file.encoding))
    return Change(name, named, _real(named), old, new, source.file.text, new_text)


def carry_out(changes: Sequence[Change]) -> None:
    for change in changes:
        if _real(change.named) != change.path or _read(change.path) != change.old:
            raise InputError(f"{change.named} changed while the diff was shown. Nothing was written.")
    save_all({change.path: [change.new] for change in changes})


def _read(path: Path) -> bytes | None:
    return read_bytes(path, 2 * MEGABYTE) if path.exists() else None


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
