"""What a mixture must do, and what it may."""

from abc import abstractmethod
from typing import ClassVar, Protocol, Self

import numpy as np

from nnlogit_cli.arrays import Floats, central_differences, draw_rows
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.mixtures.distributions import Marginal
from nnlogit_cli.models.protocols.part import Part
from nnlogit_cli.models.protocols.utility import Utility
from nnlogit_cli.spec.selection import ModelRequest


class Mixture(Part, Protocol):
    """Lets some of the utility's parameters differ between people.

    In every method, `beta` holds the utility's parameters and `theta` the mixture's own.

    The default method of estimation takes the rows of `population`, with `set_weights`, to be the
    whole distribution, and needs no derivatives of either.
    """

    family: ClassVar[str] = "mixed"
    complexity: ClassVar[float] = 30
    method: ClassVar[str] = "finite mixture"  # one of those in `estimation.methods`
    is_finite: ClassVar[bool] = True  # `population` is the whole distribution, not draws from it
    is_posterior: ClassVar[bool] = False  # it is of known respondents, given their choices
    has_classes: ClassVar[bool] = False  # results are given for each latent class

    @classmethod
    @abstractmethod
    def build(cls, request: ModelRequest, utility: Utility, data: ChoiceData) -> Self:
        """Make the mixture for this utility, on the training rows."""

    @property
    @abstractmethod
    def positions(self) -> list[int]:
        """The indices of the utility's parameters that differ between people."""

    @property
    @abstractmethod
    def set_count(self) -> int:
        """The number of rows of `population`."""

    @abstractmethod
    def population(self, beta: Floats, theta: Floats) -> Floats:
        """Return the sets of the utility's parameters (S, P) that predictions average over."""

    @property
    def characteristics(self) -> tuple[int, ...]:
        """The rows of `data.z` that `set_weights` reads."""
        return ()

    @property
    def fixed(self) -> dict[str, float]:
        """The parameters that it fixes so that the others are identified, with their values."""
        return {}

    def renamed(self, name: str) -> str:
        """Return the name that one of the utility's parameters has under this mixture."""
        return name

    def set_weights(self, theta: Floats, data: ChoiceData) -> Floats | float:
        """Return the share of each set among people like those of each case: (S, 1, n or 1).

        One number means that the sets are equally likely.
        """
        return 1 / self.set_count

    def draw_people(
        self, beta: Floats, theta: Floats, people: ChoiceData, random: np.random.Generator
    ) -> Floats:
        """Draw the utility's parameters (G, P) of some people, each given by one of their cases."""
        shares = np.broadcast_to(self.set_weights(theta, people), (self.set_count, 1, len(people)))
        return self.population(beta, theta)[draw_rows(shares[:, 0], random)]

    def share_jacobian(self, theta: Floats, data: ChoiceData, weight: Floats) -> Floats:
        """Return the Jacobian (S, Q) of the sets' mean shares. The cases' weights sum to 1."""

        def shares(at: Floats) -> Floats:
            by_case = np.broadcast_to(self.set_weights(at, data), (self.set_count, 1, len(data)))
            return by_case[:, 0] @ weight

        return central_differences(lambda thetas: np.array(list(map(shares, thetas))), theta).T

    def with_tails(self, theta: Floats) -> "Mixture":
        """Return the same mixture, with a `population` that reaches any long tails that it has.

        Probabilities do not need this, but the mean of a lognormal coefficient lies far out.
        """
        return self

    def extend_utility(self, utility: Utility, request: ModelRequest, data: ChoiceData) -> Utility:
        """Return the utility with any terms that the mixture adds to it."""
        return utility

    def distributions(self, beta: Floats, theta: Floats) -> list[Marginal]:
        """Return the marginal distribution of each of `positions`, if they are continuous."""
        return []

    def even_sets(self, beta: Floats, theta: Floats, among: list[int]) -> Floats | None:
        """Return many equally likely sets (S, P), for accurate percentiles over people.

        Only the entries of `positions` that `among` indexes need to vary as they do between people.
        It is called only on a mixture that is not finite. None leaves it to `population`.
        """
        return None

    def quadrature(self, beta: Floats, theta: Floats, among: list[int]) -> tuple[Floats, Floats]:
        """Return sets (S, P) and weights (S,), for an accurate mean over people.

        It is called only on a mixture that has `even_sets`, which are the default.
        """
        sets = self.even_sets(beta, theta, among)
        assert sets is not None
        return sets, np.full(len(sets), 1 / len(sets))
