import asyncio
import contextvars
import dataclasses
import inspect
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import gepa
import pytest
from gepa import optimize_anything as oa
from gepa.core.state import GEPAState
from gepa.lm import LM
from gepa.utils import CompositeStopper, MaxCandidateProposalsStopper, MaxMetricCallsStopper, NoImprovementStopper

import gepa_tui
from gepa_tui import CodingAgent, InputError, LLMSession, optimize, optimize_anything
from gepa_tui.engine import throttle
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from tests.bridge.world import Recorder, Silent, counting_reflector, reflect, score_of, task
from tests.rig import LM_MODEL, PRICE, Reply

# Where each of gepa's arguments is shown to take effect. A release that adds one fails the first test.
COVERED = {
    "test_parity.py": """seed_candidate trainset valset dataset adapter evaluator batch_evaluator objective background
        config candidate_selection_strategy frontier_type batch_sampler reflection_minibatch_size module_selector
        use_merge max_merge_invocations seed val_evaluation_policy acceptance_criterion sampling_strategy
        selection_strategy callbacks max_metric_calls max_candidate_proposals refiner refiner_lm max_refinements
        engine reflection tracking""",
    "test_faults.py": "cache_evaluation raise_on_exception task_lm",
    "test_proposers.py": "custom_candidate_proposer reflection_strategy",
    "test_api.py": """reflection_lm reflection_lm_kwargs skip_perfect_score perfect_score reflection_prompt_template
        merge merge_val_overlap_floor max_reflection_cost stop_callbacks logger run_dir track_best_outputs
        display_progress_bar use_cloudpickle cache_evaluation_storage parallel max_workers best_example_evals_k
        capture_stdio use_wandb wandb_api_key wandb_init_kwargs wandb_attach_existing wandb_step_metric use_mlflow
        mlflow_tracking_uri mlflow_experiment_name mlflow_attach_existing tracking_key_prefix key_prefix""",
}


def view_of(path):
    with JournalReader(RunFolder(path)) as journal:
        return journal.view()


def evaluate(text, example=0):
    return score_of({"text": text}, example)


def anything(evaluator=evaluate, *, engine=None, reflection=None, tracking=None, config=None, **more):
    whole = oa.GEPAConfig(
        engine=engine or {},
        reflection={"reflection_lm": counting_reflector()} | (reflection or {}),
        tracking={"logger": Silent()} | (tracking or {}),
        **config or {},
    )
    run = more.pop("run", optimize_anything)
    return run(more.pop("seed", "seed"), evaluator=evaluator, config=whole, **more)


