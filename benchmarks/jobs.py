"""The speed jobs: for each, its data, its peers and its targets."""

import statistics
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import specs
from benchmarks.contests import SAME_LARGE_MAXIMUM, SAME_MAXIMUM, fit_large, fit_sides
from benchmarks.environments import BIOGEME, JAX, LARCH, LCL, MLOGIT, SKLEARN, TORCH, XLOGIT, Peer
from benchmarks.headline import HEADLINE, NEAR
from benchmarks.measure import (
    NNLOGIT,
    Side,
    measure,
    run_command,
    run_nnlogit,
    run_peer,
    run_restarts,
)
from benchmarks.paths import UnavailableError
from benchmarks.scoring import Contest, Target
from benchmarks.simulation import Simulation

QUICK_RUNS = 5
OTHER_DRAWS = 25.0  # with 600 plain draws, Electricity's log-likelihood is below the integral
RACE_SEEDS = range(8)


def swissmetro_linear_others() -> Contest:
    """The small linear logit against the peers that the headline leaves out."""
    sides = fit_sides(specs.swissmetro(), "linear", [MLOGIT, LARCH, BIOGEME], QUICK_RUNS)
    return Contest(*sides, [Target("fit", 3), Target("process", 1)], SAME_MAXIMUM)


def swissmetro_nested() -> Contest:
    """A small nested logit."""
    sides = fit_sides(specs.swissmetro(), "nested", [MLOGIT, LARCH, BIOGEME], QUICK_RUNS)
    return Contest(*sides, [Target("fit", 10)], SAME_MAXIMUM)


def swissmetro_boxcox() -> Contest:
    """A formula that is not linear in its parameters. Biogeme climbs from one start."""
    sides = fit_sides(specs.swissmetro(), "boxcox", [BIOGEME], QUICK_RUNS)
    return Contest(*sides, [Target("fit", 20)], SAME_MAXIMUM)


def million_formula() -> Contest:
    """The model of `million_linear` written as a formula, against `linear`."""
    spec = specs.simulated(Simulation(1_000_000))
    formula, linear = (
        measure(f"nnlogit {model}", [partial(run_nnlogit, spec, model)] * QUICK_RUNS)
        for model in ("formula", "linear")
    )
    targets = [Target(figure, 1.2, at_most=True) for figure in ("fit", "process")]
    return Contest(formula, [linear], targets, SAME_MAXIMUM)


def swissmetro_crossed() -> Contest:
    """A cross-nested logit. nnlogit climbs from three starts, and Biogeme from one."""
    sides = fit_sides(specs.swissmetro(), "crossed", [BIOGEME], runs=3)
    return Contest(*sides, [Target("fit", 20)], SAME_MAXIMUM)


def three_levels() -> Contest:
    """200,000 cases and 6 alternatives, in two nests that each hold another."""
    sides = fit_large(Simulation(200_000, nests=2, inner_nests=True), "nested", [LARCH])
    return Contest(*sides, [Target("fit", 20)], SAME_LARGE_MAXIMUM)


def million_linear_others() -> Contest:
    """1,000,000 cases against the peers that the headline leaves out."""
    sides = fit_large(Simulation(1_000_000), "linear", [LARCH, BIOGEME])
    return Contest(*sides, [Target("fit", 20), Target("process", 8, goal=12)], SAME_LARGE_MAXIMUM)


def electricity_mixed() -> Contest:
    """Six normal coefficients: nnlogit at its defaults, and xlogit with 600 draws."""
    sides = fit_sides(specs.electricity(), "mixed", [XLOGIT], runs=1)
    return Contest(*sides, [Target("fit", 15), Target("memory", 2)], OTHER_DRAWS)


def electricity_classes() -> Contest:
    """Three latent classes. nnlogit's log-likelihood is the lowest of 20 seeds."""
    spec = specs.electricity()
    trials = [partial(run_nnlogit, spec, "classes", f"--seed={seed}") for seed in range(20)]
    peer = measure(LCL.name, [partial(run_peer, LCL, spec, "classes")])
    return Contest(measure("nnlogit", trials), [peer], [Target("fit", 10)], SAME_MAXIMUM)


