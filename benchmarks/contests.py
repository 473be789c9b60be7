"""Both sides of a job: nnlogit and its peers on one spec."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import specs
from benchmarks.environments import Peer
from benchmarks.measure import Side, measure, run_nnlogit, run_peer
from benchmarks.simulation import Simulation

SAME_MAXIMUM = 0.01
SAME_LARGE_MAXIMUM = 1.0  # about a millionth of the log-likelihood

Sides = tuple[Side, list[Side]]


def fit_sides(spec: Path, model: str, peers: list[Peer], runs: int) -> Sides:
    """The median of so many runs each."""
    ours = measure("nnlogit", [partial(run_nnlogit, spec, model)] * runs)
    return ours, [measure(p.name, [partial(run_peer, p, spec, model)] * runs) for p in peers]


def fit_large(simulation: Simulation, model: str, peers: list[Peer]) -> Sides:
    """Three runs of nnlogit and one of each peer, whose compiled code a small run has cached."""
    for peer in (peer for peer in peers if peer.compiles):
        small = specs.simulated(replace(simulation, cases=1000))
        measure(f"{peer.name}, warming up", [partial(run_peer, peer, small, model)])
    spec = specs.simulated(simulation)
    ours, _ = fit_sides(spec, model, [], runs=3)
    return ours, [measure(p.name, [partial(run_peer, p, spec, model)]) for p in peers]
