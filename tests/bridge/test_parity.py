"""The same seed gives the same search as the installed gepa."""

import copy
import itertools
import json
import random
from types import SimpleNamespace

import gepa
import pytest
from gepa import optimize_anything as oa
from gepa.strategies.batch_sampler import EpochShuffledBatchSampler
from gepa.strategies.eval_policy import FullEvaluationPolicy
from gepa.strategies.proposal_sampling import ProposalTask
from gepa.utils import MaxCandidateProposalsStopper

import gepa_tui
from tests.bridge.world import Recorder, Silent, chance, counting_reflector, score_of, task

SELECTORS = ("pareto", "current_best", "epsilon_greedy", "top_k_pareto")
FRONTIERS = ("instance", "objective", "hybrid", "cartesian")


class Events(Recorder):
    def comparable(self):
        """Without live objects, and without the reasons, which are in our own words."""
        left_out = ("state", "final_state", "trainset_loader", "reason")
        return [
            (name, {key: value for key, value in event.items() if key not in left_out}) for name, event in self.events
        ]


def run(optimize, arguments):
    result = optimize(**arguments, callbacks=[events := Events()])
    outcome = result.to_dict()
    for field in ("per_val_instance_best_candidates", "per_objective_best_candidates"):
        outcome[field] = {key: sorted(front) for key, front in outcome[field].items()}
    trace = events.named("optimization_end")[0]["final_state"].full_program_trace
    return outcome, arguments["adapter"].calls, trace, events.comparable()


def assert_same(arguments):
    ours, theirs = run(gepa_tui.optimize, arguments()), run(gepa.optimize, arguments())
    for mine, expected in zip(ours, theirs, strict=True):
        assert mine == expected
    return ours[0]


CONFIGURATIONS = list(enumerate(itertools.product(SELECTORS, FRONTIERS, [(1, False), (2, True), (3, True)])))


@pytest.mark.parametrize(("seed", "configuration"), CONFIGURATIONS)
def test_result_calls_trace_and_callbacks_are_gepas(seed, configuration):
    selector, frontier, (components, merges) = configuration
    draw = random.Random(seed)
    settings = {
        "seed": seed,
        "train": draw.choice([4, 7, 10]),
        "candidate_selection_strategy": selector,
        "frontier_type": frontier,
        "use_merge": merges,
        "max_merge_invocations": 50,
        "reflection_minibatch_size": draw.choice([2, 3]),
        "acceptance_criterion": draw.choice(["strict_improvement", "improvement_or_equal"]),
        "module_selector": "all" if draw.random() < 0.2 else "round_robin",
        "stop_callbacks": MaxCandidateProposalsStopper(14),
    }
    assert len(assert_same(lambda: task(components, **settings))["candidates"]) > 1


def test_merges_are_gepas():
    settings = {"use_merge": True, "max_merge_invocations": 50, "stop_callbacks": MaxCandidateProposalsStopper(30)}
    results = [assert_same(lambda seed=seed: task(2, seed=seed, **settings)) for seed in range(3)]
    assert sum(len(parents) == 2 for result in results for parents in result["parents"]) >= 6


@pytest.mark.parametrize(
    "sampling", [gepa_tui.SameParentSampling(3), gepa_tui.IndependentSampling(3), gepa_tui.PxNSampling(2, 3)]
)
@pytest.mark.parametrize(
    "selection", [gepa_tui.AllImprovements(), gepa_tui.BestImprovement(), gepa_tui.TopKImprovements(2)]
)
def test_wide_rounds_are_gepas_given_its_sampler(sampling, selection):
    def arguments():
        return task(
            2,
            train=30,
            sampling_strategy=sampling,
            selection_strategy=selection,
            batch_sampler=EpochShuffledBatchSampler(3, random.Random(5)),
            stop_callbacks=MaxCandidateProposalsStopper(6),
        )

    assert len(assert_same(arguments)["candidates"]) > 2


class HalfTheRows(FullEvaluationPolicy):
    def get_eval_batch(self, loader, state, target_program_idx=None):
        return list(loader.all_ids())[len(state.program_candidates) % 2 :: 2]


def test_a_validation_policy_and_skipped_minibatches_are_gepas():
    limit = MaxCandidateProposalsStopper(15)
    assert_same(lambda: task(val_evaluation_policy=HalfTheRows(), stop_callbacks=limit))

    def arguments():
        given = task(reflection_minibatch_size=1, stop_callbacks=limit)
        given["adapter"].score = lambda candidate, example: 1.0 if example % 2 else score_of(candidate, example)
        return given

    assert_same(arguments)


@pytest.mark.parametrize("cap", [8, 21, 22, 50, 97, 150])
@pytest.mark.parametrize("sampling", [None, gepa_tui.PxNSampling(2, 2)])
@pytest.mark.filterwarnings("ignore:A budget of")
def test_under_a_cap_our_run_is_a_prefix_and_never_passes_it(cap, sampling):
    def arguments():
        sampler = EpochShuffledBatchSampler(3, random.Random(1))
        return task(2, train=30, max_metric_calls=cap, sampling_strategy=sampling, batch_sampler=sampler)

    ours, theirs = gepa_tui.optimize(**(given := arguments())), gepa.optimize(**arguments())
    assert ours.total_metric_calls == given["adapter"].calls <= cap
    for field in ("candidates", "parents", "val_subscores", "discovery_eval_counts"):
        assert getattr(ours, field) == getattr(theirs, field)[: ours.num_candidates]
    affordable = sum(calls + 8 <= cap for calls in theirs.discovery_eval_counts)
    assert ours.num_candidates == affordable


