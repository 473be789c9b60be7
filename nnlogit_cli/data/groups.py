"""The name that each row of each case is reported under: its alternative's, or its group's."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints

# More alternatives than this count as many. No table then has a cell for each pair unless it is
# asked for, and work is done for all of them at once and not for each in turn.
MANY_ALTERNATIVES = 30
ALL = "all"  # the one name that unlabelled rows are reported under


@dataclass(frozen=True)
class Grouping:
    """Assigns one of G names to each of the J rows of each of N cases."""

    names: tuple[str, ...]
    index: Ints | None = None  # (J, N), into the names. None: row j has name j in every case
    have_constants: bool = False  # the named alternatives have constants, though they are in slots

    def __len__(self) -> int:
        return len(self.names)

    def of_cases(self, rearrange: Callable[[Ints], Ints]) -> "Grouping":
        """Apply a function to `index`, such as one that selects cases or reorders rows."""
        return self if self.index is None else replace(self, index=rearrange(self.index))

    def rows(self, name: int) -> Bools:
        """Return a mask (J, N or 1) of the rows that have the name at this index."""
        index = np.arange(len(self))[:, None] if self.index is None else self.index
        return index == name

    def at(self, rows: Ints) -> Ints:
        """Given one row (N,) of each case, return the index (N,) of its name."""
        return rows if self.index is None else self.index[rows, np.arange(len(rows))]

    def sums(self, values: Floats, weight: Floats) -> Floats:
        """Sum values (..., J, N) by name over the cases, with weights (N,), giving (..., G)."""
        if self.index is None:
            return values @ weight
        return _sum_into_bins(values * weight, self.index, len(self))

    def by_case(self, values: Floats) -> Floats:
        """Sum values (..., J, N) by name within each case, giving (..., G, N)."""
        if self.index is None:
            return values
        case_count = values.shape[-1]
        bins = self.index * np.intp(case_count) + np.arange(case_count)
        sums = _sum_into_bins(values, bins, len(self) * case_count)
        return sums.reshape(*values.shape[:-2], len(self), case_count)


def _sum_into_bins(values: Floats, bins: Ints, bin_count: int) -> Floats:
    """Sum values (..., J, N) into the bins (J, N), giving (..., bin_count)."""
    flat_bins = bins.ravel().astype(np.intp, copy=False)
    sums = [np.bincount(flat_bins, part, bin_count) for part in values.reshape(-1, bins.size)]
    return np.reshape(sums, (*values.shape[:-2], bin_count))
