"""Draws of random tastes that follow each respondent's posterior.

The draws are placed at one theta, and then serve those near it, in one of two ways. Where the
choices say much of a taste, its draws stay where they are, and a change in its mean or spread
changes their weights. Where they say little, the draws move with it and keep their weights. Each
way has the less noise in its own case, and the first needs no pass through the choices.
"""

from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.contributions import Sets
from nnlogit_cli.estimation.mixed.posteriors import Posteriors
from nnlogit_cli.estimation.mixed.quadrature import QuadratureRules
from nnlogit_cli.models.mixtures.random_coefficients import Drawn, RandomTastes

_INFORMED = 0.75  # a posterior variance in z below this, in the mean, says much of a taste


class Draws:
    def __init__(
        self, tastes: RandomTastes, theta: Floats, posteriors: Posteriors, rules: QuadratureRules
    ) -> None:
        self.tastes, self.theta, self.posteriors, self.rules = tastes, theta, posteriors, rules
        self.count = rules.nodes.shape[-1]
        self._changes: dict[bytes, tuple[Floats, Floats, Floats, float]] = {}
        self.log_volumes = np.linalg.slogdet(posteriors.roots)[1]

    @cached_property
    def staying(self) -> Ints:
        """The tastes whose draws stay. Those that are correlated all do, or none."""
        variances, tastes = self.posteriors.variances.mean(axis=0), self.tastes.tastes
        joint = [k for k, taste in enumerate(tastes) if taste.correlated]
        variances[joint] = variances[joint].max(initial=0)
        return np.flatnonzero((variances < _INFORMED) & [not taste.is_bounded for taste in tastes])

    @cached_property
    def reweighting(self) -> Ints:
        rows, _ = self.tastes.entries
        own = len(self.theta) - len(rows) + np.flatnonzero(np.isin(rows, self.staying))
        return np.append(np.array(self.tastes.positions)[self.staying], own)

    def __call__(self, theta: Floats, people: Ints) -> Sets:
        if (key := theta.tobytes()) not in self._changes:
            self._changes[key] = self._change_of_variables(theta)
        return _Sets(self, theta, people, *self._changes[key])

    def _change_of_variables(self, theta: Floats) -> tuple[Floats, Floats, Floats, float]:
        """From z where the draws were placed to z under theta: a matrix, a shift, the factor's
        inverse, and the log of the change in volume."""
        tastes, staying = self.tastes, self.staying
        cells, size = np.ix_(staying, staying), len(tastes.tastes)
        matrix, shift, inverse = np.eye(size), np.zeros(size), np.zeros((size, size))
        inverse[cells] = np.linalg.inv(tastes.factor(theta)[cells])
        matrix[cells] = inverse[cells] @ tastes.factor(self.theta)[cells]
        shift[staying] = inverse[cells] @ (self.theta - theta)[tastes.positions][staying]
        return matrix, shift, inverse, float(np.linalg.slogdet(matrix)[1])


class _Sets:
    def __init__(self, draws: Draws, theta: Floats, people: Ints, *change: Any) -> None:
        matrix, shift, self._inverse, log_volume = change
        rule, self._draws, self._theta = people % len(draws.rules.nodes), draws, theta
        self.z = (matrix @ draws.posteriors.roots[people]) @ draws.rules.nodes[rule]
        self.z += (draws.posteriors.centres[people] @ matrix.T + shift)[..., None]
        self.log_weights = np.einsum("gkr,gkr->gr", self.z, self.z)
        self.log_weights *= -0.5
        self.log_weights += draws.rules.log_weights[rule]
        self.log_weights += (draws.log_volumes[people] + log_volume)[:, None]

    @cached_property
    def _drawn(self) -> Drawn:
        return self._draws.tastes.drawn(self._theta, self.z)

    @property
    def values(self) -> Floats:
        return self._drawn.values

    def scores(self, slopes: Floats | None, share: Floats) -> Floats:
        draws, z, size = self._draws, self.z, len(self._theta)
        scores = np.zeros((len(z), size))
        if slopes is not None and len(draws.staying) < z.shape[1]:
            scores = self._drawn.scores(slopes * share[:, None])
        if len(draws.staying):
            second = (z * share[:, None]) @ z.mT - np.eye(z.shape[1])
            by_weights = draws.tastes.placed_scores(
                size, np.matvec(z, share) @ self._inverse, self._inverse.T @ second
            )
            scores[:, draws.reweighting] = by_weights[:, draws.reweighting]
        return scores

    def hessian(self, share: Floats, weight: Floats) -> Floats:
        """The posterior covariance of a log-weight's slopes, plus the mean of its own Hessian.

        A parameter in row k and column c of the factor moves z by -inverse[:, k] z[c]. A mean is in
        one more column, where z is 1.
        """
        tastes, size = self._draws.tastes, self.z.shape[1]
        rows, columns = np.hstack([[np.arange(size), np.full(size, size)], tastes.entries])
        z = np.concatenate([self.z, np.ones_like(self.z[:, :1])], axis=1)
        inverse = np.vstack([self._inverse, np.zeros(size)])
        slopes = (inverse.T @ z)[:, rows] * z[:, columns]
        slopes -= np.matvec(slopes, share)[..., None]
        mass = (share * weight[:, None])[:, None]
        moments, moves = ((z * mass) @ z.mT).sum(axis=0), inverse[:, rows]
        crossed, along = moves[columns].T, (moves.T @ moments)[:, columns]
        found = ((slopes * mass) @ slopes.mT).sum(axis=0) + weight.sum() * crossed * crossed.T
        found -= crossed * along.T + along * crossed.T
        found -= (moves.T @ moves) * moments[np.ix_(columns, columns)]
        whole = len(self._theta)
        places = np.r_[tastes.positions, whole - tastes.size : whole]
        hessian = np.zeros((whole, whole))
        hessian[np.ix_(places, places)] = found
        return hessian