def evaluate(candidate, example=0, opt_state=None):
    texts = candidate if isinstance(candidate, dict) else {"text": candidate}
    score = score_of(texts, example)
    oa.log("tried", example)
    best = [entry["score"] for entry in opt_state.best_example_evals]
    return score, {"scores": {"luck": chance(candidate, example)}, "best": best, "a_specific_info": {"only": "for a"}}


def evaluate_all(pairs):
    return [(score_of({"text": text}, example or 0), {"example": example}) for text, example in pairs]


def refine(prompt):
    current = json.loads(prompt.split("```json\n")[1].split("\n```")[0])
    return json.dumps({name: f"{text} r{chance(prompt):.3f}" for name, text in current.items()})


DATA = {"dataset": list(range(6)), "valset": list(range(100, 105))}


@pytest.mark.parametrize(
    ("arguments", "refiner"),
    [
        ({"seed_candidate": "seed", "evaluator": evaluate}, None),
        ({"seed_candidate": "seed", "evaluator": evaluate, "objective": "Win.", "dataset": list(range(6))}, None),
        ({"seed_candidate": {"a": "x", "b": "y"}, "evaluator": evaluate, "background": "Rules.", **DATA}, None),
        ({"seed_candidate": "seed", "batch_evaluator": evaluate_all}, None),
        ({"seed_candidate": "seed", "batch_evaluator": evaluate_all, "evaluator": evaluate, **DATA}, None),
        ({"evaluator": evaluate, "objective": "Write:\n```\nanything\n```", **DATA}, None),
        ({"seed_candidate": {"a": "x"}, "evaluator": evaluate, **DATA}, oa.RefinerConfig(refine, 2)),
        ({"seed_candidate": "seed", "batch_evaluator": evaluate_all, **DATA}, oa.RefinerConfig(refine, 1)),
    ],
)
def test_optimize_anything_is_gepas(arguments, refiner):
    def outcome(optimize_anything):
        config = oa.GEPAConfig(
            engine=oa.EngineConfig(max_candidate_proposals=8, max_workers=4),
            reflection=oa.ReflectionConfig(reflection_lm=counting_reflector()),
            tracking=oa.TrackingConfig(logger=Silent()),
            refiner=copy.copy(refiner),
        )
        result = optimize_anything(**copy.deepcopy(arguments), config=config)
        # gepa counts a refined validation as one call, however many it made.
        uncounted = {"total_metric_calls": 0, "discovery_eval_counts": []} if refiner else {}
        return vars(result) | uncounted

    ours = outcome(gepa_tui.optimize_anything)
    assert ours == outcome(oa.optimize_anything)
    assert len(ours["candidates"]) > 1


def test_recorded_replies_end_on_the_golden_prompt(shared_data):
    recording = json.loads((shared_data / "golden_aime.json").read_text())
    replies = {json.dumps(call["request"], sort_keys=True): call["response"] for call in recording["calls"]}

    def replay(request):
        return replies[json.dumps(request, sort_keys=True)]

    result = gepa_tui.optimize(
        {"system_prompt": recording["seed_prompt"]},
        recording["train"],
        recording["val"],
        task_lm=replay,
        reflection_lm=replay,
        max_metric_calls=32,
        logger=Silent(),
    )
    assert result.best_candidate["system_prompt"] == recording["golden_prompt"]
    assert result.total_metric_calls == 32


class WorstAndSeed:
    """A sampling strategy that always goes back to the seed, and a selection that ignores the criterion."""

    def sample_tasks(self, state, selector, sampler, trainset):
        minibatches = [sampler.next_minibatch_ids(trainset, state) for _ in range(2)]
        return [ProposalTask(0, state.program_candidates[0], ids, trainset.fetch(ids)) for ids in minibatches]

    def select(self, proposals, state, criterion):
        return [min(proposals, key=lambda proposal: sum(proposal.subsample_scores_after))]


def test_strategies_of_the_users_own_are_gepas():
    def arguments():
        strategies = {"sampling_strategy": WorstAndSeed(), "selection_strategy": WorstAndSeed()}
        sampler = EpochShuffledBatchSampler(3, random.Random(2))
        return task(batch_sampler=sampler, stop_callbacks=MaxCandidateProposalsStopper(4), **strategies)

    assert len(assert_same(arguments)["candidates"]) == 5


class Rows(dict):
    def all_ids(self):
        return list(self)

    def fetch(self, ids):
        return [self[each] for each in ids]

    def grow(self, first):
        self[f"row{len(self)}"] = first + len(self)


def test_loaders_with_their_own_ids_may_grow_as_in_gepa():
    def outcome(optimize):
        train, val = Rows(a=0, b=1, c=2, d=3), Rows(a=100, b=101)
        grower = SimpleNamespace(on_iteration_end=lambda event: (train.grow(0), val.grow(100)))
        given = task(trainset=train, valset=val, callbacks=[grower], stop_callbacks=MaxCandidateProposalsStopper(10))
        return vars(optimize(**given))

    assert outcome(gepa_tui.optimize) == outcome(gepa.optimize)
