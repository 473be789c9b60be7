"""The changes to data columns that have an elasticity or a discrete effect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.data.changes import scenarios as changes
from nnlogit_cli.data.changes.perturbation import Perturbation
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.variables import Formula

_MOST_LEVELS = 30


@dataclass(frozen=True)
class Change:
    """A small rise in a column, or a step from one of its values to another."""

    names: tuple[str, ...]  # the column, as the spec spells it
    owners: tuple[int | None, ...]  # whose value moves, each in turn; None: all at once
    by_row: bool  # in long data, each alternative's row has a value of its own
    spread: float = 1.0
    levels: tuple[str, str] | None = None  # a discrete change, from and to
    sign: int = 0  # where `signs` names the column itself


def key_has_no_effect(column: str, file: str) -> str:
    """Why a join's key has no elasticity or response curve, and what to do instead."""
    return (
        f"{column} is a key of {file}, whose columns would not follow a change in it. To see its "
        "effect, change it in a copy of the data, and give that to `predict`."
    )


def find_changes(dataset: Dataset, columns: Sequence[str]) -> list[Change]:
    """For these columns, or for all that have an effect to give."""
    variables, every = list(dataset.formulas.variables()), dict[str, list[int]]()
    for place, formula in enumerate(variables):
        for column in formula.expression.columns:
            every.setdefault(column, []).append(place)
    found, done = [], set[str]()
    levers = [Perturbation.named(dataset, name) for name in dataset.spec.signs]
    signed = {h.column: dataset.spec.sign(x.name) for x in levers if x.is_column for h in x.handles}
    for column in columns or every:
        if column in done:
            continue
        names = changes.spellings(dataset, column, "--columns")
        if file := dataset.looked_up_in(column):
            if columns:
                raise InputError(f"--columns: {key_has_no_effect(column, file)}")
            continue
        readers = [variables[i] for i in sorted({i for n in names for i in every.get(n, ())})]
        own = list(_changes(dataset, names, readers)) if done.isdisjoint(names) else None
        if columns and own == []:
            raise InputError(
                f"--columns: {column} has no elasticity: it has one value, or acts only through "
                "steps or availability. Change it in a scenario instead."
            )
        sign = next((signed[name] for name in names if name in signed), 0)
        found += [replace(change, sign=sign) for change in own or []]
        done.update(names)
    return found


def _changes(dataset: Dataset, names: list[str], readers: list[Formula]) -> Iterator[Change]:
    cases, column = dataset.cases, dataset.cases.columns[names[0]]
    if not readers:
        return
    by_row = bool(cases.varies(column).any())
    place = tuple(names), _owners(dataset, readers, by_row), by_row
    if any(set(names) & set(f.expression.smooth_columns) for f in readers):
        numbers = column.numbers[cases.present]
        if ((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all():
            yield Change(*place, levels=("0", "1"))
        else:
            yield Change(*place, spread=changes.spread(dataset, names[0]))
        return
    first, *others = _levels(dataset, readers, names[0]) or [""]
    yield from (Change(*place, levels=(first, level)) for level in others)


def _owners(dataset: Dataset, readers: list[Formula], by_row: bool) -> tuple[int | None, ...]:
    """An ANN's own inputs have no say where the variables tell whose column it is."""
    listed = [f for own in dataset.formulas.inputs.values() for f in own if f.alternative is None]
    owners = {f.alternative for f in readers if f not in listed}
    if None in owners or not owners or (len(owners) > 1 and not by_row):
        return (None,)
    return tuple(sorted(owners, key=lambda j: j or 0))


def _levels(dataset: Dataset, readers: list[Formula], name: str) -> Sequence[str]:
    """The values of a column that acts through steps; none if they are too many to list."""
    for formula in readers:
        if formula.expression.is_category and changes.is_bare(formula):
            return dataset.levels[formula.variable]
    column = dataset.cases.columns[name][dataset.cases.present]
    if len(np.unique(column.numbers)) > _MOST_LEVELS + 1:  # one may be NaN
        return []
    levels = column.levels()
    return levels if len(levels) <= _MOST_LEVELS else []
