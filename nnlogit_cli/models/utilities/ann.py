"""Hensher & Ton's network: one hidden layer over the whole case, an output an alternative."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.utilities import parts
from nnlogit_cli.models.utilities.parts import Forward, Inputs, Scaling, Shapes
from nnlogit_cli.spec.selection import Request

NODES = 30


@dataclass(frozen=True)
class Ann:
    nodes: int
    alternatives: int
    attributes: tuple[int, ...]
    characteristics: tuple[int, ...]
    listed: str | None  # the model whose `inputs` it reads in place of the variables
    scaling: Scaling
    kind: Literal["ann"] = "ann"

    @classmethod
    def build(cls, request: Request, data: ChoiceData) -> "Ann":
        listed = request.key if request.settings.inputs else None
        used = parts.columns_in_use(data, () if listed else request.settings.use, every_level=True)
        values, known = _raw(data, *used, listed)
        scaling = Scaling.of(list(zip(values, known * data.weight, strict=True)))
        return cls(request.nodes or NODES, len(data.alternatives), *used, listed, scaling)

    @cached_property
    def shapes(self) -> Shapes:
        """Hidden weights with their thresholds, output weights, and output thresholds."""
        inputs, outputs = len(self.scaling.means), self.alternatives
        return [(self.nodes, inputs + 1), (outputs, self.nodes), (outputs, 1)]

    @property
    def size(self) -> int:
        return parts.count(self.shapes)

    @property
    def width(self) -> int:
        return self.nodes + len(self.scaling.means)

    def penalised(self) -> Floats:
        return parts.spread(self.shapes, 1, 1, 0)

    def start(self, random: np.random.Generator) -> Floats:
        deviations = parts.spread(self.shapes, self.shapes[0][1] ** -0.5, self.nodes**-0.5, 0)
        return deviations * random.standard_normal(self.size)

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        values, known = _raw(data, self.attributes, self.characteristics, self.listed)
        return (parts.with_ones(self.scaling.apply(values, dtype) * known),)

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        [x] = inputs
        hidden, output, thresholds = parts.unpack(theta, self.shapes)
        y = (0.5 * hidden) @ x
        np.tanh(y, out=y)
        y += 1
        y *= 0.5

        def pullback(dv: Floats) -> Floats:
            dh = output.transpose(0, 2, 1) @ dv
            dh *= y
            dh *= 1 - y
            return parts.pack(dh @ x.T, dv @ y.transpose(0, 2, 1), dv.sum(axis=2))

        return output @ y + thresholds, pullback

    def describe(self, theta: Floats) -> dict[str, float]:
        return {}


def _raw(
    data: ChoiceData,
    attributes: tuple[int, ...],
    characteristics: tuple[int, ...],
    listed: str | None,
) -> tuple[Floats, Bools]:
    """The inputs (D, N), and where each has a value: an unavailable alternative's has none."""
    rows, alternatives = np.nonzero(data.defined[list(attributes)])
    whole = np.vstack(
        [data.available, data.inputs[listed] if listed else data.z[list(characteristics)]]
    )
    values = np.vstack([whole, data.x[np.array(attributes, dtype=int)[rows], alternatives]])
    return values, np.vstack([np.ones(whole.shape, dtype=bool), data.available[alternatives]])
