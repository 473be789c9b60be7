"""Variables of cases and a table of alternatives, worked out for each block as it is asked for."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data import variables
from nnlogit_cli.data.checks.rounding import remove_rounding
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.groups import MANY, Grouping
from nnlogit_cli.data.joins.cross_product import CrossProduct
from nnlogit_cli.data.joins.shared_formulas import Shared, shared_formulas
from nnlogit_cli.data.layout.codes import groups_of
from nnlogit_cli.expressions.variables import Formula, Formulas

HELD_CELLS = 1_000_000  # up to so many cases times alternatives, whole arrays are always made
_COPIES = 5  # of a whole array, that work on it may hold at once
_ROUTINE = 20_000_000  # values that are made without asking how much memory there is


def require_room(shape: tuple[int, ...], source: str) -> None:
    """For whole arrays (..., J, N)."""
    if (size := math.prod(shape)) > _ROUTINE:
        limits.require_memory(
            8 * _COPIES * size,
            f"{source}: holding {shape[-1]:,} cases by {shape[-2]:,} alternatives at once",
            "`fit`, `check` and `predict` need not, for linear and formula models with no random "
            "tastes or classes. For the rest, take a sample of the cases with "
            "data.keep, or with --data for a saved fit.",
        )


@dataclass(frozen=True, eq=False)
class OnDemand:
    """Stands for an array (A, J, N). To take cases costs nothing, and to take a row makes it.

    A row may be a broadcast view, as that of a zone's size is.
    """

    cross_product: CrossProduct
    available: Bools | None  # (J, N), for all the crossing's cases; None if all are
    rows: Sequence[tuple[Feature, Sequence[Shared]]]
    cases: Ints
    ndim = 3

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.rows), self.cross_product.shape[0], len(self.cases)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Floats]:
        return map(self._row, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        row, *others = index if isinstance(index, tuple) else (index,)
        return self.take(*others) if row is ... else self._row(row)[*others]

    def take(self, cases: slice | Ints, axis: int = -1) -> "OnDemand":
        return replace(self, cases=self.cases[cases])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        require_room(self.shape, self.cross_product.cases.source)
        return np.array([*self], dtype).reshape(self.shape)

    def _row(self, row: int) -> Floats:
        require_room(self.shape[1:], self.cross_product.cases.source)
        (feature, groups), lookup = self.rows[row], self.cross_product.lookup(self.cases)
        parts = [variables.numbers_of(feature, shared.evaluate(lookup)) for shared in groups]
        if len(groups) == 1 and isinstance(groups[0].rows, slice):
            values = np.asarray(parts[0], float)
        else:
            values = np.zeros(self.shape[1:])
            for shared, part in zip(groups, parts, strict=True):
                values[shared.rows] = part
        if self.available is not None:
            values = np.where(self.available.take(self.cases, axis=1), values, 0.0)
        return np.broadcast_to(values, self.shape[1:])


def suits_blocks(data: ChoiceData, formulas: Formulas, cross_product: CrossProduct) -> bool:
    """The cross product is large, and needs no mending as a whole: in a sample of the cases, no
    variable varies only by rounding."""
    if (
        len(data.alternatives) <= MANY
        or data.available.size <= HELD_CELLS
        or data.ranks is not None
    ):
        return False
    some = slice(None, None, data.available.size // HELD_CELLS + 1)
    cases, formulas = cross_product.long(some), replace(formulas, inputs={})
    sample = variables.fill(data[some], formulas, cases)
    x, z = sample.x.copy(), sample.z.copy()
    remove_rounding(sample, formulas, cases)
    return np.array_equal(x, sample.x) and np.array_equal(z, sample.z)


def groups_by_alternative(cross_product: CrossProduct, formula: Formula | None) -> Grouping | None:
    """Those of data.group, which takes no memory if it reads only the alternatives' own columns."""
    if formula is None:
        return None
    columns = [cross_product.columns.get(name) for name in formula.expression.columns]
    if not all(column and len(column.numbers) == 1 for column in columns):
        require_room(cross_product.shape, cross_product.cases.source)
        return groups_of(cross_product.long(), formula)
    groups = groups_of(cross_product.long(slice(1)), formula)
    return groups and groups.of_cases(lambda index: np.broadcast_to(index, cross_product.shape))


def on_demand(data: ChoiceData, formulas: Formulas, cross_product: CrossProduct) -> ChoiceData:
    """As `variables.fill`, for models whose own inputs are those of formulas."""
    available = data.available if formulas.availability else None

    def array(features: Sequence[Feature], sources: Sequence[Formula]) -> Any:
        places, groups = variables.rows_by_formula(features), [list[Shared]() for _ in features]
        for shared in shared_formulas(sources, len(data.alternatives)):
            own = shared.formula
            for row in places[own.variable, own.stretch, own.level]:
                groups[row].append(shared)
        rows = list(zip(features, groups, strict=True))
        return OnDemand(cross_product, available, rows, np.arange(len(data)))

    inputs = {
        model: array([Feature(name) for name in dict.fromkeys(f.variable for f in own)], own)
        for model, own in formulas.inputs.items()
    }
    z = variables.fill_characteristics(data, formulas, cross_product.cases)
    return replace(data, x=array(data.attributes, formulas.attributes), z=z, inputs=inputs)
