"""Standard errors of functions of the estimates, by the delta method."""

from collections.abc import Callable

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.result import Fit

Statistic = Callable[[Floats], Floats]


def steps(covariance: Floats, share: float = 1e-5) -> Floats:
    """Return difference steps that suit any units: a small share of each standard error."""
    return share * np.sqrt(np.abs(np.diag(covariance)))


def jacobian(statistic: Statistic, theta: Floats, steps: Floats) -> Floats:
    """Return the derivatives (..., P) of a statistic, by forward differences.

    `statistic` maps several thetas (Q, P) to (Q, ...), so that they can share a pass through the
    data. A step of 0 gives a derivative of 0.
    """
    is_moved = steps != 0
    shifts = np.vstack([np.zeros(len(steps)), np.diag(steps)[is_moved]])
    values = statistic(theta + shifts)
    derivatives = np.zeros((*values.shape[1:], len(steps)))
    derivatives[..., is_moved] = np.moveaxis(values[1:] - values[0], 0, -1) / steps[is_moved]
    return derivatives


def standard_errors(gradients: Floats, covariance: Floats) -> Floats:
    """Return the standard errors of statistics with these gradients (..., P)."""
    return np.sqrt(np.abs(np.vecdot(gradients @ covariance, gradients)))


def delta_errors(statistic: Statistic, theta: Floats, covariance: Floats) -> Floats:
    """Return the standard errors of a statistic that takes one theta (P,) at a time."""

    def at_each(thetas: Floats) -> Floats:
        return np.array([statistic(one) for one in thetas])

    return standard_errors(jacobian(at_each, theta, steps(covariance)), covariance)


def coefficient_errors(fit: Fit, covariance: Floats) -> dict[str, float]:
    """Return the standard error of each coefficient of `Model.describe` that has one."""
    model = fit.model
    described = model.describe(fit.theta)
    errors = {
        name: covariance[index, index] ** 0.5
        for name, index in model.positions.items()
        if name in described
    }
    derived = [name for name in described if name not in errors]

    def derived_values(theta: Floats) -> Floats:
        values = model.describe(theta)
        return np.array([values[name] for name in derived])

    if derived:
        errors |= zip(derived, delta_errors(derived_values, fit.theta, covariance), strict=True)
    without = {*model.fixed, *fit.not_estimable}
    beta = fit.theta[model.utility_part]
    if not model.utility.has_errors:
        without.update(model.utility.describe(beta))
    elif network := model.utility.diagram(beta):  # its hidden nodes can be permuted
        without.update(model.utility.describe(beta).keys() - network.constants.keys())
    return {name: float(error) for name, error in errors.items() if error and name not in without}
