"""Matches a column of codes to alternatives or groups.

The time taken grows with the rows plus the codes, and not with their product.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.groups import MANY_ALTERNATIVES, Grouping
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.numerals import literal_number
from nnlogit_cli.text import closest, fold, plural

NONE = -1  # no list has the cell's code
SEVERAL = -2  # more than one list has it
_MISSPELLING_RATIO = 8  # a name may be a misspelling only of one with this many times its rows
_BLANK = "(blank)"  # the group of the rows that have none


def matched(column: Column, codes: Sequence[Sequence[str]]) -> Ints:
    """Return, for each cell, the index of the list in `codes` that has it, or NONE or SEVERAL.

    A cell matches a code as in `Column.equals`: by its text in any letter case, or by its number.
    """
    distinct, cell_index = column.distinct()
    numbers = distinct.numbers.tolist()
    by_text: dict[str, list[int]] = {}
    if distinct.labels:  # the column has text
        for k, text in enumerate(distinct.labels.keys):
            by_text.setdefault(text, []).append(k)
    by_number: dict[float, list[int]] = {}
    for k in np.flatnonzero(~np.isnan(distinct.numbers)).tolist():
        by_number.setdefault(numbers[k], []).append(k)

    def matching_values(code: str) -> list[int]:
        """Return the indices of the distinct values that match this code."""
        spelt = by_text.get(fold(code), []) if by_text else []
        # A value label gives its own number: with 1 "no" and 2 "yes", yes is not 1.
        meant = [numbers[k] for k in spelt] or [literal_number(code)]
        return spelt + [k for number in meant for k in by_number.get(number, ())]

    owners = [NONE] * len(numbers)
    for owner, owner_codes in enumerate(codes):
        for code in owner_codes:
            for k in matching_values(code):
                owners[k] = owner if owners[k] in (NONE, owner) else SEVERAL
    return np.array(owners, dtype=int)[cell_index]


def _match_names(column: Column, names: Sequence[str]) -> Ints:
    return matched(column, [[name] for name in names])


def find_alternatives(
    column: Column, kept: Bools, known: list[str], source: str
) -> tuple[list[str], Ints]:
    """Return the names of the `known` and the kept rows' alternatives, and each row's index.

    If the rows bring new names, all are sorted as the column's levels are. `source` is the file's
    name, for messages.
    """
    distinct, cell_index = column.distinct()
    if column.labels:  # text takes its commonest spelling, so every row counts
        names = column[kept].levels()
    else:  # the same result, without sorting all the rows again
        names = distinct[np.bincount(cell_index[kept]).nonzero()].levels()
    if known:
        is_new = kept & (_match_names(distinct, known) == NONE)[cell_index]
        position = {name: k for k, name in enumerate(names)}
        names = known + column[is_new].levels()
        if is_new.any():
            names.sort(key=lambda name: position.get(name, len(position)))
    if len(names) > limits.ALTERNATIVES:
        raise InputError(
            f"{source}: {len(names):,} alternatives are past the limit of {limits.ALTERNATIVES:,}. "
            "If their ids only number the rows, remove data.alternative: rows need no labels."
        )
    name_index = _match_names(distinct, names)[cell_index]
    if len(names) <= MANY_ALTERNATIVES and not known:
        row_counts = np.bincount(name_index[kept], minlength=len(names))
        refuse(list(_misspellings(names, row_counts, source)))
    return names, name_index


def _misspellings(names: list[str], row_counts: Ints, source: str) -> Iterator[str]:
    """Yield a message for each rare name that is close to a common one with the same digits.

    A misspelt name would otherwise pass for one more alternative.
    """
    for name, count in zip(names, row_counts.tolist(), strict=True):
        digits = re.findall(r"\d", name)
        common = compress(names, row_counts >= _MISSPELLING_RATIO * count)
        candidates = (other for other in common if re.findall(r"\d", other) == digits)
        if meant := closest(name, candidates):
            yield (
                f"{source}: {name} is in only {plural(count, 'row')}, and looks like a slip for "
                f"{meant}. Correct it or, if both are real, list `alternatives`."
            )


def groups_of(cases: Cases, formula: Formula | None, known: Sequence[str] = ()) -> Grouping | None:
    """Group the rows by their value of the formula, if there is one.

    Rows with no value, as an opt-out may be, are a group too. The `known` groups come first,
    whether or not any row is in them.
    """
    if formula is None:
        return None
    column = cases.by_row(formula)
    is_new = cases.present
    if known:
        is_new = is_new & (_match_names(column, known) == NONE)
    names = [*known, *column[is_new].levels()]
    index = _match_names(column, names)
    blank = cases.present & (index < 0)
    if blank.any():
        names = list(dict.fromkeys([*names, _BLANK]))
        index[blank] = names.index(_BLANK)
    index = index.clip(0)  # a row that its case lacks is never available, so any group will do
    return Grouping(tuple(names), index.astype(np.int32))
