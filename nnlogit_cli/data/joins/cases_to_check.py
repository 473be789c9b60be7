"""Checks for cases that are crossed with a table of alternatives.

The whole cross product is too large for the usual checks. So it is scanned a block at a time, with
each shared formula worked out once, to find the few cases that those checks must see.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.data import variables
from nnlogit_cli.data.checks.missing_values import has_no_value
from nnlogit_cli.data.checks.outliers import (
    Outliers,
    influential_outliers,
    is_outside,
    usual_range,
)
from nnlogit_cli.data.joins import lazy_arrays
from nnlogit_cli.data.joins.cross_product import CrossProduct
from nnlogit_cli.data.joins.joined_files import JoinedTable
from nnlogit_cli.data.joins.shared_formulas import shared_formulas
from nnlogit_cli.expressions.variables import Formula, Formulas
from nnlogit_cli.reading.column import Column
from nnlogit_cli.text import plural


def most_long_cases(cross_product: CrossProduct) -> int:
    """Return how many cases may be held in memory with a row for every alternative."""
    return max(lazy_arrays.IN_MEMORY_CELLS // len(cross_product.alternatives), 10)


def unmatched_pairs(
    table: JoinedTable, cross_product: CrossProduct, availability: Sequence[Formula]
) -> Iterator[str]:
    """Yield a message for the first joined file that lacks a row for an available alternative."""
    cases = cross_product.cases
    flags = shared_formulas(availability, len(cross_product.alternatives))
    rows = np.searchsorted(table.lines, cases.lines)  # each case's row of the table
    for link in table.links:
        if not link.by_alternative or link.rows.min() >= 0:
            continue
        is_absent = link.rows < 0
        first_gap = np.full(len(cases), -1)  # each case's first alternative with no row
        for block, lookup in cross_product.blocks():
            gaps = is_absent[link.key_index[rows[block]]].T
            for shared in flags:
                gaps[shared.rows] &= shared.evaluate(lookup).numbers != 0
            first_gap[block] = np.where(gaps.any(axis=0), gaps.argmax(axis=0), -1)
        faulty = first_gap >= 0
        if faulty.any():
            missing_keys = link.describe_missing(rows[faulty], first_gap[faulty])
            yield (
                f"{missing_keys}, for {cases.name(faulty)} of "
                f"{cases.source}. Add the rows or, if those alternatives are not on offer, set "
                f"data.alternatives.available: not missing({table.example_column(link)})."
            )
            return  # what later files lack may follow from this


def select_cases_to_check(
    cross_product: CrossProduct, formulas: Formulas, available: Bools, choice: Ints
) -> tuple[Ints, list[str]]:
    """Return the indices of the faulty cases, and of one case with each level of each category.

    If the faulty cases are too many, only the first are taken, and a note that says so is returned
    beside them, to follow their messages.
    """
    faulty, has_new_level = _scan_values(cross_product, formulas, available)
    if formulas.availability:
        choice_is_available = available[choice, np.arange(len(choice))]
        faulty |= np.where(choice < 0, ~available.any(axis=0), ~choice_is_available)
    faulty_cases = np.flatnonzero(faulty)
    most = most_long_cases(cross_product)
    notes = []
    if len(faulty_cases) > most:
        total = plural(len(faulty_cases), "faulty case")
        notes.append(f"Those are the faults of the first {most:,} of {total}.")
    selected = has_new_level.copy()
    selected[faulty_cases[:most]] = True
    return np.flatnonzero(selected), notes


def _scan_values(
    cross_product: CrossProduct, formulas: Formulas, available: Bools
) -> tuple[Bools, Bools]:
    """Return masks (N,) of the cases with a bad flag or value, and of those with a new level."""
    alternative_count, case_count = cross_product.shape
    faulty = np.zeros(case_count, dtype=bool)
    has_new_level = np.zeros(case_count, dtype=bool)
    flags = shared_formulas(formulas.availability, alternative_count)
    shared_variables = shared_formulas(formulas.variables(), alternative_count)
    levels_seen: list[list[float]] = [[] for _ in shared_variables]
    for block, lookup in cross_product.blocks():
        for shared in flags:
            numbers = shared.evaluate(lookup).numbers
            faulty[block] |= ((numbers != 0) & (numbers != 1)).any(axis=0)
        for shared, seen in zip(shared_variables, levels_seen, strict=True):
            column = shared.evaluate(lookup)
            needed: Bools = np.True_
            if flags and shared.formula.alternative is not None:
                needed = available[shared.rows, block]
            faulty[block] |= (has_no_value(shared.formula, column) & needed).any(axis=0)
            if shared.formula.expression.is_category:
                has_new_level[block][_cases_with_new_levels(column, needed, seen)] = True
    return faulty, has_new_level


def _cases_with_new_levels(column: Column, needed: Bools, seen: list[float]) -> Ints:
    """Return a case of the block for each level that is not in `seen`, and add the levels to it."""
    values = column.numbers if column.codes is None else column.codes
    is_new = ~np.isin(values, seen) & ~column.missing & needed
    new_values = np.broadcast_to(values, is_new.shape)[is_new]
    levels, first_cells = np.unique(new_values, return_index=True)
    room = 2 * limits.CATEGORY_LEVELS - len(seen)  # enough to pass the limit, which is reported
    seen += levels[:room].tolist()
    _, case_of_cell = np.nonzero(is_new)
    return case_of_cell[first_cells[:room]]


def crossed_outliers(cross_product: CrossProduct, formulas: Formulas) -> Iterator[Outliers]:
    """Yield the outliers of each column, judged among the cells of its own file."""
    alternative_count = len(cross_product.alternatives)
    weights = formulas.weights()
    distinct = shared_formulas([*formulas.variables(), *weights], alternative_count)
    names = [name for shared in distinct for name in shared.formula.expression.amounts]
    for name in dict.fromkeys(names):
        column, row_of_case = cross_product.rows_in_use(name)
        usual = usual_range(column.numbers[np.isfinite(column.numbers)])
        if not usual:
            continue
        # For each row with an outlier, the first case that reads it is examined in full.
        has_outlier = is_outside(column.numbers, usual).any(axis=1)
        _, first_cases = np.unique(row_of_case, return_index=True)
        cases = cross_product.long_cases(first_cases[has_outlier][: most_long_cases(cross_product)])
        available = variables.availability(formulas, cases, alternative_count, [])
        needs = [*variables.needs(formulas, available), *((weight, True) for weight in weights)]
        readers = [
            (formula, needed) for formula, needed in needs if name in formula.expression.amounts
        ]
        numbers = cases.columns[name].numbers
        is_far = np.isfinite(numbers) & is_outside(numbers, usual)
        yield from influential_outliers(cases, name, is_far, usual, readers)
