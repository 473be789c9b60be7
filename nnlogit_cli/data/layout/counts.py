"""Reads `data.counts`: how many took each row of a case, such as a market."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import ChoiceData


def read_counts(name: str, cases: Cases) -> Floats:
    """(J, N), with 0 for a cell that is no count."""
    numbers = cases.columns[name].numbers
    return np.where(cases.present & _is_count(numbers), np.round(numbers), 0.0)


def _is_count(numbers: Floats) -> Bools:
    with np.errstate(invalid="ignore"):
        return (numbers >= 0) & (numbers < 2**53) & (np.abs(numbers - np.round(numbers)) < 1e-9)


def count_faults(name: str, cases: Cases, available: Bools, forecast: bool) -> Iterator[str]:
    """A forecast needs only each case's total, so a new product's cell may be blank."""
    column = cases.columns[name]
    if not forecast and (blank := cases.present & column.missing).any():
        yield (
            f"{cases.source}: column {name} is missing in {cases.name(blank)}. Write 0 where "
            "nobody took the row, or remove the row if it was not on offer."
        )
    if (odd := cases.present & ~column.missing & ~_is_count(column.numbers)).any():
        values = column[odd].examples(3)
        yield (
            f"{cases.source}: column {name} has {values} in {cases.name(odd)}. A count is a whole "
            "number, 0 or more. Turn shares into counts, since the errors depend on their size."
        )
    if not forecast and (withheld := (read_counts(name, cases) > 0) & ~available).any():
        yield (
            f"{cases.source}: column {name} is above 0 for an unavailable alternative in "
            f"{cases.name(withheld)}. Correct the count or the availability."
        )


def by_choice(data: ChoiceData, counts: Floats) -> tuple[Ints, ChoiceData]:
    """A case for each row that some took, with their number as its count; and each one's source."""
    assert data.case is not None
    sources, choice = np.nonzero(counts.T)
    parted, count = data[sources], counts[choice, sources]
    case = np.argsort(np.lexsort((choice, data.case[sources])))
    weight = parted.weight * count
    return sources, replace(parted, choice=choice, count=count, weight=weight, case=case).rescaled()
