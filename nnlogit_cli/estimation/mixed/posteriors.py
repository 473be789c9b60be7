"""Where each respondent's random coefficients are likely to lie, given what they showed.

The coefficients are functions of standard normal z. A respondent's posterior in z is approximated
by a normal distribution. At first that is centred on the mode (Laplace's method). Once there are
draws to judge by, it has the posterior's mean and covariance, which is better where that is skewed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.respondents.panel import Group, Panel
from nnlogit_cli.models.mixtures.random_coefficients import RandomCoefficients
from nnlogit_cli.models.model import Model

_MOST_STEPS = 40
_CONVERGED_STEP = 0.1  # in posterior standard deviations: a step this short ends the search
_LONGEST_STEP = 2.0  # in prior standard deviations
_LEAST_PRECISION = 0.5  # taken where the posterior is not concave; the prior's is 1
_DIFFERENCE_STEP = 1e-5


@dataclass(frozen=True)
class Posteriors:
    """A normal distribution in z for each respondent."""

    centres: Floats  # (G, K)
    roots: Floats  # (G, K, K): symmetric square roots of the covariances

    @property
    def variances(self) -> Floats:
        """(G, K): near 1 where the choices say little of a coefficient, and 0 where they fix it."""
        return np.vecdot(self.roots, self.roots)


def laplace_posteriors(panel: Panel, theta: Floats, start: Posteriors | None = None) -> Posteriors:
    """Return each respondent's posterior mode, with the inverse of the curvature there."""
    positions = panel.model.mixture_as(RandomCoefficients).positions
    size = len(positions)
    centres = start.centres.copy() if start else np.zeros((len(panel), size))
    roots = np.empty((len(panel), size, size))
    for group in panel.groups(positions, sets=size + 1):
        people = group.people
        centres[people], roots[people] = _find_modes(panel.model, group, theta, centres[people])
    return Posteriors(centres, roots)


def matched_moments(z: Floats, posterior: Floats, old_roots: Floats) -> tuple[Floats, Floats]:
    """Return the posterior means and the roots of the covariances, from weighted draws (G, K, R).

    The covariance that the draws were taken from counts as K more draws, which steadies the
    estimate where a few draws carry all the weight.
    """
    centres = np.matvec(z, posterior)
    deviations = z - centres[..., None]
    covariances = (deviations * posterior[:, None]) @ deviations.mT
    old_share = np.minimum(z.shape[1] * np.vecdot(posterior, posterior), 1)
    covariances += old_share[:, None, None] * (old_roots @ old_roots)
    return centres, _matrix_power(covariances, 0.5, least_eigenvalue=1e-12)


class _NewtonStep(NamedTuple):
    """Each respondent's log-posterior at some z, and Newton's step from there."""

    value: Floats  # (G,)
    step: Floats  # (G, K)
    root: Floats  # (G, K, K): of the inverse of minus the Hessian
    length: Floats  # (G,): of the step, in posterior standard deviations


def _find_modes(model: Model, group: Group, theta: Floats, z: Floats) -> tuple[Floats, Floats]:
    """Run Newton's method for a whole group at once, each with a step length of their own."""
    current = _newton_step(model, group, theta, z)
    damping = np.ones(len(z))
    for _ in range(_MOST_STEPS):
        if (current.length * damping < _CONVERGED_STEP).all():
            break
        trial_z = z + current.step * damping[:, None]
        trial = _newton_step(model, group, theta, trial_z)
        is_better = trial.value >= current.value - 1e-9
        z[is_better] = trial_z[is_better]
        for kept, tried in zip(current, trial, strict=True):
            kept[is_better] = tried[is_better]
        damping = np.where(is_better, 1, damping / 4)
    has_converged = current.length < _CONVERGED_STEP
    return z + np.where(has_converged[:, None], current.step, 0), current.root


def _newton_step(model: Model, group: Group, theta: Floats, z: Floats) -> _NewtonStep:
    """The Hessian is by differences: z and its K neighbours go through the terms as K + 1 nodes."""
    size = z.shape[1]
    points = z[..., None] + _DIFFERENCE_STEP * np.eye(size, size + 1, 1)
    mixture = model.mixture_as(RandomCoefficients)
    coefficients = mixture.drawn(theta[model.utility_part], theta[model.mixture_part], points)
    value = -np.vecdot(z, z) / 2  # the log of the prior
    gradients = -points
    for term in group.terms:
        at_points = term.at(theta, coefficients.values)
        d_values, _ = at_points.pullback(np.ones(at_points.log_probabilities.shape))
        value += at_points.log_probabilities[:, 0]
        gradients += coefficients.z_gradient(d_values)
    hessian = (gradients[..., 1:] - gradients[..., :1]) / _DIFFERENCE_STEP
    precision = np.nan_to_num(-(hessian + hessian.mT) / 2)
    root = _matrix_power(precision, -0.5, _LEAST_PRECISION)
    scaled_gradient = np.matvec(root, gradients[..., 0])
    step = np.matvec(root, scaled_gradient)
    step /= np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / _LONGEST_STEP, 1)
    return _NewtonStep(value, step, root, np.linalg.norm(scaled_gradient, axis=1))


def _matrix_power(matrices: Floats, power: float, least_eigenvalue: float) -> Floats:
    """Return a power of symmetric matrices, whose eigenvalues are first raised to a floor."""
    eigenvalues, vectors = np.linalg.eigh(matrices)
    return (vectors * np.maximum(eigenvalues, least_eigenvalue)[:, None] ** power) @ vectors.mT