def test_every_argument_of_gepas_is_ours_and_is_tested(request):
    configs = (oa.GEPAConfig, oa.EngineConfig, oa.ReflectionConfig, oa.TrackingConfig, oa.MergeConfig, oa.RefinerConfig)
    names = {field.name for config in configs for field in dataclasses.fields(config)}
    for ours, theirs in ((optimize, gepa.optimize), (optimize_anything, oa.optimize_anything)):
        expected = list(inspect.signature(theirs).parameters.values())
        assert list(inspect.signature(ours).parameters.values())[: len(expected)] == expected
        names |= {parameter.name for parameter in expected}
    assert names == set(" ".join(COVERED.values()).split())
    for file, covered in COVERED.items():
        source = request.path.with_name(file).read_text().rpartition("def view_of")[2]
        assert [name for name in covered.split() if name not in source] in ([], ["refiner_lm", "max_refinements"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_metric_calls": None}, "stopping condition"),
        ({"max_worker": 2}, "unexpected keyword argument 'max_worker'"),
        ({"max_workers": 0}, "max_workers must be"),
        ({"max_usd": 5}, "price of function"),
        ({"max_reflection_cost": 5}, "price of function"),
        ({"max_reflection_cost": 5, "custom_candidate_proposer": lambda *job: {}}, "max_reflection_cost cannot"),
        ({"max_usd": 5, "max_metric_calls": None, "custom_candidate_proposer": lambda *job: {}}, "does not see"),
        ({"executor": "processes"}, "cannot run an adapter"),
        ({"schedule": "pipelined"}, "Did you mean 'pipeline'"),
        ({"width": 4}, "width is"),
        ({"schedule": "pipeline", "sampling_strategy": gepa_tui.PxNSampling(2, 2)}, "sampling_strategy and"),
        ({"sampling_strategy": gepa_tui.PxNSampling(0, 2)}, "sampling_strategy needs"),
        ({"selection_strategy": gepa_tui.BestImprovement}, "selection_strategy must be"),
        ({"session_strategy": "forked"}, "Did you mean 'fork'"),
        ({"session_strategy": "fork", "custom_candidate_proposer": lambda *job: {}}, "session_strategy cannot reach"),
        ({"reflection_lm": 3}, "reflection_lm: A reflector is"),
        ({"seed_candidate": {"a": 1}}, "'a' holds int"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name_before_any_call(arguments, message):
    with pytest.raises((InputError, TypeError), match=message):
        optimize(**(given := task(**{"max_metric_calls": 50} | arguments)))
    assert given["adapter"].calls == 0


def test_what_gepa_ignores_gets_a_warning():
    with pytest.warns(UserWarning, match="reflection_lm_kwargs has no effect"):
        optimize(**task(reflection_lm_kwargs={"temperature": 1}), max_proposals=1)


def test_the_template_the_perfect_score_and_the_outputs_are_as_asked():
    template = "Mine:\n```\n<curr_param>\n```\n<side_info>"
    optimize(**task(reflection_prompt_template=template, callbacks=[events := Recorder()]), max_proposals=1)
    assert events.named("proposal_end")[0]["prompts"]["part0"].startswith("Mine:")
    given = task(perfect_score=0.5, max_proposals=5)
    given["adapter"].score = lambda candidate, example: 0.5
    assert optimize(**given).total_metric_calls == 8
    result = optimize(**given, skip_perfect_score=False, track_best_outputs=False)
    assert result.total_metric_calls > 8 and result.best_outputs_valset is None


def test_merge_and_its_overlap_floor():
    def merges(floor):
        merge = {"max_merge_invocations": 9, "merge_val_overlap_floor": floor}
        data = {"dataset": list(range(10)), "valset": list(range(100, 108)), "seed": {"a": "seed0", "b": "seed1"}}
        result = anything(score_and_row, config={"merge": merge}, max_proposals=30, **data)
        return sum(len(parents) == 2 for parents in result.parents)

    def score_and_row(candidate, example):
        return score_of(candidate, example), {"row": example}

    assert merges(8) > merges(9) == 0


def test_stoppers_are_asked_once_an_iteration_and_those_for_calls_become_caps(tmp_path):
    def iterations(run):
        run(**task(stop_callbacks=[NoImprovementStopper(4)], callbacks=[events := Recorder()]))
        return len(events.named("iteration_start"))

    assert iterations(optimize) == iterations(gepa.optimize)
    either = CompositeStopper(MaxMetricCallsStopper(45), MaxCandidateProposalsStopper(99))
    assert optimize(**task(stop_callbacks=either), max_metric_calls=500).total_metric_calls <= 45
    (tmp_path / "gepa.stop").touch()
    assert optimize(**task(), run_dir=tmp_path).total_metric_calls == 8


@pytest.mark.parametrize("more", [{"sampling_strategy": gepa_tui.PxNSampling(2, 2)}, {"schedule": "pipeline"}])
def test_budget_events_add_up_under_either_schedule(more, caplog):
    given = task(train=30, callbacks=[events := Recorder()], max_metric_calls=300, **more)
    result = optimize(**given)
    updates, seed = events.named("budget_updated"), events.named("valset_evaluated")[0]
    before = updates[0]["metric_calls_used"] - updates[0]["metric_calls_delta"]
    assert before + sum(event["metric_calls_delta"] for event in updates) == result.total_metric_calls
    assert result.total_metric_calls == given["adapter"].calls == 300 - updates[-1]["metric_calls_remaining"]
    assert seed["candidate_idx"] == 0 and len(events.named("candidate_accepted")) == result.num_candidates - 1 > 0
    started = [event["iteration"] for event in events.named("iteration_start")]
    assert started == list(range(1, len(started) + 1)) and not caplog.records


def test_a_run_dir_resumes_costs_nothing_once_finished_and_holds_gepas_files(tmp_path, capsys):
    def run(calls):
        given = task(reflection_lm=reflect, train=40, logger=None, use_cloudpickle=True, display_progress_bar=True)
        return optimize(**given, max_metric_calls=calls, run_dir=str(tmp_path)), given["adapter"].calls

    (first, paid), (again, repaid), (more, added) = run(60), run(60), run(120)
    assert again.to_dict() == first.to_dict() and repaid == 0 and more.total_metric_calls == paid + added > 60
    assert json.loads((tmp_path / "candidates.json").read_text()) == more.candidates
    assert GEPAState.load(str(tmp_path)).program_candidates == more.candidates and more.run_dir == str(tmp_path)
    printed = capsys.readouterr()
    assert "Base program full valset score" in printed.out and printed.out == (tmp_path / "run_log.txt").read_text()
    assert f"{more.total_metric_calls}/120" in printed.err


def test_a_folder_of_gepas_own_is_left_alone(tmp_path):
    gepa.optimize(**task(), max_metric_calls=20, run_dir=str(tmp_path))
    files = sorted(tmp_path.iterdir())
    with pytest.raises(InputError, match="a run of gepa itself"):
        optimize(**task(), max_metric_calls=20, run_dir=tmp_path)
    assert sorted(tmp_path.iterdir()) == files


def test_an_adapters_state_and_a_generated_seed_are_resumed(tmp_path):
    def run(proposals):
        adapter = (given := task(reflection_lm=reflect))["adapter"]
        adapter.get_adapter_state, adapter.set_adapter_state = lambda: {"calls": adapter.calls}, vars(adapter).update
        return optimize(**given, max_proposals=proposals, run_dir=tmp_path / "a").total_metric_calls, adapter.calls

    run(2)
    assert len(set(run(4))) == 1
    seeds = iter(["no block", "```\nfirst\n```", "```\nsecond\n```"])
    for _ in range(2):
        settings = {"stop_callbacks": lambda state: True}
        seedless = {"seed": None, "objective": "Win.", "reflection_lm": lambda prompt: next(seeds)}
        assert anything(config=settings, run_dir=tmp_path / "b", **seedless).best_candidate == "first"


def test_a_generated_seed_is_billed_once(server, clean_env, tmp_path):
    server.script = lambda request: reflect(request.prompt) if "```\nfirst" in request.prompt else "```\nfirst\n```"
    seedless = {"seed": None, "objective": "Win.", "reflection_lm": LLMSession(LM_MODEL, price=PRICE)}
    for proposals in (1, 2):
        anything(max_proposals=proposals, run_dir=tmp_path, **seedless)
    assert len(server.requests) == 3 and view_of(tmp_path).meter.usd == pytest.approx(server.usd)
    with pytest.raises(InputError, match="price"):
        anything(max_usd=1, **seedless | {"reflection_lm": LM_MODEL})
    assert len(server.requests) == 3


def test_it_runs_inside_an_event_loop_with_the_callers_context():
    who, seen = contextvars.ContextVar("who"), set()

    async def score(text):
        seen.add(who.get())
        return evaluate(text)

    async def notebook():
        who.set("caller")
        return anything(score, max_proposals=3)

    assert asyncio.run(notebook()).total_metric_calls >= 7 and seen == {"caller"}


def test_runs_on_several_threads_beside_gepa_itself():
    def candidates(run):
        return run(**task(2, stop_callbacks=MaxCandidateProposalsStopper(8))).candidates

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(candidates, [optimize, gepa.optimize] * 2))
    assert results == [results[0]] * 4


def test_the_tier_follows_the_config_which_is_left_as_it_was():
    threads, histories, together = set(), [], threading.Barrier(3)

    def score(text, example, opt_state):
        threads.add(threading.current_thread())
        histories.append(len(opt_state.best_example_evals))
        print("printed")
        return evaluate(text)

    engine = oa.EngineConfig(parallel=False, capture_stdio=True, best_example_evals_k=2)
    result = anything(score, engine=engine, dataset=[1], max_proposals=4)
    assert threads == {threading.current_thread()} and max(histories) == 2
    assert result.best_outputs_valset[0][0][1][2] == {"stdout": "printed\n"}
    assert engine == oa.EngineConfig(parallel=False, capture_stdio=True, best_example_evals_k=2)
    anything(lambda text, example: together.wait(), engine={"max_workers": 3}, dataset=[1, 2, 3], max_proposals=1)
    with pytest.raises(ValueError, match="requires run_dir"):
        anything(engine={"cache_evaluation": True, "cache_evaluation_storage": "disk"}, max_proposals=1)


def test_a_batch_function_gets_one_call_a_stage_with_only_the_cache_misses():
    calls = []

    def score_all(pairs):
        calls.append(pairs)
        return [len(text) for text, _ in pairs]

    engine = {
        "cache_evaluation": True,
        "sampling_strategy": gepa_tui.SameParentSampling(2),
        "max_candidate_proposals": 1,
    }
    anything(None, batch_evaluator=score_all, engine=engine, dataset=[1, 2, 3], valset=[8, 9])
    assert [len(pairs) for pairs in calls] == [2, 3, 6, 4]


def test_the_evaluators_exception_is_raised_or_else_ranks_below_every_score():
    def score(text):
        if text != "seed":
            raise KeyError("broken")
        return -3

    with pytest.raises(KeyError, match="broken"):
        anything(score, max_proposals=3)
    assert anything(score, engine={"raise_on_exception": False}, max_proposals=3).val_aggregate_scores == [-3]


def test_the_refiners_calls_are_reserved_counted_and_survive_an_outage(monkeypatch):
    monkeypatch.setattr(throttle, "WAITS", (0.001,) * 3)
    calls, outages = [], [ConnectionResetError()]

    def score(text, example):
        calls.append(text)
        return len(text)

    def refine(prompt):
        if len(calls) > 12 and outages:
            raise outages.pop()
        return json.dumps({"current_candidate": "x" * (len(prompt) % 7 + len(prompt))})

    def run(cap):
        config = {"refiner": {"refiner_lm": refine, "max_refinements": 2}}
        return anything(score, config=config, engine={"max_metric_calls": cap, "parallel": False}, dataset=[1, 2])

    result = run(70)
    assert len(calls) <= result.total_metric_calls <= min(70, len(calls) + 2) and not outages
    assert min(result.val_subscores[0].values()) > 100
    calls.clear()
    assert run(70).total_metric_calls == len(calls)


@pytest.fixture
def trackers(monkeypatch):
    wandb, mlflow = mock.MagicMock(), mock.MagicMock()
    wandb.Table, wandb.Html = (lambda **table: table), (lambda *html, **options: "html")
    mlflow.active_run.return_value.info.run_id = "run"
    mlflow.log_table.side_effect = lambda **table: table["data"].update(thread=threading.current_thread())
    monkeypatch.setitem(sys.modules, "wandb", wandb)
    monkeypatch.setitem(sys.modules, "mlflow", mlflow)
    return wandb, mlflow


@pytest.mark.parametrize("attaches", [False, True])
def test_trackers_get_what_gepa_gives_them(trackers, attaches):
    wandb, mlflow = trackers
    settings = {
        "use_wandb": True,
        "wandb_api_key": "wandb-key-of-the-test",
        "wandb_init_kwargs": {"project": "p"},
        "wandb_attach_existing": attaches,
        "use_mlflow": True,
        "mlflow_tracking_uri": "file:mlruns",
        "mlflow_experiment_name": "e",
        "mlflow_attach_existing": attaches,
    }

    def logged(run):
        wandb.reset_mock(), mlflow.reset_mock()
        run()
        return wandb.mock_calls + sorted(str(call) for call in mlflow.mock_calls if "artifact" not in call[0])

    def plain(run):
        return lambda: run(**task(**settings), tracking_key_prefix="x/", stop_callbacks=MaxCandidateProposalsStopper(6))

    def any_text(run):
        tracking = settings | {"key_prefix": "y/", "wandb_step_metric": "step"}
        return lambda: anything(run=run, tracking=tracking, engine={"max_candidate_proposals": 4})

    assert (ours := logged(plain(optimize))) == logged(plain(gepa.optimize)) and len(ours) > 50
    assert logged(any_text(optimize_anything)) == logged(any_text(oa.optimize_anything))


def answer(request):
    if "```" in request.prompt:
        return reflect(request.text[request.text.rindex("I provided") :])
    return "yes" if len(request.system.split()) > int(request.prompt) else "no"


QUIZ = {
    "seed_candidate": {"system": "Answer."},
    "trainset": [{"input": str(number), "answer": "yes"} for number in range(1, 7)],
    "logger": Silent(),
}


def priced_task_model():
    return gepa.default_adapter.default_adapter.DefaultAdapter(
        LM_MODEL, litellm_batch_completion_kwargs={"price": PRICE}
    )


def test_named_models_are_metered_capped_and_retried(server, clean_env, tmp_path, monkeypatch):
    monkeypatch.setattr(throttle, "WAITS", (0.001,) * 3)
    key, faults = "literal-key-0123456789", [Reply(status=503)]
    server.script = lambda request: faults.pop() if faults and request.prompt == "3" else answer(request)
    keywords = {"price": PRICE, "temperature": 0.25, "api_key": key}
    given = QUIZ | {"adapter": priced_task_model(), "reflection_lm": LM_MODEL, "reflection_lm_kwargs": keywords}
    result = optimize(**given, max_proposals=3, max_usd=5, run_dir=tmp_path)
    reflections = [request for request in server.requests if "```" in request.prompt]
    assert result.num_candidates > 1 and view_of(tmp_path).cost_usd == pytest.approx(server.usd)
    assert result.total_metric_calls == len(server.ledger) - len(reflections)
    assert reflections[0].body["temperature"] == 0.25 and key in str(reflections[0].headers)
    assert gepa_tui.keys.mask(key) != key


def test_a_reflection_cost_limit_is_a_cap_and_the_users_lm_keeps_its_totals(server, clean_env):
    server.script = lambda request: reflect(request.prompt)
    lm = LM(LM_MODEL, price=PRICE)
    limit = 4.5 * gepa_tui.LLMSession(LM_MODEL, price=PRICE).harness.estimate_usd(3000, 1000) / 4
    optimize(**task(reflection_lm=lm, train=90), max_reflection_cost=limit)
    assert 0 < server.usd <= limit and lm.total_cost == pytest.approx(server.usd) and lm.total_tokens_in > 0


def test_an_agent_and_a_model_share_a_run_and_the_agent_remembers(server, claude_code, tmp_path):
    server.script = answer
    reflectors = [CodingAgent("claude_code", claude_code), LM_MODEL]
    given = task(reflection_lm=reflectors, acceptance_criterion="improvement_or_equal", train=30)
    optimize(**given, max_proposals=2, run_dir=tmp_path / "shared", session_strategy=None)
    assert {entry.opened.harness for entry in view_of(tmp_path / "shared").sessions.values()} == {"claude_code", "lm"}
    given = task(reflection_lm=reflectors[0])
    given["adapter"].score = lambda candidate, example: len(candidate["part0"]) / 100
    assert optimize(**given, max_proposals=2).num_candidates == 3
    assert [role for role, _ in server.requests[-1].messages].count("assistant") == 1


@pytest.mark.filterwarnings("ignore:gepa_state.bin is written without")
def test_side_info_may_hold_images_and_what_cannot_be_pickled(tmp_path):
    prompts, image = [], gepa.Image(base64_data="aGk=", media_type="image/png")
    side_info = {"lock": threading.Lock(), "image": image, "scores": {"a": float("-inf")}, "cost_usd": "n/a"}

    def reflection_lm(prompt):
        prompts.append(prompt)
        return f"```\n{'x' * 9 * len(prompts)}\n```"

    def score(text):
        return len(text), side_info

    results = [anything(score, reflection_lm=reflection_lm, run_dir=tmp_path, max_proposals=count) for count in (1, 2)]
    assert [result.num_candidates for result in results] == [2, 3]
    assert prompts[0][0]["content"][1]["image_url"]["url"] == "data:image/png;base64,aGk="
