"""How long 100,000 rows take from a file to a problem's splits, beside a bare parse of the same file.

Run: python -m benchmarks.loading
"""

import csv
import json
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import openpyxl
from python_calamine import CalamineWorkbook

from gepa_tui.task.drafting import TaskDraft
from gepa_tui.task.loading import build_problem

ROWS = 100_000
COLUMNS = ["id", "text", "category"]


def write_files(folder: Path) -> None:
    rng = random.Random(0)
    words = ["card", "late,", "refund", "café", "transfer", "why", "is", "my", "the", "pending"]
    rows = [[f"{n:06}", f"{' '.join(rng.choices(words, k=14))} {n}", f"label_{n % 77}"] for n in range(ROWS)]
    for name, delimiter, encoding in (
        ("a.csv", ",", "utf-8"),
        ("windows.csv", ";", "cp1252"),
        ("a.tsv", "\t", "utf-8"),
    ):
        with (folder / name).open("w", newline="", encoding=encoding) as file:
            csv.writer(file, delimiter=delimiter).writerows([COLUMNS, *rows])
    records = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
    (folder / "a.json").write_text(json.dumps(records))
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (COLUMNS, *rows):
        sheet.append(row)
    book.save(folder / "a.xlsx")


def parse_delimited(path: Path, delimiter: str, encoding: str = "utf-8") -> object:
    with path.open(newline="", encoding=encoding) as file:
        return list(csv.DictReader(file, delimiter=delimiter))


BARE: dict[str, Callable[[Path], object]] = {
    "a.csv": lambda path: parse_delimited(path, ","),
    "windows.csv": lambda path: parse_delimited(path, ";", "cp1252"),
    "a.tsv": lambda path: parse_delimited(path, "\t"),
    "a.json": lambda path: json.loads(path.read_text()),
    "a.jsonl": lambda path: list(map(json.loads, path.read_text().splitlines())),
    "a.xlsx": lambda path: CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python(),
}


def load(path: Path) -> object:
    draft = TaskDraft(data={"path": path}, input=["text"], answer="category", model="openai/any", metric="label")
    draft.reflector = "lm:openai/any"
    return build_problem(draft.task(path.with_name("task.toml")))


def seconds(work: Callable[[Path], object], path: Path) -> float:
    """Processor time, which other work on the machine disturbs less. The median of three."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work(path)
        times.append(time.process_time() - start)
    return sorted(times)[1]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        write_files(folder := Path(name))
        print(f"{'file':12} {'MB':>5} {'load':>7} {'bare':>7} {'ratio':>6}")
        for file, bare in BARE.items():
            ours, theirs, size = (
                seconds(load, folder / file),
                seconds(bare, folder / file),
                (folder / file).stat().st_size,
            )
            print(f"{file:12} {size / 1e6:5.1f} {ours:6.2f}s {theirs:6.2f}s {ours / theirs:6.1f}")


if __name__ == "__main__":
    main()
