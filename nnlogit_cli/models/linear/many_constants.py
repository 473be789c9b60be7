"""A linear utility with a constant for each of many alternatives, of which a case has only a few.

The alternatives stand in slots, and each cell looks its constant up by its label. So no array has a
cell for every case and every alternative.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, inner
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.writing import constant
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm
from nnlogit_cli.models.design_matrix import Design, Layout
from nnlogit_cli.models.linear.base import ColumnValues, LinearInParameters
from nnlogit_cli.models.linear.linear import Linear
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Restrictions
from nnlogit_cli.models.protocols.utility import ColumnRanges
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing

_LEAST_WIDTH = 40  # keeps blocks short, since their scores have a row for each constant


@dataclass(frozen=True)
class ManyConstants(LinearInParameters):
    """Its parameters are the constants, then those of `linear`.

    Its inputs are the columns of `linear`, then each cell's index among `labels`.
    """

    linear: Linear  # all rows share all its terms
    labels: tuple[str, ...]  # the base, then the alternatives that have a constant
    kind: ClassVar[str] = "labelled linear"
    family: ClassVar[str] = "linear"
    complexity: ClassVar[float] = 0
    is_linear: ClassVar[bool] = True
    has_terms: ClassVar[bool] = True
    fills_every_cell: ClassVar[bool] = True
    inner_class: ClassVar[Any] = Linear  # that of `linear`

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "ManyConstants":
        base = data.base(request.base)
        others = (name for name in data.alternative_of_cell.names if name != base)
        linear = cls.inner_class.build(request.with_settings(constants=False), data)
        return cls(linear, (base, *others))

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        constants = (Parameter(f"asc[{name}]") for name in self.labels[1:])
        return (*constants, *self.linear.parameters)

    @property
    def _constant_count(self) -> int:
        return len(self.labels) - 1

    @property
    def attributes(self) -> tuple[int, ...]:
        return self.linear.attributes

    @property
    def characteristics(self) -> tuple[int, ...]:
        return ()

    @property
    def width(self) -> int:
        return max(self.linear.width, self.linear.alternatives**2 // 2, _LEAST_WIDTH)

    @property
    def layout(self) -> Layout:
        """The constants have no columns."""
        return self.linear.layout

    def column_values(self, data: ChoiceData, dtype: Any) -> Iterator[ColumnValues]:
        return self.linear.column_values(data, dtype)

    def alternative_index(self, data: ChoiceData) -> Ints:
        """Return each cell's index among `labels`, (J, n). An unavailable cell has the base's."""
        named = data.alternative_of_cell
        index = _indices_among(self.labels, named.names)[named.index] * data.available
        if (is_new := index < 0).any():
            assert named.index is not None
            raise InputError(
                f"The model has a constant for each of its alternatives, and none for "
                f"{listing(named.names[k] for k in np.unique(named.index[is_new]))}. Correct the "
                "names, add a scenario with `like`, or fit with constants: false."
            )
        return index

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        index = self.alternative_index(data)
        return (*super().inputs(data, dtype), index)

    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        columns, index = inputs
        return _LabelledDesign(columns, self.layout.slots, self.layout.shared, self.size, index)

    def column_ranges(self, data: ChoiceData) -> ColumnRanges:
        columns, index = self.inputs(data)
        labels = index[data.available]
        shape = (self.linear.size, len(self.labels))
        low, high = np.full(shape, np.inf), np.full(shape, -np.inf)
        for k in range(self.linear.size):
            values = columns[:, k][data.available]
            np.minimum.at(low[k], labels, values)
            np.maximum.at(high[k], labels, values)
        return ColumnRanges(
            utility=self,
            positions=np.arange(self._constant_count, self.size),
            is_present=np.ones(shape, dtype=bool),
            low=low,
            high=high,
            constants={p: np.array([p + 1]) for p in range(self._constant_count)},
        )

    def with_more_slots(self, data: ChoiceData) -> "ManyConstants":
        return replace(self, linear=self.linear.with_more_slots(data))

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        return self.linear.shared_effects(data)

    def restrictions(self, data: ChoiceData) -> Restrictions:
        of_constants: Restrictions = {
            ("constant", name): (f"asc[{name}]", 0) for name in self.labels[1:]
        }
        return of_constants | self.linear.restrictions(data)

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        return {name: f"its asc + {v}" for name, v in self.linear.written_out(data).items()}

    def utility_terms(
        self, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
    ) -> Iterator[UtilityTerm]:
        first = self._constant_count
        return self.linear.utility_terms(beta[first:], names[first:], data, j)

    def label_constants(self, beta: Floats, names: Sequence[str]) -> dict[str, UtilityTerm]:
        return {
            label: UtilityTerm(names[p], float(beta[p]), constant(1))
            for p, label in enumerate(self.labels[1:])
        }


@lru_cache(4)
def _indices_among(labels: tuple[str, ...], names: tuple[str, ...]) -> Ints:
    """Return each name's index among the labels, or -1 if it is not one."""
    index_of = {label: k for k, label in enumerate(labels)}
    return np.array([index_of.get(name, -1) for name in names])


@dataclass(frozen=True)
class _LabelledDesign(Design):
    """A design whose first parameters are constants that are looked up, and have no columns.

    A cell of label k has the constant at position k - 1, and one of label 0 has none. Only the
    methods that the multinomial logit needs allow for the constants.
    """

    index: Ints  # (J, n): each cell's label

    @property
    def _without_constants(self) -> Design:
        return Design(self.columns, self.slots, self.shared, self.shared)

    @property
    def _label_count(self) -> int:
        return self.size - self.shared + 1

    def _sums_by_constant(self, values: Floats) -> Floats:
        """Sum values (K, J, n) over the cells of each constant, giving (K, constants)."""
        labels, count = self.index.ravel(), self._label_count
        sums = [np.bincount(labels, part.ravel(), count) for part in values]
        return np.reshape(sums, (len(values), count))[:, 1:]

    def forward(self, theta: Floats) -> Forward:
        constants, beta = np.split(theta, [self._label_count - 1], axis=1)
        v, pullback = self._without_constants.forward(beta)
        v = v + np.pad(constants, ((0, 0), (1, 0)))[:, self.index]
        return v, lambda dv: np.hstack([self._sums_by_constant(dv), pullback(dv)])

    def weighted(self, weights: Floats, rows: Any = slice(None)) -> Floats:
        cases = weights.shape[-1]
        total = np.zeros((self.size + 1, cases))
        total[self.index[rows], np.arange(cases)] = weights  # no case has a label twice
        total[self._label_count :] = self._without_constants.weighted(weights, rows)
        return total[1:]

    def total(self, weights: Floats, rows: Any = slice(None)) -> Floats:
        return self.weighted(weights, rows).sum(axis=1)

    def gram(self, weights: Floats) -> Floats:
        of_constants = np.diag(self._sums_by_constant(weights[None])[0])
        cross = self._sums_by_constant(self.columns.swapaxes(0, 1) * weights)
        return np.block([[of_constants, cross.T], [cross, self._without_constants.gram(weights)]])

    def outer(self, weights: Floats) -> Floats:
        count = self._label_count
        pairs = self.index[:, None] * count + self.index
        products = weights[:, None] * weights
        of_labels = np.bincount(pairs.ravel(), products.ravel(), count**2).reshape(count, count)
        by_case = self._without_constants.weighted(weights)
        cross = self._sums_by_constant(by_case[:, None] * weights)
        return np.block([[of_labels[1:, 1:], cross.T], [cross, inner(by_case, by_case)]])
