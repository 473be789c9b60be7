"""Classical, robust and clustered covariances, with no small-sample factor.

A robust or clustered covariance is a sandwich. Its bread is the inverse of minus the Hessian, and
its meat is the sum of the outer products of independent scores.
"""

from contextlib import suppress

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, dense_ranks, inner, run_starts
from nnlogit_cli.data.choice_data import ChoiceData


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


class Meats:
    """Adds up the meats of the sandwich covariances, one block of scores at a time.

    Each unit stands for `copies` independent observations. The meat of the units themselves has
    the name `kind`. Given each unit's cluster, there is a clustered meat as well.
    """

    def __init__(
        self, size: int, copies: Floats, clusters: Ints | None = None, kind: str = "robust"
    ) -> None:
        self._copies = copies
        self._kind = kind
        self._outer_product = np.zeros((size, size))
        self._clusters = None
        if clusters is not None and np.ptp(clusters):
            self._clusters = clusters
            self._cluster_scores = np.zeros((clusters.max() + 1, size))

    def add(self, scores: Floats, units: slice | Ints) -> None:
        """Add the weighted scores (P, n) of these units."""
        copies = self._copies[units]
        scaled = scores if (copies == 1).all() else scores / np.sqrt(copies)
        self._outer_product += inner(scaled, scaled)
        if self._clusters is None:
            return
        clusters = self._clusters[units]
        if (clusters[1:] < clusters[:-1]).any():
            order = np.argsort(clusters)
            clusters, scores = clusters[order], scores[:, order]
        starts = run_starts(clusters)
        self._cluster_scores[clusters[starts]] += np.add.reduceat(scores, starts, axis=1).T

    def result(self) -> dict[str, Floats]:
        meats = {self._kind: self._outer_product}
        if self._clusters is not None:
            meats["clustered"] = self._cluster_scores.T @ self._cluster_scores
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

    Each respondent is one observation, or else each case, of which a count stands for many.
    """
    total_weight = data.weight.sum()
    mean = float(data.weight @ values / total_weight)
    residuals = data.weight * (values - mean)
    if data.respondent is None:
        observations = data.n
        sum_of_squares = float(residuals @ (residuals / data.count))
    else:
        by_respondent = np.bincount(dense_ranks(data.respondent), residuals)
        observations = len(by_respondent)
        sum_of_squares = float(by_respondent @ by_respondent)
    if observations < 2:
        return mean, np.inf, np.inf
    error = np.sqrt(sum_of_squares * observations / (observations - 1)) / total_weight
    return mean, float(error), observations - 1
