"""Changes columns of the data, and remakes the variables that read them.

Every derivative in the data comes through here. `small_step` chooses the step, and `with_columns`
keeps comparisons and rounding from jumping. The step is always upwards, so at a kink, such as that
of max(x - 3, 0), a derivative is the one from the right.
"""

import ast
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data import variables
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.reading.column import Column
from nnlogit_cli.text import header_key, suggest


def with_columns(
    dataset: Dataset,
    new_columns: Mapping[str, Column],
    alternative: int | None = None,
    for_derivative: bool = False,
) -> Dataset:
    """Return the dataset with new values in these columns, and the variables that read them remade.

    In long data, `alternative` confines the change to that alternative's rows. With
    `for_derivative`, comparisons and rounding still see the old values. Availability never changes.
    """
    old_cases = dataset.cases
    if not old_cases.is_long:
        alternative = None
    rows = old_cases.rows_of(alternative)
    cases = old_cases.with_columns(
        {name: old_cases.columns[name].replaced(rows, new) for name, new in new_columns.items()}
    )
    changed: variables.Changed = (list(new_columns), alternative)
    seen_by_comparisons = old_cases if for_derivative else None
    data = variables.fill(dataset.data, dataset.formulas, cases, changed, seen_by_comparisons)
    return replace(dataset, cases=cases, data=data)


def small_step(values: Floats, spread: Floats | float) -> Floats:
    """Return a step up from each value for a forward difference, exact in floating point.

    It is in proportion to the value, which suits a log near 0, but only up to the column's spread,
    which suits a year. The two smaller terms keep it from vanishing at 0 and at a huge value.
    """
    size = np.abs(values)
    step = 5e-7 * np.minimum(size, spread) + 1e-8 * spread + 1e-15 * size
    return (values + step) - values


def spread_of(values: Floats) -> float:
    """Return the size of a typical change in these values: their standard deviation.

    For constant values it is their magnitude, and failing that 1.
    """
    values = values[np.isfinite(values)]
    if not len(values):
        return 1.0
    return float(values.std() or np.abs(values).max() or 1)


def column_spread(dataset: Dataset, name: str) -> float:
    """Return the size of a typical change in a column."""
    return spread_of(dataset.cases.columns[name].numbers[dataset.cases.present])


def finite_or_zero(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)


def is_dummy(values: Floats) -> bool:
    """Return whether every value is 0, 1 or missing. A dummy is switched, not differentiated."""
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def is_bare(formula: Formula) -> bool:
    """Return whether the formula is only the name of a column."""
    return isinstance(formula.expression.tree, ast.Name)


def spellings(dataset: Dataset, name: str, where: str, further: Collection[str] = ()) -> list[str]:
    """Return the names by which the variables and availabilities read this column.

    A spec may spell one column in several ways, as `travel_time` and `Travel_Time`, and the cases
    hold it under each. The `further` names are searched too. `where` begins the error if nothing
    reads the column.
    """
    used = dict.fromkeys([*dataset.formulas.input_columns, *further])
    key = header_key(name)
    matches = [column for column in used if header_key(column) == key]
    if not matches:
        raise InputError(f"{where}: no variable reads a column {name}. {suggest(name, used)}")
    if name in matches and _are_distinct(dataset, matches):
        return [name]
    return matches


def _are_distinct(dataset: Dataset, names: list[str]) -> bool:
    """Return whether these are different columns, such as GC and gc, not one spelt two ways."""
    first, *others = (dataset.cases.columns[name].numbers for name in names)
    return any(not np.array_equal(first, other, equal_nan=True) for other in others)
