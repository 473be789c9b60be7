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
from nnlogit_cli.data.groups import MANY_ALTERNATIVES, Grouping
from nnlogit_cli.data.joins.cross_product import CrossProduct
from nnlogit_cli.data.joins.shared_formulas import SharedFormula, shared_formulas
from nnlogit_cli.data.layout.codes import groups_of
from nnlogit_cli.expressions.variables import Formula, Formulas

# Cases times alternatives. Up to this, whole arrays take 8 MB a variable and are always made. It
# is also the size of a sample that is taken from lazy arrays.
IN_MEMORY_CELLS = 1_000_000
_WORKING_COPIES = 5  # the copies of a whole array that work on it may hold at once
_ROUTINE = 20_000_000  # an array of up to so many values is made without a check of the memory


def require_room(shape: tuple[int, ...], source: str) -> None:
    """Raise an `InputError` if there is no memory to work on a whole array (..., J, N)."""
    size = math.prod(shape)
    if size > _ROUTINE:
        limits.require_memory(
            8 * _WORKING_COPIES * size,
            f"{source}: holding {shape[-1]:,} cases by {shape[-2]:,} alternatives at once",
            "`fit`, `check` and `predict` need not, for linear and formula models with no random "
            "tastes or classes. For the rest, take a sample of the cases with "
            "data.keep, or with --data for a saved fit.",
        )


@dataclass(frozen=True, eq=False)
class LazyArray:
    """An array (A, J, N) whose values are computed only when one of its A rows is indexed.

    Selecting cases costs nothing. A row may be a broadcast view, as that of a zone's size is.
    """

    cross_product: CrossProduct
    available: Bools | None  # (J, N), for all the cases of the cross product; None if all are
    rows: Sequence[tuple[Feature, Sequence[SharedFormula]]]  # each feature, with its formulas
    cases: Ints  # the selected cases, as indices into the cross product
    ndim = 3

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.rows), len(self.cross_product.alternatives), len(self.cases)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Floats]:
        return map(self._compute_row, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        """Select cases with `[..., cases]`, or compute one row with `[row]` or `[row, j]`."""
        row, *others = index if isinstance(index, tuple) else (index,)
        if row is ...:
            return self.take(*others)
        return self._compute_row(row)[*others]

    def take(self, cases: slice | Ints, axis: int = -1) -> "LazyArray":
        """Select cases. `axis` is there to match `ndarray.take`, and must be the last."""
        return replace(self, cases=self.cases[cases])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        require_room(self.shape, self.cross_product.cases.source)
        return np.array(list(self), dtype).reshape(self.shape)

    def _compute_row(self, row: int) -> Floats:
        shape = self.shape[1:]
        require_room(shape, self.cross_product.cases.source)
        feature, formulas = self.rows[row]
        lookup = self.cross_product.lookup(self.cases)
        parts = [variables.feature_values(feature, shared.evaluate(lookup)) for shared in formulas]
        if len(formulas) == 1 and isinstance(formulas[0].rows, slice):  # all alternatives have it
            values = np.asarray(parts[0], float)
        else:
            values = np.zeros(shape)
            for shared, part in zip(formulas, parts, strict=True):
                values[shared.rows] = part
        if self.available is not None:
            values = np.where(self.available.take(self.cases, axis=1), values, 0.0)
        return np.broadcast_to(values, shape)


def should_be_lazy(data: ChoiceData, formulas: Formulas, cross_product: CrossProduct) -> bool:
    """Return whether the cross product is large, and nothing requires its whole arrays.

    Rankings do, and so does `remove_rounding` if it changes a variable in a sample of the cases.
    """
    is_large = len(data.alternatives) > MANY_ALTERNATIVES and data.available.size > IN_MEMORY_CELLS
    if not is_large or data.ranks is not None:
        return False
    sampled = slice(None, None, data.available.size // IN_MEMORY_CELLS + 1)
    cases = cross_product.long_cases(sampled)
    formulas = replace(formulas, inputs={})
    sample = variables.fill(data[sampled], formulas, cases)
    x, z = sample.x.copy(), sample.z.copy()
    remove_rounding(sample, formulas, cases)
    return np.array_equal(x, sample.x) and np.array_equal(z, sample.z)


def crossed_groups(cross_product: CrossProduct, formula: Formula | None) -> Grouping | None:
    """Return the groups of `data.group`, which take no memory if they are alike in every case."""
    if formula is None:
        return None
    columns = [cross_product.columns.get(name) for name in formula.expression.columns]
    is_alike_in_every_case = all(column and len(column.numbers) == 1 for column in columns)
    if not is_alike_in_every_case:
        require_room(cross_product.shape, cross_product.cases.source)
        return groups_of(cross_product.long_cases(), formula)
    first_case = groups_of(cross_product.long_cases(slice(1)), formula)
    assert first_case is not None
    return first_case.of_cases(lambda index: np.broadcast_to(index, cross_product.shape))


def fill_lazily(data: ChoiceData, formulas: Formulas, cross_product: CrossProduct) -> ChoiceData:
    """Do what `variables.fill` does, but with lazy `x` and `inputs`.

    Any inputs must be those of formula models, not an ANN's.
    """
    available = data.available if formulas.availability else None

    def lazy_array(features: Sequence[Feature], sources: Sequence[Formula]) -> Any:
        rows = variables.rows_by_formula(features)
        formulas_by_row: list[list[SharedFormula]] = [[] for _ in features]
        for shared in shared_formulas(sources, len(data.alternatives)):
            formula = shared.formula
            for row in rows[formula.variable, formula.stretch, formula.level]:
                formulas_by_row[row].append(shared)
        definitions = list(zip(features, formulas_by_row, strict=True))
        return LazyArray(cross_product, available, definitions, np.arange(len(data)))

    inputs = {
        model: lazy_array(variables.input_features(input_formulas), input_formulas)
        for model, input_formulas in formulas.inputs.items()
    }
    z = variables.fill_characteristics(data, formulas, cross_product.cases)
    return replace(data, x=lazy_array(data.attributes, formulas.attributes), z=z, inputs=inputs)
