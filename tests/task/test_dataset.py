import pytest

from gepa_tui.engine.opening import describe
from gepa_tui.errors import InputError
from gepa_tui.task.loading import build_problem
from gepa_tui.task.spec import read_task
from tests.task.building import ROWS, TASK, as_csv, problem_of

MANY = [{"text": f"message {number}", "category": f"c{number // 500}"} for number in range(5000)]
PYTHON = {"python": "evaluate.py:evaluate"}
EVALUATE = "def evaluate(candidate, example):\n    return 1\n"


def texts(problem):
    return [
        [row["text"] for row in split.items] if split else [] for split in (problem.train, problem.val, problem.test)
    ]


@pytest.mark.parametrize(("calls", "held_out"), [(60, 5), (400, 20), (2000, 100), (10**6, 300)])
def test_default_sizes_leave_the_budget_room_however_large_the_file(tmp_path, calls, held_out):
    problem = problem_of(tmp_path, {"data.csv": as_csv(MANY)}, budget={"metric_calls": calls})
    assert list(map(len, texts(problem))) == [2000, held_out, held_out]
    assert len({row["category"] for row in problem.val.items}) > 2
    assert not problem.warnings


def test_repeated_inputs_stay_on_one_side_and_are_held_out_once(tmp_path):
    rows = ROWS + [{**row, "text": row["text"].upper().replace(" ", "  ")} for row in ROWS]
    train, val, test = (
        [text.split()[1] for text in split] for split in texts(problem_of(tmp_path, {"data.csv": as_csv(rows)}))
    )
    assert len(set(train)) + len(val) + len(test) == len({*train, *val, *test}) == len(ROWS)
    assert len(train) == 2 * len(set(train))


def test_splits_follow_the_data_seed_and_not_the_search_seed(tmp_path):
    first = texts(problem_of(tmp_path))
    assert texts(problem_of(tmp_path, overrides=["search.seed=5"])) == first
    assert texts(problem_of(tmp_path, overrides=["data.seed=5"])) != first


def test_a_resumed_run_keeps_its_splits_under_a_new_budget(tmp_path):
    first = problem_of(tmp_path, {"data.csv": as_csv(MANY)})
    richer = read_task(tmp_path / "task.toml", ["budget.metric_calls=4000"])
    assert len(build_problem(richer).val) > len(first.val)
    assert build_problem(richer, describe(first)).fingerprint == first.fingerprint


def test_files_of_their_own_are_used_whole_and_their_overlap_is_reported(tmp_path):
    files = {"a.csv": as_csv(ROWS[:40]), "b.csv": as_csv(ROWS[38:50]), "c.csv": as_csv(ROWS[50:])}
    problem = problem_of(tmp_path, files, ["data.train=a.csv", "data.val=b.csv", "data.test=c.csv"])
    assert (problem.train.items, problem.val.items, problem.test.items) == (ROWS[:40], ROWS[38:50], ROWS[50:])
    assert problem.warnings == ["2 of the inputs of data.val are also in data.train, so its scores will flatter."]


def test_a_handful_of_rows_serves_as_both_splits_with_a_warning(tmp_path):
    problem = problem_of(tmp_path, {"data.csv": as_csv(ROWS[:4])})
    assert problem.val is problem.train and problem.test is None
    assert "too few inputs" in problem.warnings[0]


def test_rows_without_an_answer_are_left_out_and_named(tmp_path):
    problem = problem_of(tmp_path, {"data.csv": as_csv(ROWS) + "Total: 60,\n"})
    assert sum(map(len, texts(problem))) == 60
    assert problem.warnings == ["Left out 1 of the rows of data.csv, with no input or no answer: 62."]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.answer=catgory", "data.answer: Unknown column in data.csv: 'catgory'. Did you mean 'category'"),
        ("data.val_size=55", "60 different inputs: too few"),
        ("data.path=missing.csv", "Cannot read .*missing.csv"),
        ("evaluator.metric=numeric", r"data.csv, row \d+: the answer '\w+' holds no number"),
    ],
)
def test_data_that_does_not_fit_the_task_is_refused(tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        problem_of(tmp_path, overrides=[override])


def test_python_finds_a_column_however_it_is_spelt(tmp_path):
    files = {"data.csv": "Ticket ID,Text\n007,hello\n", "evaluate.py": EVALUATE}
    (row,) = problem_of(tmp_path, files, data={"path": "data.csv"}, evaluator=PYTHON).train.items
    assert (row["ticket_id"], row.get("text"), row.get("other"), "TEXT" in row) == ("007", "hello", None, True)


@pytest.mark.parametrize(
    ("cells", "delimiter", "setting", "numbers"),
    [
        (["1,200", "4"], ",", [], ["1200", "4"]),
        (["1.200", "3,5", "1.234,50 €"], ";", [], ["1200", "3.5", "1234.5"]),
        (["1,200", "0.25"], ";", [], ["1200", "0.25"]),
        (["1,200"], ";", ["data.decimal=,"], ["1.2"]),
        (
            ["−4", "(4)", "4-", "$1 200", "１８", "100", "x\n#### 7"],
            ",",
            [],
            ["-4", "-4", "-4", "1200", "18", "100", "x\n#### 7"],
        ),
        (["1,200", "4"], ";", [], "row 2: '1,200' could be thousands or a fraction"),
        (["1.5", "2,5"], ";", [], "row 3: '2,5' is not a number with '.'"),
    ],
)
def test_numeric_answers_are_read_as_their_column_writes_them(tmp_path, cells, delimiter, setting, numbers):
    rows = [{"text": f"q{place}", "category": cell} for place, cell in enumerate(cells)]
    arguments = (tmp_path, {"data.csv": as_csv(rows, delimiter=delimiter)}, ["evaluator.metric=numeric", *setting])
    if isinstance(numbers, str):
        with pytest.raises(InputError, match=numbers):
            problem_of(*arguments)
    else:
        assert [row["category"] for row in problem_of(*arguments).train.items] == numbers


def test_a_fingerprint_names_what_changed_and_ignores_the_rest(tmp_path):
    sections = {"candidate": {"prompt": {"file": "p.md"}}, "evaluator": PYTHON, "data": TASK["data"]}
    files = {"p.md": "One.\nTwo.\n", "evaluate.py": EVALUATE, "data.csv": as_csv(ROWS)}
    first = problem_of(tmp_path, files, **sections).fingerprint

    def changed(edits, *overrides):
        now = problem_of(tmp_path, files | edits, overrides, **sections).fingerprint
        return [name for name in first if now[name] != first[name]]

    resaved = {
        "p.md": "One.\r\nTwo.".encode("utf-8-sig"),
        "evaluate.py": f"# A comment\n{EVALUATE}".replace("\n", "\r\n"),
        "data.csv": as_csv(ROWS[::-1], delimiter=";").replace("text;", "Text ;").encode("utf-16"),
    }
    assert changed(resaved, "evaluator.workers=3", "evaluator.timeout=9", "budget.usd=1", "search.seed=2") == []
    assert changed({"p.md": "Three."}) == ["seed"]
    assert changed({"data.csv": as_csv(ROWS).replace("loan", "debt", 1)}) == ["data"]
    assert (
        changed({"evaluate.py": EVALUATE.replace("1", "0")}) == changed({}, "evaluator.minimise=true") == ["evaluator"]
    )
