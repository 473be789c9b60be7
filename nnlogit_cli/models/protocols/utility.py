"""What a utility must do, and what it may."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, central_differences
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.networks.diagram import Diagram
from nnlogit_cli.models.parameters import ParameterTable
from nnlogit_cli.models.protocols.part import Part, Restrictions
from nnlogit_cli.models.protocols.transform import Transform, UtilityAtNodes
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing

if TYPE_CHECKING:
    from nnlogit_cli.models.algebra.utility_terms import UtilityTerm
    from nnlogit_cli.models.linear.linear import Term
    from nnlogit_cli.models.linear.terms import Terms

U = TypeVar("U", bound="Utility")
Inputs = tuple[Floats, ...]  # each with the case axis last
Forward = tuple[Floats, Callable[[Floats], Floats]]  # V, and its pullback


@dataclass(frozen=True)
class LinearForm:
    """A linear utility that gives the same V as another, with maps between their parameters."""

    utility: Utility
    to_linear: Callable[[Floats], Floats]
    from_linear: Callable[[Floats], Floats]


@dataclass(frozen=True)
class ColumnRanges:
    """The range of what each of K coefficients multiplies, in each of G alternatives."""

    utility: Utility  # that makes the columns, which may be one inside the model's
    positions: Ints  # (K,): of the coefficients, in theta
    is_present: Bools  # (K, G): the alternative's utility has the coefficient
    low: Floats  # (K, G): inf where it is not present, or the alternative is never available
    high: Floats  # (K, G): -inf there
    constants: dict[int, Ints]  # the position of each constant, and the alternatives that have it


class Utility(Part, Protocol):
    """The part of a model that maps data and parameters to V."""

    family: ClassVar[str] = "formula"
    complexity: ClassVar[float] = 5
    method: ClassVar[str] = "classical"  # which of `estimation.methods` fits it
    has_errors: ClassVar[bool] = True  # its fits have a covariance of all parameters
    counts_parameters: ClassVar[bool] = True  # their number is its degrees of freedom, as for AIC
    keeps_signs: ClassVar[bool] = False  # it obeys the spec's signs by construction
    is_chosen_by_data: ClassVar[bool] = False  # so its intervals need a flexible logit's
    fits_mixture: ClassVar[bool] = False  # its `method` serves with a mixture too
    has_terms: ClassVar[bool] = False  # it has `utility_terms`, and so can be exported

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
        """Choose its variables and their scaling, from the training cases."""

    @abstractmethod
    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        """Return the arrays that `forward` reads, which no parameter changes."""

    @abstractmethod
    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        """Return V (S, J, n) at theta (S, P), and a pullback from dV (S, J, n) to dtheta (S, P)."""

    def as_kind(self, kind: type[U]) -> U:
        """Return it with its own type, for the `method` that fits that kind and no other."""
        assert isinstance(self, kind)
        return self

    @property
    def width(self) -> int:
        """The number of values that it holds for one case, which sets the size of blocks."""
        return 4 * (self.size + 1)

    def batch_width(self, thetas: int) -> int:
        """Return the `width` of a forward pass at so many values of theta."""
        return self.width * max(thetas // 6, 1)

    @property
    def frozen_weight_count(self) -> int:
        """The number of estimates that it keeps as state, beside its parameters."""
        return 0

    @property
    def reads_rivals(self) -> bool | None:
        """Whether an alternative's V reads the others' attributes.

        None leaves it to `Model.reads_rivals` to find out.
        """
        return None

    @property
    def input_key(self) -> str:
        """The entry of `data.inputs` that holds a formula's inputs, if it is a formula."""
        return ""

    @property
    def reads_inputs(self) -> bool:
        """Whether it reads `data.inputs`."""
        return False

    @property
    def has_ordered_constant(self) -> bool:
        """Whether it has the parameter that `with_ordered_constant` adds."""
        return False

    def with_ordered_constant(self) -> Utility:
        """Add a parameter `constant` if it can, for an ordered model in which people differ by one.

        The cuts do the work of its mean, so the mixture fixes that at 0.
        """
        return self

    @property
    def is_linear(self) -> bool:
        """Whether V is linear in its parameters, and also in `data.x` and `data.z`."""
        return False

    @property
    def is_linear_in_parameters(self) -> bool:
        return self.is_linear

    @property
    def keeps_inputs(self) -> bool:
        """Whether a fit keeps the inputs of large data, and does not remake them in each pass."""
        return not self.is_linear

    @property
    def has_hessian(self) -> bool:
        """Whether `jacobian` and `hessian` are exact."""
        return self.is_linear_in_parameters

    @property
    def linear_positions(self) -> tuple[int, ...]:
        """The parameters that V is linear in while the others are fixed. They need no start."""
        return tuple(range(self.size)) if self.is_linear_in_parameters else ()

    @property
    def linear_form(self) -> LinearForm | None:
        """The linear utility that it reparametrises, if any. Its maximum is found from that."""
        return None

    @property
    def linear_terms(self) -> tuple[Term, ...]:
        """The variable that each coefficient multiplies. Only a plain linear utility is asked."""
        raise TypeError(f"the utility {self.kind} has no linear terms")

    @property
    def product_terms(self) -> Terms:
        """The factors that each coefficient multiplies. Only what `improve` fits is asked."""
        raise TypeError(f"the utility {self.kind} has no product terms")

    def as_linear(self, request: ModelRequest, data: ChoiceData, **changes: Any) -> ModelRequest:
        """Return a request for the linear model that a network nests, with these changes."""
        return request.as_linear(**changes)

    def is_linear_in(self, positions: list[int]) -> bool:
        """Whether these parameters only multiply inputs that no parameter changes."""
        return self.is_linear_in_parameters

    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        """Return dV / dtheta at one theta (P,)."""
        derivatives = central_differences(lambda at: self.forward(at, inputs)[0], theta)
        return Design.from_dense(derivatives)

    def hessian(self, theta: Floats, inputs: Inputs, dv: Floats) -> Floats | float:
        """Sum dv (J, n) times V's second derivatives, giving (P, P). It needs `has_hessian`."""
        return 0.0

    def centred(self, inputs: Inputs, choice: Ints) -> Inputs:
        """Return inputs that keep more digits, and move all of a case's utilities by one amount."""
        return inputs

    def column_ranges(self, data: ChoiceData) -> ColumnRanges | None:
        """Return the ranges from which its columns are centred, or None if they cannot be."""
        return None

    def transformed(
        self, inputs: Inputs, people: int, positions: list[int]
    ) -> tuple[Utility, Inputs, Transform] | None:
        """If it is another utility in other parameters, return that, its inputs and the map.

        `inputs` hold equally many cases of so many respondents, who differ in `positions`.
        """
        return None

    def at_nodes(self, inputs: Inputs, people: int, positions: list[int]) -> UtilityAtNodes | None:
        """Return a way to V at many nodes, if it has a quicker one than a pass a respondent."""
        return None

    def names_of(self, position: int, data: ChoiceData) -> tuple[str, ...]:
        """Return further names by which `random` may mean a parameter, such as its variable's."""
        return ()

    def aliases(self, data: ChoiceData) -> dict[int, tuple[str, ...]]:
        """Return, by position, all the names of each parameter that a spec can name.

        Its own name comes first.
        """
        positions = ParameterTable(self.parameters).positions
        return {p: (name, *self.names_of(p, data)) for name, p in positions.items()}

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        """Return, for each attribute whose effect is shared, the alternatives that share it."""
        return [np.ones(len(data.alternatives), dtype=bool) for _ in self.attributes]

    def restrictions(self, data: ChoiceData) -> Restrictions | None:
        """Return what each parameter stands for, or None where no likelihood-ratio test applies."""
        return None

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        """Return each alternative's V as text, or under the key "" a description of them all."""
        return {"": f"{self.kind}, on {self.variables_in_words(data)}"}

    def variables_in_words(self, data: ChoiceData) -> str:
        features = [data.attributes[a] for a in self.attributes]
        features += [data.characteristics[c] for c in self.characteristics]
        return listing(dict.fromkeys(feature.variable for feature in features), 40)

    def utility_terms(
        self, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
    ) -> Iterator[UtilityTerm]:
        """Yield the terms that add up to alternative j's V at `beta`. It needs `has_terms`.

        `names` are those of `beta` in the whole model, where a latent class may be added to them.
        """
        raise TypeError(f"the utility {self.kind} has no written form")

    def label_constants(self, beta: Floats, names: Sequence[str]) -> dict[str, UtilityTerm]:
        """Return any constants that a slot looks up by its label, which `utility_terms` omits."""
        return {}

    def diagram(self, theta: Floats) -> Diagram | None:
        """Return a small network's weights, to draw."""
        return None
