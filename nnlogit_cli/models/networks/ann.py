"""Hensher & Ton's network: one hidden layer over the whole case, an output an alternative."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError
from nnlogit_cli.models import variables as parts
from nnlogit_cli.models.networks.preparation import Preparation
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Utility
from nnlogit_cli.models.variables import Scaling, Shapes
from nnlogit_cli.spec.model_settings import AnnSettings
from nnlogit_cli.spec.selection import ModelRequest

NODES = 30


@dataclass(frozen=True)
class Ann(Utility):
    nodes: int
    alternatives: int
    attributes: tuple[int, ...]
    characteristics: tuple[int, ...]
    listed: str | None  # the model whose `inputs` it reads in place of the variables
    scaling: Scaling
    preparation: Preparation = field(default_factory=Preparation)
    penalty: float = 0.0
    kind: ClassVar[str] = "ann"
    family: ClassVar[str] = "ann"
    complexity: ClassVar[float] = 400
    method: ClassVar[str] = "backpropagation"
    has_errors: ClassVar[bool] = False
    counts_parameters: ClassVar[bool] = False
    reads_rivals: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "Ann":
        settings = request.settings_as(AnnSettings)
        if settings.random:
            raise InputError(
                f"{request.where}.random: the ANN is trained on single choices and has no "
                "coefficient that could differ between people. Use monotone, with random constants."
            )
        listed = request.key if settings.inputs else None
        preparation = Preparation.of(data, listed)
        data = preparation.applied(data)
        used = ((), ()) if listed else parts.rows_in_use(data, settings, every_level=True)
        values, known = _raw(data, *used, listed)
        scaling = Scaling.of(list(zip(values, known * data.weight, strict=True)))
        shape = request.nodes or NODES, len(data.alternatives)
        return cls(*shape, *used, listed, scaling, preparation, settings.penalty or 0.0)

    @property
    def own_inputs(self) -> bool:
        return bool(self.listed)

    @cached_property
    def shapes(self) -> Shapes:
        """Hidden weights with their thresholds, output weights, and output thresholds."""
        inputs, outputs = len(self.scaling.means), self.alternatives
        return [(self.nodes, inputs + 1), (outputs, self.nodes), (outputs, 1)]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        hidden, output, thresholds = self.shapes
        return (
            Parameter("hidden weights", penalty=self.penalty, shape=hidden),
            Parameter("output weights", penalty=self.penalty, shape=output),
            Parameter("output thresholds", shape=thresholds),
        )

    @property
    def width(self) -> int:
        return self.nodes + len(self.scaling.means)

    def start(self, random: np.random.Generator) -> Floats:
        deviations = parts.spread(self.shapes, self.shapes[0][1] ** -0.5, self.nodes**-0.5, 0)
        return deviations * random.standard_normal(self.size)

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        data = self.preparation.applied(data)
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

        return self.preparation.restored((output @ y + thresholds, pullback))

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        read = "its `inputs`" if self.listed else self.variables_in_words(data)
        what = "one network with an output for each alternative"
        return {"": f"{what}, on the availability flags and {read}"}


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
