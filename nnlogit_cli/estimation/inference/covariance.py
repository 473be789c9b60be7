"""Classical, robust and clustered covariances, with no small-sample factor.

A robust or clustered covariance is a sandwich. Its bread is the inverse of minus the Hessian, and
its meat is the sum of the outer products of independent scores.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, inner, run_starts
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.clusters import Clusters
from nnlogit_cli.estimation.inference.design_effects import effective_sample_size


def regularised_inverse(hessian: Floats) -> Floats:
    """Return the inverse of minus the Hessian, with its eigenvalues made positive.

    The matrix is first scaled to a unit diagonal, so that the parameters' units do not matter.
    """
    scale = np.sqrt(np.abs(np.diag(hessian)))
    scale[scale < 1e-100] = 1
    scales = np.outer(scale, scale)
    scaled = -hessian / scales
    with suppress(np.linalg.LinAlgError):  # a plain inverse is several times quicker
        np.linalg.cholesky(scaled)  # raises unless it is positive definite
        inverse = np.linalg.inv(scaled)
        if np.abs(inverse).sum() < 1e9:
            return (inverse + inverse.T) / (2 * scales)
    eigenvalues, vectors = np.linalg.eigh(scaled)
    return (vectors / np.maximum(np.abs(eigenvalues), 1e-13)) @ vectors.T / scales


def inverse_among(hessian: Floats, among: Bools) -> Floats:
    """Return `regularised_inverse` for the parameters marked, with zeros for the others."""
    if among.all():
        return regularised_inverse(hessian)
    cells = np.ix_(among, among)
    inverse = np.zeros_like(hessian)
    inverse[cells] = regularised_inverse(hessian[cells])
    return inverse


class _OneWayMeat:
    """Adds up the outer products of the clusters' summed scores.

    A cluster of one unit needs no sum of its own, which saves memory where most are such.
    """

    def __init__(self, size: int, clusters: Ints) -> None:
        is_shared = np.bincount(clusters) > 1
        self._rows = np.where(is_shared, np.cumsum(is_shared) - 1, -1)[clusters]
        self._sums = np.zeros((is_shared.sum(), size))
        self._of_single_units = np.zeros((size, size))

    def add(self, scores: Floats, units: slice | Ints) -> None:
        rows = self._rows[units]
        if (is_single := rows < 0).any():
            single = scores[:, is_single]
            self._of_single_units += inner(single, single)
            rows, scores = rows[~is_single], scores[:, ~is_single]
        if (rows[1:] < rows[:-1]).any():
            order = np.argsort(rows)
            rows, scores = rows[order], scores[:, order]
        starts = run_starts(rows)
        self._sums[rows[starts]] += np.add.reduceat(scores, starts, axis=1).T

    def result(self) -> Floats:
        return self._sums.T @ self._sums + self._of_single_units


class ClusteredMeat:
    """Adds up a meat that is clustered one way or two, given the units' `Clusters.groupings`."""

    def __init__(self, size: int, groupings: Sequence[Ints]) -> None:
        self._parts = [_OneWayMeat(size, clusters) for clusters in groupings]

    def add(self, scores: Floats, units: slice | Ints) -> None:
        """Add the weighted scores (P, n) of these units."""
        for part in self._parts:
            part.add(scores, units)

    def result(self) -> Floats:
        meats = [part.result() for part in self._parts]
        return meats[0] if len(meats) == 1 else two_way_meat(*meats)


def two_way_meat(first: Floats, second: Floats, of_intersection: Floats) -> Floats:
    """Return the two-way meat of Cameron, Gelbach and Miller (2011), made positive semi-definite.

    Its negative eigenvalues are set to 0. They are taken relative to the sum of the one-way meats,
    so that the result depends neither on the units nor on the origins of the variables.
    """
    total = first + second
    scale = np.sqrt(np.diag(total))
    scale[scale < 1e-100] = 1
    scales = np.outer(scale, scale)
    variances, axes = np.linalg.eigh(total / scales)
    has_variance = variances > 1e-13
    axes, deviations = axes[:, has_variance], np.sqrt(variances[has_variance])
    whitening = axes / deviations
    meat = total - of_intersection
    eigenvalues, vectors = np.linalg.eigh(whitening.T @ (meat / scales) @ whitening)
    directions = (axes * deviations) @ vectors
    return meat - scales * ((directions * np.minimum(eigenvalues, 0)) @ directions.T)


class Meats:
    """Adds up the meats of the sandwich covariances, one block of scores at a time.

    Each unit stands for `copies` independent observations. The meat of the units themselves has
    the name `kind`. Given the units' `Clusters.groupings`, there is a clustered meat as well.
    """

    def __init__(
        self, size: int, copies: Floats, groupings: Sequence[Ints] = (), kind: str = "robust"
    ) -> None:
        self._copies = copies
        self._kind = kind
        self._outer_product = np.zeros((size, size))
        has_clusters = groupings and np.ptp(groupings[0])
        self._clustered = ClusteredMeat(size, groupings) if has_clusters else None

    def add(self, scores: Floats, units: slice | Ints) -> None:
        """Add the weighted scores (P, n) of these units."""
        copies = self._copies[units]
        scaled = scores if (copies == 1).all() else scores / np.sqrt(copies)
        self._outer_product += inner(scaled, scaled)
        if self._clustered:
            self._clustered.add(scores, units)

    def result(self) -> dict[str, Floats]:
        meats = {self._kind: self._outer_product}
        if self._clustered:
            meats["clustered"] = self._clustered.result()
        return meats


def covariances(hessian: Floats, meats: dict[str, Floats], estimated: Bools) -> dict[str, Floats]:
    """Return the classical covariance, and a sandwich for each meat.

    Each is (P, P), with zeros for the parameters that are fixed or at a bound.
    """
    bread = inverse_among(hessian, estimated)
    sandwiches = {kind: bread @ meat @ bread for kind, meat in meats.items()}
    return {"classic": bread} | sandwiches


def clustered_mean(values: Floats, data: ChoiceData) -> tuple[float, float, float]:
    """Return the weighted mean of the cases' values, its standard error and degrees of freedom.

    The error is clustered by respondent and by market, named or found. With neither, each case is
    one observation, of which a count stands for many.
    """
    total_weight = data.weight.sum()
    mean = float(data.weight @ values / total_weight)
    residuals = data.weight * (values - mean)
    clusters = data.clusters
    if clusters.ways:
        variance, observations = variance_of_sum(residuals, clusters, data.weight)
    else:
        variance, observations = float(residuals @ (residuals / data.count)), data.n
    if observations <= 1:
        return mean, np.inf, np.inf
    error = np.sqrt(variance * observations / (observations - 1)) / total_weight
    return mean, float(error), observations - 1


def variance_of_sum(residuals: Floats, clusters: Clusters, weight: Floats) -> tuple[float, float]:
    """Return the clustered variance of the sum of residuals, and the number of clusters behind it.

    A two-way variance is at least each one-way variance (MacKinnon, Nielsen and Webb, 2024), and
    rests on the way with fewer clusters. Markets count by their effective number.
    """
    variances = [float(np.sum(np.bincount(ids, residuals) ** 2)) for ids in clusters.groupings]
    if clusters.is_two_way:
        first, second, of_intersection = variances
        variances = [first, second, first + second - of_intersection]
    counts: list[float] = []
    if clusters.respondent is not None:
        counts.append(int(np.count_nonzero(np.bincount(clusters.respondent))))
    if clusters.market is not None:
        counts.append(effective_sample_size(np.bincount(clusters.market, weight)))
    return max(variances), min(counts)
