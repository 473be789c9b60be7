"""Maximum simulated likelihood, with draws that adapt to the respondents' posteriors.

The draws are adapted at one theta, BFGS takes a few steps on them, and they are adapted again. When
that has converged, their number grows until the simulation error is negligible.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.inference.covariance import covariances, inverse_among
from nnlogit_cli.estimation.likelihood import Point
from nnlogit_cli.estimation.mixed.draws import Draws, DrawSet
from nnlogit_cli.estimation.mixed.posteriors import Posteriors, laplace_posteriors, matched_moments
from nnlogit_cli.estimation.mixed.quadrature import QuadratureRules
from nnlogit_cli.estimation.mixed.simulation_error import (
    CONVERGENCE_RATE,
    SimulationError,
    simulation_error,
)
from nnlogit_cli.estimation.optimisers.bfgs import bfgs
from nnlogit_cli.estimation.respondents.crossed_markets import with_crossed_markets
from nnlogit_cli.estimation.respondents.likelihood import RespondentLikelihood
from nnlogit_cli.estimation.respondents.panel import Panel
from nnlogit_cli.models.mixtures.random_coefficients import RandomCoefficients
from nnlogit_cli.models.model import Model

ROUGH_DRAWS = 32  # enough to come near the maximum
_MOST_DRAWS = 16_384
_MOST_VALUES = 400_000_000  # cases times alternatives times draws, unless `draws` asks for more
# Tolerances for twice the gain that is left in the log-likelihood.
FINAL_TOLERANCE = 1e-4  # a hundredth of a standard error
_FIRST_TOLERANCE = 0.01  # on the first set of draws whose error is measured
_ROUGH_TOLERANCE = 0.05
_MOST_ROUNDS = 40  # of adapting the draws
_STEPS_A_ROUND = 8
_NEAR_GAIN = 0.5  # draws still suit a theta whose log-likelihood is higher by less than this
_NEAR_ZERO = 0.5  # a standard deviation within so many classical errors of 0

Diverges = Callable[[Floats], object]  # true of a theta at which it is useless to go on


@dataclass(frozen=True)
class SimulatedMaximum:
    """Where the search ended on one number of draws."""

    point: Point
    log_likelihood: float  # with no penalty
    draws: int
    covariances: dict[str, Floats]
    error: SimulationError | None  # None where the estimates diverged


class SimulatedLikelihood:
    """One mixed logit on one sample. Each search starts from what the last one left here."""

    def __init__(self, model: Model, data: ChoiceData) -> None:
        self.model = model
        self.mixture = model.mixture_as(RandomCoefficients)
        self.panel = Panel(model, data)
        self._posteriors: Posteriors | None = None
        self._inverse_hessian: Floats | None = None
        # Draws that are near enough to the maximum to give the posteriors' moments.
        self.previous_draws: RespondentLikelihood | None = None

    def rules(self, draws: int) -> QuadratureRules:
        random = stream(self.mixture.seed, "draws", draws)
        return QuadratureRules.drawn(len(self.panel), len(self.mixture.tastes), draws, random)

    def adapted(self, theta: Floats, rules: QuadratureRules) -> RespondentLikelihood:
        """Return the likelihood on draws that follow each respondent's posterior at theta."""
        if self._posteriors and self.previous_draws:
            self._posteriors = _matched_posteriors(self.previous_draws, theta, self._posteriors)
        else:
            self._posteriors = laplace_posteriors(self.panel, theta, self._posteriors)
        draws = Draws(self.model, theta, self._posteriors, rules)
        likelihood = RespondentLikelihood.on(self.panel, draws)
        if self.previous_draws:
            self.previous_draws = likelihood
        return likelihood

    def rough_maximum(self, theta: Floats, diverges: Diverges) -> Floats:
        """Return a theta near the maximum, from a few draws."""
        return self._ascend(theta, self.rules(ROUGH_DRAWS), _ROUGH_TOLERANCE, diverges)[0]

    def maximise(self, theta: Floats, diverges: Diverges, is_rough: bool) -> SimulatedMaximum:
        """Find the maximum on the draws that the spec asks for, or else on enough of them.

        A rough fit, as in a fold, reports no errors and takes the fewest.
        """
        requested_draws = self.mixture.draws
        first_draws, most_draws = self._range_of_draws(is_rough)
        if first_draws > ROUGH_DRAWS:
            theta = self.rough_maximum(theta, diverges)
        maximum = self._maximum_on(first_draws, theta, None, diverges)
        while maximum.error and maximum.draws < most_draws:
            needed = max(maximum.error.draws_needed(maximum.draws), 2 * first_draws)
            draws = requested_draws or min(needed, most_draws)
            is_hopeless = maximum.draws > 2 * first_draws and maximum.error.is_hopeless
            if draws == maximum.draws or is_hopeless:
                break
            maximum = self._maximum_on(draws, maximum.point.theta, maximum, diverges)
        return maximum

    def _range_of_draws(self, is_rough: bool) -> tuple[int, int]:
        """Return the first number of draws, and the most. Two sets at least are compared."""
        requested_draws = self.mixture.draws
        affordable = max(_MOST_VALUES // self.panel.data.available.size, 2 * ROUGH_DRAWS)
        most_draws = requested_draws or min(_MOST_DRAWS, affordable)
        usual = ROUGH_DRAWS if len(self.mixture.tastes) < 3 else 8 * ROUGH_DRAWS
        first_draws = max(min(usual, most_draws // 2), 2)
        if is_rough and not requested_draws:
            most_draws = 2 * first_draws
        return first_draws, most_draws

    def _ascend(
        self, theta: Floats, rules: QuadratureRules, tolerance: float, diverges: Diverges
    ) -> tuple[Floats, RespondentLikelihood]:
        """Run BFGS in short rounds, since draws serve only near where they were adapted."""
        table = self.model.parameters
        # The more people there are, the less a gain in the log-likelihood moves each posterior.
        near_gain = max(_NEAR_GAIN, len(self.panel) / 200)
        for _ in range(_MOST_ROUNDS):
            likelihood = self.adapted(theta, rules)
            if self._inverse_hessian is None:
                bhhh = likelihood.scored(theta).hessian
                damped = bhhh + 0.01 * np.diag(np.diag(bhhh))
                self._inverse_hessian = inverse_among(damped, table.free)
            inverse = self._inverse_hessian[None]
            with np.errstate(all="ignore"):  # a step to a value that is not finite is refused
                end = bfgs(
                    likelihood, theta[None], inverse, tolerance, table, _STEPS_A_ROUND, patience=1
                )
            step = end.theta[0] - theta
            theta = end.theta[0]
            self._inverse_hessian = end.inverse[0]
            gain = step @ np.linalg.pinv(end.inverse[0], hermitian=True) @ step / 2
            if (end.converged[0] and gain < near_gain) or diverges(theta):
                break
        return theta, likelihood

    def _maximum_on(
        self, draws: int, theta: Floats, previous: SimulatedMaximum | None, diverges: Diverges
    ) -> SimulatedMaximum:
        """Return the maximum on so many draws, with its covariances and its simulation error."""
        table = self.model.parameters
        rules = self.rules(draws)
        tolerance = FINAL_TOLERANCE if previous else _FIRST_TOLERANCE
        theta, likelihood = self._ascend(theta, rules, tolerance, diverges)
        self.previous_draws = likelihood
        point = likelihood.point(theta, with_meats=True)
        log_likelihood = point.value + table.penalty_at(theta)
        if diverges(theta) or not np.isfinite(point.hessian).all():
            return SimulatedMaximum(point, log_likelihood, draws, {}, None)
        self._inverse_hessian = inverse_among(point.hessian, table.free)
        point = with_crossed_markets(likelihood, point)
        matrices = covariances(point.hessian, point.meats, table.is_interior(theta))
        matrices = self._floored_near_zero(matrices, theta)
        error_of_errors = _error_of_standard_errors(previous, matrices, draws) if previous else 0.0
        error = simulation_error(likelihood, theta, matrices, len(rules.nodes), error_of_errors)
        return SimulatedMaximum(point, log_likelihood, draws, matrices, error)

    def _floored_near_zero(self, matrices: dict[str, Floats], theta: Floats) -> dict[str, Floats]:
        """Give a standard deviation that is near 0 at least its classical variance.

        The likelihood is even in it, so at 0 everyone's score is 0, and with it the sandwich.
        """
        deviations = self.model.mixture_part.start + np.arange(len(self.mixture.tastes))
        classical = matrices["classic"].diagonal()
        near_zero = deviations[theta[deviations] ** 2 < _NEAR_ZERO**2 * classical[deviations]]
        floors = np.zeros(len(theta))
        floors[near_zero] = classical[near_zero]
        return {
            kind: matrix + np.diag(np.maximum(floors - matrix.diagonal(), 0))
            for kind, matrix in matrices.items()
        }


def _matched_posteriors(
    likelihood: RespondentLikelihood, theta: Floats, old: Posteriors
) -> Posteriors:
    """Return the posteriors' moments at theta, from draws that were adapted to the old ones."""
    centres = np.empty_like(old.centres)
    roots = np.empty_like(old.roots)
    for _, people, block in likelihood.contributions(theta[None]):
        z = cast(DrawSet, block.nodes).z
        centres[people], roots[people] = matched_moments(z, block.posterior, old.roots[people])
    return Posteriors(centres, roots)


def _error_of_standard_errors(
    previous: SimulatedMaximum, matrices: dict[str, Floats], draws: int
) -> float:
    """Estimate the relative simulation error of the standard errors, from two numbers of draws."""
    *_, old_sandwich = previous.covariances.values()
    *_, new_sandwich = matrices.values()
    before, after = np.diag(old_sandwich), np.diag(new_sandwich)
    estimated = (before > 0) & (after > 0)
    change = np.max(np.abs(np.log(before[estimated] / after[estimated])) / 2, initial=0)
    share_of_new_draws = (previous.draws / (previous.draws + draws)) ** CONVERGENCE_RATE
    return float(change * share_of_new_draws)