def swissmetro_nn1() -> Contest:
    """NN logit I where many starts end at a poor maximum."""
    return _race(specs.swissmetro(), QUICK_RUNS)


def swissmetro_nn1_restarts() -> Contest:
    """The same race on the peers' terms: nnlogit too restarts only until it reaches the goal."""
    contest, spec = swissmetro_nn1(), specs.swissmetro()
    goal = contest.ours.figures.log_likelihood - NEAR
    trials = [partial(run_restarts, spec, goal, 1000 * seed) for seed in RACE_SEEDS]
    return replace(contest, ours=measure("nnlogit", trials, statistics.fmean))


def simulated_nn1() -> Contest:
    """NN logit I on 200,000 cases with a non-linear truth."""
    return _race(specs.simulated(Simulation(200_000, 3, 3, nonlinear=True)), runs=1)


def ann() -> Contest:
    """The 12-30-6 network. Both sides train for the same epochs, not to a maximum."""
    spec = specs.simulated(Simulation(641, attributes=0, characteristics=6, availability=0.8))
    return Contest(*fit_sides(spec, "ann", [SKLEARN], QUICK_RUNS), [Target("fit", 2)])


def example_cores() -> Contest:
    """`compare` on the bundled example, two cores against one."""
    return _two_cores()


def swissmetro_cores() -> Contest:
    """`compare` on Swissmetro, two cores against one."""
    return _two_cores(specs.swissmetro(), "--models", "linear,nn1")


def monotone_cores() -> Contest:
    """A comparison long enough that start-up hardly counts."""
    return _two_cores(specs.swissmetro_people(), "--models", "linear,monotone")


def start_up() -> Contest:
    """`--help` against importing Click alone."""
    ours = _command("nnlogit", NNLOGIT, "--help", runs=21)
    click = _command("import click", sys.executable, "-c", "import click", runs=21)
    return Contest(ours, [click], [Target("process", 2, at_most=True)])


JOBS: dict[str, Callable[[], Contest]] = {
    job.__name__.replace("_", "-"): job
    for job in (
        *HEADLINE,
        swissmetro_linear_others,
        swissmetro_nested,
        swissmetro_crossed,
        three_levels,
        swissmetro_boxcox,
        million_linear_others,
        million_formula,
        electricity_mixed,
        electricity_classes,
        swissmetro_nn1,
        swissmetro_nn1_restarts,
        simulated_nn1,
        ann,
        example_cores,
        swissmetro_cores,
        monotone_cores,
        start_up,
    )
}


def _race(spec: Path, runs: int) -> Contest:
    """The peers' mean time, over seeds, to reach the log-likelihood that nnlogit found."""
    ours, _ = fit_sides(spec, "nn1", [], runs)
    if not ours.figures or ours.figures.log_likelihood is None:
        raise UnavailableError(f"nnlogit gave no log-likelihood to reach: {ours.reason}")
    goal = ours.figures.log_likelihood - NEAR
    patience = max(30, 4 * ours.figures.fit)
    peers = [_racer(peer, spec, goal, patience) for peer in (JAX, TORCH)]
    return Contest(ours, peers, [Target("fit", 2)])


def _racer(peer: Peer, spec: Path, goal: float, patience: float) -> Side:
    run = partial(run_peer, peer, spec, "nn1", goal, limit=patience + 60)
    trials = [partial(run, seed, patience) for seed in RACE_SEEDS]
    return measure(peer.name, trials, statistics.fmean)


def _two_cores(*arguments: str | Path) -> Contest:
    two, one = (
        _command(f"nnlogit --jobs {jobs}", NNLOGIT, "compare", *arguments, "--jobs", jobs, runs=3)
        for jobs in ("2", "1")
    )
    return Contest(two, [one], [Target("process", 1.7)])


def _command(name: str, *command: str | Path, runs: int) -> Side:
    return measure(name, [partial(run_command, command)] * runs)
