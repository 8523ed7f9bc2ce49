"""What a new user types wrongly, and what they are told."""

import pytest


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("run task.tom", "Did you mean task.toml?"),
        ("run other.yaml", "Write a task file with: gepa-tui init"),
        ("run .", "is a folder"),
        ("run prompt.md", "Write a task file with: gepa-tui init"),
        ("init train.jsonl promt.md -o new.toml", "Did you mean prompt.md?"),
        ("check evaluate.py", "gepa-tui run evaluate.py"),
        ("run task.toml --set metric_calls=30", "error: --set metric_calls: metric_calls belongs under [budget]"),
        ("run task.toml --reflector gpt-4.1", "lm:PROVIDER/MODEL"),
        ("apply last", "This folder has no runs"),
    ],
)
def test_a_mistake_is_answered_with_the_way_out(project, typed, told):
    (project.path / "prompt.md").write_text("Name the category.")
    assert told in project.cli(*typed.split(), code=2)


def test_run_takes_task_toml_as_check_does(project):
    assert "finished" in project.cli("run", "--set", "budget.proposals=1")
    assert project.cli("show", project.path.name).startswith(f"{project.path.name}: finished")


def test_help_cuts_no_command_short(project):
    assert "..." not in project.cli("-h").partition("Commands:")[2]
