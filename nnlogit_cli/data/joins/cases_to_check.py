"""Finds the few cases that the usual checks must see, where a table of alternatives makes the
whole too large for them. A formula that the alternatives share is worked out once for a block."""

from collections.abc import Iterator, Sequence

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.data import variables
from nnlogit_cli.data.checks.missing_values import has_no_value
from nnlogit_cli.data.checks.outliers import FarCells, those_felt, usual_range
from nnlogit_cli.data.joins import lazy_arrays as on_demand
from nnlogit_cli.data.joins.cross_product import CrossProduct
from nnlogit_cli.data.joins.joined_files import Joined
from nnlogit_cli.data.joins.shared_formulas import Shared, shared_formulas
from nnlogit_cli.expressions.variables import Formula, Formulas
from nnlogit_cli.reading.column import Column
from nnlogit_cli.text import plural


def most_cases(cross_product: CrossProduct) -> int:
    return max(on_demand.HELD_CELLS // cross_product.shape[0], 10)


def unmatched_pairs(
    table: Joined, cross_product: CrossProduct, flags: Sequence[Formula]
) -> Iterator[str]:
    """A file needs no row for an alternative that the availability rules out."""
    cases, groups = cross_product.cases, shared_formulas(flags, cross_product.shape[0])
    rows = np.searchsorted(table.lines, cases.lines)
    for link in table.links:
        if not link.by_alternative or link.rows.min() >= 0:
            continue
        lacking, absent = np.full(len(cases), -1), link.rows < 0
        for run, lookup in cross_product.blocks():
            gaps = absent[link.kinds[rows[run]]].T
            for shared in groups:
                gaps[shared.rows] &= shared.evaluate(lookup).numbers != 0
            lacking[run] = np.where(gaps.any(axis=0), gaps.argmax(axis=0), -1)
        if (faulty := lacking >= 0).any():
            yield (
                f"{link.lacks(rows[faulty], lacking[faulty])}, for {cases.name(faulty)} of "
                f"{cases.source}. Add the rows or, if those alternatives are not on offer, set "
                f"data.alternatives.available: not missing({table.column_from(link)})."
            )
            return  # what later files lack may follow from this


def witnesses(
    cross_product: CrossProduct, formulas: Formulas, available: Bools, choice: Ints
) -> tuple[Ints, list[str]]:
    """The cases with a fault, and one with each level of each category; and what to add to the
    messages if those are not all the faulty cases."""
    count, size = cross_product.shape
    faulty, first = np.zeros(size, dtype=bool), np.zeros(size, dtype=bool)
    flags = shared_formulas(formulas.availability, count)
    groups = [(shared, list[float]()) for shared in shared_formulas(formulas.variables(), count)]
    for run, lookup in cross_product.blocks():
        for shared in flags:
            numbers = shared.evaluate(lookup).numbers
            faulty[run] |= ((numbers != 0) & (numbers != 1)).any(axis=0)
        for shared, seen in groups:
            column = shared.evaluate(lookup)
            needed = _needed(shared, available[:, run]) if flags else np.True_
            faulty[run] |= (has_no_value(shared.formula, column) & needed).any(axis=0)
            if shared.formula.expression.is_category:
                first[run][_with_new_levels(column, needed, seen)] = True
    if flags:
        faulty |= np.where(choice < 0, ~available.any(axis=0), ~available[choice, np.arange(size)])
    found, most = np.flatnonzero(faulty), most_cases(cross_product)
    first[found[:most]] = True
    rest = f"Those are the faults of the first {most:,} of {plural(len(found), 'faulty case')}."
    return np.flatnonzero(first), [rest] * (len(found) > most)


def _needed(shared: Shared, available: Bools) -> Bools:
    return np.True_ if shared.formula.alternative is None else available[shared.rows]


def _with_new_levels(column: Column, needed: Bools, seen: list[float]) -> Ints:
    """A case of the block for each value that is not in `seen`, which gains them."""
    values = column.numbers if column.codes is None else column.codes
    is_new = ~np.isin(values, seen) & ~column.missing & needed
    new, first = np.unique(np.broadcast_to(values, is_new.shape)[is_new], return_index=True)
    room = 2 * limits.CATEGORY_LEVELS - len(seen)  # past the limit, which is then reported
    seen += new[:room].tolist()
    return np.nonzero(is_new)[1][first[:room]]


def far_cells(cross_product: CrossProduct, formulas: Formulas) -> Iterator[FarCells]:
    """Each column is judged by the cells of its own file."""
    weights = formulas.weights()
    groups = shared_formulas([*formulas.variables(), *weights], cross_product.shape[0])
    for name in dict.fromkeys(c for shared in groups for c in shared.formula.expression.amounts):
        column, places = cross_product.cells(name)
        if not (usual := usual_range(column.numbers[np.isfinite(column.numbers)])):
            continue
        has_far = ((column.numbers < usual[0]) | (column.numbers > usual[1])).any(axis=1)
        first = np.unique(places, return_index=True)[1]
        cases = cross_product.long(first[has_far][: most_cases(cross_product)])
        available = variables.availability(formulas, cases, cross_product.shape[0], [])
        needs = [*variables.needs(formulas, available), *((f, True) for f in weights)]
        numbers = cases.columns[name].numbers
        far = np.isfinite(numbers) & ((numbers < usual[0]) | (numbers > usual[1]))
        readers = [need for need in needs if name in need[0].expression.amounts]
        yield from those_felt(cases, name, far, usual, readers)
