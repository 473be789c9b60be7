"""Where each respondent's random coefficients are likely to lie, given what they showed.

The coefficients are functions of standard normal z. A respondent's posterior in z is approximated
by a normal distribution. At first that is centred on the mode (Laplace's method). Once there are
draws to judge by, it has the posterior's mean and covariance, which is better where that is skewed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.respondents.panel import Group, Panel
from nnlogit_cli.estimation.respondents.terms import value_derivatives
from nnlogit_cli.models.mixtures.random_coefficients import DrawnCoefficients, RandomCoefficients
from nnlogit_cli.models.model import Model

_MOST_STEPS = 40
_CONVERGED_STEP = 0.3  # in posterior standard deviations: a step this short ends the search
_LONGEST_STEP = 2.0  # in prior standard deviations
_LEAST_PRECISION = 0.5  # taken where the posterior is not concave; the prior's is 1
_DIFFERENCE_STEP = 1e-3  # long enough for single precision


@dataclass(frozen=True)
class Posteriors:
    """A normal distribution in z for each respondent."""

    centres: Floats  # (G, K)
    roots: Floats  # (G, K, K): square roots of the covariances
    log_volumes: Floats  # (G,): the logs of their determinants
    # (G, K, K): how far z falls when the means of the coefficients rise, as `draws` explains. It is
    # 0 for a bounded coefficient, which is not linear in z.
    responses: Floats

    @classmethod
    def of(
        cls, centres: Floats, precisions: Floats, responses: Floats, drawn: DrawnCoefficients
    ) -> "Posteriors":
        roots, log_volumes = _inverse_roots(precisions)
        is_linear = np.outer(drawn.is_unbounded, drawn.is_unbounded)
        return cls(centres, roots, log_volumes, responses * is_linear)

    @classmethod
    def joined(cls, groups: Sequence[tuple[Ints, "Posteriors"]]) -> "Posteriors":
        """Join those of groups of respondents, in the order of the respondents' numbers."""
        order = np.argsort(np.concatenate([people for people, _ in groups]))
        fields = zip(*(vars(group).values() for _, group in groups), strict=True)
        return cls(*map(np.concatenate, fields))[order]

    def __getitem__(self, people: Any) -> "Posteriors":
        return Posteriors(*(field[people] for field in vars(self).values()))

    def astype(self, dtype: Any) -> "Posteriors":
        return Posteriors(*(field.astype(dtype) for field in vars(self).values()))

    def moved(self, mean_changes: Floats, factor_change: Floats) -> "Posteriors":
        """Return them after each respondent's means (G, K) and the Cholesky factor have changed."""
        widening = np.eye(len(factor_change)) + self.responses @ factor_change
        inverse = np.linalg.inv(widening)
        return Posteriors(
            np.matvec(inverse, self.centres - np.matvec(self.responses, mean_changes)),
            inverse @ self.roots,
            self.log_volumes - np.linalg.slogdet(widening)[1],
            inverse @ self.responses,
        )

    def refined(self, drawn: DrawnCoefficients, d_values: Floats, weights: Floats) -> "Posteriors":
        """Return the posteriors' moments, from weighted draws that were taken from these.

        `d_values` (G, K, R) are the derivatives of each draw's log-likelihood. By Stein's identity,
        the log-posterior's gradient has mean 0, and its regression on z has minus the precision as
        its slope. That is exact for a normal posterior, so it needs far fewer draws than a sample
        covariance does. The responses are those that leave the least variance in the scores.

        The present distributions count as K more draws, which steadies the estimates where a few
        draws carry all the weight.
        """
        size = drawn.z.shape[1]
        u_gradient = drawn.u_gradient(d_values)
        stacked = np.concatenate([drawn.z, drawn.z_gradient(u_gradient) - drawn.z, u_gradient], 1)
        stacked = stacked.astype(float)
        means = np.matvec(stacked, weights)
        stacked -= means[..., None]
        moments = (stacked[:, : 2 * size] * weights[:, None]) @ stacked.mT
        z, gradient, in_u = (slice(block * size, (block + 1) * size) for block in range(3))

        share = np.minimum(size * np.vecdot(weights, weights), 1)[:, None, None]
        covariances = self.roots @ self.roots.mT
        precisions = np.linalg.inv(covariances)
        slopes = np.linalg.solve(
            moments[:, z, z] + share * covariances, moments[:, z, gradient] - share * np.eye(size)
        )
        responses = np.linalg.solve(
            moments[:, gradient, gradient] + share * precisions,
            moments[:, gradient, in_u] + share * precisions @ self.responses,
        )
        refined = Posteriors.of(means[:, z], -slopes, responses, drawn)
        steps, _ = _limited_steps(refined.roots, means[:, gradient])
        refined.centres[:] += steps
        return refined


