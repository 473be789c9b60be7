"""Critical values and p-values, for errors that may rest on few respondents or markets.

Clustered errors carry no small-sample factor, to match other programs'. With G clusters
a t statistic is therefore scaled by sqrt((G - 1) / G), and referred to Student's t(G - 1).
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.clusters import Clusters
from nnlogit_cli.estimation.inference.design_effects import effective_sample_size

_MANY = 50  # degrees of freedom from which the normal will do, and SciPy need not load


def quantile(level: float, degrees_of_freedom: float) -> float:
    """Return a quantile of Student's t."""
    if degrees_of_freedom >= _MANY:
        return NormalDist().inv_cdf(level)
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, level))


def effective_markets(data: ChoiceData, rows: Bools | slice = slice(None)) -> int | None:
    """Return the G to use for errors that are clustered by the named markets of these rows.

    Markets bear unequally on a coefficient, since they differ in size and in their attributes
    (Carter, Schnepel and Steigerwald, 2017). Kish's effective number allows for the sizes. The
    attributes take about half of what is left, as the benchmark of markets shows. Return None if
    errors are not clustered by market.
    """
    if data.named_market is None:
        return None
    respondent = None if data.respondent is None else data.respondent[rows]
    market = Clusters.of(respondent, data.named_market[rows]).market
    if market is None:
        return None
    by_size = effective_sample_size(np.bincount(market, data.weight[rows]))
    return max(round(by_size / 2), 2)


def few_clusters(clusters: int | None) -> int | None:
    """Return the number of clusters if they are too few for the normal, and else None."""
    return clusters if clusters and 1 < clusters <= _MANY else None


def critical_value(clusters: int | None) -> float:
    """Return how many standard errors a 95% interval reaches on each side."""
    if not (count := few_clusters(clusters)):
        return quantile(0.975, math.inf)
    return quantile(0.975, count - 1) * math.sqrt(count / (count - 1))


def share_bounds(shares: Floats, errors: Floats, clusters: int | None) -> tuple[Floats, Floats]:
    """Return a 95% interval that is symmetric in the log-odds, and so stays within 0 and 1."""
    reach = critical_value(clusters) * errors / np.maximum(shares * (1 - shares), 1e-300)
    factor = np.exp(np.minimum(reach, 100))
    return shares / (shares + (1 - shares) * factor), shares / (shares + (1 - shares) / factor)


def two_sided_p(t: float, clusters: int | None) -> float:
    if not (count := few_clusters(clusters)):
        return math.erfc(abs(t) / math.sqrt(2))
    from scipy.special import stdtr

    return 2 * float(stdtr(count - 1, -abs(t) * math.sqrt((count - 1) / count)))


def percentile_interval(
    draws: Sequence[Any], clusters: int | None, method: Any = "linear"
) -> tuple[Any, Any, str]:
    """Return the bootstrap's 95% percentile interval, and the words that describe it.

    With few clusters it is widened as `critical_value` is. `method` is that of `np.quantile`.
    """
    tail = NormalDist().cdf(-critical_value(clusters)) if few_clusters(clusters) else 0.025
    low, high = np.quantile(draws, [tail, 1 - tail], axis=0, method=method)
    return low, high, f"bootstrap, {len(draws)} draws"
