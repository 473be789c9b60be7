"""Hensher & Ton's network: one hidden layer over the whole case, and an output per alternative."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError
from nnlogit_cli.models.networks.preparation import Preparation
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Utility
from nnlogit_cli.models.variables import (
    Scaling,
    Shapes,
    filled,
    pack,
    rows_in_use,
    unpack,
    with_ones,
)
from nnlogit_cli.spec.model_settings import AnnSettings
from nnlogit_cli.spec.selection import ModelRequest

NODES = 30


@dataclass(frozen=True)
class Ann(Utility):
    nodes: int
    alternatives: int  # their number
    attributes: tuple[int, ...]
    characteristics: tuple[int, ...]
    listed: str | None  # the key in `data.inputs` of what it reads in place of the variables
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
        input_key = request.key if settings.inputs else None
        preparation = Preparation.of(data, input_key)
        data = preparation.applied(data)
        attributes, characteristics = (
            ((), ()) if input_key else rows_in_use(data, settings, every_level=True)
        )
        values, has_value = _unscaled_inputs(data, attributes, characteristics, input_key)
        return cls(
            nodes=request.nodes or NODES,
            alternatives=len(data.alternatives),
            attributes=attributes,
            characteristics=characteristics,
            listed=input_key,
            scaling=Scaling.of(list(zip(values, has_value * data.weight, strict=True))),
            preparation=preparation,
            penalty=settings.penalty or 0.0,
        )

    @property
    def reads_inputs(self) -> bool:
        return bool(self.listed)

    @property
    def input_count(self) -> int:
        return len(self.scaling.means)

    @cached_property
    def shapes(self) -> Shapes:
        return [
            (self.nodes, self.input_count + 1),  # the hidden weights, with their thresholds last
            (self.alternatives, self.nodes),  # the output weights
            (self.alternatives, 1),  # the output thresholds
        ]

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
        return self.nodes + self.input_count

    def start(self, random: np.random.Generator) -> Floats:
        """Return random weights, each with a variance of 1 over its node's number of inputs."""
        deviations = filled(self.shapes, (self.input_count + 1) ** -0.5, self.nodes**-0.5, 0)
        return deviations * random.standard_normal(self.size)

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        data = self.preparation.applied(data)
        values, has_value = _unscaled_inputs(
            data, self.attributes, self.characteristics, self.listed
        )
        return (with_ones(self.scaling.apply(values, dtype) * has_value),)

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        [x] = inputs
        hidden, output, thresholds = unpack(theta, self.shapes)
        y = (0.5 * hidden) @ x  # sigmoid(h) = (1 + tanh(h / 2)) / 2, in place
        np.tanh(y, out=y)
        y += 1
        y *= 0.5

        def pullback(dv: Floats) -> Floats:
            dh = output.transpose(0, 2, 1) @ dv
            dh *= y
            dh *= 1 - y
            return pack(dh @ x.T, dv @ y.transpose(0, 2, 1), dv.sum(axis=2))

        return self.preparation.in_data_order((output @ y + thresholds, pullback))

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        read = "its `inputs`" if self.listed else self.variables_in_words(data)
        what = "one network with an output for each alternative"
        return {"": f"{what}, on the availability flags and {read}"}


def _unscaled_inputs(
    data: ChoiceData,
    attributes: tuple[int, ...],
    characteristics: tuple[int, ...],
    input_key: str | None,
) -> tuple[Floats, Bools]:
    """Return the inputs (inputs, N), and where each has a value.

    They are the availability flags, the characteristics or the spec's `inputs`, and then each
    alternative's attributes, which have no value where it is unavailable.
    """
    by_case = data.inputs[input_key] if input_key else data.z[list(characteristics)]
    always_defined = np.vstack([data.available, by_case])
    rows, alternatives = np.nonzero(data.defined[list(attributes)])
    x = data.x[np.array(attributes, dtype=int)[rows], alternatives]
    has_value = np.vstack([np.ones(always_defined.shape, bool), data.available[alternatives]])
    return np.vstack([always_defined, x]), has_value
