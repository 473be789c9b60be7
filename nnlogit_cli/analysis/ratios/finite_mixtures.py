"""What the error in the shares of a finite mixture, such as latent classes, adds to a ratio's."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.ratios.intervals import fieller, with_interval
from nnlogit_cli.analysis.ratios.results import UNBOUNDED, RatioResult
from nnlogit_cli.analysis.ratios.values import RatioValues
from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.inference.critical_values import critical_value
from nnlogit_cli.estimation.inference.delta_method import standard_errors


def with_error_of_shares(median: RatioResult, ratio: RatioValues, weights: Floats) -> RatioResult:
    """Return the median's row with an interval that allows for the error in the shares.

    That error leaves in doubt which of the estimated percentiles is the true median (Woodruff,
    1952). The interval spans those of the lowest and the highest percentile that it may be.
    """
    fit = ratio.fit
    assert fit.covariance is not None
    critical = critical_value(fit.clusters)
    # The share of each set that is below the median, without and with those who are at it: (2, S).
    is_below = np.array([ratio.values < median.estimate, ratio.values <= median.estimate])
    below = (is_below * weights).sum(axis=(2, 3)) / np.maximum(weights.sum(axis=(1, 2)), 1e-300)
    margins = critical * standard_errors(below @ _share_jacobian(ratio, weights), fit.covariance)
    levels = np.clip(0.5 + margins * [-1, 1], 0.001, 0.999).tolist()
    lowest, highest = (_percentile(median.name, ratio, weights, level) for level in levels)
    if not (lowest and highest) or UNBOUNDED in (
        lowest.interval,
        median.interval,
        highest.interval,
    ):
        return replace(median, se=None, low=None, high=None, interval=UNBOUNDED)
    ends = [
        row.estimate if end is None else end
        for row in (lowest, median, highest)
        for end in (row.low, row.high)
    ]
    from_shares = (highest.estimate - lowest.estimate) / (2 * critical)
    se = float(np.hypot(median.se or 0, from_shares))
    if not se:
        return median
    method = "Fieller with the shares' error"
    return replace(median, se=se, low=min(ends), high=max(ends), interval=method)


def with_mean(row: RatioResult, ratio: RatioValues, weights: Floats) -> RatioResult:
    """Add the mean over people of a ratio that has one value in each set of the mixture.

    There is none if some set's value is not estimable, or if its denominator may be 0.
    """
    fit, set_count = ratio.fit, len(weights)
    assert fit.covariance is not None
    shares = weights.sum(axis=(1, 2)) / weights.sum()
    values = ratio.values.reshape(set_count, -1)[:, weights.sum(axis=0).argmax()]
    if ratio.is_not_estimable[weights > 0].any() or not (
        np.isfinite(values).all() and shares.all()
    ):
        return row
    critical = critical_value(fit.clusters)
    gradient = values @ _share_jacobian(ratio, weights)
    for s in range(set_count):
        jacobian = ratio.jacobian(weights * (np.arange(set_count) == s)[:, None, None])
        if not fieller(values[s], jacobian @ fit.covariance @ jacobian.T, critical):
            return row
        gradient += shares[s] * jacobian[0]
    se = float(standard_errors(gradient, fit.covariance))
    return replace(row, mean=float(shares @ values), mean_se=se or None)


def _percentile(name: str, ratio: RatioValues, weights: Floats, level: float) -> RatioResult | None:
    """Return the percentile at this level with its own interval, or None if it is not finite."""
    [value] = ratio.percentiles(weights, [level]).tolist()
    if not np.isfinite(value):
        return None
    return with_interval(RatioResult(name=name, estimate=value), ratio, weights, level, value)


def _share_jacobian(ratio: RatioValues, weights: Floats) -> Floats:
    """Return the Jacobian (S, P) of the sets' shares among the cases that have these weights."""
    if weights.shape[-1] > 1:
        data = ratio.marginals.cases.data
        case_weights = weights.sum(axis=(0, 1))
    else:
        data = ratio.marginals.few_cases.cases.data
        case_weights = data.weight
    return ratio.fit.model.share_jacobian(ratio.fit.theta, data, case_weights)
