"""Whether a result depends materially on a coefficient that the data cannot estimate.

A weak penalty keeps such a coefficient finite, so its value is arbitrary. Some results are
insensitive to it: a class that never takes the bus has a bus share of 0, whatever its constant. A
ratio or a surplus that is sensitive to it would only reflect the penalty, and is not reported.
"""

from collections.abc import Callable

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.text import listing

# A change matters if it exceeds this share of a result, or of its interval's width if that is more.
MATERIAL_SHARE = 0.05
_STEP = 1e-4  # of a standard deviation, for a forward difference
_DIRECTIONS_PER_PASS = 16  # so many share one pass through the data


def not_estimable_positions(fit: Fit) -> list[int]:
    """Return the indices in theta of the coefficients that only a penalty keeps finite.

    A lambda that diverged is not among them, since it is fixed instead.
    """
    positions = fit.model.positions
    penalised = (name for name in fit.not_estimable if name not in fit.model.fixed)
    return [positions[name] for name in penalised if name in positions]


def note_on_omissions(name: str, fit: Fit, figures: str) -> str:
    return (
        f"{name}: {figures} are left out where they depend on a coefficient that is not estimable "
        f"({listing(fit.not_estimable, 3)})."
    )


def depends_on_penalty(
    fit: Fit, statistic: Callable[[Floats], Floats], widths: Floats | float = 0.0
) -> Bools:
    """Return whether each value of a statistic depends materially on the penalised coefficients.

    `statistic` maps several thetas (S, P) to values (S, ...), and `widths` are the widths of the
    values' intervals. The delta method gives the standard deviation that is due to those
    coefficients. It uses the classical covariance, which is the inverse Hessian of the penalised
    likelihood.
    """
    penalised = not_estimable_positions(fit)
    if not penalised or "classic" not in fit.covariances:
        return np.False_
    directions = _principal_directions(fit.covariances["classic"], penalised)
    with np.errstate(invalid="ignore"):
        variance = 0.0
        cuts = range(_DIRECTIONS_PER_PASS, len(directions), _DIRECTIONS_PER_PASS)
        for batch in np.split(directions, cuts):
            shifts = _STEP * np.vstack([np.zeros_like(fit.theta), batch])
            values = statistic(fit.theta + shifts)
            variance += np.square((values[1:] - values[0]) / _STEP).sum(axis=0)
        return np.sqrt(variance) > MATERIAL_SHARE * np.fmax(np.abs(values[0]), widths) + 1e-9


def _principal_directions(covariance: Floats, indices: list[int]) -> Floats:
    """Return moves (S, P) of one standard deviation along these parameters' principal components.

    The other parameters follow by their regression on these, as they would in a refit.
    """
    deviations = np.sqrt(np.diag(covariance)[indices]) + 1e-300
    correlation = covariance[np.ix_(indices, indices)] / np.outer(deviations, deviations)
    variances, components = np.linalg.eigh(correlation)
    kept = variances > 1e-12
    return (covariance[:, indices] / deviations @ components[:, kept] / np.sqrt(variances[kept])).T
