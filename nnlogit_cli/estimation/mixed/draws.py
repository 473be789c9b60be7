"""Draws of the random coefficients, by adaptive importance sampling.

Each respondent's draws are centred on their posterior at one theta, and then serve the thetas near
it, in one of two ways. Where the choices say much about a coefficient, its draws keep their values,
and a change in its mean or spread reweights them. Where the choices say little, the draws move with
the mean and spread, and keep their weights. Each way is the less noisy in its own case, and
reweighting needs no pass through the choices.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.mixed.posteriors import Posteriors
from nnlogit_cli.estimation.mixed.quadrature import QuadratureRules
from nnlogit_cli.estimation.respondents.nodes import Nodes, NodeSet, Scores, no_scores
from nnlogit_cli.models.mixtures.random_coefficients import DrawnCoefficients, RandomCoefficients
from nnlogit_cli.models.model import Model

# The choices say much about a coefficient if its posterior variance in z is below this, on average.
_INFORMATIVE_VARIANCE = 0.75


@dataclass(frozen=True)
class _ChangeOfVariables:
    """Maps z at the theta where the draws were adapted to the z that gives the same reweighted
    coefficients at another theta."""

    matrix: Floats
    shift: Floats
    inverse_factor: Floats  # of the reweighted coefficients, with zeros for the others
    log_determinant: float


class Draws(Nodes):
    """The nodes of quadrature rules, moved to the respondents' posteriors at `theta`."""

    has_hessian = True

    def __init__(
        self, model: Model, theta: Floats, posteriors: Posteriors, rules: QuadratureRules
    ) -> None:
        self.model = model
        self.mixture = model.mixture_as(RandomCoefficients)
        self.positions = self.mixture.positions
        self.count = rules.nodes.shape[-1]
        self.theta = theta
        self.posteriors = posteriors
        self.rules = rules
        self.log_volumes = np.linalg.slogdet(posteriors.roots)[1]
        self._changes: dict[bytes, _ChangeOfVariables] = {}

        self.reweighted = self._informed_coefficients()
        # The distribution's parameters are the means, and then the entries of the Cholesky factor.
        self.indices = np.append(self.positions, np.arange(model.size)[model.mixture_part])
        factor_rows, _ = self.mixture.entries
        coefficient_of_each = np.append(np.arange(len(self.positions)), factor_rows)
        self.is_reweighting = np.isin(coefficient_of_each, self.reweighted)
        self.reweighting = self.indices[self.is_reweighting]

    def _informed_coefficients(self) -> Ints:
        """Return those that the choices say much about. Correlated ones all count, or none."""
        coefficients = self.mixture.tastes
        variances = self.posteriors.variances.mean(axis=0)
        correlated = [k for k, coefficient in enumerate(coefficients) if coefficient.correlated]
        variances[correlated] = variances[correlated].max(initial=0)
        is_unbounded = [not coefficient.is_bounded for coefficient in coefficients]
        return np.flatnonzero((variances < _INFORMATIVE_VARIANCE) & is_unbounded)

    def at(self, theta: Floats, people: Ints) -> "DrawSet":
        key = theta.tobytes()
        if key not in self._changes:
            self._changes[key] = self._change_of_variables(theta)
        return DrawSet(self, theta, people, self._changes[key])

    def _change_of_variables(self, theta: Floats) -> _ChangeOfVariables:
        size, part = len(self.positions), self.model.mixture_part
        cells = np.ix_(self.reweighted, self.reweighted)
        inverse = np.zeros((size, size))
        inverse[cells] = np.linalg.inv(self.mixture.factor(theta[part])[cells])
        matrix = np.eye(size)
        matrix[cells] = inverse[cells] @ self.mixture.factor(self.theta[part])[cells]
        shift = inverse @ (self.theta - theta)[self.positions]
        return _ChangeOfVariables(matrix, shift, inverse, float(np.linalg.slogdet(matrix)[1]))


class DrawSet(NodeSet):
    """Some respondents' draws at one theta. `z` (G, K, R) are their standard normal variates."""

    def __init__(
        self, draws: Draws, theta: Floats, people: Ints, change: _ChangeOfVariables
    ) -> None:
        self._draws = draws
        self._theta = theta
        self._inverse_factor = change.inverse_factor
        rule = people % len(draws.rules.nodes)
        self.z = (change.matrix @ draws.posteriors.roots[people]) @ draws.rules.nodes[rule]
        self.z += (draws.posteriors.centres[people] @ change.matrix.T + change.shift)[..., None]
        # A weight is the normal density, times the rule's weight, times the change in volume.
        self.log_weights = np.einsum("gkr,gkr->gr", self.z, self.z)
        self.log_weights *= -0.5
        self.log_weights += draws.rules.log_weights[rule]
        self.log_weights += (draws.log_volumes[people] + change.log_determinant)[:, None]

    @cached_property
    def _coefficients(self) -> DrawnCoefficients:
        model = self._draws.model
        beta, spread = self._theta[model.utility_part], self._theta[model.mixture_part]
        return self._draws.mixture.drawn(beta, spread, self.z)

    @property
    def values(self) -> Floats:
        return self._coefficients.values

    def value_scores(self, d_values: Floats) -> Scores:
        draws = self._draws
        moves_values = ~draws.is_reweighting
        if not moves_values.any():
            return no_scores()
        scores = self._coefficients.scores(d_values)
        return Scores(draws.indices[moves_values], scores[:, moves_values])

    def weight_scores(self, weights: Floats) -> Scores:
        """These are the scores of the multivariate normal density, in its means and its factor."""
        draws, z = self._draws, self.z
        if not len(draws.reweighting):
            return no_scores()
        second_moments = (z * weights[:, None]) @ z.mT
        second_moments -= weights.sum(axis=1)[:, None, None] * np.eye(z.shape[1])
        d_means = np.matvec(z, weights) @ self._inverse_factor
        d_factor = self._inverse_factor.T @ second_moments
        scores = np.hstack([d_means, d_factor[:, *draws.mixture.entries]])
        return Scores(draws.reweighting, scores[:, draws.is_reweighting])

    def add_second_order(self, weights: Floats, node_scores: Floats, hessian: Floats) -> None:
        """A parameter in row k and column c of the factor moves z by -inverse[:, k] z[c].

        A mean is treated as an entry in one more column, where z is 1.
        """
        draws, size = self._draws, self.z.shape[1]
        factor_rows, factor_columns = draws.mixture.entries
        rows = np.append(np.arange(size), factor_rows)
        columns = np.append(np.full(size, size), factor_columns)
        z = np.concatenate([self.z, np.ones_like(self.z[:, :1])], axis=1)
        inverse = np.vstack([self._inverse_factor, np.zeros(size)])
        standardised = inverse.T @ z
        for index, row, column in zip(draws.indices, rows, columns, strict=True):
            node_scores[index] += standardised[:, row] * z[:, column]

        moments = ((z * weights[:, None]) @ z.mT).sum(axis=0)
        directions = inverse[:, rows]
        crossed = directions[columns].T
        crossed_moments = (directions.T @ moments)[:, columns]
        block = weights.sum() * crossed * crossed.T
        block -= crossed * crossed_moments.T + crossed_moments * crossed.T
        block -= (directions.T @ directions) * moments[np.ix_(columns, columns)]
        hessian[np.ix_(draws.indices, draws.indices)] += block
