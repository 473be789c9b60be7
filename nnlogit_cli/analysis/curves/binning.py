"""Bins of cases, and the observed share in each bin with its interval."""

import numpy as np

from nnlogit_cli.analysis.curves.results import Observed
from nnlogit_cli.arrays import Bools, Floats, Ints, dense_ranks
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.inference import critical_values


def equal_weight_bins(values: Floats, weight: Floats, count: int) -> Ints:
    """Return each value's bin, of up to `count` of about equal weight. Ties stay together."""
    ranks = np.unique(values, return_inverse=True)[1]
    weight_by_rank = np.bincount(ranks, weight)
    mid_quantiles = (np.cumsum(weight_by_rank) - weight_by_rank / 2) / weight_by_rank.sum()
    bin_by_rank = np.minimum(mid_quantiles * count, count - 1).astype(int)
    return dense_ranks(bin_by_rank)[ranks]


def bin_means(values: Floats, bins: Ints, weight: Floats) -> Floats:
    return np.bincount(bins, weight * values) / np.bincount(bins, weight)


def observed_shares(is_chosen: Bools, bins: Ints, data: ChoiceData, cases: Ints) -> Observed:
    """Return the share chosen in each bin, with Wilson's interval. `cases` are indices into `data`.

    The interval uses Kish's effective sample size or, if that is smaller, the size that the
    clustered variance implies.
    """
    weight = data.weight[cases]
    share = bin_means(is_chosen, bins, weight)
    bin_weight = np.bincount(bins, weight)
    n = bin_weight**2 / np.bincount(bins, weight**2 / data.count[cases])
    residuals = weight * (is_chosen - share[bins])
    variances = [
        _sums_of_squares(residuals, dense_ranks(ids)[cases], bins) / bin_weight**2
        for ids in data.named_clusters.groupings
    ]
    if len(variances) == 3:
        variances[2] = variances[0] + variances[1] - variances[2]  # clustered two ways
    for variance in variances:
        clustered_n = np.divide(share * (1 - share), variance, n.copy(), where=variance > 1e-20)
        n = np.minimum(n, clustered_n)
    counts = [data.respondent_count(), critical_values.effective_markets(data)]
    z2_by_n = critical_values.critical_value(min(filter(None, counts), default=None)) ** 2 / n
    centre = share + z2_by_n / 2
    margin = np.sqrt(z2_by_n * np.maximum(share * (1 - share), 0) + z2_by_n**2 / 4)
    low = (centre - margin) / (1 + z2_by_n)
    high = (centre + margin) / (1 + z2_by_n)
    return Observed(share, np.minimum(low, share), np.maximum(high, share))


def _sums_of_squares(residuals: Floats, clusters: Ints, bins: Ints) -> Floats:
    """Return, for each bin, the sum over the clusters of their squared total residual."""
    bin_count = bins.max() + 1
    sums = np.bincount(clusters * bin_count + bins, residuals, (clusters.max() + 1) * bin_count)
    return (sums.reshape(-1, bin_count) ** 2).sum(axis=0)
