"""What is allowed in a task, but probably not what its author wants."""

from collections.abc import Iterator

from gepa_tui.task.columns import as_text, find_column, placeholders
from gepa_tui.task.dataset import Dataset
from gepa_tui.task.schema import Task

_FILE_ENDINGS = (".md", ".txt", ".py", ".json", ".yaml", ".yml", ".toml")
_FEWEST_VALIDATIONS = 4


def concerns(task: Task, seed: dict[str, str], dataset: Dataset | None) -> Iterator[str]:
    for name, part in task.candidate.items():
        if part.text and part.text.endswith(_FILE_ENDINGS) and len(part.text.split()) == 1:
            yield f'candidate.{name} is the text {part.text!r}. For that file, write {{ file = "{part.text}" }}.'
        if task.reflection.max_chars and len(seed[name]) > task.reflection.max_chars:
            yield f"candidate.{name} is already longer than reflection.max_chars, so proposals must shorten it."
    if task.search.schedule == "pipeline" and (task.search.sampling or task.search.selection):
        yield 'search.sampling and search.selection count only under schedule = "rounds".'
    if task.evaluator.command and f"{task.folder}/" in str(task.evaluator.command):
        yield "evaluator.command has the full path of this folder. That leads to your own files, not to the candidate."
    if dataset:
        yield from dataset.warnings
        yield from _about_the_budget(task, dataset)
        if task.evaluator.model:
            yield from _about_the_model(task, seed, dataset)


def _about_the_budget(task: Task, dataset: Dataset) -> Iterator[str]:
    _, val, test = dataset.sizes
    calls = task.budget.metric_calls
    # The engine speaks up by itself about a budget that cannot validate even one candidate.
    if calls and test and 2 * (val + task.search.minibatch) <= calls - 2 * test < _FEWEST_VALIDATIONS * val:
        yield (
            f"The test takes {2 * test:,} of the {calls:,} metric calls and each validation {val:,}, leaving little"
            " for the search. Raise budget.metric_calls, or lower data.val_size or data.test_size."
        )


def _about_the_model(task: Task, seed: dict[str, str], dataset: Dataset) -> Iterator[str]:
    for name in dict.fromkeys(name for text in seed.values() for name in placeholders(text)):
        if name.isidentifier() and len(name) > 1 and find_column(name, dataset.inputs) is None:
            yield f"{{{name}}} is not an input ({', '.join(dataset.inputs)}), so the model gets it as it is written."
    if task.evaluator.metric == "label" and dataset.answer:
        answers = [as_text(row[dataset.answer]) for row, _ in dataset.examples]
        if len(answers) > 20 and len(set(answers)) > 0.9 * len(answers):
            yield f"Nearly every {dataset.answer} differs, so they are hardly labels. Would another metric fit better?"
