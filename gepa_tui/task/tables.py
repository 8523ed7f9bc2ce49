"""Data files: CSV, TSV, JSON, JSON Lines and spreadsheets. Cells stay text, and JSON values stay as they are."""

import csv
import datetime
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from gepa_tui.errors import InputError, unknown
from gepa_tui.task.columns import find_column, plain
from gepa_tui.task.texts import MEGABYTE, decode, read_bytes

SIZE_LIMIT = 200 * MEGABYTE
ROW_LIMIT = 1_000_000
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", *SPREADSHEETS)
_HEADER_WITHIN = 30
_SNIFFED_CHARACTERS = 16_000

NumberedCells = tuple[int, list[str]]


@dataclass
class Table:
    name: str
    columns: list[str]
    rows: list[dict[str, Any]]
    lines: Sequence[int]
    """Where each row stands in its file, for messages."""
    delimiter: str = ""
    warnings: list[str] = field(default_factory=list)

    def column(self, name: str, key: str) -> str:
        if (found := find_column(name, self.columns)) is None:
            raise InputError(f"{key}: {unknown(f'column in {self.name}:', name, self.columns[:40])}")
        return found


def read_table(
    path: Path,
    wanted: Sequence[str] = (),
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> Table:
    """`wanted` are columns that the file is known to have. They tell its header from a title, and find its sheet."""
    if path.suffix.lower() == ".parquet":
        raise InputError(f"{path.name} is Parquet. Save it as CSV or JSON Lines.")
    data = read_bytes(path, SIZE_LIMIT)
    if path.suffix.lower() in SPREADSHEETS or data.startswith(b"PK\x03\x04"):
        table = _read_workbook(path.name, data, wanted, sheet)
    else:
        file = decode(data, path.name, encoding)
        text = file.text.removeprefix("\ufeff").removesuffix("\x1a")
        is_json = "json" in path.suffix.lower() or re.match(r'\s*(\[\s*\{|\{\s*")', text)
        table = _read_json(path.name, text) if is_json else _read_delimited(path.name, text, wanted, delimiter)
        if file.is_guessed and not encoding:
            table.warnings.append(
                f"{path.name} was read as {file.encoding}, not UTF-8. If letters look wrong, set data.encoding."
            )
    if not table.rows:
        raise InputError(f"{path.name} has no rows of data.")
    return table


def _read_json(name: str, text: str) -> Table:
    try:
        numbered = list(_within_limit(name, _json_values(text)))
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{name} is not JSON that can be read: {error}.") from None
    unit = "line"
    if len(numbered) == 1:
        unit, numbered = "item", list(_within_limit(name, enumerate(_records_in(name, numbered[0][1]), 1)))
    for number, row in numbered:
        if not isinstance(row, dict):
            raise InputError(f'{name}, {unit} {number}: expected an object such as {{"text": ...}}, not {row!r:.40}.')
    rows = [row for _, row in numbered]
    columns = list(dict.fromkeys(chain.from_iterable(rows)))
    return Table(name, columns, rows, [number for number, _ in numbered])


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
    """One document, or many in a row as in JSON Lines, each with its line."""
    decoder, start_of_value = json.JSONDecoder(strict=False), re.compile(r"\S")
    counted, end, line = 0, 0, 1
    while found := start_of_value.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        value, end = decoder.raw_decode(text, counted)
        yield line, value


def _records_in(name: str, document: Any) -> list[Any]:
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        return [document]
    lists = [key for key, value in document.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) > 1:
        raise InputError(f"{name} holds several lists of rows ({', '.join(lists)}). Save each in a file of its own.")
    return document[lists[0]] if lists else [document]


def _read_delimited(name: str, text: str, wanted: Sequence[str], delimiter: str | None) -> Table:
    if declared := re.match(r'"?sep=(.)"?\n', text):
        text, delimiter = text[declared.end() - 1 :], delimiter or declared[1]
    delimiter = delimiter or _sniff(text) or ("\t" if name.lower().endswith(".tsv") else ",")
    table = _tabulate(name, _split_cells(name, text, delimiter), wanted)
    table.delimiter = delimiter
    return table


def _sniff(text: str) -> str | None:
    import clevercsv

    sample = text[: text.rfind("\n", 0, _SNIFFED_CHARACTERS) + 1] or text[:_SNIFFED_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=[",", ";", "\t", "|"])
    return dialect.delimiter if dialect else None


def _split_cells(name: str, text: str, delimiter: str) -> Iterator[NumberedCells]:
    csv.field_size_limit(SIZE_LIMIT)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: a cell's quotes do not pair up ({error}). "
            'A cell that has " in it must be put in quotes, with each inner " doubled.'
        ) from None


