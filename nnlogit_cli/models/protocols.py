"""What a utility, a kernel and a mixture must do, and what they may.

Each is a frozen dataclass that subclasses its protocol, and so has the defaults. Code outside
`models` asks what a part can do, never what class it is.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from nnlogit_cli.arrays import Bools, Floats, Ints, central_differences
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.design import Design
from nnlogit_cli.models.diagram import Diagram
from nnlogit_cli.models.mixtures.distributions import Marginal
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.personal import Additive, OneByOne, PersonalUtility
from nnlogit_cli.spec.selection import Request
from nnlogit_cli.text import listing

Inputs = tuple[Floats, ...]  # each with the case axis last
Forward = tuple[Floats, Callable[[Floats], Floats]]
# Each place in a model that a parameter fills, such as one variable of one alternative, with that
# parameter's name and the value at which the place has no effect. A number in place of the name
# is a trait that no parameter can remove.
Places = dict[Hashable, tuple[str | float, float]]


class Part(Protocol):
    family: ClassVar[str] = ""  # the word for it in results
    complexity: ClassVar[float] = 0  # the verdict prefers the model whose parts add up to less

    @property
    @abstractmethod
    def kind(self) -> str:
        """Its name in a spec and in a saved fit."""

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]: ...

    @cached_property
    def size(self) -> int:
        return sum(parameter.size for parameter in self.parameters)

    def describe(self, theta: Floats) -> dict[str, float]:
        """The coefficients to report, by name, from its own parameters."""
        starts = np.cumsum([0, *(parameter.size for parameter in self.parameters)])
        pairs = zip(self.parameters, starts, strict=False)
        return {row.name: float(theta[start]) for row, start in pairs if not row.shape}

    def widened(self, data: ChoiceData) -> Self | None:
        """For data with further places after its alternatives. None where it has nothing for a row
        that it was not fitted to."""
        return None

    def state(self) -> dict[str, Any]:
        """What a saved fit holds of it, with every constant that prediction needs: its fields.

        Their names are part of the format. One that is added needs a default which gives the old
        behaviour, and `from_state` must go on reading one that is renamed.
        """
        own = fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in own if field.init}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """From the JSON of `state`. A key that it does not know raises a ValidationError."""
        return _state_reader(cls).validate_python(state)


@cache
def _state_reader(part: Any) -> TypeAdapter[Any]:
    return TypeAdapter(part | None, config=ConfigDict(extra="forbid"))  # a bare class takes none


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
    def build(cls, request: Request, data: ChoiceData) -> Self:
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
    def reads_rivals(self) -> bool:
        """An alternative's V reads the others' attributes."""
        return False

    @property
    def own_inputs(self) -> bool:
        """It reads `data.inputs`."""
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

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        """For each attribute whose effect is shared, the alternatives that share it."""
        return [np.ones(len(data.alternatives), dtype=bool) for _ in self.attributes]

    def places(self, data: ChoiceData) -> Places | None:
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


class Choices(Protocol):
    """A kernel's probabilities at one V (..., J, n)."""

    log_p: Floats
    logsum: Floats | None = None  # (..., 1, n): the expected greatest utility, where there is one

    @cached_property
    def p(self) -> Floats:
        return np.exp(self.log_p)

    @abstractmethod
    def pullback(self, slope: Floats) -> tuple[Floats, Floats]:
        """From a slope in log p to those in V (..., J, n) and in its parameters (..., L, n)."""

    def hessian(self, design: Design, chosen: Floats) -> Floats:
        """Of sum(chosen * log p), were V linear: the design's parameters, then the kernel's.

        Only a kernel with `has_hessian` is asked.
        """
        raise NotImplementedError

    def response(self, dv: Floats) -> Floats:
        """The change in p for this small change in V."""
        rows = np.eye(self.p.shape[-2])[..., None]
        return np.stack([(self.pullback(self.p * row)[0] * dv).sum(axis=-2) for row in rows], -2)


