"""What is reported of a ratio, and Fieller's interval for it."""

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.records import Omitted, record

UNBOUNDED = "unbounded"  # the denominator may be 0, so no finite interval holds the ratio


@record
class RatioResult:
    """One that differs between cases or people has its median as `estimate`, and its spread."""

    name: str
    estimate: float
    se: float | None = None  # by the delta method
    low: Omitted[float] = None
    high: Omitted[float] = None
    interval: Omitted[str] = None  # how `low` and `high` were found, or why there are none
    p05: Omitted[float] = None
    p25: Omitted[float] = None
    median: Omitted[float] = None
    p75: Omitted[float] = None
    p95: Omitted[float] = None
    wrong_sign_share: Omitted[float] = None  # where `signs` has both of its parts
    mean: Omitted[float] = None  # over people, where the bottom cannot be 0
    mean_se: Omitted[float] = None
    over: Omitted[str] = None  # what it differs between: cases, people, or both
    sampling_error: Omitted[float] = None  # of a median of some of the cases; `se` includes it


def fieller(estimate: float, covariance: Floats, critical: float) -> tuple[float, float] | None:
    """The ratios r for which top - r bottom passes a 5% test of being 0; None if unbounded.

    Both are scaled so that the bottom is 1. `covariance` is of top - estimate * bottom, and bottom.
    """
    (gap, both), (_, bottom) = critical**2 * covariance
    if bottom >= 1:
        return None
    reach = np.sqrt(abs(both**2 + (1 - bottom) * gap))
    low, high = estimate + (np.array([-reach, reach]) - both) / (1 - bottom)
    return float(low), float(high)
