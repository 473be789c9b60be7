"""The edges of a mixed logit: spreads that grow without end, and covariances that are singular.

The likelihood is even in each column of the Cholesky factor. So where a column is 0, everyone's
score in it is 0, and with that its robust standard error.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.estimation.identification import parameters as identification
from nnlogit_cli.estimation.inference.covariance import inverse_among
from nnlogit_cli.estimation.likelihood import Point
from nnlogit_cli.models.mixtures.distributions import LARGEST_LOG
from nnlogit_cli.models.mixtures.random_coefficients import RandomCoefficients
from nnlogit_cli.models.model import Model

_CERTAIN_SPREAD = 200  # a spread of utilities this large makes every choice certain
_WIDEST_LOG = 12  # past this, nearly everyone either ignores a variable or heeds nothing else
_NEAR_ZERO = 0.5  # within so many classical standard errors of 0
_CLEAR = 4  # standard errors from the boundary. For a variance, that is two


def divergence(model: Model, units: Floats, theta: Floats) -> str | None:
    """Say which coefficient or scale is running to 0 or to infinity, if any is."""
    population = np.abs(model.coefficients(theta))
    described = model.describe(theta)
    for coefficient in model.mixture_as(RandomCoefficients).tastes:
        name, position = coefficient.name, coefficient.position
        spreads_of_utility = population[:, position] / units[position]
        is_too_wide = coefficient.log_sign and described[f"sd[{name}]"] > _WIDEST_LOG
        if is_too_wide or np.median(spreads_of_utility) > _CERTAIN_SPREAD:
            return (
                f"the spread of {name} grows without end. Keep that coefficient fixed over people."
            )
        if coefficient.log_sign and spreads_of_utility.mean() < 1e-3:
            return (
                f"{name} runs to 0: the data want the sign that {coefficient.distribution} rules "
                "out."
            )
    return identification.scale_problem(model, theta)


def pivoted(model: Model, theta: Floats, units: Floats) -> tuple[Model, Floats]:
    """Return the same distribution, with the Cholesky factor's largest columns first.

    If an early column were near 0, the later ones could turn about it at no cost, and the maximum
    would be a curved ridge. `units` (P,) are the values that spread V by about 1. A factor with an
    entry that is fixed keeps its order.
    """
    mixture = model.mixture_as(RandomCoefficients)
    part, remaining = model.mixture_part, mixture.correlated
    if not (remaining and model.free()[part].all()):
        return model, theta
    factor = mixture.factor(theta[part])
    means = theta[mixture.positions]
    is_log = [bool(taste.log_sign) for taste in mixture.tastes]
    slopes = np.exp(np.minimum(means * is_log, LARGEST_LOG))  # of a coefficient in its u
    residuals = factor * (slopes / units[mixture.positions])[:, None]
    order: list[int] = []
    while remaining:
        lengths = np.linalg.norm(residuals, axis=1)
        order.append(max(remaining, key=lengths.__getitem__))
        remaining.remove(order[-1])
        direction = residuals[order[-1]] / (lengths[order[-1]] or 1)
        residuals -= np.outer(residuals @ direction, direction)
    factor[np.ix_(order, order)] = np.linalg.qr(factor[order].T).R.T
    mixture = replace(mixture, pivots=tuple(order))
    theta = theta.copy()
    theta[part] = factor[mixture.entries]
    return replace(model, mixture=mixture), theta


def vanishing_loadings(model: Model, point: Point) -> Bools:
    """Mark (P,) the last columns of the correlated coefficients' factor, as far as they are 0.

    Each such column lowers the rank of the covariance by one. The first is never marked, since its
    standard deviations would then have no errors at all.
    """
    mixture = model.mixture_as(RandomCoefficients)
    free = model.free()
    variances = inverse_among(point.hessian, model.parameters.is_interior(point.theta)).diagonal()
    is_near_zero = free & (point.theta**2 < _NEAR_ZERO**2 * variances)
    vanishing = np.zeros(model.size, dtype=bool)
    for k in reversed(mixture.correlated[1:]):
        column = model.mixture_part.start + np.flatnonzero(mixture.entries[1] == k)
        loadings = point.theta[column]
        loss = -loadings @ point.hessian[np.ix_(column, column)] @ loadings
        if not (is_near_zero[column].all() and abs(loss) < _NEAR_ZERO**2):
            break
        vanishing[column] = True
    return vanishing


def is_regular(model: Model, theta: Floats, errors: Floats) -> Bools:
    """Mark the figures of `Model.describe` that are clear of the boundary, given their errors.

    Near it lie a standard deviation that may be 0, its correlations, and a correlation that may be
    1 or -1. The likelihood is far from quadratic in these, so their errors are rough whatever the
    draws, and more draws are not spent on them.
    """
    described = model.describe(theta)
    error_of = dict(zip(described, errors.tolist(), strict=True))
    names = [taste.name for taste in model.mixture_as(RandomCoefficients).tastes]
    may_be_zero = [n for n in names if described[f"sd[{n}]"] < _CLEAR * error_of[f"sd[{n}]"]]
    irregular = {f"sd[{name}]" for name in may_be_zero}
    for first, second in combinations(names, 2):
        name = f"corr[{first},{second}]"
        may_be_perfect = 1 - abs(described.get(name, 0)) < _CLEAR * error_of.get(name, 0)
        if may_be_perfect or first in may_be_zero or second in may_be_zero:
            irregular.add(name)
    return np.array([name not in irregular for name in described])


def floored_near_zero(
    matrices: dict[str, Floats], model: Model, theta: Floats
) -> dict[str, Floats]:
    """Give a standard deviation that is near 0 at least its classical variance."""
    size = len(model.mixture_as(RandomCoefficients).tastes)
    deviations = model.mixture_part.start + np.arange(size)
    classical = matrices["classic"].diagonal()
    near_zero = deviations[theta[deviations] ** 2 < _NEAR_ZERO**2 * classical[deviations]]
    floors = np.zeros(len(theta))
    floors[near_zero] = classical[near_zero]
    return {
        kind: matrix + np.diag(np.maximum(floors - matrix.diagonal(), 0))
        for kind, matrix in matrices.items()
    }
