"""The cases in blocks, with the values of every factor, which all the rounds of a search read."""

from math import ceil

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace
from nnlogit_cli.models.linear.terms import Factor, FactorValues

_MOST_BLOCK_CASES = 4096
_MOST_CACHED_VALUES = 40_000_000  # more are computed anew in each round, to save memory


class FactorTables:
    """The main effects' values. Each block is a systematic sample of the cases."""

    def __init__(self, space: SearchSpace) -> None:
        self.space = space
        data = space.data
        block_count = ceil(len(data) / _MOST_BLOCK_CASES)
        self.blocks = [data[np.arange(k, len(data), block_count)] for k in range(block_count)]
        factors = [factor for entry in space.entries.values() for factor in entry.factors]
        # The attributes' factors come first. Only they can have generic coefficients.
        self.generic_count = sum(factor.variable.is_attribute for factor in factors)
        self.factors = factors if space.allows_specific_terms else factors[: self.generic_count]
        self.by_alternative = indices_by_alternative(space, self.factors)
        attribute_rows = sum(
            k < self.generic_count for ks in self.by_alternative.values() for k in ks
        )
        self._uses_cache = (attribute_rows + len(factors)) * len(data) < _MOST_CACHED_VALUES
        self._cache: dict[tuple[int, int | None], Floats] = {}

    def values(self, block: int, j: int) -> tuple[Floats, Floats]:
        """Return alternative j's factors on a block: the attributes', and the characteristics'."""
        return self._table(block, j), self._table(block, None)

    def _table(self, block: int, j: int | None) -> Floats:
        if (block, j) in self._cache:
            return self._cache[block, j]
        if j is None:
            factors = self.factors[self.generic_count :]
        else:
            factors = [self.factors[k] for k in self.by_alternative[j] if k < self.generic_count]
        table = stacked_values(FactorValues(self.blocks[block], self.space.dtype), factors, j)
        if self._uses_cache:
            self._cache[block, j] = table
        return table


def indices_by_alternative(space: SearchSpace, factors: list[Factor]) -> dict[int, list[int]]:
    """Return the indices of the factors that each alternative may have, if it may have any."""
    by_alternative = {}
    for j in range(len(space.data.alternatives)):
        indices = [k for k, f in enumerate(factors) if j in space.entries[f.variable].alternatives]
        if indices:
            by_alternative[j] = indices
    return by_alternative


def stacked_values(values: FactorValues, factors: list[Factor], j: int | None) -> Floats:
    """Return (factors, N): their values for alternative j."""
    rows = [values.factor(factor, j) for factor in factors]
    return np.array(rows, values.dtype).reshape(len(factors), len(values.data))
