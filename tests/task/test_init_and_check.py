import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gepa_tui.cli.app import app
from gepa_tui.errors import InputError
from gepa_tui.task.drafting import TaskDraft
from gepa_tui.task.forecast import Rates, forecast
from gepa_tui.task.guesses import guess_columns
from gepa_tui.task.spec import EXAMPLES, read_task
from gepa_tui.task.tables import Table
from tests.rig import LM_MODEL, PRICE, Reply
from tests.task.building import ROWS, TASK, as_csv, write_task


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gepa_tui(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False)


def init(*arguments):
    gepa_tui("init", *arguments, "--reflector", f"lm:{LM_MODEL}")
    return read_task("task.toml")


@pytest.mark.parametrize(
    ("row", "prompt", "guess"),
    [
        (lambda n: {"id": n, "Team": "ab"[n % 2], "Text": f"hello {n}"}, "", (["Text"], "Team", "label")),
        (
            lambda n: {"context": "c", "question": f"q{n}", "answer": f"{n},5"},
            "",
            (["context", "question"], "answer", "numeric"),
        ),
        (lambda n: {"review": f"r{n}", "label": n % 2, "why": "long " * 9}, "", (["review"], "label", "label")),
        (lambda n: {"a": f"x{n}", "b": "y " * 9, "c": {"k": n}}, "Read {A}", (["a"], "c", "json")),
        (lambda n: {"agent": f"name {n}", "code": f"00{n}"}, "", (["agent"], "code", "contains")),
        (lambda n: {"prompt": f"write {n}"}, "", (["prompt"], None, "judge")),
    ],
)
def test_columns_and_metric_are_guessed(row, prompt, guess):
    rows = [row(number) for number in range(30)]
    found = guess_columns(Table("t", list(rows[0]), rows, range(30)), prompt)
    assert (found.input, found.answer, found.metric) == guess


def test_init_takes_a_prompt_and_the_files_of_each_split():
    for name in ("my train.csv", "dev.csv"):
        Path(name).write_text(as_csv(ROWS))
    Path("prompt.md").write_text("Sort {text}")
    task = init()
    assert task.data.files == {"train": "my train.csv", "val": "dev.csv"}
    assert (task.candidate["prompt"].file, task.evaluator.metric) == ("prompt.md", "label")
    with pytest.raises(InputError, match="--force"):
        init()


def test_init_keeps_the_scorer_out_of_the_candidate_and_check_runs_it(server, clean_env):
    server.script = "```\nnew\n```"
    for name in ("pack.py", "score.py"):
        shutil.copy(EXAMPLES / "code" / name, name)
    with pytest.raises(InputError, match="looks like code"):
        init("pack.py")
    task = init("pack.py", "score.py", "--minimise")
    assert (list(task.candidate), task.evaluator.command) == (["pack"], "python score.py")
    result = gepa_tui("check")
    assert result.exit_code == 0 and "The seed scored 1275" in result.output


def test_any_text_survives_in_a_drafted_file():
    text = 'a "b" \\n """ \n[data]\n\x1b é '
    draft = TaskDraft({"a b": text}, command="sh 'a b'", objective=text)
    assert draft.save(Path("deep/task.toml")) == read_task("deep/task.toml")
    assert read_task("deep/task.toml").candidate["a b"].text == text


def test_check_spends_one_call_and_one_turn_of_each_reflector(tmp_path, server, clean_env):
    server.script = lambda request: "```\nBetter.\n```" if request.model != "scripted" else "cash"
    reflectors = [{"model": name, "price": PRICE} for name in ("openai/one", "openai/two")]
    write_task(tmp_path, evaluator=TASK["evaluator"] | {"price": PRICE}, reflector=reflectors, budget={"usd": 1})
    result = gepa_tui("check")
    assert [request.model for request in server.requests] == ["scripted", "one", "two"]
    assert "## output\ncash" in server.requests[1].prompt
    assert result.exit_code == 0 and "proposals" in result.output and "$1.00" in result.output
    assert {path.name for path in tmp_path.iterdir()} == {"task.toml", "data.csv"}


def test_check_names_each_part_that_fails(tmp_path, server, clean_env):
    server.script = Reply("Bad key", status=401)
    write_task(
        tmp_path, {"e.py": "def f(candidate, example):\n    return example['txt']"}, evaluator={"python": "e.py:f"}
    )
    result = gepa_tui("check")
    assert result.exit_code == 1
    assert "the columns are text, category" in result.output and "Bad key" in result.output


def test_a_forecast_ends_at_the_first_limit(tmp_path):
    budget = {"metric_calls": 1690, "usd": 1, "proposals": 500}
    task = read_task(write_task(tmp_path, budget=budget, search={"schedule": "rounds"}))
    assert str(forecast(task, 30, 30, Rates())).startswith("about 100 proposals, 1,690 metric calls, an unknown cost")
    priced = forecast(task, 30, 30, Rates(0.001, 0.024, 1.0, 30.0))
    assert (priced.proposals, priced.limit) == (22, "usd") and priced.usd <= 1 and priced.minutes > 1


def test_the_pipelines_forecast_allows_for_folds_and_an_agents_larger_minibatches(tmp_path):
    def proposals(val, **sections):
        task = read_task(write_task(tmp_path, budget={"metric_calls": 2000}, **sections))
        return forecast(task, val, 0, Rates()).proposals

    rounds = {"schedule": "rounds"}
    assert proposals(8) == proposals(8, search=rounds)
    assert proposals(100) > proposals(100, reflector=[{"harness": "claude_code"}]) > proposals(100, search=rounds)


def test_tests_are_scored_by_their_exit_code():
    Path("code.py").write_text("x = 1")
    Path("test_code.py").write_text("def test_it(): ...")
    task = init("code.py", "test_code.py")
    assert (task.evaluator.command, task.evaluator.score) == ("python -m pytest -q test_code.py", "exit")
