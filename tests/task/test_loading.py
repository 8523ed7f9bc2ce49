import pytest

from gepa_tui.engine.entry import run_problem
from gepa_tui.errors import InputError
from gepa_tui.task.sources import parse_source
from tests.task.building import problem_of

OWN = """
import re
from gepa.core.adapter import EvaluationBatch
from gepa.strategies.proposal_sampling import SameParentSampling

sampling = SameParentSampling(2)

def evaluate(candidate, example):
    return float(example["category"] in candidate["prompt"]), {"feedback": "needs " + example["category"]}

async def awaited(candidate, example):
    return evaluate(candidate, example)

def batch(pairs):
    return [evaluate(*pair) for pair in pairs]

def length(candidate):
    return abs(len(candidate["prompt"]) - 28), {"feedback": "needs card needs cash"}

class Adapter:
    def evaluate(self, examples, candidate, capture_traces=False):
        scores, traces = zip(*(evaluate(candidate, example) for example in examples))
        return EvaluationBatch(list(scores), list(scores), list(traces))

    def make_reflective_dataset(self, candidate, batch, components):
        return {name: batch.trajectories for name in components}

def reflect(sent):
    prompt = (sent if isinstance(sent, str) else sent[-1]["content"]).split("## Your task")[0]
    words = prompt.split("```")[1].split() + re.findall("card|cash|loan", prompt)
    return "```\\n" + " ".join(dict.fromkeys(words)) + "\\n```"

def also_reflect(sent):
    return reflect(sent)

class Fresh:
    def select(self, ctx):
        return ctx.create()
"""


def own_problem(folder, *overrides, **sections):
    own = {"evaluator": {"python": "own.py:evaluate"}, "reflector": [{"python": "own.py:reflect"}]}
    return problem_of(folder, {"own.py": OWN}, overrides, **own | sections)


@pytest.mark.parametrize(
    "evaluator",
    [
        {"python": "own.py:evaluate"},
        {"python": "own.py:awaited", "workers": 4},
        {"python": "own.py:evaluate", "executor": "processes", "workers": 1},
        {"batch": "own.py:batch"},
        {"adapter": "own.py:Adapter"},
    ],
    ids=lambda evaluator: "-".join(map(str, evaluator.values())),
)
def test_each_kind_of_python_evaluator_reaches_the_perfect_score(tmp_path, evaluator):
    view = run_problem(own_problem(tmp_path, "search.perfect_score=1", evaluator=evaluator), None).view
    assert (view.candidates[0].rank, view.best.rank) == (0, 1)
    assert not (tmp_path / "__pycache__").exists()


def test_a_single_task_is_minimised_to_its_perfect_score(tmp_path):
    evaluator = {"python": "own.py:length", "minimise": True}
    problem = own_problem(tmp_path, "search.perfect_score=0", evaluator=evaluator, data=None)
    view = run_problem(problem, None).view
    assert (view.candidates[0].rank, view.best.rank) == (-10, 0)


def test_own_strategies_and_several_reflectors_take_part(tmp_path):
    search = {"sampling": "own.py:sampling", "session_strategy": "own.py:Fresh", "minibatch": 1, "merge": True}
    reflectors = [{"python": "own.py:reflect"}, {"python": "own.py:also_reflect", "price": {"input": 0, "output": 0}}]
    view = run_problem(own_problem(tmp_path, search=search, reflector=reflectors, budget={"proposals": 4}), None).view
    settings = view.settings
    assert (settings.schedule, settings.sampling, settings.session_strategy) == (
        "rounds",
        "SameParentSampling",
        "Fresh",
    )
    assert {each.opened.reflector for each in view.sessions.values()} == {"function:reflect", "function:also_reflect"}
    assert {each.opened.origin for each in view.sessions.values()} == {"new"}


def test_search_settings_reach_the_engine(tmp_path):
    default = problem_of(tmp_path)
    assert (default.settings.schedule, default.settings.session_strategy) == ("pipeline", "parent_linked")
    assert default.search.perfect_score == 1 and own_problem(tmp_path).search.perfect_score is None
    search = {
        "sampling": {"parents": 2, "mutations": 3},
        "selection": {"top": 2},
        "width": 5,
        "seed": 7,
        "cache": True,
        "merge": {"limit": 2},
        "candidate_selector": "current_best",
        "component_selector": "all",
        "acceptance": "improvement_or_equal",
    }
    problem = own_problem(tmp_path, "reflection.max_chars=99", "reflection.placeholders=false", search=search)
    settings, built = problem.settings, problem.search
    assert (settings.schedule, settings.sampling, settings.selection, settings.width) == ("rounds", "2x3", "top2", 5)
    assert (built.seed, built.cache, built.merging.limit, built.candidate_selector) == (7, True, 2, "current_best")
    assert (problem.guards.max_chars, problem.guards.placeholders) == (99, [])
    assert run_problem(problem, None).view.best.rank == 1


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "evaluator.python=own.py:evalute",
            "evaluator.python: Unknown name in own.py: 'evalute'. Did you mean 'evaluate'",
        ),
        ("evaluator.python=none.py:evaluate", "evaluator.python: Cannot read"),
        ("evaluator.python=broken.py:evaluate", "broken.py, line 2, raised ModuleNotFoundError"),
        ("evaluator.python=own.py:sampling", "not a function"),
        ("search.selection=own.py:sampling", "has no select method"),
        ("reflector.python=own.py:sampling", "reflector: A reflector is"),
        ("reflection.template=Improve <curr_param>", "must hold <side_info>"),
        ("candidate.prompt={ file = 'own.py', region = true }", "must have one EVOLVE-BLOCK-START"),
    ],
)
def test_a_mistake_in_the_users_code_names_its_key(tmp_path, override, message):
    (tmp_path / "broken.py").write_text("\nimport no_such_module\n")
    with pytest.raises(InputError, match=message):
        own_problem(tmp_path, override)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_region_is_written_back_in_the_files_own_encoding_and_line_endings(encoding, newline):
    def saved(region):
        text = f"// Un café, s’il vous plaît\n  // EVOLVE-BLOCK-START\n{region}  // EVOLVE-BLOCK-END\nend"
        return text.replace("\n", newline).encode(encoding)

    source = parse_source(saved("old\n"), "a.c")
    assert (source.seed, source.record.marked_region) == ("old\n", True)
    assert source.filled("# EVOLVE-BLOCK-START\né\nb") == saved("é\nb\n")


def test_a_text_that_the_files_encoding_cannot_hold_is_refused():
    original = "Un café, s’il vous plaît".encode("cp1252")
    with pytest.raises(InputError, match="cannot hold '→'"):
        parse_source(original, "a.md").filled("→")
    assert parse_source(b"plain", "a.md").filled("→") == "→".encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be"])
def test_no_byte_outside_the_region_changes(encoding):
    text = "\ufeffa\r\nb\n# EVOLVE-BLOCK-START\n{}\n# EVOLVE-BLOCK-END\nc\r\n\fd\r"
    assert parse_source(text.format("old").encode(encoding), "a").filled("new") == text.format("new").encode(encoding)
