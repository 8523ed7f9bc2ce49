"""A task's examples: its data files, read, checked and split."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gepa_tui.errors import InputError
from gepa_tui.task import splits
from gepa_tui.task.columns import Row, as_text, find_column, placeholders, plain
from gepa_tui.task.schema import Data, Task
from gepa_tui.task.splits import Sizes
from gepa_tui.task.tables import Table, read_table


class Example(NamedTuple):
    row: Row
    place: str
    """Its file and line, for messages."""


@dataclass
class Dataset:
    splits: dict[str, list[Example]]
    """Without `val`, the training split serves as both."""
    inputs: list[str]
    answer: str | None
    has_semicolons: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def examples(self) -> list[Example]:
        return [example for split in self.splits.values() for example in split]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for example in self.examples for column in example.row))

    def rows(self, split: str) -> list[Row]:
        return [example.row for example in self.splits.get(split, ())]

    @property
    def sizes(self) -> tuple[int, int, int]:
        train, val, test = (len(self.splits.get(split, ())) for split in ("train", "val", "test"))
        return train, val or train, test


class _File:
    """One data file, with its columns called as the task calls them."""

    def __init__(self, table: Table, data: Data, mentioned: Sequence[str], is_for_a_model: bool) -> None:
        self.table = table
        answer = table.column(data.answer, "data.answer") if data.answer else None
        inputs = {table.column(name, "data.input"): name for name in data.input}
        if is_for_a_model:
            found = {column: name for name in mentioned if (column := find_column(name, table.columns))}
            inputs |= {column: name for column, name in found.items() if column not in (answer, *inputs)}
            inputs = inputs or _only_other_column(table, answer)
        self.inputs = list(inputs.values())
        self._names = inputs | ({answer: data.answer} if answer and data.answer else {})
        self._is_for_a_model = is_for_a_model
        self.groups, self.incomplete = self._group(list(inputs), answer)

    def _group(self, inputs: list[str], answer: str | None) -> tuple[dict[str, list[int]], list[int]]:
        rows = self.table.rows
        keyed = inputs or sorted((column for column in self.table.columns if column != answer), key=plain)
        cells = [[as_text(row.get(column)) for row in rows] for column in keyed or self.table.columns]
        groups: dict[str, list[int]] = {}
        incomplete = []
        for position, parts in enumerate(zip(*cells, strict=True)):
            key = " ".join(unicodedata.normalize("NFC", " \0 ".join(parts)).casefold().split())
            if not key.strip("\0 ") or (answer and rows[position].get(answer) in (None, "")):
                incomplete.append(position)
            else:
                groups.setdefault(key, []).append(position)
        if not groups:
            raise InputError(f"No row of {self.table.name} has both an input and an answer.")
        return groups, incomplete

    @property
    def positions(self) -> list[int]:
        return sorted(position for group in self.groups.values() for position in group)

    def examples(self, positions: Iterable[int]) -> list[Example]:
        table = self.table
        return [Example(self._row(table.rows[at]), f"{table.name}, row {table.lines[at]}") for at in positions]

    def _row(self, cells: dict[str, Any]) -> Row:
        if self._is_for_a_model:
            return Row({name: cells.get(column, "") for column, name in self._names.items()})
        return Row({self._names.get(column, column): value for column, value in cells.items()})

    @property
    def warnings(self) -> list[str]:
        if not self.incomplete:
            return self.table.warnings
        rows = ", ".join(str(self.table.lines[position]) for position in self.incomplete[:5])
        left_out = f"Left out {len(self.incomplete):,} of the rows of {self.table.name}, with no input or no answer"
        return [*self.table.warnings, f"{left_out}: {rows}{', ...' if self.incomplete[5:] else ''}."]


def _only_other_column(table: Table, answer: str | None) -> dict[str, str]:
    """With more than one, any guess might show the model a column that gives the answer away."""
    others = [column for column in table.columns if column != answer]
    if len(others) != 1:
        raise InputError(f"data.input must name what the model is shown, from: {', '.join(others[:40])}.")
    return {others[0]: others[0]}


def load_dataset(task: Task, seed_texts: Iterable[str] = (), drawn: Sizes | None = None) -> Dataset | None:
    """`drawn` are the sizes that a run began with. They stand in for the defaults, which follow the budget."""
    if (data := task.data) is None:
        return None
    mentioned = [name for text in seed_texts for name in placeholders(text)]
    wanted = [*data.input, *([data.answer] if data.answer else [])]
    options = data.model_dump(include={"sheet", "encoding", "delimiter"})
    files = {
        split: _File(read_table(task.locate(name), wanted, **options), data, mentioned, task.evaluator.kind == "model")
        for split, name in data.files.items()
    }
    main = files["train"]
    dataset = Dataset({}, main.inputs, data.answer, any(file.table.delimiter == ";" for file in files.values()))
    dataset.warnings += [warning for file in files.values() for warning in file.warnings]
    dataset.splits = _split(task, data, files, drawn or Sizes(), dataset.warnings)
    return dataset


def _split(
    task: Task, data: Data, files: dict[str, _File], drawn: Sizes, warnings: list[str]
) -> dict[str, list[Example]]:
    main, asked = files["train"], Sizes(data.train_size, data.val_size, data.test_size)
    own = {split: file for split, file in files.items() if split != "train"}
    warnings += _overlaps(files)
    sizes = {
        split: 0 if split in own else _size(split, task, len(main.groups), asked, drawn) for split in ("val", "test")
    }
    if any(sizes.values()):
        positions = splits.draw(main.groups, **sizes, train=asked.train or splits.MOST_TRAINING_ROWS, seed=data.seed)
    else:
        positions = {"train": splits.sample(main.positions, asked.train, data.seed)}
    chosen = {split: main.examples(rows) for split, rows in positions.items()}
    for split, file in own.items():
        chosen[split] = file.examples(splits.sample(file.positions, getattr(asked, split), data.seed))
    if not chosen.get("val"):
        warnings.append(f"{main.table.name} has too few inputs to split, so candidates are judged on what they saw.")
    return {split: chosen[split] for split in ("train", "val", "test") if chosen.get(split)}


def _size(split: str, task: Task, inputs: int, asked: Sizes, drawn: Sizes) -> int:
    assert task.data
    size: int | None = getattr(asked, split)
    if size is not None:
        return size
    if inputs < splits.FEWEST_TO_SPLIT or (split == "test" and task.data.train):
        return 0
    return getattr(drawn, split) or splits.default_size(split, inputs, task.budget)


def _overlaps(files: dict[str, _File]) -> list[str]:
    pairs = [(a, b) for a, b in (("train", "val"), ("train", "test"), ("val", "test")) if a in files and b in files]
    shared = {(a, b): len(files[a].groups.keys() & files[b].groups.keys()) for a, b in pairs}
    return [
        f"{count:,} of the inputs of data.{b} are also in data.{a}, so its scores will flatter."
        for (a, b), count in shared.items()
        if count
    ]
