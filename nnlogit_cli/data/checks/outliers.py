"""Finds outliers: cells far from the rest of their column.

They may be slips, codes for "no answer", or real, and only the user can say which.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, thinned
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks.missing_values import Need
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.numerals import format_number
from nnlogit_cli.text import listing

_GAP = 20  # an outlier lies more than this many times the range of the other values beyond them
_FEWEST_OTHERS = 10  # fewer values than this give no range to judge by
_START_SAMPLE = 2_000  # values that are sorted for a starting range, which need not be exact
_ROUNDING = 1e-12  # a range that is narrower, relative to its values, is a single value

# Far values are outliers only if they are few. Slips are a few cells, whatever they hold:
_MOST_SLIPS = 5
_MOST_SLIP_SHARE = 0.01  # or this share of the cells, if that is more
# Codes may fill many more cells, but take few values:
_MOST_CODES = 3
_MOST_CODE_SHARE = 0.25


@dataclass(frozen=True)
class Outliers:
    """The outliers of one column."""

    column: str
    where: str  # the first spec key that reads them
    values: tuple[str, ...]
    description: str

    def refusal(self) -> str:
        """Return the error message, with the three ways to resolve it."""
        return (
            f"{self.where}: {self.description} Correct a slip, list a code for no value under "
            f"data.missing ({listing(self.values, 3)}), or list the column under data.genuine "
            f"({self.column}) if this is real."
        )


def find_outliers(cases: Cases, needs: Iterable[Need]) -> Iterator[Outliers]:
    """Yield the outliers of each column whose size a formula takes on, among the cells needed."""
    readers_by_column: dict[str, list[Need]] = {}
    for formula, needed in needs:
        for name in formula.expression.amounts:
            readers_by_column.setdefault(name, []).append((formula, needed))
    for name, readers in readers_by_column.items():
        numbers = cases.columns[name].numbers
        is_read = np.zeros(cases.lines.shape, dtype=bool)
        for formula, needed in readers:
            is_read[cases.cells_read_by(formula)] |= needed
        is_read &= cases.present & np.isfinite(numbers)
        usual = usual_range(numbers.ravel() if is_read.all() else numbers[is_read])
        if usual:
            is_far = is_read & is_outside(numbers, usual)
            yield from influential_outliers(cases, name, is_far, usual, readers)


def is_outside(numbers: Floats, limits: tuple[float, float]) -> Bools:
    low, high = limits
    return (numbers < low) | (numbers > high)


def usual_range(values: Floats) -> tuple[float, float] | None:
    """Return the range of the values that are not outliers, or None if there are no outliers.

    The range starts as the middle third, and takes in whatever is within `_GAP` times its width
    until nothing more is. If the values left are too many to be outliers, it takes in the nearest
    and goes on.
    """
    if len(values) <= _FEWEST_OTHERS:
        return None
    sample = np.sort(thinned(values, _START_SAMPLE))
    low, high = float(sample[len(sample) // 3]), float(sample[2 * len(sample) // 3])
    least, most = float(values.min()), float(values.max())
    while True:
        reach = _GAP * (high - low)
        if low - reach <= least and most <= high + reach:
            return None
        is_near = (values >= low - reach) & (values <= high + reach)
        near, far = values[is_near], values[~is_near]
        if near.min() < low or near.max() > high:
            low, high = float(near.min()), float(near.max())
        elif high - low > _ROUNDING * abs(high) and _are_slips_or_codes(far, len(values)):
            return low, high
        else:
            nearest = float(far[np.abs(far / 2 - high / 2).argmin()])  # halves cannot overflow
            low, high = min(low, nearest), max(high, nearest)


def _are_slips_or_codes(far: Floats, cell_count: int) -> bool:
    if len(far) > _MOST_CODE_SHARE * cell_count or cell_count - len(far) < _FEWEST_OTHERS:
        return False
    if len(far) <= max(_MOST_SLIPS, _MOST_SLIP_SHARE * cell_count):
        return True
    # Many zeros mean "none", and are not a code.
    return bool((far != 0).all()) and len(np.unique(far)) <= _MOST_CODES


def influential_outliers(
    cases: Cases, name: str, is_far: Bools, usual: tuple[float, float], readers: list[Need]
) -> Iterator[Outliers]:
    """Yield those of a column's far cells that affect a formula, if any do.

    The spec may have dealt with them, as `0 if income == 99999 else income` does. To find out, the
    cells are changed while the comparisons still read the old values.
    """
    numbers = cases.columns[name].numbers
    perturbed = cases.with_columns({name: Column(np.where(is_far, 1.5 * numbers + 0.5, numbers))})
    is_influential = np.zeros_like(is_far)
    affected_keys = []
    for formula, needed in readers:
        cells = cases.cells_read_by(formula)
        rows = is_far[cells] & needed
        if name in formula.expression.smooth_columns:
            rows &= perturbed.by_row(formula, cases).numbers != cases.by_row(formula).numbers
        is_influential[cells] |= rows
        if rows.any():
            affected_keys.append(formula.where)
    if affected_keys:
        values = tuple(map(format_number, np.unique(numbers[is_influential])))
        low, high = usual
        description = (
            f"column {name} holds {listing(values, 5)} in {cases.location(is_influential, name)}, "
            f"far from all its other values ({low:g} to {high:g})."
        )
        yield Outliers(name, affected_keys[0], values, description)
