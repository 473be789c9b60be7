"""Classical, robust and clustered covariances, with no small-sample factor."""

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, inner
from nnlogit_cli.data.choice_data import ChoiceData


def regularised_inverse(hessian: Floats) -> Floats:
    """The inverse of -hessian with its eigenvalues made positive, in any units."""
    scale = np.sqrt(np.abs(np.diag(hessian)))
    scale[scale < 1e-100] = 1
    scales = np.outer(scale, scale)
    values, vectors = np.linalg.eigh(-hessian / scales)
    return (vectors / np.maximum(np.abs(values), 1e-13)) @ vectors.T / scales


def inverse_among(hessian: Floats, among: Bools) -> Floats:
    """The same for these parameters, with zeros for the others."""
    cells, inverse = np.ix_(among, among), np.zeros_like(hessian)
    inverse[cells] = regularised_inverse(hessian[cells])
    return inverse


class Meats:
    """Gathers the outer products of the scores, block by block. Scores carry their weights."""

    def __init__(self, size: int, data: ChoiceData) -> None:
        self.size, self.people = size, data.respondent
        self.sums: dict[str, Floats] = {}
        self.totals: Floats | None = None  # of each respondent

    def _add(self, kind: str, scores: Floats, copies: Floats) -> None:
        each = scores / np.sqrt(copies)
        self.sums[kind] = self.sums.get(kind, 0) + inner(each, each)

    def add_respondents(self, scores: Floats, copies: Floats) -> None:
        """`scores` (P, G), each of so many independent people."""
        self._add("robust" if self.people is None else "clustered", scores, copies)

    def add_cases(self, scores: Floats, block: ChoiceData) -> None:
        """`scores` (P, n). A count stands for independent cases."""
        if not self.sums and self.people is not None and np.ptp(self.people):
            self.totals = np.zeros((self.people.max() + 1, self.size))
        self._add("robust", scores, block.count)
        if self.totals is not None and block.respondent is not None:
            people = block.respondent
            if (people[1:] < people[:-1]).any():
                order = np.argsort(people)
                people, scores = people[order], scores[:, order]
            starts = np.flatnonzero(np.diff(people, prepend=-1))
            self.totals[people[starts]] += np.add.reduceat(scores, starts, axis=1).T

    def result(self) -> dict[str, Floats]:
        if self.totals is None:
            return self.sums
        return self.sums | {"clustered": self.totals.T @ self.totals}


def covariances(hessian: Floats, meats: dict[str, Floats], estimated: Bools) -> dict[str, Floats]:
    """(P, P) each, with zeros for the parameters that are fixed or at a bound."""
    bread = inverse_among(hessian, estimated)
    return {"classic": bread} | {kind: bread @ meat @ bread for kind, meat in meats.items()}
