"""Standard errors of functions of the estimates."""

from collections.abc import Callable

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.result import Fit

Statistic = Callable[[Floats], Floats]


def steps(covariance: Floats, share: float = 1e-5) -> Floats:
    """A small share of each standard error, which suits any units."""
    return share * np.sqrt(np.abs(np.diag(covariance)))


def jacobian(statistic: Statistic, theta: Floats, steps: Floats) -> Floats:
    """(..., P), by forward differences. `statistic` maps several thetas (Q, P) to (Q, ...), so
    that they can share a pass through the data. A step of 0 gives a slope of 0."""
    moved = steps != 0
    values = statistic(theta + np.vstack([0 * steps, np.diag(steps)[moved]]))
    slopes = np.zeros((*values.shape[1:], len(steps)))
    slopes[..., moved] = np.moveaxis(values[1:] - values[0], 0, -1) / steps[moved]
    return slopes


def standard_errors(slopes: Floats, covariance: Floats) -> Floats:
    """From slopes (..., P)."""
    return np.sqrt(np.abs(np.vecdot(slopes @ covariance, slopes)))


def delta_errors(statistic: Statistic, theta: Floats, covariance: Floats) -> Floats:
    """Of a statistic of one theta (P,)."""

    def each(thetas: Floats) -> Floats:
        return np.array([statistic(one) for one in thetas])

    return standard_errors(jacobian(each, theta, steps(covariance)), covariance)


def coefficient_errors(fit: Fit, covariance: Floats) -> dict[str, float]:
    """For the coefficients of `Model.describe` that have one."""
    model = fit.model
    named, positions = model.describe(fit.theta), model.positions
    errors = {name: covariance[p, p] ** 0.5 for name, p in positions.items() if name in named}
    if derived := [name for name in named if name not in errors]:

        def values(theta: Floats) -> Floats:
            moved = model.describe(theta)
            return np.array([moved[name] for name in derived])

        errors |= zip(derived, delta_errors(values, fit.theta, covariance), strict=True)
    without = {*model.fixed, *fit.not_estimable}
    own = fit.theta[model.utility_part]
    if not model.utility.has_errors:
        without.update(model.utility.describe(own))
    elif network := model.utility.diagram(own):  # its nodes can trade places
        without.update(model.utility.describe(own).keys() - network.constants.keys())
    return {name: float(error) for name, error in errors.items() if error and name not in without}
