"""The name that each row of each case is reported under: its alternative's, or its group's."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints

MANY = 30  # with more names than this, no table has a cell for each pair unless it is asked for
ALL = "all"  # the one name of unlabelled rows


@dataclass(frozen=True)
class Grouping:
    names: tuple[str, ...]
    index: Ints | None = None  # (J, N), into the names. None: row j has name j in every case
    have_constants: bool = False  # these alternatives do, though they stand in places

    def __len__(self) -> int:
        return len(self.names)

    def of_cases(self, pick: Any) -> "Grouping":
        """`pick` takes some cases from an array."""
        return self if self.index is None else replace(self, index=pick(self.index))

    def rows(self, name: int) -> Bools:
        """(J, N or 1)"""
        return (np.arange(len(self))[:, None] if self.index is None else self.index) == name

    def at(self, rows: Ints) -> Ints:
        """(N,): the name of one row of each case."""
        return rows if self.index is None else self.index[rows, np.arange(len(rows))]

    def sums(self, values: Floats, weight: Floats) -> Floats:
        """From values (..., J, N) and weights (N,) to each name's weighted sum (..., G)."""
        if self.index is None:
            return values @ weight
        return _summed(values * weight, self.index, len(self))

    def by_case(self, values: Floats) -> Floats:
        """From (..., J, N) to each case's sums (..., G, N)."""
        if self.index is None:
            return values
        cases = values.shape[-1]
        sums = _summed(values, self.index * np.intp(cases) + np.arange(cases), len(self) * cases)
        return sums.reshape(*values.shape[:-2], len(self), cases)


def _summed(values: Floats, index: Ints, size: int) -> Floats:
    cells = index.ravel().astype(np.intp, copy=False)
    sums = [np.bincount(cells, part, size) for part in values.reshape(-1, index.size)]
    return np.reshape(sums, (*values.shape[:-2], size))