def _read_workbook(name: str, data: bytes, wanted: Sequence[str], sheet: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if data.startswith(b"PK") and _unpacked_size(data) > 2 * SIZE_LIMIT:
            raise InputError(f"{name} unpacks to more than the limit of {2 * SIZE_LIMIT // MEGABYTE} MB.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"data.sheet: {unknown(f'sheet in {name}:', sheet, book.sheet_names)}")
        visible = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in ([sheet] if sheet else visible)]
        tables = {each.name: _tabulate(name, _sheet_cells(each), wanted) for each in sheets if each.height}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} is not a spreadsheet that can be read: {error}.") from None
    return _only_sheet(name, tables, wanted)


def _unpacked_size(data: bytes) -> int:
    return sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist())


def _sheet_cells(sheet: Any) -> Iterator[NumberedCells]:
    for line, cells in enumerate(sheet.iter_rows(), 1):
        yield line, [cell.replace("\r\n", "\n") if type(cell) is str else _as_shown(cell) for cell in cells]


def _as_shown(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _only_sheet(name: str, tables: dict[str, Table], wanted: Sequence[str]) -> Table:
    filled = [title for title, table in tables.items() if table.rows]
    tabular = [title for title in filled if len(tables[title].columns) > 1] or filled
    fitting = [title for title in filled if wanted and _holds(tables[title].columns, wanted)] or tabular
    if len(fitting) > 1:
        raise InputError(f"{name} has several sheets of data ({', '.join(fitting)}). Name one as data.sheet.")
    return tables[fitting[0]] if fitting else Table(name, [], [], [])


def _holds(cells: Iterable[str], wanted: Sequence[str]) -> bool:
    return {plain(name) for name in wanted} <= {plain(cell) for cell in cells}


def _tabulate(name: str, numbered: Iterable[NumberedCells], wanted: Sequence[str]) -> Table:
    filled = _within_limit(name, (entry for entry in numbered if "".join(entry[1]).strip()))
    top = list(islice(filled, _HEADER_WITHIN))
    if not top:
        return Table(name, [], [], [])
    position = _header_position([cells for _, cells in top], wanted)
    header = top[position][1]
    columns = _column_names(name, header)
    rows, lines, width = [], [], len(columns)
    for line, cells in chain(top[position + 1 :], filled):
        if len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"{name}, line {line}: {len(cells)} cells under {width} column names ({', '.join(columns):.120}). "
                "Put quotes around a cell that holds the delimiter, or set data.delimiter."
            )
        if cells != header:
            rows.append(dict(zip(columns, map(_trimmed, cells + [""] * (width - len(cells))), strict=False)))
            lines.append(line)
    for column, title in zip(list(columns), header, strict=True):
        if not title.strip() and not any(row[column] for row in rows):
            columns.remove(column)
            for row in rows:
                del row[column]
    return Table(name, columns, rows, lines)


def _trimmed(cell: str) -> str:
    """The indentation of a cell with several lines, such as code, is part of it."""
    return cell if "\n" in cell else cell.strip()


def _header_position(top: list[list[str]], wanted: Sequence[str]) -> int:
    """A title above the header is narrower than the data, or has a date or number where a name would be."""
    if wanted and (found := [position for position, cells in enumerate(top) if _holds(cells, wanted)]):
        return found[0]
    reaches = [max(place for place, cell in enumerate(cells) if cell.strip()) for cells in top]
    usual = max(Counter(reaches).items(), key=lambda pair: (pair[1], pair[0]))[0]
    wide = [position for position, reach in enumerate(reaches) if reach >= usual]
    named = [place for place in wide[:4] if all(re.search(r"[^\W\d]|^\s*$", cell) for cell in top[place])]
    # Merged cells over the header leave gaps, as a header does only for its index.
    whole = [place for place in named[:2] if top[place][: usual + 1].count("") <= 1]
    return (whole or named or wide)[0]


def _column_names(name: str, header: list[str]) -> list[str]:
    columns = [" ".join(cell.split()) or f"column {place}" for place, cell in enumerate(header, 1)]
    if repeated := [column for column, count in Counter(columns).items() if count > 1]:
        raise InputError(f"{name} has two columns called {repeated[0]!r}. Is its first row the column names?")
    return columns


def _within_limit(name: str, entries: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    remaining = iter(entries)
    yield from islice(remaining, ROW_LIMIT + 1)
    if next(remaining, None):
        raise InputError(f"{name} has more than the limit of {ROW_LIMIT:,} rows. A run uses a few thousand at most.")
