"""Whether a figure depends materially on a coefficient that the data cannot estimate.

Such a coefficient is held finite by a weak penalty, so its value is the penalty's choice. Some
figures hardly feel it: a class that never takes the bus has a share of 0, whatever its constant. A
ratio or a surplus that does feel it would be an assumption, and is not given.
"""

from collections.abc import Callable

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.text import listing

MATERIAL = 0.05  # of a figure, or of the width of its interval if that is greater
_STEP = 1e-4  # of a direction, for a forward difference
_AT_ONCE = 16  # directions that share a pass through the data


def not_estimable_positions(fit: Fit) -> list[int]:
    """Those that a penalty holds. A lambda that ran away is fixed instead."""
    positions, fixed = fit.model.positions, fit.model.fixed
    return [positions[n] for n in fit.not_estimable if n in positions and n not in fixed]


def note_on_omissions(name: str, fit: Fit, figures: str) -> str:
    return (
        f"{name}: {figures} are left out where they depend on a coefficient that is not estimable "
        f"({listing(fit.not_estimable, 3)})."
    )


def depends_on_penalty(
    fit: Fit, figures: Callable[[Floats], Floats], widths: Floats | float = 0.0
) -> Bools:
    """For each figure, whether the uncertainty in the coefficients that are not estimable moves it
    materially. `figures` maps several thetas (Q, P) to their figures (Q, ...).

    The uncertainty is that of the penalised likelihood, whose inverse Hessian is the classical
    covariance. The other parameters move with those coefficients, as they would in a refit.
    """
    held = not_estimable_positions(fit)
    if not held or "classic" not in fit.covariances:
        return np.False_
    covariance = fit.covariances["classic"]
    scale = np.sqrt(np.diag(covariance)[held]) + 1e-300
    variances, axes = np.linalg.eigh(covariance[np.ix_(held, held)] / np.outer(scale, scale))
    kept = variances > 1e-12
    directions = (covariance[:, held] / scale @ axes[:, kept] / np.sqrt(variances[kept])).T
    with np.errstate(invalid="ignore"):
        variance = 0.0
        for some in np.split(directions, range(_AT_ONCE, len(directions), _AT_ONCE)):
            values = figures(fit.theta + _STEP * np.vstack([0 * fit.theta, some]))
            variance += np.square((values[1:] - values[0]) / _STEP).sum(axis=0)
        return np.sqrt(variance) > MATERIAL * np.fmax(np.abs(values[0]), widths) + 1e-9
