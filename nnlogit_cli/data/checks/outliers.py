"""Cells far apart from the rest of their column: slips, codes for "no answer", or real."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, thinned
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.numerals import format_number
from nnlogit_cli.text import listing

GAP = 20  # times the range of the other values
_FEWEST_OTHERS = 10
_SLIPS, _SLIP_SHARE = 5, 0.01  # "a few": this many cells or this share, whatever they hold,
_CODES, _CODE_SHARE = 3, 0.25  # or this many different values, in up to this share of the cells
_SAMPLE = 2_000


@dataclass(frozen=True)
class FarCells:
    """The far cells of one column."""

    column: str
    where: str  # the first key that reads them
    values: tuple[str, ...]
    description: str

    def refusal(self) -> str:
        return (
            f"{self.where}: {self.description} Correct a slip, list a code for no value under "
            f"data.missing ({listing(self.values, 3)}), or list the column under data.genuine "
            f"({self.column}) if this is real."
        )


def far_cells(cases: Cases, needs: Iterable[tuple[Formula, Bools]]) -> Iterator[FarCells]:
    """`needs` pairs each formula with the cases that need its value. Other cells are not judged."""
    readers: dict[str, list[tuple[Formula, Bools]]] = {}
    for formula, needed in needs:
        for name in formula.expression.amounts:
            readers.setdefault(name, []).append((formula, needed))
    for name, own in readers.items():
        numbers, read = cases.columns[name].numbers, np.zeros(cases.lines.shape, dtype=bool)
        for formula, needed in own:
            read[cases.place_of(formula)] |= needed
        read &= cases.present & np.isfinite(numbers)
        if usual := usual_range(numbers.ravel() if read.all() else numbers[read]):
            far = read & ((numbers < usual[0]) | (numbers > usual[1]))
            yield from those_felt(cases, name, far, usual, own)


def usual_range(values: Floats) -> tuple[float, float] | None:
    """The range of the other values, where a few lie more than `GAP` times that range away.

    The range grows from the middle of the values until nothing more is within its reach.
    """
    if len(values) <= _FEWEST_OTHERS:
        return None
    sample = np.sort(thinned(values, _SAMPLE))
    low, high = float(sample[len(sample) // 3]), float(sample[2 * len(sample) // 3])
    least, most = float(values.min()), float(values.max())
    while True:
        reach = GAP * (high - low)
        if low - reach <= least and most <= high + reach:
            return None
        is_near = (values >= low - reach) & (values <= high + reach)
        near, far = values[is_near], values[~is_near]
        if near.min() < low or near.max() > high:
            low, high = float(near.min()), float(near.max())
        elif high - low > 1e-12 * abs(high) and _are_few(far, len(values)):
            return low, high
        else:
            nearest = float(far[np.abs(far / 2 - high / 2).argmin()])
            low, high = min(low, nearest), max(high, nearest)


def _are_few(far: Floats, cells: int) -> bool:
    if len(far) > _CODE_SHARE * cells or cells - len(far) < _FEWEST_OTHERS:
        return False
    if len(far) <= max(_SLIPS, _SLIP_SHARE * cells):
        return True
    return bool(far.all()) and len(np.unique(far)) <= _CODES  # many a 0 is "none", and no code


def those_felt(
    cases: Cases,
    name: str,
    far: Bools,
    usual: tuple[float, float],
    readers: list[tuple[Formula, Bools]],
) -> Iterator[FarCells]:
    """The spec may have dealt with them, as `0 if income == 99999 else income` does."""
    numbers, felt, keys = cases.columns[name].numbers, np.zeros_like(far), []
    further = cases.with_columns({name: Column(np.where(far, 1.5 * numbers + 0.5, numbers))})
    for formula, needed in readers:
        rows = far[cases.place_of(formula)] & needed
        if name in formula.expression.smooth_columns:
            rows &= further.by_row(formula, cases).numbers != cases.by_row(formula).numbers
        felt[cases.place_of(formula)] |= rows
        keys += [formula.where] if rows.any() else []
    if keys:
        values = tuple(map(format_number, np.unique(numbers[felt])))
        description = (
            f"column {name} holds {listing(values, 5)} in {cases.place(felt, name)}, "
            f"far from all its other values ({usual[0]:g} to {usual[1]:g})."
        )
        yield FarCells(name, keys[0], values, description)
