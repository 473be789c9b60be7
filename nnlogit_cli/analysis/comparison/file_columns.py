"""The raw columns that the variables read, as numbers, for the checks on the data to examine."""

from dataclasses import dataclass
from itertools import groupby, zip_longest

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.reading.column import Column


@dataclass(frozen=True)
class FileColumn:
    """One column, or the columns of wide data that give one attribute for each alternative."""

    names: tuple[str | None, ...]  # the column that each alternative reads
    values: Floats  # (J, N); NaN where it is missing or not read
    is_text: bool  # its values are codes with no order
    is_characteristic: bool

    @property
    def distinct_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name in self.names if name))


def file_columns(dataset: Dataset) -> list[FileColumn]:
    """Return the columns behind the variables.

    If a variable's formulas read several columns, the k-th of each alternative's go together.
    """
    by_names: dict[tuple[str | None, ...], FileColumn] = {}
    alternatives = range(len(dataset.data.alternatives))
    for _, formulas in groupby(dataset.formulas.variables(), lambda formula: formula.variable):
        columns_read = {formula.alternative: formula.expression.columns for formula in formulas}
        is_characteristic = None in columns_read
        by_alternative = [columns_read.get(j, columns_read.get(None, ())) for j in alternatives]
        for names in zip_longest(*by_alternative):
            if is_characteristic or names not in by_names:
                by_names[names] = _file_column(dataset, names, is_characteristic)
    return list(by_names.values())


def _file_column(
    dataset: Dataset, names: tuple[str | None, ...], is_characteristic: bool
) -> FileColumn:
    shape = dataset.data.available.shape
    columns = {name: dataset.cases.columns[name] for name in names if name}
    is_text = any((np.isnan(c.numbers) & ~c.missing).any() for c in columns.values() if c.labels)
    if is_characteristic:
        (column,) = columns.values()
        values = np.broadcast_to(_numbers(dataset.cases.by_case(column), is_text), shape)
    else:
        numbers = {n: np.broadcast_to(_numbers(c, is_text), shape) for n, c in columns.items()}
        values = np.full(shape, np.nan)
        for j, name in enumerate(names):
            if name:
                np.copyto(values[j], numbers[name][j], where=dataset.data.available[j])
    return FileColumn(names, values, is_text, is_characteristic)


def _numbers(column: Column, is_text: bool) -> Floats:
    """Return the column's numbers or, for text, the codes of its labels."""
    return column.codes.astype(float) if is_text and column.codes is not None else column.numbers
