"""Finds the changes to data columns that have an elasticity or a discrete effect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.data.changes.columns import column_spread, is_bare, is_dummy, spellings
from nnlogit_cli.data.changes.perturbation import Perturbation
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.variables import Formula

_MOST_LEVELS = 30  # of a column that acts only through steps; more would swamp the table


@dataclass(frozen=True)
class ColumnChange:
    """A small rise in a column, or a discrete change from one of its values to another."""

    names: tuple[str, ...]  # the column, in each way that the spec spells it
    owners: tuple[int, ...]  # the alternatives that each have a value of it; none if it is shared
    by_row: bool  # in long data, each alternative's row has a value of its own
    spread: float = 1.0  # the size of a typical change in the column
    levels: tuple[str, str] | None = None  # of a discrete change: from, to
    sign: int = 0  # where `signs` names the column itself

    @property
    def is_shared(self) -> bool:
        """Whether no one alternative owns the column, so that it changes for all at once."""
        return not self.owners


def key_has_no_effect(column: str, file: str) -> str:
    """Say why a join's key has no elasticity or response curve, and what to do instead."""
    return (
        f"{column} is a key of {file}, whose columns would not follow a change in it. To see its "
        "effect, change it in a copy of the data, and give that to `predict`."
    )


def find_changes(dataset: Dataset, columns: Sequence[str]) -> list[ColumnChange]:
    """Return the changes to these columns or, if none is named, to all that have an effect.

    It is an error to name a column that has no effect to give.
    """
    formulas = list(dataset.formulas.variables())
    reader_indices: dict[str, list[int]] = {}
    for index, formula in enumerate(formulas):
        for column in formula.expression.columns:
            reader_indices.setdefault(column, []).append(index)
    signs = _column_signs(dataset)

    changes = []
    seen: set[str] = set()
    for column in columns or reader_indices:
        if column in seen:
            continue
        names = spellings(dataset, column, "--columns")
        if file := dataset.looked_up_in(column):
            if columns:
                raise InputError(f"--columns: {key_has_no_effect(column, file)}")
            continue
        if seen.isdisjoint(names):
            indices = {index for name in names for index in reader_indices.get(name, ())}
            readers = [formulas[index] for index in sorted(indices)]
            column_changes = list(_changes_to_column(dataset, names, readers))
            if columns and not column_changes:
                raise InputError(
                    f"--columns: {column} has no elasticity: it has one value, or acts only "
                    "through steps or availability. Change it in a scenario instead."
                )
            sign = next((signs[name] for name in names if name in signs), 0)
            changes += [replace(change, sign=sign) for change in column_changes]
        seen.update(names)
    return changes


def _column_signs(dataset: Dataset) -> dict[str | None, int]:
    """Return the signs that the spec gives to columns, as opposed to attributes."""
    signs = {}
    for name in dataset.spec.signs:
        perturbation = Perturbation.named(dataset, name)
        if perturbation.is_column:
            for source in perturbation.sources:
                signs[source.column] = dataset.spec.sign(name)
    return signs


def _changes_to_column(
    dataset: Dataset, names: list[str], readers: list[Formula]
) -> Iterator[ColumnChange]:
    """Yield a small rise, a dummy's change from 0 to 1, or changes from the first level to each."""
    if not readers:
        return
    cases = dataset.cases
    column = cases.columns[names[0]]
    by_row = bool(cases.varies(column).any())
    change = ColumnChange(tuple(names), _owners(dataset, readers, by_row), by_row)
    has_derivative = any(set(names) & set(f.expression.smooth_columns) for f in readers)
    if not has_derivative:
        levels = _levels(dataset, readers, names[0])
        for level in levels[1:]:
            yield replace(change, levels=(levels[0], level))
    elif is_dummy(column.numbers[cases.present]):
        yield replace(change, levels=("0", "1"))
    else:
        yield replace(change, spread=column_spread(dataset, names[0]))


def _owners(dataset: Dataset, readers: list[Formula], by_row: bool) -> tuple[int, ...]:
    """Return the alternatives that each have a value of the column, or none if it is shared.

    An ANN's own inputs belong to no alternative, so they do not count.
    """
    model_inputs = [f for inputs in dataset.formulas.inputs.values() for f in inputs]
    ann_inputs = [formula for formula in model_inputs if formula.alternative is None]
    owners = {formula.alternative for formula in readers if formula not in ann_inputs}
    if None in owners or (len(owners) > 1 and not by_row):
        return ()
    return tuple(sorted(j for j in owners if j is not None))


def _levels(dataset: Dataset, readers: list[Formula], name: str) -> Sequence[str]:
    """Return the values of a column that acts through steps, or none if they are too many."""
    for formula in readers:
        if formula.expression.is_category and is_bare(formula):
            return dataset.levels[formula.variable]
    column = dataset.cases.columns[name][dataset.cases.present]
    if len(np.unique(column.numbers)) > _MOST_LEVELS + 1:  # one may be NaN
        return []
    levels = column.levels()
    return levels if len(levels) <= _MOST_LEVELS else []
