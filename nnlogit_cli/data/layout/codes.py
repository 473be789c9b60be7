"""From a column of codes to alternatives or groups, in time that follows the rows."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.groups import MANY, Grouping
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.numerals import literal_number
from nnlogit_cli.text import closest, fold, plural

NONE, SEVERAL = -1, -2
_RARE = 8  # a name is rare beside one that has so many times its rows
_BLANK = "(blank)"


def matched(column: Column, codes: Sequence[Sequence[str]]) -> Ints:
    """Which of these lists has each cell's code, as `Column.holds` judges it; NONE or SEVERAL."""
    distinct, rows = column.distinct()
    numbers = distinct.numbers.tolist()
    spelt: dict[str, list[int]] = {}
    valued: dict[float, list[int]] = {}
    for cell, key in enumerate(distinct.labels.keys if distinct.labels else ()):
        spelt.setdefault(key, []).append(cell)
    for cell in np.flatnonzero(~np.isnan(distinct.numbers)).tolist():
        valued.setdefault(numbers[cell], []).append(cell)
    found = [NONE] * len(numbers)
    for owner, own in enumerate(codes):
        for code in own:
            cells = spelt.get(fold(code), []) if spelt else []
            meant = [numbers[cell] for cell in cells] or [literal_number(code)]
            for cell in (*cells, *(cell for number in meant for cell in valued.get(number, ()))):
                found[cell] = owner if found[cell] in (NONE, owner) else SEVERAL
    return np.array(found, dtype=int)[rows]


def found_in(column: Column, kept: Bools, known: list[str], source: str) -> tuple[list[str], Ints]:
    """The `known` alternatives with any others in these rows, sorted; and each row's."""
    distinct, rows = column.distinct()
    names = (
        column[kept] if column.labels else distinct[np.bincount(rows[kept]).nonzero()]
    ).levels()
    if known:
        is_new = kept & (matched(distinct, [[name] for name in known]) == NONE)[rows]
        order = {name: k for k, name in enumerate(names)}
        names = known + column[is_new].levels()
        if is_new.any():
            names.sort(key=lambda name: order.get(name, len(order)))
    if len(names) > limits.ALTERNATIVES:
        raise InputError(
            f"{source}: {len(names):,} alternatives are past the limit of {limits.ALTERNATIVES:,}. "
            "If their ids only number the rows, remove data.alternative: rows need no labels."
        )
    found = matched(distinct, [[name] for name in names])[rows]
    if len(names) <= MANY and not known:
        refuse(list(_slips(names, np.bincount(found[kept], minlength=len(names)), source)))
    return names, found


def _slips(names: list[str], times: Ints, source: str) -> Iterator[str]:
    """A misspelt name would pass for one more alternative. Names with other digits are no slips."""
    for name, count in zip(names, times.tolist(), strict=True):
        digits = re.findall(r"\d", name)
        common = compress(names, times >= _RARE * count)
        if meant := closest(name, (own for own in common if re.findall(r"\d", own) == digits)):
            yield (
                f"{source}: {name} is in only {plural(count, 'row')}, and looks like a slip for "
                f"{meant}. Correct it or, if both are real, list `alternatives`."
            )


def groups_of(cases: Cases, formula: Formula | None, known: Sequence[str] = ()) -> Grouping | None:
    """By each row's value of the formula. Rows with none are a group too, as an opt-out may be.

    The `known` groups come first, whether or not any row is in them.
    """
    if formula is None:
        return None
    column = cases.by_row(formula)
    is_new = cases.present
    if known:
        is_new = is_new & (matched(column, [[name] for name in known]) == NONE)
    names = [*known, *column[is_new].levels()]
    index = matched(column, [[name] for name in names])
    if (blank := cases.present & (index < 0)).any():
        names = list(dict.fromkeys([*names, _BLANK]))
        index[blank] = names.index(_BLANK)
    return Grouping(tuple(names), index.clip(0).astype(np.int32))
