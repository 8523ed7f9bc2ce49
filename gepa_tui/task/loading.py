"""From a task file to the problem that the engine runs."""

from gepa.core.data_loader import ListDataLoader

from gepa_tui.engine.problem import Problem
from gepa_tui.errors import InputError
from gepa_tui.journal.events import RunStarted
from gepa_tui.journal.folder import default_name
from gepa_tui.journal.records import Launch
from gepa_tui.reflection.guards import Guards
from gepa_tui.reflection.kinds import Kind, guess_kind
from gepa_tui.reflection.prompts import Prompts, TaskPrompts, TemplatePrompts
from gepa_tui.reflection.rewriter import Rewriter
from gepa_tui.task.columns import Row
from gepa_tui.task.concerns import concerns
from gepa_tui.task.dataset import load_dataset
from gepa_tui.task.evaluators import build_evaluator
from gepa_tui.task.fingerprints import evaluator_code, fingerprint
from gepa_tui.task.framing import surroundings
from gepa_tui.task.reflectors import build_reflectors
from gepa_tui.task.schema import Task
from gepa_tui.task.search import build_search, build_settings
from gepa_tui.task.sources import Source, read_source, read_sources, seed_of, whole_texts
from gepa_tui.task.spec import DEMO, read_task
from gepa_tui.task.splits import Sizes
from gepa_tui.task.usercode import UserCode

_SLOW_EVALUATOR = "evaluator.python=router.py:evaluate_slowly"
_SLOW_REFLECTOR = "reflector.params.words_per_second=40"


def load_problem(launch: Launch, *, paced: bool, started: RunStarted | None = None) -> Problem:
    """`paced` slows the demo down for watching. A resumed run gives `started`, so a new budget keeps its splits."""
    task = read_task(launch.target, launch.overrides, launch.reflector)
    problem = build_problem(task, started)
    if paced and launch.target == DEMO:
        pacing = [_SLOW_EVALUATOR, _SLOW_REFLECTOR] if task.reflector[0].python else [_SLOW_EVALUATOR]
        slow = build_problem(read_task(DEMO, [*pacing, *launch.overrides], launch.reflector), started)
        problem.evaluator, problem.reflectors = slow.evaluator, slow.reflectors
    return problem


def build_problem(task: Task, started: RunStarted | None = None) -> Problem:
    sources, code = read_sources(task), UserCode(task)
    seed = seed_of(task, sources)
    drawn = Sizes(val=started.val_size, test=started.test_size) if started else None
    whole = whole_texts(seed, sources)
    dataset = load_dataset(task, whole.values(), drawn)
    evaluator = build_evaluator(task, dataset, sources, code)
    kinds = {name: part.kind or guess_kind(seed[name], part.file or "") for name, part in task.candidate.items()}
    guards = Guards(task.reflection.placeholders, task.reflection.max_chars, kinds)
    search = build_search(task, code)
    loaders = {split: ListDataLoader(dataset.rows(split)) for split in dataset.splits} if dataset else {}
    train = loaders.get("train", ListDataLoader([Row()]))
    return Problem(
        name=task.name or default_name(task.path),
        seed=seed,
        train=train,
        val=loaders.get("val", train),
        test=loaders.get("test"),
        evaluator=evaluator,
        proposer=Rewriter(_prompts(task, sources, kinds, guards)),
        reflectors=build_reflectors(task, code),
        settings=build_settings(task, search),
        fingerprint=fingerprint(task, whole, dataset, evaluator_code(task, evaluator, code)),
        search=search,
        guards=guards,
        objective=task.objective,
        minimise=task.evaluator.minimise,
        sources={name: source.record for name, source in sources.items()},
        warnings=list(concerns(task, seed, dataset)),
    )


def _prompts(task: Task, sources: dict[str, Source], kinds: dict[str, Kind], guards: Guards) -> Prompts:
    if (template := task.reflection.template) is None:
        background = "\n\n".join([task.background, *surroundings(sources)])
        return TaskPrompts(task.objective, background, kinds, guards=guards)
    text = read_source(task, template).seed if template.text is None else template.text
    if missing := [marker for marker in ("<curr_param>", "<side_info>") if marker not in text]:
        raise InputError(f"reflection.template must hold {' and '.join(missing)}.")
    return TemplatePrompts(text)
