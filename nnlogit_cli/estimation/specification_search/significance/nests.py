"""Tests of a nest for a logit: a score test to propose one, and a Wald test to keep it."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.estimation.inference.nest_scores import (
    Nest,
    artificial_variable,
    is_plausible_lambda,
    kernel_with,
    possible_nests,
)
from nnlogit_cli.estimation.specification_search.candidates.screening import Screening
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace, Specification
from nnlogit_cli.estimation.specification_search.significance.quadratic import QuadraticExpansion
from nnlogit_cli.estimation.specification_search.significance.thresholds import (
    FIRST_LEVEL,
    critical_value,
)


def best_nest(screening: Screening) -> tuple[float, Nest]:
    """Return the greatest score statistic for a lambda below 1, and its nest."""
    nests = possible_nests(len(screening.space.data.alternatives))
    score = np.zeros(len(nests))
    variance = np.zeros(len(nests))
    covariance = np.zeros((len(nests), screening.blocks[0].design.size))
    for block_index, block in enumerate(screening.blocks):
        for k, nest in enumerate(nests):
            x = artificial_variable(block.p, nest)
            score[k] += np.vdot(x, block.residual)
            if block_index < len(screening.sampled_blocks):
                weighted_x = x * block.weighted_p
                variance[k] += np.vdot(weighted_x, x)
                covariance[k] += block.design.total(weighted_x)
    statistics = screening.score_statistics(np.minimum(score, 0), variance, covariance)
    return float(statistics.max()), nests[statistics.argmax()]


def with_nest(
    space: SearchSpace, logit: Specification, statistic: float, nest: Nest
) -> Specification | None:
    """Return the fit with this nest, or None if its statistic is low or its lambda implausible."""
    if statistic < _threshold(space):
        return None
    kernel = kernel_with(nest, space.data.alternatives)
    nested = space.fitted(replace(logit, kernel=kernel, lambdas=np.ones(1)))
    return nested if is_plausible_lambda(nested.lambdas[0]) else None


def is_worth_keeping(space: SearchSpace, nested: Specification) -> bool:
    """Whether its lambda fits the limit, is plausible, and is below 1 by a Wald test of its log."""
    [value] = nested.lambdas
    if space.spare_coefficients(nested.terms, nested.lambdas) < 0 or not is_plausible_lambda(value):
        return False
    solution = QuadraticExpansion(space, nested, (), frees_lambdas=True).solve(nested.terms)
    row = solution.covariance[-1]
    variance = max(row @ solution.meat @ row, row[-1])  # the clustered, or the classical if larger
    return bool((value * np.log(value)) ** 2 > _threshold(space) * variance)


def _threshold(space: SearchSpace) -> float:
    """Return the critical value of a one-sided test, with Bonferroni's correction."""
    return critical_value(2 * FIRST_LEVEL / len(possible_nests(len(space.data.alternatives))))
