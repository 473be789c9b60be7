"""What a utility must do, and what it may."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, central_differences
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.mixtures.per_respondent import Additive, OneByOne, PersonalUtility
from nnlogit_cli.models.networks.diagram import Diagram
from nnlogit_cli.models.parameters import ParameterTable
from nnlogit_cli.models.protocols.part import Part, Restrictions
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing

Inputs = tuple[Floats, ...]  # each with the case axis last
Forward = tuple[Floats, Callable[[Floats], Floats]]


@dataclass(frozen=True)
class LinearForm:
    """A linear utility that gives the same V, with a parameter for each of another's."""

    utility: Utility
    to_linear: Callable[[Floats], Floats]
    from_linear: Callable[[Floats], Floats]


class Utility(Part, Protocol):
    """From data and parameters to V."""

    family: ClassVar[str] = "formula"
    complexity: ClassVar[float] = 5
    method: ClassVar[str] = "classical"  # the module of `estimation` that fits it
    has_errors: ClassVar[bool] = True  # its fits have a covariance of all parameters
    counts_parameters: ClassVar[bool] = True  # their number measures its freedom, as AIC needs
    keeps_signs: ClassVar[bool] = False  # it obeys the spec's signs by construction
    fits_mixture: ClassVar[bool] = False  # its `method` serves with a mixture too

    if TYPE_CHECKING:  # a field or a property will do

        @property
        def attributes(self) -> tuple[int, ...]:
            """The rows of `data.x` that it reads."""

        @property
        def characteristics(self) -> tuple[int, ...]:
            """The rows of `data.z` that it reads."""

    @classmethod
    @abstractmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> Self:
        """Fix its variables and scaling on the training rows."""

    @abstractmethod
    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs: ...

    @abstractmethod
    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        """From theta (S, P) to V (S, J, n), and a pullback from dV (S, J, n) to dtheta (S, P)."""

    @property
    def width(self) -> int:
        """The values that it holds for one case, which sets the size of blocks."""
        return 4 * (self.size + 1)

    @property
    def held_weights(self) -> int:
        """The estimates that it holds as state, beside its parameters."""
        return 0

    @property
    def reads_rivals(self) -> bool | None:
        """Whether an alternative's V reads the others' attributes. None leaves it to
        `Model.reads_rivals` to find out."""
        return None

    @property
    def input_key(self) -> str:
        """The entry of `data.inputs` that holds a formula's inputs, if it is a formula."""
        return ""

    @property
    def own_inputs(self) -> bool:
        """It reads `data.inputs`."""
        return False

    @property
    def has_ordered_constant(self) -> bool:
        """It has a parameter `constant`, which an ordered model's cuts make needless on average."""
        return False

    @property
    def is_linear(self) -> bool:
        """In its parameters, and in `data.x` and `data.z`."""
        return False

    @property
    def is_linear_in_parameters(self) -> bool:
        return self.is_linear

    @property
    def has_hessian(self) -> bool:
        """`jacobian` and `hessian` are exact."""
        return self.is_linear_in_parameters

    @property
    def linear_positions(self) -> tuple[int, ...]:
        """Parameters that V is linear in while the others are held, and which need no start."""
        return tuple(range(self.size)) if self.is_linear_in_parameters else ()

    @property
    def linear_form(self) -> LinearForm | None:
        """Where it is a linear utility in other parameters, whose maximum is found from that."""
        return None

    def as_linear(self, request: ModelRequest, data: ChoiceData, **changes: Any) -> ModelRequest:
        """The linear model that a network holds as a special case, with these changes."""
        return request.as_linear(**changes)

    def is_linear_in(self, positions: list[int]) -> bool:
        """These parameters only multiply inputs that no parameter changes."""
        return self.is_linear_in_parameters

    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        """dV / dtheta at one theta (P,)."""
        return Design.of(central_differences(lambda at: self.forward(at, inputs)[0], theta))

    def hessian(self, theta: Floats, inputs: Inputs, dv: Floats) -> Floats | float:
        """The sum of dv (J, n) times V's second derivatives: (P, P). With `has_hessian` only."""
        return 0.0

    def centred(self, inputs: Inputs, choice: Ints) -> Inputs:
        """Inputs that keep more digits, and move all of a case's utilities by one amount."""
        return inputs

    def personal(
        self, inputs: Inputs, people: int, positions: list[int], theta: Floats
    ) -> PersonalUtility:
        """On so many respondents with equally many cases, who differ in these parameters."""
        if self.is_linear_in(positions):
            return Additive(self, inputs, people, positions, theta)
        return OneByOne(self, inputs, people, positions)

    def of_people(
        self, theta: Floats, inputs: Inputs, positions: list[int], values: Floats
    ) -> Floats:
        """A mixture's values (G, K, R) as those people have them, from a case of each."""
        return values

    def names_of(self, position: int, data: ChoiceData) -> tuple[str, ...]:
        """Further names by which `random` may mean this parameter, such as its variable's."""
        return ()

    def aliases(self, data: ChoiceData) -> dict[int, tuple[str, ...]]:
        """By position, for each parameter that a spec can name: its own name, then `names_of`."""
        positions = ParameterTable(self.parameters).positions
        return {p: (name, *self.names_of(p, data)) for name, p in positions.items()}

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        """For each attribute whose effect is shared, the alternatives that share it."""
        return [np.ones(len(data.alternatives), dtype=bool) for _ in self.attributes]

    def restrictions(self, data: ChoiceData) -> Restrictions | None:
        """None where no likelihood-ratio test applies."""
        return None

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        """Each alternative's V, or under "" a description of all."""
        return {"": f"{self.kind}, on {self.variables_in_words(data)}"}

    def variables_in_words(self, data: ChoiceData) -> str:
        features = [data.attributes[a] for a in self.attributes]
        features += [data.characteristics[c] for c in self.characteristics]
        return listing(dict.fromkeys(feature.variable for feature in features), 40)

    def diagram(self, theta: Floats) -> Diagram | None:
        """A small network's weights, to draw."""
        return None
