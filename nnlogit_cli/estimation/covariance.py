"""Classical, robust and clustered covariances, with no small-sample factor."""

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, inner
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.newton import climbing_inverse


class Meats:
    """Gathers the outer products of the scores, block by block."""

    def __init__(self, size: int, data: ChoiceData) -> None:
        self.robust = np.zeros((size, size))
        people = data.respondent
        self.totals = (
            np.zeros((people.max() + 1, size)) if people is not None and np.ptp(people) else None
        )

    def add(self, scores: Floats, block: ChoiceData) -> None:
        """`scores` (P, n) carry the cases' weights. A count stands for independent cases."""
        each = scores / np.sqrt(block.count)
        self.robust += inner(each, each)
        if self.totals is not None and block.respondent is not None:
            people = block.respondent
            if (people[1:] < people[:-1]).any():
                order = np.argsort(people)
                people, scores = people[order], scores[:, order]
            starts = np.flatnonzero(np.diff(people, prepend=-1))
            self.totals[people[starts]] += np.add.reduceat(scores, starts, axis=1).T

    def result(self) -> dict[str, Floats]:
        if self.totals is None:
            return {"robust": self.robust}
        return {"robust": self.robust, "clustered": self.totals.T @ self.totals}


def covariances(hessian: Floats, meats: dict[str, Floats], free: Bools) -> dict[str, Floats]:
    """(P, P) each, with zeros for the parameters that are fixed."""
    cells = np.ix_(free, free)
    bread = np.zeros_like(hessian)
    bread[cells] = climbing_inverse(hessian[cells])
    return {"classic": bread} | {kind: bread @ meat @ bread for kind, meat in meats.items()}
