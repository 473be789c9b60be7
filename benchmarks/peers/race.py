"""NN logit I by L-BFGS from random starts, until it reaches a given log-likelihood.

The arguments after SPEC MODEL are GOAL SEED SECONDS. The clock stops at the first evaluation that
reaches the goal: the peer is told the answer, and need not converge or give standard errors.

With STARTS as well, it is not told. It climbs from up to so many starts to their ends, and the
seconds are those of as many as it needs to reach the goal 19 times in 20.
"""

import itertools
import math
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.peers.task import Task, read_task, report

SCALES = (0.5, 1, 2, 4)
ITERATIONS = 1000
MEMORY = 30  # the steps that L-BFGS remembers

Watch = Callable[[float], None]
Climb = Callable[[np.ndarray, Watch], None]


@dataclass(frozen=True)
class Network:
    """The model's data, with the case axis last, and its settings."""

    inputs: np.ndarray  # z-scores (attribute, alternative, case)
    closed: np.ndarray  # -inf where unavailable, else 0 (alternative, case)
    chosen: np.ndarray  # positions (1, case)
    dummies: np.ndarray  # (alternative, constant)
    nodes: int
    penalty: float

    @property
    def penalised(self) -> int:
        """How many of the parameters, from the first, are weights and thresholds."""
        return self.nodes * (len(self.inputs) + 2)

    def split(self, theta: Any) -> tuple[Any, Any, Any, Any]:
        """Input weights (node, attribute), thresholds, output weights and constants."""
        nodes, end = self.nodes, self.penalised
        weights = theta[2 * nodes : end].reshape(nodes, -1)
        return weights, theta[:nodes], theta[nodes : 2 * nodes], theta[end:]


class RaceOverError(Exception):
    """Leaves the optimiser when the goal is reached or the time is up."""


def run_race(prepare: Callable[[Network], Climb]) -> None:
    """Restart the climb that `prepare` makes until the race is over, and report."""
    network = _build_network(read_task())
    goal, seed, limit = float(sys.argv[3]), int(sys.argv[4]), float(sys.argv[5])
    if len(sys.argv) > 6:
        starts = itertools.islice(_starts(network, seed), int(sys.argv[6]))
        _time_enough_starts(prepare(network), starts, goal, limit)
        return
    best, start = -math.inf, time.perf_counter()

    def watch(log_likelihood: float) -> None:
        nonlocal best
        best = max(best, log_likelihood)
        if best >= goal or time.perf_counter() - start > limit:
            raise RaceOverError

    climb = prepare(network)
    try:
        for theta in _starts(network, seed):
            climb(theta, watch)
    except RaceOverError:
        report(start, best, finished=best >= goal)


def _time_enough_starts(
    climb: Climb, starts: Iterator[np.ndarray], goal: float, limit: float
) -> None:
    """If none reaches the goal, the next is taken to, and the seconds are a lower bound."""
    ends, start = [], time.perf_counter()
    for theta in starts:
        seen: list[float] = []
        climb(theta, seen.append)
        ends.append(seen[-1])
        if time.perf_counter() - start > limit:
            break
    each, reached = (time.perf_counter() - start) / len(ends), sum(end >= goal for end in ends)
    misses = 1 - reached / len(ends) if reached else len(ends) / (len(ends) + 1)
    needed = math.ceil(math.log(0.05, misses)) if misses else 1
    print(f"{reached} of {len(ends)} starts reached the goal: {needed} are needed", file=sys.stderr)
    report(time.perf_counter() - needed * each, max(ends), finished=bool(reached))


def _starts(network: Network, seed: int) -> Iterator[np.ndarray]:
    """Each seed begins at another scale, so that none is favoured."""
    rng = np.random.default_rng(seed)
    for attempt in itertools.count(seed):
        weights = rng.normal(scale=SCALES[attempt % len(SCALES)], size=network.penalised)
        yield np.concatenate([weights, np.zeros(network.dummies.shape[1])])


def _build_network(task: Task) -> Network:
    available = np.ascontiguousarray(task.available().T)
    values = [task.attribute(name).T for name in task.spec["attributes"]]
    scores = [(x - x[available].mean()) / x[available].std() for x in values]
    return Network(
        inputs=np.ascontiguousarray(scores),
        closed=np.where(available, 0, -np.inf),
        chosen=task.chosen().argmax(axis=1)[None],
        dummies=task.constants,
        nodes=task.model["nodes"],
        penalty=task.model["penalty"],
    )