class Kernel(Part, Protocol):
    """From V to probabilities."""

    complexity: ClassVar[float] = 1
    has_hessian: ClassVar[bool] = False
    is_ordered: ClassVar[bool] = False  # it reads one V a case, and the alternatives are its levels

    @classmethod
    @abstractmethod
    def build(cls, request: Request, data: ChoiceData) -> Self: ...

    @abstractmethod
    def forward(self, v: Floats, mask: Floats | None, theta: Floats) -> Choices:
        """V is (..., J, n). `mask` is an `availability_mask`. `theta` is (L,), or (..., L) with
        axes that broadcast with V's first."""

    @property
    def shift_invariant(self) -> bool:
        """Adding one number to every V leaves the probabilities as they are."""
        return True

    @property
    def starts_from_logit(self) -> bool:
        """The plain logit's estimates are a good start, and show what the data identify."""
        return self.shift_invariant

    def starts(self) -> Iterator[Floats]:
        """Its parameters, for each climb from the plain logit's estimates."""
        yield np.array([parameter.start for parameter in self.parameters])

    def branch_lambdas(self, theta: Floats) -> Floats:
        """(J,) or (1,): the logsum's units in one unit of each V."""
        return np.ones(1)

    def with_copies(self, copied: list[int]) -> Self:
        """With a further alternative like each of these."""
        return self

    def faults(self, data: ChoiceData, fixed: Mapping[str, float]) -> Iterator[str]:
        """Why the data cannot identify its parameters."""
        return iter(())

    def inconsistency(self, theta: Floats, shared_effects: list[Bools]) -> str | None:
        """Why it does not describe people who maximise utility, if it does not."""
        return None

    def places(self) -> Places | None:
        return None

    def notes(self) -> list[str]:
        """What a reader needs to interpret its parameters."""
        return []


class Sets(Protocol):
    """Some respondents' parameter sets at one theta."""

    log_weights: Floats  # (G or 1, R)

    @property
    def values(self) -> Floats:
        """(G or 1, K, R)"""

    def scores(self, slopes: Floats | None, share: Floats) -> Floats:
        """(G, P): those that the model's parameters have through the values and the weights.

        From the slopes in the values (G, K, R), or None where only the weights can change, and from
        each set's posterior share (G, R).
        """

    def hessian(self, share: Floats, weight: Floats) -> Floats:
        """(P, P), of these respondents with their weights, where only the sets' weights change."""
        raise NotImplementedError


class SetSource(Protocol):
    """Gives each respondent of one sample their parameter sets."""

    @property
    def count(self) -> int:
        """R"""

    @property
    def reweighting(self) -> Ints:
        """The parameters that change the sets' weights, and nothing else."""

    def __call__(self, theta: Floats, people: Ints) -> Sets:
        """`theta` (P,) is the whole model's: the utility's first, and the mixture's last."""


class Mixture(Part, Protocol):
    """Lets some of the utility's parameters differ between people."""

    family: ClassVar[str] = "mixed"
    complexity: ClassVar[float] = 30
    method: ClassVar[str]
    has_classes: ClassVar[bool] = False  # its sets are few, and their shares are estimated

    @classmethod
    @abstractmethod
    def build(cls, request: Request, utility: Utility, data: ChoiceData) -> Self: ...

    @property
    @abstractmethod
    def positions(self) -> list[int]:
        """The utility's parameters that differ."""

    @property
    @abstractmethod
    def set_count(self) -> int:
        """The number of rows of `population`."""

    @abstractmethod
    def population(self, beta: Floats, theta: Floats) -> Floats:
        """(S, P): the utility's parameter sets that predictions average over."""

    @property
    def characteristics(self) -> tuple[int, ...]:
        """The rows of `data.z` that `set_weights` reads."""
        return ()

    @property
    def fixed(self) -> dict[str, float]:
        """What it holds at a value, so that the rest is identified."""
        return {}

    def renamed(self, name: str) -> str:
        """What one of the utility's parameters is called under this mixture."""
        return name

    def set_weights(self, theta: Floats, data: ChoiceData) -> Floats | float:
        """(S, 1, n): the share of each set among people like those of each case."""
        return 1 / self.set_count

    def around(self, utility: Utility, request: Request, data: ChoiceData) -> Utility:
        """The utility, with any terms that the mixture adds to it."""
        return utility

    def distributions(self, theta: Floats) -> list[Marginal]:
        """Of each parameter that differs, if they are continuous. `theta` is the whole model's."""
        return []

    def even_sets(self, theta: Floats, among: list[int]) -> Floats | None:
        """Many equally likely thetas, in which these of its `positions` vary as they do between
        people. None where `population` is exact."""
        return None

    def quadrature(self, theta: Floats, among: list[int]) -> tuple[Floats, Floats]:
        """Such thetas with weights, for an exact mean. Only one with `even_sets` is asked."""
        raise NotImplementedError
