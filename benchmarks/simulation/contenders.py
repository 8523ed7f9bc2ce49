"""The installed gepa and our engine, each run on a simulated task to give a trace of its best candidate."""

import random
from dataclasses import dataclass, field
from types import SimpleNamespace

import gepa
from gepa.core.data_loader import ListDataLoader
from gepa.strategies.proposal_sampling import PxNSampling
from gepa.strategies.proposal_selection import AllImprovements, BestImprovement, TopKImprovements

from benchmarks.simulation.clock import SLOTS, Latency, VirtualTime
from benchmarks.simulation.worlds import SEED_TEXT, TASKS, TRAIN_SIZE
from gepa_tui.engine.entry import run_problem
from gepa_tui.engine.observer import Observer
from gepa_tui.engine.problem import Problem, Search
from gepa_tui.evaluation.functions import FunctionEvaluator
from gepa_tui.journal.events import Settings
from gepa_tui.reflection.prompts import TaskPrompts
from gepa_tui.reflection.rewriter import Rewriter
from harnesses.harness import Harness
from harnesses.session import Conversation
from harnesses.turns import Turn, Usage

MODEL_PRICE, AGENT_PRICE, AGENT_HISTORY_PRICE = 20, 200, 20
"""In rollouts: a plain reflection, an agent's, and each earlier turn in the agent's session."""
SELECTIONS = {
    "all": AllImprovements,
    "best": BestImprovement,
    "top2": lambda: TopKImprovements(2),
    "top4": lambda: TopKImprovements(4),
}


@dataclass
class Trace:
    """(time, evaluations, dollars, held-out score) whenever the best candidate on validation changes."""

    world: object
    evaluations: int = 0
    reflection_dollars: float = 0.0
    best: float = -1.0
    points: list = field(default_factory=list)

    def validated(self, time, text, score):
        if score > self.best:
            self.best = score
            dollars = self.evaluations + self.reflection_dollars
            self.points.append((time, self.evaluations, dollars, self.world.held_out(text)))


def world_of(task, seed):
    kind, val_size, budget = TASKS[task]
    return kind(seed, val_size), budget


class GepaSimulation:
    """gepa's adapter, reflection model and callback. Its batches use every slot, and its reflections all overlap."""

    propose_new_texts = None

    def __init__(self, world):
        self.world, self.trace, self.now = world, Trace(world), 0.0
        self._latency, self._rng = Latency(world.seed), random.Random(world.seed)

    def evaluate(self, batch, candidate, capture_traces=False):
        return self.batch_evaluate([(candidate, batch)])[0]

    def batch_evaluate(self, items):
        count = sum(len(batch) for _, batch in items)
        self.trace.evaluations += count
        self.now += self._latency.rollouts(count)
        results = [[self.world.evaluate(candidate["text"], row) for row in batch] for candidate, batch in items]
        return [
            gepa.EvaluationBatch(rows, [score for score, _ in rows], [said for _, said in rows]) for rows in results
        ]

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        return {"text": [{"Feedback": feedback} for feedback in eval_batch.trajectories]}

    def __call__(self, prompt):
        return self.batch_complete([[{"content": prompt}]])[0]

    def batch_complete(self, conversations):
        self.trace.reflection_dollars += MODEL_PRICE * len(conversations)
        self.now += max(self._latency.reflection() for _ in conversations)
        return [self.world.reply(messages[-1]["content"], self._rng) for messages in conversations]

    def on_valset_evaluated(self, event):
        self.trace.validated(self.now, event["candidate"]["text"], event["average_score"])


def run_gepa(task, seed, parents=1, mutations=1, selection="all"):
    world, budget = world_of(task, seed)
    simulation = GepaSimulation(world)
    gepa.optimize(
        {"text": SEED_TEXT},
        world.examples("train", TRAIN_SIZE),
        world.examples("val", world.val_size),
        adapter=simulation,
        reflection_lm=simulation,
        sampling_strategy=PxNSampling(parents, mutations),
        selection_strategy=SELECTIONS[selection](),
        max_metric_calls=budget,
        callbacks=[simulation],
        logger=SimpleNamespace(log=lambda message: None),
        seed=seed,
    )
    return simulation.trace.points


class EngineSimulation(Harness, Observer):
    name = "simulated"

    def __init__(self, world, is_agent):
        self.world, self.trace, self.clock, self.reads_files = world, Trace(world), VirtualTime(), is_agent
        self._latency, self._rng = Latency(world.seed), random.Random(world.seed)

    def evaluate(self, candidate, example):
        self.trace.evaluations += 1
        self.clock.wait(self._latency.rollout())
        score, feedback = self.world.evaluate(candidate["text"], example)
        return score, {"Feedback": feedback}

    def complete(self, history, content, watch):
        price = AGENT_PRICE + AGENT_HISTORY_PRICE * len(history) if self.reads_files else MODEL_PRICE
        self.trace.reflection_dollars += price
        self.clock.wait(self._latency.reflection())
        return Turn(content, self.world.reply(content, self._rng), Usage())

    def pool_ready(self, state):
        self._state = state
        self.trace.validated(self.clock.now, SEED_TEXT, state.ranks[0])

    def finished(self, trial):
        if trial.proposal.outcome == "accepted":
            self.trace.validated(self.clock.now, trial.child["text"], self._state.ranks[-1])


def run_engine(task, seed, schedule="pipeline", is_agent=False):
    """With a task file's defaults."""
    world, budget = world_of(task, seed)
    simulation = EngineSimulation(world, is_agent)
    problem = Problem(
        name=task,
        seed={"text": SEED_TEXT},
        train=ListDataLoader(world.examples("train", TRAIN_SIZE)),
        val=ListDataLoader(world.examples("val", world.val_size)),
        evaluator=FunctionEvaluator(simulation.evaluate, workers=SLOTS),
        proposer=Rewriter(TaskPrompts()),
        reflectors=[Conversation(simulation)],
        settings=Settings(metric_calls=budget, schedule=schedule, session_strategy="parent_linked"),
        fingerprint={},
        search=Search(rng=random.Random(seed), perfect_score=1.0),
        observer=simulation,
    )
    run_problem(problem, None, threads=simulation.clock, new_loop=simulation.clock.new_loop)
    return simulation.trace.points
