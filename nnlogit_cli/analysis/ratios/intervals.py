"""The standard error of a ratio by the delta method, and its interval by Fieller's theorem."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.ratios.results import UNBOUNDED, RatioResult
from nnlogit_cli.analysis.ratios.segments import is_close
from nnlogit_cli.analysis.ratios.values import RatioValues
from nnlogit_cli.arrays import Floats, quantiles
from nnlogit_cli.estimation.inference.critical_values import critical_value

# The gradient of a percentile is the mean gradient of the values near it: of those within
# `_BANDWIDTH` of its level, or of those equal to it if they have `_POINT_MASS` of the weight.
_BANDWIDTH = 0.1
_POINT_MASS = 0.02


def with_interval(
    row: RatioResult, ratio: RatioValues, weights: Floats, level: float, percentile: float
) -> RatioResult:
    """Return the row with the standard error and 95% interval of the percentile at this level.

    The interval is Fieller's. Where the denominator cancels, as in WTP space, it is the Wald
    interval of the parameter that is left.
    """
    fit = ratio.fit
    assert fit.covariance is not None
    jacobian = ratio.jacobian(_weights_near(ratio, weights, level, percentile))
    covariance = jacobian @ fit.covariance @ jacobian.T
    if not covariance.any():
        return row
    se = float(np.sqrt(abs(covariance[0, 0])))
    critical = critical_value(fit.clusters)
    bounds = fieller(row.estimate, covariance, critical)
    if _denominator_cancels(jacobian, fit.covariance) and (bounds or _is_continuous(ratio)):
        low, high = row.estimate - critical * se, row.estimate + critical * se
        return replace(row, se=se, low=low, high=high, interval="delta method")
    if bounds:
        return replace(row, se=se, low=bounds[0], high=bounds[1], interval="Fieller")
    return replace(row, se=se, interval=UNBOUNDED)


def fieller(estimate: float, covariance: Floats, critical: float) -> tuple[float, float] | None:
    """Return Fieller's interval for a ratio, or None if it is unbounded.

    It holds each r for which numerator - r * denominator does not differ significantly from 0.
    `covariance` (2, 2) is that of the ratio and the log of its denominator, by the delta method.
    """
    (of_ratio, cross), (_, of_denominator) = critical**2 * covariance
    if of_denominator >= 1:  # the denominator does not differ significantly from 0
        return None
    root = np.sqrt(abs(cross**2 + (1 - of_denominator) * of_ratio))
    low, high = estimate + (np.array([-root, root]) - cross) / (1 - of_denominator)
    return float(low), float(high)


def _weights_near(ratio: RatioValues, weights: Floats, level: float, percentile: float) -> Floats:
    """Return the weights of the values that the percentile moves with, and 0 for the others."""
    values = ratio.values
    is_near = is_close(values, percentile)
    if weights[is_near].sum() < _POINT_MASS * weights.sum():
        used = weights > 0
        levels = np.clip([level - _BANDWIDTH, level + _BANDWIDTH], 0, 1).tolist()
        low, high = quantiles(values[used], weights[used], levels)
        is_near = (values >= low) & (values <= high) & np.isfinite(values)
    return weights * (is_near & ~ratio.is_not_estimable)


def _denominator_cancels(jacobian: Floats, covariance: Floats) -> bool:
    """Return whether the ratio depends on none of the parameters of its denominator."""
    effects = np.abs(jacobian) * np.sqrt(np.abs(np.diag(covariance)))
    in_ratio, in_denominator = effects > 1e-4 * effects.max(axis=1, keepdims=True)
    return bool(in_denominator.any() and not (in_ratio & in_denominator).any())


def _is_continuous(ratio: RatioValues) -> bool:
    """Return whether the denominator is continuously distributed over people.

    A test that its mean is 0 then says nothing of whether the ratio is finite.
    """
    denominators = ratio.denominators
    differs = not is_close(denominators, denominators[:1]).all()
    return differs and not ratio.fit.model.has_finite_mixture
