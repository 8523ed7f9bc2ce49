"""From traces to figures. A curve is the mean over seeds of the held-out score of each run's best candidate so far."""

import math
import random
from itertools import pairwise
from statistics import fmean

TIME, EVALUATIONS, DOLLARS, SCORE = range(4)
SHARE_OF_GAIN = 0.9


def score_at(points, evaluations):
    return [point[SCORE] for point in points if point[EVALUATIONS] <= evaluations or point is points[0]][-1]


def final_score(traces, budget):
    return fmean(score_at(points, budget) for points in traces)


def target(traces, budget):
    start = fmean(points[0][SCORE] for points in traces)
    return start + SHARE_OF_GAIN * (final_score(traces, budget) - start)


def cost_to_reach(traces, score, axis):
    """Where the curve first reaches the score; infinite if it never does."""
    total = sum(points[0][SCORE] for points in traces)
    changes = [(b[axis], b[SCORE] - a[SCORE]) for points in traces for a, b in pairwise(points)]
    for cost, change in sorted(changes):
        total += change
        if total >= score * len(traces):
            return cost
    return math.inf


def with_interval(figure, seeds, resamples=400):
    """`figure(indices)` over all seeds, and its 95% bootstrap interval."""
    rng = random.Random(0)
    values = sorted(figure(rng.choices(range(seeds), k=seeds)) for _ in range(resamples))
    return figure(range(seeds)), values[int(0.025 * resamples)], values[int(0.975 * resamples) - 1]
