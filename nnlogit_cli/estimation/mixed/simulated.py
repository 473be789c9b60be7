"""Maximum simulated likelihood: draws are placed, climbed on, and placed again, ever more."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.inference.covariance import covariances, inverse_among
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.mixed.draws import Draws
from nnlogit_cli.estimation.mixed.integral import Integral
from nnlogit_cli.estimation.mixed.posteriors import Posteriors, find_posteriors, matched_posteriors
from nnlogit_cli.estimation.mixed.quadrature import QuadratureRules
from nnlogit_cli.estimation.mixed.simulation_error import RATE, SimulationError, simulation_error
from nnlogit_cli.estimation.optimisers.bfgs import bfgs
from nnlogit_cli.estimation.respondents.panel import Panel
from nnlogit_cli.models.mixtures.random_coefficients import RandomTastes
from nnlogit_cli.models.model import Model

ROUGH_DRAWS = 32
SETTLED = 1e-4  # twice the gain left in the log-likelihood: a hundredth of a standard error
_MOST_DRAWS = 16_384
_MOST_VALUES = 400_000_000  # cases times alternatives times draws, unless `draws` asks for more
_ROUNDS, _STEPS = 40, 8
_NEAR = 0.5  # draws serve where a round gained less than this
_NEAR_ZERO = 0.5  # classical errors

RunsAway = Callable[[Floats], object]


def tastes_of(model: Model) -> RandomTastes:
    assert isinstance(model.mixture, RandomTastes)
    return model.mixture


@dataclass(frozen=True)
class SimulatedMaximum:
    point: Point
    log_likelihood: float
    draws: int
    covariances: dict[str, Floats]
    error: SimulationError | None  # None where the climb ran away


class Simulation:
    """One model on one sample. It keeps the last posteriors and inverse Hessian, to start from."""

    def __init__(self, model: Model, data: ChoiceData) -> None:
        self.model, self.data, self.tastes = model, data, tastes_of(model)
        self.panel = Panel(model, data)
        self.posteriors: Posteriors | None = None
        self.inverse: Floats | None = None
        self.pilot: Likelihood | None = None  # draws near enough to the maximum to place others by

    def rules(self, draws: int) -> QuadratureRules:
        random = stream(self.tastes.seed, "draws", draws)
        return QuadratureRules.drawn(len(self.panel), len(self.tastes.tastes), draws, random)

    def placed(self, theta: Floats, rules: QuadratureRules) -> Likelihood:
        if self.posteriors and self.pilot:
            self.posteriors = matched_posteriors(self.pilot, theta, self.posteriors)
        else:
            self.posteriors = find_posteriors(self.panel, self.tastes, theta, self.posteriors)
        draws = Draws(self.tastes, theta, self.posteriors, rules)
        likelihood = Likelihood(self.model, self.data, Integral(self.panel, draws))
        self.pilot = self.pilot and likelihood
        return likelihood

    def climb(
        self, theta: Floats, rules: QuadratureRules, gain: float, runs_away: RunsAway
    ) -> tuple[Floats, Likelihood]:
        """In short rounds, since draws serve only near where they were placed."""
        # The more people, the less a gain in the log-likelihood moves each one's posterior.
        table, near = self.model.parameters, max(_NEAR, len(self.panel) / 200)
        for _ in range(_ROUNDS):
            likelihood = self.placed(theta, rules)
            if self.inverse is None:
                outer = likelihood.scored(theta).hessian
                self.inverse = inverse_among(outer + 0.01 * np.diag(np.diag(outer)), table.free)
            with np.errstate(all="ignore"):  # a value that is not finite is no rise
                end = bfgs(
                    likelihood, theta[None], self.inverse[None], gain, table, _STEPS, patience=1
                )
            step, theta, self.inverse = end.theta[0] - theta, end.theta[0], end.inverse[0]
            distance = step @ np.linalg.pinv(self.inverse, hermitian=True) @ step / 2
            if (end.converged[0] and distance < near) or runs_away(theta):
                break
        return theta, likelihood

    def maximise(self, theta: Floats, runs_away: RunsAway, is_rough: bool) -> SimulatedMaximum:
        """On the draws that the settings state, or else on enough of them. A rough fit, as in a
        fold, reports no errors and takes the fewest."""
        stated, few = self.tastes.draws, ROUGH_DRAWS * (1 if len(self.tastes.tastes) < 3 else 8)
        most = min(_MOST_DRAWS, max(_MOST_VALUES // self.data.available.size, 2 * ROUGH_DRAWS))
        first = max(min(few, (stated or most) // 2), 2)
        most = stated or (2 * first if is_rough else most)
        if first > ROUGH_DRAWS:
            theta = self.climb(theta, self.rules(ROUGH_DRAWS), 0.05, runs_away)[0]
        found = self._on(first, theta, None, runs_away)
        while found.error and found.draws < most:
            draws = stated or min(max(found.error.draws_needed(found.draws), 2 * first), most)
            if draws == found.draws or (found.draws > 2 * first and found.error.is_hopeless):
                break
            found = self._on(draws, found.point.theta, found, runs_away)
        return found

    def _on(
        self, draws: int, theta: Floats, last: SimulatedMaximum | None, runs_away: RunsAway
    ) -> SimulatedMaximum:
        table, rules = self.model.parameters, self.rules(draws)
        theta, likelihood = self.climb(theta, rules, SETTLED if last else 0.01, runs_away)
        point, self.pilot = likelihood.point(theta, with_meats=True), likelihood
        value = point.value + table.penalty_at(theta)
        if runs_away(theta) or not np.isfinite(point.hessian).all():
            return SimulatedMaximum(point, value, draws, {}, None)
        self.inverse = inverse_among(point.hessian, table.free)
        found = covariances(point.hessian, point.meats, table.inside(theta))
        found = _floored_near_zero(found, theta, self.model)
        errors = _change_in_errors(last, found, draws) if last else 0.0
        error = simulation_error(likelihood, theta, found, len(rules.nodes), errors)
        return SimulatedMaximum(point, value, draws, found, error)


def _floored_near_zero(found: dict[str, Floats], theta: Floats, model: Model) -> dict[str, Floats]:
    """The likelihood is even in a spread, so at 0 everyone's score is 0, and with it the sandwich.
    Near there, a spread's variance is at least the classical one."""
    spreads = model.mixture_part.start + np.arange(len(tastes_of(model).tastes))
    classic, floors = found["classic"].diagonal(), np.zeros(len(theta))
    near = spreads[theta[spreads] ** 2 < _NEAR_ZERO**2 * classic[spreads]]
    floors[near] = classic[near]
    return {
        kind: matrix + np.diag(np.maximum(floors - matrix.diagonal(), 0))
        for kind, matrix in found.items()
    }


def _change_in_errors(last: SimulatedMaximum, found: dict[str, Floats], draws: int) -> float:
    """The part of it that the later, larger set of draws may be to blame for."""
    before, after = (np.diag([*own.values()][-1]) for own in (last.covariances, found))
    both = (before > 0) & (after > 0)
    change = np.max(np.abs(np.log(before[both] / after[both])) / 2, initial=0)
    return float(change * (last.draws / (last.draws + draws)) ** RATE)