def laplace_posteriors(panel: Panel, theta: Floats) -> Posteriors:
    """Return each respondent's posterior mode, with the inverse of the curvature there."""
    positions = panel.model.mixture_as(RandomCoefficients).positions
    groups = panel.groups(positions, sets=len(positions) + 1)
    return Posteriors.joined([(g.people, _find_modes(panel.model, g, theta)) for g in groups])


class _NewtonStep(NamedTuple):
    """Each respondent's log-posterior at some z, and Newton's step from there."""

    value: Floats  # (G,)
    step: Floats  # (G, K)
    length: Floats  # (G,): of the step, in posterior standard deviations
    precision: Floats  # (G, K, K): minus the Hessian
    responses: Floats  # (G, K, K)


def _find_modes(model: Model, group: Group, theta: Floats) -> Posteriors:
    """Run Newton's method for a whole group at once, each with a step length of their own."""
    mixture = model.mixture_as(RandomCoefficients)
    z = np.zeros((len(group.people), len(mixture.tastes)))

    def drawn_round(centres: Floats) -> DrawnCoefficients:
        """The Hessian is by differences: z and its K neighbours are taken as K + 1 nodes."""
        points = centres[..., None] + _DIFFERENCE_STEP * np.eye(z.shape[1], z.shape[1] + 1, 1)
        return mixture.drawn(theta[model.utility_part], theta[model.mixture_part], points)

    current = _newton_step(group, theta, drawn_round(z))
    damping = np.ones(len(z))
    for _ in range(_MOST_STEPS):
        if (current.length * damping < _CONVERGED_STEP).all():
            break
        trial_z = z + current.step * damping[:, None]
        trial = _newton_step(group, theta, drawn_round(trial_z))
        is_better = trial.value >= current.value - 1e-4
        z[is_better] = trial_z[is_better]
        for kept, tried in zip(current, trial, strict=True):
            kept[is_better] = tried[is_better]
        damping = np.where(is_better, 1, damping / 4)
    z += np.where(current.length[:, None] < _CONVERGED_STEP, current.step, 0)
    return Posteriors.of(z, current.precision, current.responses, drawn_round(z))


def _newton_step(group: Group, theta: Floats, drawn: DrawnCoefficients) -> _NewtonStep:
    terms = [term.at(theta, drawn.values) for term in group.terms]
    z = drawn.z[..., 0]
    value = sum(term.log_probabilities[:, 0] for term in terms) - np.vecdot(z, z) / 2
    u_gradients = drawn.u_gradient(value_derivatives(terms))
    gradients = drawn.z_gradient(u_gradients) - drawn.z

    def slopes(of: Floats) -> Floats:
        return np.nan_to_num(of[..., 1:] - of[..., :1]) / _DIFFERENCE_STEP

    precision = -slopes(gradients)
    roots, _ = _inverse_roots(precision)
    step, length = _limited_steps(roots, gradients[..., 0])
    return _NewtonStep(value, step, length, precision, -roots @ roots @ slopes(u_gradients).mT)


def _limited_steps(roots: Floats, gradients: Floats) -> tuple[Floats, Floats]:
    """Return Newton's steps (G, K), shortened if need be, and their lengths before that."""
    scaled_gradients = np.matvec(roots, gradients)
    steps = np.matvec(roots, scaled_gradients)
    steps /= np.maximum(np.linalg.norm(steps, axis=1, keepdims=True) / _LONGEST_STEP, 1)
    return steps, np.linalg.norm(scaled_gradients, axis=1)


def _inverse_roots(precisions: Floats) -> tuple[Floats, Floats]:
    """Return the symmetric roots of the covariances, and the logs of their determinants."""
    eigenvalues, vectors = np.linalg.eigh(np.nan_to_num(precisions + precisions.mT) / 2)
    deviations = np.maximum(eigenvalues, _LEAST_PRECISION) ** -0.5
    return (vectors * deviations[:, None]) @ vectors.mT, np.log(deviations).sum(axis=1)
