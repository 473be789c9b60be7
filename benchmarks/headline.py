"""The headline jobs: each against its fastest peers only, so that all run in a few minutes."""

import statistics
import sys
from functools import partial

from benchmarks import prediction, specs
from benchmarks.contests import SAME_LARGE_MAXIMUM, SAME_MAXIMUM, fit_large, fit_sides
from benchmarks.environments import LARCH, LIGHTGBM, TORCH, TORCHDCM, XLOGIT
from benchmarks.measure import Figures, Side, measure, run_nnlogit, run_peer, summary
from benchmarks.scoring import Contest, Target
from benchmarks.simulation import Simulation

NEAR = 0.5  # in log-likelihood, of the best maximum
PEER_STARTS = 40
LINEAR_TARGETS = [
    Target("fit", 30, XLOGIT.name, goal=60),
    Target("fit", 10, TORCHDCM.name, goal=20),
]


def large_linear() -> Contest:
    """300,000 cases, 6 alternatives and 10 coefficients."""
    sides = fit_large(Simulation(300_000), "linear", [XLOGIT, TORCHDCM])
    return Contest(*sides, LINEAR_TARGETS, SAME_LARGE_MAXIMUM)


def million_linear() -> Contest:
    """The same with 1,000,000 cases, and the whole process from CSV."""
    sides = fit_large(Simulation(1_000_000), "linear", [XLOGIT, TORCHDCM])
    targets = [*LINEAR_TARGETS, Target("process", 8, goal=12), Target("memory", 2)]
    return Contest(*sides, targets, SAME_LARGE_MAXIMUM)


def million_nested() -> Contest:
    """The same with two nests."""
    sides = fit_large(Simulation(1_000_000, nests=2), "nested", [LARCH])
    return Contest(*sides, [Target("fit", 40, goal=80)], SAME_LARGE_MAXIMUM)


def swissmetro_linear() -> Contest:
    """A small linear logit, where start-up dominates."""
    sides = fit_sides(specs.swissmetro(), "linear", [XLOGIT, TORCHDCM], runs=3)
    targets = [Target("fit", 3, goal=10), Target("process", 1.3, XLOGIT.name)]
    return Contest(*sides, targets, SAME_MAXIMUM)


def swissmetro_nn1_sure() -> Contest:
    """NN logit I, to the best maximum on 19 of 20 seeds. Neither side is told when it is there."""
    spec = specs.swissmetro()
    runs = [run_nnlogit(spec, "nn1", f"--seed={seed}") for seed in range(201, 221)]
    goal = max(run.log_likelihood for run in runs) - NEAR
    reached = sum(run.log_likelihood >= goal for run in runs)
    ours = Side("nnlogit", summary(runs, statistics.fmean))
    print(f"  nnlogit: the best maximum on {reached} of 20 seeds", file=sys.stderr)
    if reached < 19:
        ours = Side("nnlogit", None, f"the best maximum on {reached} of 20 seeds")
    peer = measure(TORCH.name, [partial(run_peer, TORCH, spec, "nn1", goal, 0, 25, PEER_STARTS)])
    return Contest(ours, [peer], [Target("fit", 2, goal=5)])


def lpmc_monotone() -> Contest:
    """The whole process, with tuning. `benchmarks.prediction` compares the log-losses."""
    spec = specs.lpmc()

    def trees() -> Figures:
        run = prediction.lightgbm(spec)
        return Figures(run.seconds, run.megabytes)

    ours = measure("nnlogit", [partial(run_nnlogit, spec, "monotone")])
    return Contest(ours, [measure(LIGHTGBM.name, [trees])], [Target("process", 2, goal=4)])


def million_linear_cores() -> Contest:
    """One large fit, on two cores against one."""
    return _threads(Simulation(1_000_000), "linear")


def million_nested_cores() -> Contest:
    """The same with two nests."""
    return _threads(Simulation(1_000_000, nests=2), "nested")


def _threads(simulation: Simulation, model: str) -> Contest:
    run = partial(run_nnlogit, specs.simulated(simulation, file_type="parquet"), model)
    two, one = (measure(f"nnlogit --jobs {n}", [partial(run, f"--jobs={n}")] * 3) for n in (2, 1))
    return Contest(two, [one], [Target("fit", 1.6, goal=1.9)], tolerance=0)


HEADLINE = (
    large_linear,
    million_linear,
    million_nested,
    swissmetro_linear,
    swissmetro_nn1_sure,
    lpmc_monotone,
    million_linear_cores,
    million_nested_cores,
)
