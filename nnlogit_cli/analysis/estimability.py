"""Whether a result depends materially on a coefficient that the data cannot estimate.

A weak penalty keeps such a coefficient finite, so its value is arbitrary. Some results are
insensitive to it: a class that never takes the bus has a bus share of 0, whatever its constant. A
ratio or a surplus that is sensitive to it would only reflect the penalty, and is not reported.
Nor is one that is sensitive to an assumed coefficient, such as the 0 of a term that is left out.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.linear.terms import ProductTerm
from nnlogit_cli.text import listing

Statistic = Callable[[Floats], Floats]  # from several thetas (S, P) to values (S, ...)

# A change matters if it exceeds this share of a result, or of its interval's width if that is more.
MATERIAL_SHARE = 0.05
_STEP = 1e-4  # of a standard deviation, for a forward difference
_DIRECTIONS_PER_PASS = 16  # so many share one pass through the data


def _penalised_positions(fit: Fit) -> list[int]:
    """Return the indices in theta of the coefficients that only a penalty keeps finite.

    A lambda that diverged is not among them, since it is fixed instead.
    """
    positions = fit.model.positions
    penalised = (name for name in fit.not_estimable if name not in fit.model.fixed)
    return [positions[name] for name in penalised if name in positions]


def has_arbitrary_coefficients(fit: Fit) -> bool:
    return bool(fit.assumed or _penalised_positions(fit))


def arbitrary_coefficient(fit: Fit) -> str:
    """Return a phrase such as "a coefficient that is not estimable (cost[bus])"."""
    fault = "not measured" if fit.assumed else "not estimable"
    return f"a coefficient that is {fault} ({listing([*fit.assumed, *fit.not_estimable], 3)})"


def note_on_omissions(name: str, fit: Fit, figures: str) -> str:
    return f"{name}: {figures} are left out where they depend on {arbitrary_coefficient(fit)}."


def is_arbitrary(fit: Fit, statistic: Statistic, widths: Floats | float = 0.0) -> Bools:
    """Return whether each value of a statistic depends materially on an arbitrary coefficient.

    `widths` are the widths of the values' intervals. The delta method gives the standard deviation
    that is due to the penalised coefficients. It uses the classical covariance, which is the
    inverse Hessian of the penalised likelihood.
    """
    rests_on_assumption = _depends_on_assumed(fit, statistic)
    penalised = _penalised_positions(fit)
    if not penalised or "classic" not in fit.covariances:
        return rests_on_assumption
    directions = _principal_directions(fit.covariances["classic"], penalised)
    return rests_on_assumption | _moves_materially(fit, statistic, directions, widths)


def left_out_terms(fit: Fit) -> list[ProductTerm]:
    """Return the lines in attributes that the fit leaves out, as the data do not measure them."""
    return [fit.model.utility.product_terms[fit.model.positions[name]] for name in fit.left_out]


def changes_left_out(fit: Fit, before: ChoiceData, scenario: ScenarioData) -> bool:
    """Return whether a scenario changes an attribute in a utility that leaves it out.

    The fit would then forecast no response to that, on no evidence.
    """
    return any(
        not np.array_equal(before.x[row, j], after.x[row, j])
        for term in left_out_terms(fit)
        for row, j in product(term.attribute_rows, term.alternatives)
        for after in (scenario.data, *(new.data for new in scenario.added if new.row == j))
    )


def _depends_on_assumed(fit: Fit, statistic: Statistic) -> Bools:
    if not fit.assumed:
        return np.False_
    directions = np.zeros((len(fit.assumed), len(fit.theta)))
    for direction, (name, change) in zip(directions, fit.assumed.items(), strict=True):
        direction[fit.model.positions[name]] = change
    return _moves_materially(fit, statistic, directions, 0.0)


def _moves_materially(
    fit: Fit, statistic: Statistic, directions: Floats, widths: Floats | float
) -> Bools:
    with np.errstate(invalid="ignore"):
        variance = 0.0
        cuts = range(_DIRECTIONS_PER_PASS, len(directions), _DIRECTIONS_PER_PASS)
        for batch in np.split(directions, cuts):
            shifts = _STEP * np.vstack([np.zeros_like(fit.theta), batch])
            values = statistic(fit.theta + shifts)
            variance += np.square((values[1:] - values[0]) / _STEP).sum(axis=0)
        bound = MATERIAL_SHARE * np.fmax(np.abs(values[0]), widths) + 1e-9
        return (np.sqrt(variance) > bound) | np.isinf(variance)


def _principal_directions(covariance: Floats, indices: list[int]) -> Floats:
    """Return moves (S, P) of one standard deviation along these parameters' principal components.

    The other parameters follow by their regression on these, as they would in a refit.
    """
    deviations = np.sqrt(np.diag(covariance)[indices]) + 1e-300
    correlation = covariance[np.ix_(indices, indices)] / np.outer(deviations, deviations)
    variances, components = np.linalg.eigh(correlation)
    kept = variances > 1e-12
    return (covariance[:, indices] / deviations @ components[:, kept] / np.sqrt(variances[kept])).T
