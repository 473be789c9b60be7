"""A monotone network whose weights are frozen, plus constants that may differ between people.

Thousands of weights can have neither a Hessian nor a copy for each draw. Here they are
state, and the network's V is an input like any other.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, blocks
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.linear.linear import CONSTANT, Linear
from nnlogit_cli.models.networks.monotone import Monotone
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Utility
from nnlogit_cli.spec.model_settings import EVERY_COEFFICIENT
from nnlogit_cli.spec.selection import ModelRequest

_LEVEL_CASES = 5000  # enough to estimate each alternative's mean utility


@dataclass(frozen=True, eq=False)
class FrozenNetwork(Utility):
    network: Monotone
    weights: Floats
    levels: (
        Floats  # (J,): subtracted from the network's V, so that the constants are mean utilities
    )
    constants: Linear
    kind: ClassVar[str] = "trained network"
    family: ClassVar[str] = Monotone.family
    complexity: ClassVar[float] = Monotone.complexity
    method: ClassVar[str] = Monotone.method
    has_errors: ClassVar[bool] = False
    counts_parameters: ClassVar[bool] = False
    keeps_signs: ClassVar[bool] = True
    is_chosen_by_data: ClassVar[bool] = True
    fits_mixture: ClassVar[bool] = True
    is_linear_in_parameters: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> Self:
        """Build it with weights of 0. Training makes the real one, with `of`."""
        _require_only_random_constants(request)
        network = Monotone.build(request, data)
        return cls.of(network, np.zeros(network.size), request, data)

    @classmethod
    def of(
        cls, network: Monotone, weights: Floats, request: ModelRequest, data: ChoiceData
    ) -> Self:
        """Freeze a trained network, and move its mean utilities into constants."""
        constants = Linear.build(request.as_linear(use=(), drop=()), data)
        sample = data.subsample(_LEVEL_CASES)
        v = _utilities(network, weights, sample)
        weight = sample.available * sample.weight
        means = (v * weight).sum(axis=1) / np.maximum(weight.sum(axis=1), 1e-300)
        has_constant = np.isin(np.arange(len(v)), constant_alternatives(constants, data))
        has_constant &= not constants.has_ordered_constant  # that one's mean stays at 0
        levels = has_constant * (means - means[request.base])
        return cls(network, weights, levels, constants)

    def __post_init__(self) -> None:
        object.__setattr__(self, "complexity", self.network.complexity)

    def with_more_slots(self, data: ChoiceData) -> Self | None:
        network = self.network.with_more_slots(data)
        if network is None:
            return None
        levels = np.pad(self.levels, (0, len(data.alternatives) - len(self.levels)))
        return type(self)(network, self.weights, levels, self.constants.with_more_slots(data))

    def state(self) -> dict[str, Any]:
        return {
            "network": self.network.state(),
            "constants": self.constants.state(),
            "weights": self.weights,
            "levels": self.levels,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(
            network=Monotone.from_state(state["network"]),
            weights=np.array(state["weights"], dtype=float),
            levels=np.array(state["levels"], dtype=float),
            constants=Linear.from_state(state["constants"]),
        )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.constants.parameters

    @property
    def frozen_weight_count(self) -> int:
        return self.network.size

    @property
    def attributes(self) -> tuple[int, ...]:
        return self.network.attributes

    @property
    def characteristics(self) -> tuple[int, ...]:
        return self.network.characteristics

    @property
    def has_ordered_constant(self) -> bool:
        return self.constants.has_ordered_constant

    @property
    def reads_rivals(self) -> bool:
        return self.network.reads_rivals

    @property
    def width(self) -> int:
        return 2 * self.constants.width

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        v = _utilities(self.network, self.weights, data) - self.levels[:, None]
        return (v.astype(dtype), *self.constants.inputs(data, dtype))

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        v, pullback = self.constants.forward(theta, inputs[1:])
        return v + inputs[0], pullback

    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        return self.constants.jacobian(theta, inputs[1:])

    def names_of(self, position: int, data: ChoiceData) -> tuple[str, ...]:
        return self.constants.names_of(position, data)

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        return self.network.shared_effects(data)

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        return self.network.written_out(data)


def constant_alternatives(constants: Linear, data: ChoiceData) -> list[int]:
    """Return the alternative that each constant belongs to."""
    return [term.alternatives(data)[0] for term in constants.terms]


def _utilities(network: Monotone, weights: Floats, data: ChoiceData) -> Floats:
    """Return the network's V (J, N), computed a block of cases at a time."""
    inputs = (network.inputs(data[cases]) for cases in blocks(len(data), network.width))
    return np.hstack([network.forward(weights[None], block)[0][0] for block in inputs])


def _require_only_random_constants(request: ModelRequest) -> None:
    settings = request.settings
    where = request.where
    for name, distribution in settings.random.items():
        if name.partition("[")[0] != (CONSTANT if settings.ordered else "asc"):
            example = CONSTANT if settings.ordered else '"asc[car]"'
            variable = "each variable" if name == EVERY_COEFFICIENT else name
            raise InputError(
                f"{where}.random: a monotone network has no one coefficient of {variable}. Only "
                f"its constants can be random, as in {example}: normal."
            )
        if "lognormal" in distribution:
            raise InputError(f"{where}.random: {name} may have either sign. Make it normal.")
    if settings.means:
        raise InputError(f"{where}.means: the network reads the characteristics. Remove this.")
    for name in settings.fixed:
        if name.startswith("asc["):
            raise InputError(f"{where}.fixed: the network would undo a fixed {name}. Remove it.")
