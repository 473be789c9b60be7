"""The error of a median that is taken from a sample of the cases, and not from all of them."""

import numpy as np

from nnlogit_cli.arrays import Floats, quantiles
from nnlogit_cli.estimation.inference import critical_values

_CRITICAL = critical_values.critical_value(None)  # the sample is of many cases, whoever gave them


def median_error(values: Floats, weights: Floats, median: float, taken: float) -> float:
    """From the error in the share of the weight that lies below it (Woodruff, 1952).

    `values` and `weights` are (S, J, n), for a share `taken` of the cases. 0 if it is not finite.
    """
    masses = weights.sum(axis=(0, 1)) / weights.sum()
    below = (weights * (values <= median)).sum(axis=(0, 1)) / weights.sum()
    reach = _CRITICAL * np.sqrt((1 - taken) * ((below - masses * below.sum()) ** 2).sum())
    levels, used = np.clip([0.5 - reach, 0.5 + reach], 0, 1).tolist(), weights > 0
    low, high = quantiles(values[used], weights[used], levels).tolist()
    return (high - low) / (2 * _CRITICAL) if np.isfinite([low, high]).all() else 0.0


def widened(median: float, low: float, high: float, error: float) -> tuple[float, float]:
    """A 95% interval, with this independent error added to each side."""
    down, up = np.hypot([median - low, high - median], _CRITICAL * error).tolist()
    return median - down, median + up
