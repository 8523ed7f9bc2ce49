import itertools
import re

import pytest

from gepa_tui.errors import InputError
from gepa_tui.task import schema
from gepa_tui.task.spec import EXAMPLES, parse_task, read_task
from tests.rig.environment import ROOT
from tests.task.building import write_task

LOCAL = {
    "harness": "lm",
    "model": "openai/local",
    "api_base": "http://127.0.0.1:9/v1",
    "price": {"input": 1, "output": 2},
}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("evaluator.metrik=label", "evaluator.metrik: Unknown key 'metrik'. Did you mean 'metric'?"),
        ("evaluator.metric=lable", "evaluator.metric: Unknown value 'lable'. Did you mean 'label'?"),
        ("reflector.harness=claude", "reflector.1.harness: Unknown value 'claude'. Did you mean 'claude_code'?"),
        ("serch.seed=1", "Did you mean 'search'?"),
        ("search.session_strategy=parent-linked", "Did you mean 'parent_linked'?"),
        ("search.usd=3", "usd belongs under [budget]"),
        ("budget.objective=x", "belongs at the top of the file"),
        ("search.sampling={ parent = 2 }", "Did you mean 'parents'?"),
        ("search.selection={ top = 0 }", "search.selection"),
        ("budget.usd=-1", "budget.usd: expected greater than 0, not -1"),
        ("budget.usd=nan", "budget.usd: expected a finite number"),
        ("budget.metric_calls=true", "budget.metric_calls: expected a number"),
        ("budget.metric_calls=many", "budget.metric_calls: expected a valid integer, not 'many'"),
        ("budget.metric_calls=", "at least one of metric_calls"),
        ("budget=", "The [budget] section is missing"),
        ("evaluator.metric=", "a model needs a metric"),
        ("evaluator.metric=judge", "needs a rubric"),
        ("evaluator.minimise=true", "has no effect on model"),
        ("evaluator.price={ input = 1 }", "evaluator.price.output is missing"),
        ("evaluator.python=evaluate.py", 'expected "file.py:object"'),
        ("data.answer=", "needs [data] with answer"),
        ("data.answer=text", "gives the answer away"),
        ("candidate.prompt={ fiel = 'a' }", "Did you mean 'file'?"),
        ("reflector.2.model=x", "the task has 1 of those"),
        ("budget.metric_calls.x=1", "plain value"),
        ("usd", "--set takes section.key=value"),
    ],
)
def test_a_mistake_gets_the_key_what_was_expected_and_the_nearest_name(tmp_path, override, message):
    with pytest.raises(InputError) as error:
        read_task(write_task(tmp_path), [override])
    assert message in str(error.value)
    assert "\n" not in str(error.value)


SECTIONS = {
    "": schema.Task,
    "candidate.system_prompt.": schema.Component,
    "data.": schema.Data,
    "evaluator.": schema.Evaluation,
    "reflector.": schema.Reflector,
    "reflection.": schema.Reflecting,
    "search.": schema.Searching,
    "budget.": schema.Budget,
}
KEYS = [prefix + key for prefix, section in SECTIONS.items() for key in section.model_fields]
VALUES = ["", "0", "-1", "1.5", "true", "x", "a:b", "''", "[]", "[1]", "[[]]", "{}", "{ a = 1 }", "2024-01-01", "inf"]


def test_any_value_for_any_key_is_a_task_or_one_line_of_error():
    path = EXAMPLES / "classification" / "task.toml"
    text = path.read_text()
    for key, value in itertools.product(KEYS, VALUES):
        try:
            task = parse_task(text, path, [f"{key}={value}"])
        except InputError as error:
            assert "\n" not in str(error)
        else:
            assert task.candidate and task.reflector


def test_the_manual_has_every_key():
    manual = (ROOT / "docs" / "task-file.md").read_text(encoding="utf-8")
    assert [key for key in KEYS if not re.search(rf"[`\[]{key.rpartition('.')[2]}\b", manual)] == []


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("a = “b”", "curly quotes"),
        ('a = "C:\\data"', "single quotes"),
        ("a = label", '"quotes"'),
        ("a = 1,5", "commas"),
    ],
)
def test_broken_toml_gets_its_line_and_the_likely_cause(tmp_path, line, advice):
    (tmp_path / "t.toml").write_text(f"# first\n{line}\n", encoding="utf-8")
    with pytest.raises(InputError, match=f"line 2.*{advice}"):
        read_task(tmp_path / "t.toml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_task_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = write_task(tmp_path, objective="Réponds à la question, s’il te plaît.")
    before = read_task(path)
    path.write_bytes(path.read_text(encoding="utf-8").replace("\n", "\r\n").encode(encoding))
    assert read_task(path) == before


@pytest.mark.parametrize(
    "override",
    [
        "evaluator.api_key=hunter2hunter2",
        "reflector.params.api_key=hunter2hunter2",
        "reflector.params.extra_headers.Authorization=Bearer hunter2hunter2",
        "evaluator.api_base=https://me:hunter2hunter2@example.test/v1",
        "objective=Use sk-proj-hunter2hunter2hunter2",
    ],
)
def test_a_key_is_refused_without_being_repeated(tmp_path, override):
    with pytest.raises(InputError, match="keys do not belong") as error:
        read_task(write_task(tmp_path), [override])
    assert "hunter2" not in str(error.value)


def test_words_about_keys_are_no_keys(tmp_path):
    overrides = ["candidate.answer_key=Use sk-learn-style-naming", "evaluator.params.max_tokens=5", "objective=42"]
    task = read_task(write_task(tmp_path), overrides)
    assert (task.evaluator.params, task.objective) == ({"max_tokens": 5}, "42")


def test_set_reaches_every_reflector_or_the_numbered_one(tmp_path):
    path = write_task(tmp_path, reflector=[LOCAL, {"harness": "claude_code"}])
    task = read_task(path, ["reflector.timeout=9", "reflector.2.model=opus"])
    assert [(each.timeout, each.model) for each in task.reflector] == [(9, "openai/local"), (9, "opus")]


@pytest.mark.parametrize(
    ("choice", "model", "kept"),
    [
        ("lm", "openai/local", {"api_base", "price"}),
        ("lm:openai/other:8b", "openai/other:8b", {"api_base"}),
        ("lm:anthropic/claude", "anthropic/claude", set()),
        ("claude_code", None, set()),
    ],
)
def test_another_reflector_keeps_only_the_settings_that_hold_for_it(tmp_path, choice, model, kept):
    (reflector,) = read_task(write_task(tmp_path, reflector=[LOCAL, LOCAL]), [], choice).reflector
    assert (reflector.model, set(reflector.options)) == (model, kept)


def test_a_model_name_given_as_a_reflector_gets_the_fix(tmp_path):
    with pytest.raises(InputError, match="Did you mean lm:openai/gpt"):
        read_task(write_task(tmp_path), [], "openai/gpt")
