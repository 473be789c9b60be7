"""Score tests of a nest, for a model that has none."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from nnlogit_cli.estimation.specification_search.candidates.screening import Screening
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace, Specification
from nnlogit_cli.estimation.specification_search.significance.quadratic import Expansion
from nnlogit_cli.estimation.specification_search.significance.thresholds import (
    FIRST_LEVEL,
    critical_value,
)
from nnlogit_cli.models.kernels.nested import Nested

_ALL_NESTS = 5  # among more alternatives, only pairs are tried
_LEAST_LAMBDA = 0.1


def _candidates(count: int) -> list[tuple[int, ...]]:
    sizes = range(2, count) if count <= _ALL_NESTS else [2]
    return [nest for size in sizes for nest in combinations(range(count), size)]


def _price(problem: SearchSpace) -> float:
    """The test is one-sided."""
    return critical_value(2 * FIRST_LEVEL / len(_candidates(len(problem.data.alternatives))))


def best_nest(screening: Screening) -> tuple[float, tuple[int, ...]]:
    """The nest with the greatest statistic for a lambda below 1.

    At 1, a rise in lambda acts as a variable that is -log P(j | nest) inside the nest.
    """
    nests, size = _candidates(screening.count), screening.blocks[0].design.size
    (score, variance), cross = np.zeros((2, len(nests))), np.zeros((len(nests), size))
    for b, block in enumerate(screening.blocks):
        for k, nest in enumerate(nests):
            x, inside = np.zeros_like(block.p), block.p[nest,] + 1e-30
            x[nest,] = np.log(inside.sum(axis=0) / inside)
            x -= (x * block.p).sum(axis=0)
            score[k] += np.vdot(x, block.residual)
            if b < len(screening.sample):
                variance[k] += np.vdot(x * block.mass, x)
                cross[k] += block.design.total(x * block.mass)
    statistics = screening.statistics(np.minimum(score, 0), variance, cross)
    return float(statistics.max()), nests[statistics.argmax()]


def nested(
    problem: SearchSpace, trial: Specification, statistic: float, nest: tuple[int, ...]
) -> Specification | None:
    """With this nest, if its statistic is high enough and its lambda makes sense."""
    if statistic < _price(problem):
        return None
    names = problem.data.alternatives
    kernel = Nested(len(names), {"_".join(names[j] for j in nest): nest}, "rum", False)
    found = problem.fitted(replace(trial, kernel=kernel, lambdas=np.ones(1)))
    return found if makes_sense(found.lambdas[0]) else None


def makes_sense(scale: float) -> bool:
    return bool(_LEAST_LAMBDA < scale < 1)


def holds(problem: SearchSpace, trial: Specification) -> bool:
    """Its lambda is clearly below 1, by a clustered Wald test of the log, and has not run to 0."""
    solution = Expansion(problem, trial, (), tests_lambdas=True).solve(trial.terms)
    scale, row = trial.lambdas[0], solution.covariance[-1]
    variance = max(row @ solution.meat @ row, row[-1])
    return makes_sense(scale) and bool((scale * np.log(scale)) ** 2 > _price(problem) * variance)
