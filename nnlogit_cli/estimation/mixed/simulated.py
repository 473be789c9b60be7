"""Climbs a simulated likelihood, with draws that adapt to the respondents' posteriors.

The draws are adapted at one theta, BFGS takes a few steps on them, and they are adapted again.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.inference.covariance import inverse_among
from nnlogit_cli.estimation.mixed.draws import Draws
from nnlogit_cli.estimation.mixed.likelihood import DrawnLikelihood
from nnlogit_cli.estimation.mixed.posteriors import laplace_posteriors
from nnlogit_cli.estimation.mixed.quadrature import QuadratureRules
from nnlogit_cli.estimation.optimisers.bfgs import bfgs
from nnlogit_cli.estimation.respondents.panel import Panel
from nnlogit_cli.models.mixtures.random_coefficients import RandomCoefficients
from nnlogit_cli.models.model import Model

ROUGH_DRAWS = 32  # enough to come near the maximum, with a few random coefficients
_MOST_ROUNDS = 40  # of adapting the draws
_IDLE_ROUNDS = 3
_STEPS_A_ROUND = 8
_LEAST_EFFICIENCY = 0.7  # of the draws, as a share of what it was where they were adapted

Diverges = Callable[[Floats], object]  # true of a theta at which it is useless to go on


class Climb(NamedTuple):
    theta: Floats  # where it ended
    first_value: float
    gain: float
    converged: bool


class SimulatedLikelihood:
    """One mixed logit on one sample. Each search starts from what the last one left here.

    Single precision serves, since its rounding is far below the noise of any draws.
    """

    def __init__(self, model: Model, data: ChoiceData, dtype: Any = np.float32) -> None:
        self.model = model
        self.mixture = model.mixture_as(RandomCoefficients)
        self.panel = Panel(model, data, dtype if model.is_built_in else float)
        self.inverse_hessian: Floats | None = None
        self._likelihood: DrawnLikelihood | None = None
        self._turn = 0

    @property
    def rough_draws(self) -> int:
        """The fewest draws from which each respondent's posterior covariance can be found."""
        covariances = len(self.mixture.tastes) ** 2 / 4
        return int(np.clip(2 ** np.ceil(np.log2(covariances)), ROUGH_DRAWS, 4 * ROUGH_DRAWS))

    def adapted(self, theta: Floats, draws: int) -> DrawnLikelihood:
        """Return the likelihood on fresh draws that follow each respondent's posterior at theta.

        Draws that had set their own posterior would flatter it.
        """
        self._turn += 1
        if self._likelihood and self._likelihood.nodes.count >= ROUGH_DRAWS // 2:
            posteriors = self._likelihood.refined_posteriors(theta)
        else:
            posteriors = laplace_posteriors(self.panel, theta)
        random = stream(self.mixture.seed, "draws", draws, self._turn)
        rules = QuadratureRules.drawn(len(self.panel), len(self.mixture.tastes), draws, random)
        nodes = Draws(self.panel, theta, posteriors, rules)
        self._likelihood = DrawnLikelihood.on(self.panel, nodes)
        return self._likelihood

    def noise_in_gain(self, draws: int) -> float:
        """Return about how much can be gained in the log-likelihood by fitting fresh draws."""
        return max(0.5, self.model.size / draws)

    def ascend(
        self, theta: Floats, draws: int, diverges: Diverges, least_gain: float = 0
    ) -> tuple[Floats, DrawnLikelihood]:
        """Return a theta near the maximum, and the likelihood on the draws that led to it.

        It ends early if a round gains less than `least_gain`. It ends too when fresh draws have
        shown no gain for a few rounds, since those rounds only fitted the noise in their own.
        """
        noise = max(self.noise_in_gain(draws), least_gain)
        # The more people there are, the less a gain in the log-likelihood moves each posterior.
        near = len(self.panel) / 200
        fresh_values = []
        for _ in range(_MOST_ROUNDS):
            likelihood = self.adapted(theta, draws)
            end = self.climb(likelihood, theta, noise / 10, _STEPS_A_ROUND)
            theta = end.theta
            fresh_values.append(end.first_value)
            is_idle = len(fresh_values) - np.argmax(fresh_values) > _IDLE_ROUNDS
            if (
                end.gain < noise
                or (end.converged and end.gain < near)
                or is_idle
                or diverges(theta)
            ):
                break
        return theta, likelihood

    def climb(
        self, likelihood: DrawnLikelihood, theta: Floats, tolerance: float, steps: int
    ) -> Climb:
        """Run BFGS on one set of draws, but not so far that a few of them take all the weight."""
        table = self.model.parameters
        if self.inverse_hessian is None:
            bhhh = likelihood.scored(theta).hessian
            # Its error grows with the parameters that each respondent's score must serve.
            damping = max(0.01, self.model.size / len(self.panel)) * np.diag(np.diag(bhhh))
            self.inverse_hessian = inverse_among(bhhh + damping, table.free)
        values, efficiencies = [], []

        def trusted(thetas: Floats) -> tuple[Floats, Floats]:
            value, gradient, efficiency = likelihood.with_efficiency(thetas[0])
            values.append(value.item())
            efficiencies.append(efficiency)
            return value if efficiency > _LEAST_EFFICIENCY * efficiencies[
                0
            ] else value - np.inf, gradient

        inverse = self.inverse_hessian[None]
        with np.errstate(all="ignore"):  # a step to a value that is not finite is refused
            end = bfgs(trusted, theta[None], inverse, tolerance, table, steps, patience=1)
        self.inverse_hessian = end.inverse[0]
        return Climb(end.theta[0], values[0], end.value[0] - values[0], bool(end.converged[0]))
