"""What a mixture must do, and what it may."""

from abc import abstractmethod
from typing import ClassVar, Protocol, Self

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.mixtures.distributions import Marginal
from nnlogit_cli.models.protocols.part import Part
from nnlogit_cli.models.protocols.utility import Utility
from nnlogit_cli.spec.selection import ModelRequest


class Mixture(Part, Protocol):
    """Lets some of the utility's parameters differ between people."""

    family: ClassVar[str] = "mixed"
    complexity: ClassVar[float] = 30
    method: ClassVar[str]
    has_classes: ClassVar[bool] = False  # its sets are few, and their shares are estimated

    @classmethod
    @abstractmethod
    def build(cls, request: ModelRequest, utility: Utility, data: ChoiceData) -> Self: ...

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

    def with_tails(self, theta: Floats) -> "Mixture":
        """The same mixture, with a `population` that reaches any long tails which it has at this
        theta. Probabilities need none, but the mean of a lognormal coefficient lies far out."""
        return self

    def around(self, utility: Utility, request: ModelRequest, data: ChoiceData) -> Utility:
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
