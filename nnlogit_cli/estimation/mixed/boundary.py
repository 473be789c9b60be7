"""Maxima at which people do not differ in some coefficient, or in some combination of several.

The likelihood is even in each column of the Cholesky factor. So where a column is 0, everyone's
score in it is 0, and with that its robust standard error.
"""

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.estimation.inference.covariance import inverse_among
from nnlogit_cli.estimation.likelihood import Point
from nnlogit_cli.models.mixtures.random_coefficients import RandomCoefficients
from nnlogit_cli.models.model import Model

_NEAR_ZERO = 0.5  # within so many classical standard errors of 0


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
