"""The file's columns that the variables read, as numbers that can be matched and ordered."""

from dataclasses import dataclass
from itertools import groupby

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
    found: dict[tuple[str | None, ...], FileColumn] = {}
    everyone = range(len(dataset.data.alternatives))
    for _, formulas in groupby(dataset.formulas.variables(), lambda formula: formula.variable):
        read = {formula.alternative: list(formula.expression.columns) for formula in formulas}
        lists = [read.get(j, read.get(None, [])) for j in everyone]
        for k in range(max(map(len, lists))):
            names = tuple(listed[k] if k < len(listed) else None for listed in lists)
            if names not in found or None in read:
                found[names] = _gathered(dataset, names, is_characteristic=None in read)
    return list(found.values())


def _gathered(
    dataset: Dataset, names: tuple[str | None, ...], is_characteristic: bool
) -> FileColumn:
    shape = dataset.data.available.shape
    columns = {name: dataset.cases.columns[name] for name in names if name}
    is_text = any((np.isnan(c.numbers) & ~c.missing).any() for c in columns.values() if c.labels)
    if is_characteristic:
        (column,) = columns.values()
        values = np.broadcast_to(_numbers(dataset.cases.by_case(column), is_text), shape)
        return FileColumn(names, values, is_text, is_characteristic)
    numbers = {name: np.broadcast_to(_numbers(c, is_text), shape) for name, c in columns.items()}
    values = np.full(shape, np.nan)
    for j, name in enumerate(names):
        if name:
            np.copyto(values[j], numbers[name][j], where=dataset.data.available[j])
    return FileColumn(names, values, is_text, is_characteristic)


def _numbers(column: Column, is_text: bool) -> Floats:
    return column.codes.astype(float) if is_text and column.codes is not None else column.numbers
