"""The cases in blocks, with the values of every factor, which all the rounds of a search read."""

from collections.abc import Iterator

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace
from nnlogit_cli.models.linear.terms import Factor, FactorValues

_CASES = 4096  # in a block, at most
_KEPT_VALUES = 40_000_000  # more are worked out anew in each round


class Tables:
    """Each block is a fair sample of the cases. The attributes' factors come first."""

    def __init__(self, problem: SearchSpace) -> None:
        self.problem, entries, count = problem, problem.entries, -(-len(problem.data) // _CASES)
        self.blocks = [problem.data[np.arange(k, len(problem.data), count)] for k in range(count)]
        factors = [factor for entry in entries.values() for factor in entry.factors]
        self.shared = sum(factor.variable.is_attribute for factor in factors)
        self.factors = factors if problem.by_alternative else factors[: self.shared]
        self.readers = dict(readers(problem, self.factors))
        rows = sum(k < self.shared for own in self.readers.values() for k in own)
        self._keeps = (rows + len(factors)) * len(problem.data) < _KEPT_VALUES
        self._kept: dict[tuple[int, int | None], Floats] = {}

    def values(self, block: int, j: int) -> tuple[Floats, Floats]:
        """Of the factors that this alternative may have: the attributes', then the others'."""
        return self._table(block, j), self._table(block, None)

    def _table(self, block: int, j: int | None) -> Floats:
        if (found := self._kept.get((block, j))) is None:
            rows = range(self.shared, len(self.factors)) if j is None else self.readers[j]
            own = [self.factors[k] for k in rows if j is None or k < self.shared]
            found = stacked(FactorValues(self.blocks[block], self.problem.dtype), own, j)
            self._kept |= {(block, j): found} if self._keeps else {}
        return found


def readers(problem: SearchSpace, factors: list[Factor]) -> Iterator[tuple[int, list[int]]]:
    """Each alternative, and the positions of the factors that it may have."""
    for j in range(len(problem.data.alternatives)):
        own = [k for k, f in enumerate(factors) if j in problem.entries[f.variable].alternatives]
        yield from [(j, own)] if own else []


def stacked(values: FactorValues, factors: list[Factor], j: int | None) -> Floats:
    rows = [values.factor(factor, j) for factor in factors]
    return np.array(rows, values.dtype).reshape(len(factors), len(values.data))
