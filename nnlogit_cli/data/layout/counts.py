"""Reads `data.counts`: how many took each row of a case, such as a market."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import ChoiceData

COUNT_TOLERANCE = 1e-9  # a count that was computed may miss a whole number by rounding error


def read_counts(name: str, cases: Cases) -> Floats:
    """Return the counts (J, N) in this column, with 0 for a cell that is not a count."""
    numbers = cases.columns[name].numbers
    return np.where(cases.present & _is_count(numbers), np.round(numbers), 0.0)


def _is_count(numbers: Floats) -> Bools:
    with np.errstate(invalid="ignore"):
        is_whole = np.abs(numbers - np.round(numbers)) < COUNT_TOLERANCE
        return (numbers >= 0) & (numbers < 2**53) & is_whole


def count_faults(name: str, cases: Cases, available: Bools, forecast: bool) -> Iterator[str]:
    """Yield messages for counts that are missing, not whole, or of an unavailable alternative.

    A forecast needs only each case's total, so a new product's cell may be blank there.
    """
    column = cases.columns[name]
    blank = cases.present & column.missing
    if not forecast and blank.any():
        yield (
            f"{cases.source}: column {name} is missing in {cases.name(blank)}. Write 0 where "
            "nobody took the row, or remove the row if it was not on offer."
        )
    invalid = cases.present & ~column.missing & ~_is_count(column.numbers)
    if invalid.any():
        values = column[invalid].examples(3)
        yield (
            f"{cases.source}: column {name} has {values} in {cases.name(invalid)}. A count is a "
            "whole number, 0 or more. Turn shares into counts, since the errors depend on their "
            "size."
        )
    if forecast:
        return
    unavailable = (read_counts(name, cases) > 0) & ~available
    if unavailable.any():
        yield (
            f"{cases.source}: column {name} is above 0 for an unavailable alternative in "
            f"{cases.name(unavailable)}. Correct the count or the availability."
        )


def split_by_choice(data: ChoiceData, counts: Floats) -> tuple[Ints, ChoiceData]:
    """Split each case into one for each alternative that some took, with their number as its count.

    Return the index of the original of each new case, and the new data.
    """
    assert data.case is not None
    originals, choice = np.nonzero(counts.T)
    split = data[originals]
    count = counts[choice, originals]
    case = np.argsort(np.lexsort((choice, data.case[originals])))
    split = replace(split, choice=choice, count=count, weight=split.weight * count, case=case)
    return originals, split.rescaled()
