"""A linear utility with a constant for each of many alternatives, of which a case has only a few.

Each row looks its constant up by its label, so nothing has a cell for each case and alternative.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, inner
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.linear.linear import Linear
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Restrictions, Utility
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing

_LEAST_WIDTH = 40  # keeps a block's scores, which have a row for each constant, small


@dataclass(frozen=True)
class ManyConstants(Utility):
    """Its inputs are the linear utility's columns, and each cell's place among `labels`."""

    linear: Linear  # all the rows share its terms
    labels: tuple[str, ...]  # the base, then those with a constant
    kind: ClassVar[str] = "labelled linear"
    reads_rivals: ClassVar[bool] = False
    family: ClassVar[str] = "linear"
    complexity: ClassVar[float] = 0
    is_linear: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "ManyConstants":
        names, base = data.named.names, data.base(request.base)
        linear = Linear.build(request.with_settings(constants=False), data)
        return cls(linear, (base, *(name for name in names if name != base)))

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*(Parameter(f"asc[{name}]") for name in self.labels[1:]), *self.linear.parameters)

    @property
    def attributes(self) -> tuple[int, ...]:
        return self.linear.attributes

    @property
    def characteristics(self) -> tuple[int, ...]:
        return ()

    @property
    def width(self) -> int:
        return max(self.linear.width, self.linear.alternatives**2 // 2, _LEAST_WIDTH)

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        names = data.named
        index = _positions(self.labels, names.names)[names.index] * data.available
        if (is_new := index < 0).any():
            assert names.index is not None
            raise InputError(
                f"The model has a constant for each of its alternatives, and none for "
                f"{listing(names.names[k] for k in np.unique(names.index[is_new]))}. Correct the "
                "names, add a scenario with `like`, or fit with constants: false."
            )
        return (*self.linear.inputs(data, dtype), index)

    def centred(self, inputs: Inputs, choice: Ints) -> Inputs:
        return (*self.linear.centred(inputs[:1], choice), inputs[1])

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        return self.jacobian(theta, inputs).forward(theta)

    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        shared = self.linear.jacobian(theta, inputs[:1])
        return _LabelledDesign(shared.columns, shared.slots, shared.shared, self.size, inputs[1])

    def widened(self, data: ChoiceData) -> "ManyConstants":
        return replace(self, linear=self.linear.widened(data))

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        return self.linear.shared_effects(data)

    def restrictions(self, data: ChoiceData) -> Restrictions:
        own: Restrictions = {("constant", name): (f"asc[{name}]", 0) for name in self.labels[1:]}
        return own | self.linear.restrictions(data)

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        return {name: f"its asc + {v}" for name, v in self.linear.written_out(data).items()}


@lru_cache(4)
def _positions(labels: tuple[str, ...], names: tuple[str, ...]) -> Ints:
    known = {name: k for k, name in enumerate(labels)}
    return np.array([known.get(name, -1) for name in names])


@dataclass(frozen=True)
class _LabelledDesign(Design):
    """For the logit. The constants come first: a cell has the one before its `index`, or none."""

    index: Ints  # (J, n)

    @property
    def _shared(self) -> Design:
        return Design(self.columns, self.slots, self.shared, self.shared)

    @property
    def _count(self) -> int:
        """Of the labels."""
        return self.size - self.shared + 1

    def _sums(self, values: Floats) -> Floats:
        """From (K, J, n) to each constant's sums (K, L)."""
        sums = [np.bincount(self.index.ravel(), own.ravel(), self._count) for own in values]
        return np.reshape(sums, (len(values), self._count))[:, 1:]

    def forward(self, theta: Floats) -> Forward:
        constants, beta = np.split(theta, [self._count - 1], axis=1)
        v, pullback = self._shared.forward(beta)
        v = v + np.pad(constants, ((0, 0), (1, 0)))[:, self.index]
        return v, lambda dv: np.hstack([self._sums(dv), pullback(dv)])

    def weighted(self, weights: Floats, rows: Any = slice(None)) -> Floats:
        total = np.zeros((self.size + 1, weights.shape[-1]))
        total[self.index[rows], np.arange(weights.shape[-1])] = weights  # no label comes twice
        total[self._count :] = self._shared.weighted(weights, rows)
        return total[1:]

    def total(self, weights: Floats, rows: Any = slice(None)) -> Floats:
        return self.weighted(weights, rows).sum(axis=1)

    def gram(self, weights: Floats) -> Floats:
        across = self._sums(self.columns.swapaxes(0, 1) * weights)
        among = np.diag(self._sums(weights[None])[0])
        return np.block([[among, across.T], [across, self._shared.gram(weights)]])

    def outer(self, weights: Floats) -> Floats:
        count, mean = self._count, self._shared.weighted(weights)
        pairs, products = self.index[:, None] * count + self.index, weights[:, None] * weights
        among = np.bincount(pairs.ravel(), products.ravel(), count**2).reshape(count, count)
        across = self._sums(mean[:, None] * weights)
        return np.block([[among[1:, 1:], across.T], [across, inner(mean, mean)]])
