"""Where each respondent's tastes are likely to lie, given their choices.

Tastes are functions of standard normal z. A respondent's posterior in z is approximated by a normal
distribution: at first round its mode (Laplace's method), and once there are draws to judge by, with
its own mean and covariance, which is better where it is skewed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.contributions import Respondents
from nnlogit_cli.estimation.likelihood import Likelihood, Units
from nnlogit_cli.estimation.respondents.panel import Panel
from nnlogit_cli.models.mixtures.random_coefficients import RandomTastes

_STEPS = 40
_NEAR = 0.1  # in posterior deviations: a step this short ends the search
_LONGEST = 2.0  # in prior deviations
_LEAST_PRECISION = 0.5  # where the posterior is not concave; the prior's is 1
_DIFFERENCE = 1e-5


@dataclass(frozen=True)
class Posteriors:
    centres: Floats  # (G, K)
    roots: Floats  # (G, K, K): square roots of the covariances

    @property
    def variances(self) -> Floats:
        """(G, K): near 1 where the choices say little of a taste, and near 0 where they fix it."""
        return np.vecdot(self.roots, self.roots)


def find_posteriors(
    panel: Panel, tastes: RandomTastes, theta: Floats, near: Posteriors | None = None
) -> Posteriors:
    size = len(tastes.tastes)
    centres = near.centres.copy() if near else np.zeros((len(panel), size))
    roots = np.empty((len(panel), size, size))
    for group in panel.groups(size + 1):
        people = group.people
        centres[people], roots[people] = _mode(group, tastes, theta, centres[people])
    return Posteriors(centres, roots)


def matched_posteriors(likelihood: Likelihood, theta: Floats, old: Posteriors) -> Posteriors:
    """From draws that were placed by the old ones, which count as a few draws more."""

    def moments(people: Units, terms: Any) -> tuple[Floats, Floats]:
        share = terms.share
        centre = np.matvec(terms.sets.z, share)
        z = terms.sets.z - centre[..., None]
        doubt = np.minimum(z.shape[1] * np.vecdot(share, share), 1)[:, None, None]
        before = old.roots[people] @ old.roots[people]
        return centre, _power((z * share[:, None]) @ z.mT + doubt * before, 0.5, 1e-12)

    centres, roots = np.empty_like(old.centres), np.empty_like(old.roots)
    for _, people, found in likelihood.terms(theta[None], moments):
        centres[people], roots[people] = found
    return Posteriors(centres, roots)


def _mode(group: Respondents, tastes: RandomTastes, theta: Floats, z: Floats) -> tuple[Floats, ...]:
    """Newton's method for all at once, each with a step length of their own."""
    value, step, root, distance = _at(group, tastes, theta, z)
    length = np.ones(len(z))
    for _ in range(_STEPS):
        if (distance * length < _NEAR).all():
            break
        trial = z + step * length[:, None]
        found = _at(group, tastes, theta, trial)
        better = found[0] >= value - 1e-9
        for old, new in zip((z, value, step, root, distance), (trial, *found), strict=True):
            old[better] = new[better]
        length = np.where(better, 1, length / 4)
    return z + step * (distance < _NEAR)[:, None], root


def _at(group: Respondents, tastes: RandomTastes, theta: Floats, z: Floats) -> tuple[Floats, ...]:
    """The log-posterior, the Newton step, the root of the covariance, and the step's length."""
    size = z.shape[1]
    points = z[..., None] + _DIFFERENCE * np.eye(size, size + 1, 1)
    drawn = tastes.drawn(theta, points)
    conditional = group.conditional(theta, drawn.values)
    slopes = drawn.slopes_in_z(conditional.slopes_in_sets()) - points
    hessian = (slopes[..., 1:] - slopes[..., :1]) / _DIFFERENCE
    root = _power(np.nan_to_num(-(hessian + hessian.mT) / 2), -0.5, _LEAST_PRECISION)
    scaled = np.matvec(root, slopes[..., 0])
    step = np.matvec(root, scaled)
    step /= np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / _LONGEST, 1)
    value = conditional.values[:, 0] - np.vecdot(z, z) / 2
    return value, step, root, np.linalg.norm(scaled, axis=1)


def _power(matrices: Floats, power: float, least: float) -> Floats:
    """Of symmetric matrices, with their eigenvalues raised to the least given."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.maximum(values, least)[:, None] ** power) @ vectors.mT
