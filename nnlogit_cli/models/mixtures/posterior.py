"""A model of particular respondents, each with coefficients of their own that are uncertain.

It is made from a fitted mixture and those people's choices, and is never estimated or saved. Its
population has a set for each posterior draw. A set holds only that draw's number, by which the
utility looks up each case's coefficients. So whatever averages over a mixture's sets, as
probabilities, forecasts and part-worths do, averages over each person's posterior.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.mixtures.at_nodes import utility_at_nodes
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Mixture, Utility
from nnlogit_cli.spec.selection import ModelRequest


@dataclass(frozen=True, eq=False)
class PosteriorDraws:
    """R weighted draws of the K coefficients that differ, for each of G respondents."""

    respondents: Ints  # (G,): their numbers in `ChoiceData.respondent`, in rising order
    values: Floats  # (G, K, R)
    weights: Floats  # (G, R), which sum to 1 for each respondent

    def rows_of(self, data: ChoiceData) -> Ints:
        """Return the index (N,) of each case's respondent, who must be one of these."""
        assert data.respondent is not None
        return np.searchsorted(self.respondents, data.respondent)


@dataclass(frozen=True, eq=False)
class RespondentUtility(Utility):
    """The utility of `population`, at one of the posterior draws of each case's respondent."""

    population: Model
    beta: Floats  # the estimates of its utility's parameters
    draws: PosteriorDraws
    reads_rivals: bool = False
    kind: ClassVar[str] = "respondent's own"
    parameters: ClassVar[tuple[Parameter, ...]] = (Parameter("draw"),)

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> Self:
        raise NotImplementedError("`conditional_fit` builds it from a fit")

    @property
    def attributes(self) -> tuple[int, ...]:
        return self.population.utility.attributes

    @property
    def characteristics(self) -> tuple[int, ...]:
        return self.population.utility.characteristics

    @property
    def input_key(self) -> str:
        return self.population.utility.input_key

    @property
    def reads_inputs(self) -> bool:
        return self.population.utility.reads_inputs

    @property
    def has_hessian(self) -> bool:
        return self.population.utility.has_hessian

    @property
    def width(self) -> int:
        return self.population.utility.width

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        return self.population.utility.shared_effects(data)

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        return (*self.population.utility.inputs(data, dtype), self.draws.rows_of(data))

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        """Each case goes through the population's utility as a respondent with one task."""
        assert self.population.mixture
        people, positions = inputs[-1], self.population.mixture.positions
        utility = self.population.utility
        at_nodes = utility_at_nodes(utility, inputs[:-1], len(people), positions, self.beta)
        values = self.draws.values[people].take(theta[:, 0].astype(int), axis=-1)
        v, _ = at_nodes(self.beta, values.astype(float))
        return v[:, 0].T, lambda dv: np.zeros(theta.shape)


@dataclass(frozen=True, eq=False)
class PosteriorMixture(Mixture):
    draws: PosteriorDraws
    kind: ClassVar[str] = "posterior"
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    is_posterior: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, utility: Utility, data: ChoiceData) -> Self:
        raise NotImplementedError("`conditional_fit` builds it from a fit")

    @property
    def positions(self) -> list[int]:
        return [0]

    @property
    def set_count(self) -> int:
        return self.draws.weights.shape[1]

    def population(self, beta: Floats, theta: Floats) -> Floats:
        return np.arange(self.set_count, dtype=float)[:, None]

    def set_weights(self, theta: Floats, data: ChoiceData) -> Floats:
        return self.draws.weights[self.draws.rows_of(data)].T[:, None]
