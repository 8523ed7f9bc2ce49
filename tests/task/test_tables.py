import datetime
import json

import openpyxl
import pytest

from gepa_tui.errors import InputError
from gepa_tui.task import tables
from gepa_tui.task.tables import read_table
from tests.task.building import as_csv

ROWS = [
    {"text": "Un café, s’il vous plaît", "code": "007"},
    {"text": 'She said "it costs £5"; twice', "code": "1.50"},
    {"text": "    indented\nand on two lines", "code": "NA"},
    {"text": "Größe ändern", "code": "true"},
]
CLEAN = as_csv(ROWS)
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
SAVED = {
    "plain.csv": CLEAN.encode(),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": CLEAN.replace("\n", "\r").encode(),
    "unicode.txt": as_csv(ROWS, delimiter="\t").encode("utf-16"),
    "semicolons.csv": as_csv(ROWS, delimiter=";").encode(),
    "declared.csv": ("sep=|\n" + as_csv(ROWS, delimiter="|")).encode(),
    "title.csv": ("Tickets of March\nExported,2024-03-31\n\n" + CLEAN).encode(),
    "titled_semicolons.csv": ("Tickets, all of them;\n;\n" + as_csv(ROWS, delimiter=";")).encode(),
    "empty_rows.csv": as_csv(ROWS, lineterminator="\n,\n\n").encode(),
    "spare_columns.csv": as_csv(ROWS, lineterminator=",,\n").encode(),
    "spaced.csv": CLEAN.replace("text,code", " text , code ").encode(),
    "header_again.csv": (CLEAN + "text,code\n").encode(),
    "rows.jsonl": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "lines.json": LINES.encode(),
    "list.json": json.dumps(ROWS, indent=2).encode(),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}).encode("utf-16"),
}


def saved(folder, name, content):
    (folder / name).write_bytes(content)
    return folder / name


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name):
    table = read_table(saved(tmp_path, name, SAVED[name]))
    assert (table.columns, table.rows) == (["text", "code"], ROWS)
    assert bool(table.warnings) == (name == "windows.csv")


def test_known_columns_tell_the_header_from_a_title_that_looks_like_one(tmp_path):
    path = saved(tmp_path, "a.csv", f"Tickets, sorted\n{CLEAN}".encode())
    assert read_table(path, ["TEXT", "Code"]).rows == ROWS


def test_a_header_under_merged_cells_is_found(tmp_path):
    path = saved(tmp_path, "a.csv", b"About,,,Result\nid,day,text,label\n1,Monday,hello,a\n2,Friday,bye,b\n")
    assert read_table(path).columns == ["id", "day", "text", "label"]


def test_a_nul_and_a_huge_cell_are_kept(tmp_path):
    rows = [{"text": "a\0", "code": "1"}, {"text": "long, " * 50_000 + "end", "code": "2"}]
    assert read_table(saved(tmp_path, "a.csv", as_csv(rows).encode())).rows == rows


def test_a_spreadsheet_gives_its_cells_as_text(tmp_path):
    cells = ["007", 7, 0.1 + 0.2, True, datetime.date(2024, 3, 1)]
    data = [["A title"], [], [None, *"abcde"], [None, *cells], [], [None, *cells]]
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"], ["first"]], Data=data)
    assert read_table(path).rows == [dict(zip("abcde", ["007", "7", "0.3", "true", "2024-03-01"], strict=True))] * 2


def test_of_several_sheets_one_must_be_named_or_have_the_columns(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Old=[["q", "a"], ["x", "1"]], New=[["q", "b"], ["y", "2"]])
    with pytest.raises(InputError, match=r"several sheets of data \(Old, New\)"):
        read_table(path)
    assert read_table(path, ["q", "b"]).rows == read_table(path, sheet="New").rows == [{"q": "y", "b": "2"}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "no rows"),
        ("a.csv", b"text,code\n", "no rows"),
        ("a.csv", b"text,code\na,1\nb,2\nwell, c,3\nd,4\n", "line 4: 3 cells under 2 column names"),
        ("a.csv", b'text,code\na,1\n"b,2\nc,3\n', "line 3: a cell's quotes"),
        ("a.csv", b"text,text\na,b\n", "two columns called 'text'"),
        ("a.jsonl", b'{"a": 1}\n{"a": }\n', "line 2: not valid JSON"),
        ("a.jsonl", b'{"a": 1}\n[1]\n', "line 2: expected an object"),
        ("a.json", b'{"train": [{"a": 1}], "test": [{"a": 2}]}', "several lists of rows"),
        ("a.json", b"[" * 5000, "not JSON that can be read"),
        ("a.xlsx", b"not a workbook", "not a spreadsheet"),
        ("a.csv", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a text file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gets_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, name, content))


def test_a_file_past_the_limits_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.SIZE_LIMIT + 1)
    with pytest.raises(InputError, match="the limit is 200 MB"):
        read_table(tmp_path / "huge.csv")
    monkeypatch.setattr(tables, "ROW_LIMIT", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read_table(saved(tmp_path, "a.csv", CLEAN.encode()))
