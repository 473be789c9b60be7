"""The error of a median that is taken from a sample of the cases, and not from all of them."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.ratios.results import RatioResult
from nnlogit_cli.arrays import Floats, quantiles
from nnlogit_cli.estimation.inference.critical_values import critical_value

_CRITICAL = critical_value(None)  # the sample is of many cases, however few people gave them


def median_error(values: Floats, weights: Floats, median: float, sampled_share: float) -> float:
    """Return the median's sampling error, or 0 if it is not finite.

    It follows from the error in the share of the weight that lies below the median (Woodruff,
    1952). `values` and `weights` are (S, J, n).
    """
    case_weights = weights.sum(axis=(0, 1)) / weights.sum()
    below = (weights * (values <= median)).sum(axis=(0, 1)) / weights.sum()
    residuals = below - case_weights * below.sum()
    margin = _CRITICAL * np.sqrt((1 - sampled_share) * (residuals**2).sum())
    levels = np.clip([0.5 - margin, 0.5 + margin], 0, 1).tolist()
    used = weights > 0
    low, high = quantiles(values[used], weights[used], levels).tolist()
    return (high - low) / (2 * _CRITICAL) if np.isfinite([low, high]).all() else 0.0


def widened(median: float, low: float, high: float, error: float) -> tuple[float, float]:
    """Return a 95% interval with this independent error added to each side."""
    down, up = np.hypot([median - low, high - median], _CRITICAL * error).tolist()
    return median - down, median + up


def with_sampling_error(row: RatioResult) -> RatioResult:
    """Return the row with its `sampling_error` added to its standard error and interval."""
    if not row.sampling_error or row.se is None:
        return row
    se = float(np.hypot(row.se, row.sampling_error))
    if row.low is None or row.high is None:
        return replace(row, se=se)
    low, high = widened(row.estimate, row.low, row.high, row.sampling_error)
    return replace(row, se=se, low=low, high=high)
