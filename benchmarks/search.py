"""Time and spend to a held-out score: our engine beside the installed gepa, on simulated tasks in virtual time.

Run as `just bench`, or `python -m benchmarks.search --seeds 5` for a quick look.
"""

import argparse
import itertools
import math
from concurrent.futures import ProcessPoolExecutor
from statistics import geometric_mean

from benchmarks.simulation import curves
from benchmarks.simulation.contenders import SELECTIONS, run_engine, run_gepa
from benchmarks.simulation.curves import DOLLARS, EVALUATIONS, TIME
from benchmarks.simulation.worlds import TASKS

DEFAULT = (1, 1, "all")
SHAPES = [(1, 4), (4, 1), (8, 1), (4, 4), (16, 1), (8, 4), (32, 1), (64, 1)]
GEPA_SETTINGS = [DEFAULT, *((*shape, pick) for shape in SHAPES for pick in SELECTIONS)]


class Contest:
    """Every contender's traces on one task. A figure is a function of the seeds to use, so it can be resampled."""

    def __init__(self, task, seeds, pool):
        def traces(run, *arguments):
            return list(pool.map(run, itertools.repeat(task), range(seeds), *map(itertools.repeat, arguments)))

        self.budget = TASKS[task][2]
        gepa = {setting: traces(run_gepa, *setting) for setting in GEPA_SETTINGS}
        self.default = gepa[DEFAULT]
        self.target = curves.target(self.default, self.budget)
        self.best_setting = min(gepa, key=lambda setting: curves.cost_to_reach(gepa[setting], self.target, TIME))
        self.best = gepa[self.best_setting]
        self.ours = traces(run_engine)
        self.agent_rounds, self.agent_ours = (traces(run_engine, schedule, True) for schedule in ("rounds", "pipeline"))

    def ratio(self, theirs, ours, axis, seeds):
        """Above 1 is in our favour. One that never reaches the target is charged what it had spent at its last gain."""

        def cost(traces):
            sample = [traces[seed] for seed in seeds]
            reached = curves.cost_to_reach(sample, target, axis)
            return reached if math.isfinite(reached) or traces is ours else max(points[-1][axis] for points in sample)

        target = curves.target([self.default[seed] for seed in seeds], self.budget)
        return max(1e-3, cost(theirs) / cost(ours))

    def score(self, traces, seeds):
        return curves.final_score([traces[seed] for seed in seeds], self.budget)


RATIOS = {
    "Time, against default gepa": lambda c, seeds: c.ratio(c.default, c.ours, TIME, seeds),
    "Evaluations, against default gepa": lambda c, seeds: c.ratio(c.default, c.ours, EVALUATIONS, seeds),
    "Dollars, against default gepa": lambda c, seeds: c.ratio(c.default, c.ours, DOLLARS, seeds),
    "Time, against gepa's best setting": lambda c, seeds: c.ratio(c.best, c.ours, TIME, seeds),
    "Evaluations, against gepa's best setting": lambda c, seeds: c.ratio(c.best, c.ours, EVALUATIONS, seeds),
    "Dollars, against gepa's best setting": lambda c, seeds: c.ratio(c.best, c.ours, DOLLARS, seeds),
    "Dollars with an agent, against `rounds`": lambda c, seeds: c.ratio(c.agent_rounds, c.agent_ours, DOLLARS, seeds),
}
SCORES = {
    "Held-out score, default gepa": lambda c, seeds: c.score(c.default, seeds),
    "Held-out score, gepa's best setting": lambda c, seeds: c.score(c.best, seeds),
    "Held-out score, ours": lambda c, seeds: c.score(c.ours, seeds),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    seeds = parser.parse_args().seeds
    with ProcessPoolExecutor() as pool:
        contests = [Contest(task, seeds, pool) for task in TASKS]

    def cell(figure, chosen, digits):
        value, low, high = curves.with_interval(lambda s: geometric_mean(figure(c, s) for c in chosen), seeds)
        return f"{value:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"

    rows = [["", *TASKS, "Geometric mean"], ["---"] * (len(TASKS) + 2)]
    rows += [[name, *(cell(f, [c], 1) for c in contests), cell(f, contests, 1)] for name, f in RATIOS.items()]
    rows += [[name, *(cell(f, [c], 2) for c in contests), ""] for name, f in SCORES.items()]
    rows.append(["gepa's best setting", *("{}x{}, {}".format(*c.best_setting) for c in contests), ""])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
