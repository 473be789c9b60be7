"""Classical, robust and clustered covariances, with no small-sample factor."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, dense_ranks, inner, run_starts
from nnlogit_cli.data.choice_data import ChoiceData


def regularised_inverse(hessian: Floats) -> Floats:
    """The inverse of -hessian with its eigenvalues made positive, in any units."""
    scale = np.sqrt(np.abs(np.diag(hessian)))
    scale[scale < 1e-100] = 1
    scales = np.outer(scale, scale)
    scaled = -hessian / scales
    with suppress(np.linalg.LinAlgError):  # several times quicker, where no eigenvalue needs it
        np.linalg.cholesky(scaled)
        if np.abs(inverse := np.linalg.inv(scaled)).sum() < 1e9:
            return (inverse + inverse.T) / (2 * scales)
    values, vectors = np.linalg.eigh(scaled)
    return (vectors / np.maximum(np.abs(values), 1e-13)) @ vectors.T / scales


def inverse_among(hessian: Floats, among: Bools) -> Floats:
    """The same for these parameters, with zeros for the others."""
    if among.all():
        return regularised_inverse(hessian)
    cells, inverse = np.ix_(among, among), np.zeros_like(hessian)
    inverse[cells] = regularised_inverse(hessian[cells])
    return inverse


@dataclass(frozen=True)
class Meat:
    """What one block's scores add to the middle of a sandwich. Scores carry their weights."""

    outer: Floats  # (P, P)
    people: Ints | None = None
    totals: Floats | None = None  # (people, P)

    @classmethod
    def of(cls, scores: Floats, copies: Floats, people: Ints | None = None) -> "Meat":
        """`scores` (P, n), each of so many independent copies, and perhaps whose they are."""
        each = scores if (copies == 1).all() else scores / np.sqrt(copies)
        if people is None:
            return cls(inner(each, each))
        if (people[1:] < people[:-1]).any():
            order = np.argsort(people)
            people, scores = people[order], scores[:, order]
        starts = run_starts(people)
        return cls(inner(each, each), people[starts], np.add.reduceat(scores, starts, axis=1).T)


class Meats:
    """Adds up the blocks' meats. In a mixture the scores are whole respondents' already."""

    def __init__(self, size: int, data: ChoiceData, of_respondents: bool) -> None:
        people, self.outer = data.respondent, np.zeros((size, size))
        self.kind = "clustered" if of_respondents and people is not None else "robust"
        self.totals: Floats | None = None  # of each respondent
        if not of_respondents and people is not None and np.ptp(people):
            self.totals = np.zeros((people.max() + 1, size))

    def add(self, meat: Meat) -> None:
        self.outer += meat.outer
        if self.totals is not None:
            self.totals[meat.people] += meat.totals

    def result(self) -> dict[str, Floats]:
        if self.totals is None:
            return {self.kind: self.outer}
        return {self.kind: self.outer, "clustered": self.totals.T @ self.totals}


def covariances(hessian: Floats, meats: dict[str, Floats], estimated: Bools) -> dict[str, Floats]:
    """(P, P) each, with zeros for the parameters that are fixed or at a bound."""
    bread = inverse_among(hessian, estimated)
    return {"classic": bread} | {kind: bread @ meat @ bread for kind, meat in meats.items()}


def clustered_mean(values: Floats, data: ChoiceData) -> tuple[float, float, float]:
    """The weighted mean of the cases' values, its standard error and its degrees of freedom.

    Each respondent is one observation, or else each case, of which a count stands for many.
    """
    total = data.weight.sum()
    mean = float(data.weight @ values / total)
    parts = data.weight * (values - mean)
    if data.respondent is None:
        units, squares = data.n, float(parts @ (parts / data.count))
    else:
        sums = np.bincount(dense_ranks(data.respondent), parts)
        units, squares = len(sums), float(sums @ sums)
    if units < 2:
        return mean, np.inf, np.inf
    return mean, float(np.sqrt(squares * units / (units - 1)) / total), units - 1
