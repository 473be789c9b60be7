"""The likelihood on adapted draws, whose Hessian takes a pass for each random coefficient.

Differences of the gradient would take a pass for each parameter, and K correlated coefficients have
K (K + 3) / 2. But those parameters act on a draw only through its K values of A x, in the notation
of `draws`. So differences in these K give all their second derivatives.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.estimation.likelihood import Point
from nnlogit_cli.estimation.mixed.draws import Draws, DrawSet
from nnlogit_cli.estimation.mixed.posteriors import Posteriors
from nnlogit_cli.estimation.respondents.likelihood import (
    RespondentContributions,
    RespondentLikelihood,
)
from nnlogit_cli.estimation.respondents.panel import Group
from nnlogit_cli.estimation.respondents.terms import value_derivatives


@dataclass(frozen=True, kw_only=True)
class DrawnLikelihood(RespondentLikelihood):
    nodes: Draws

    def refined_posteriors(self, theta: Floats) -> Posteriors:
        """Return the respondents' posteriors at theta, as these draws show them."""
        groups = []
        for group, block in self.by_group(theta):
            draws = cast(DrawSet, block.nodes)
            arguments = draws.coefficients, block.value_derivatives(), block.posterior
            groups.append((group.people, draws.proposals.refined(*arguments)))
        return Posteriors.joined(groups)

    def with_efficiency(self, theta: Floats) -> tuple[Floats, Floats, float]:
        """Return the value (1,) and the gradient (1, P), and how well the draws suit this theta.

        That is the geometric mean, over the respondents, of Kish's effective number of draws.
        """
        value, gradient = np.zeros(1), np.zeros((1, len(theta)))
        log_effective = 0.0
        for _, block in self.by_group(theta):
            value += block.values().sum()
            gradient += block.gradient()
            log_effective -= np.log(np.vecdot(block.posterior, block.posterior)).sum()
        return *self.penalised(theta[None], value, gradient), np.exp(
            log_effective / len(self.panel)
        )

    def _gradient_differences(self, at: Point, steps: Floats, among: Bools) -> Floats:
        loadings = self.nodes.loadings
        others = among.copy()
        others[loadings.indices] = False
        hessian = np.zeros_like(at.hessian)
        if others.any():
            hessian[others] = super()._gradient_differences(at, steps, others)
            hessian[np.ix_(~others, others)] = hessian[np.ix_(others, ~others)].T
        cells = np.ix_(loadings.indices, loadings.indices)
        mean_steps = self.forward_share * steps[self.nodes.positions]
        hessian[cells] = self._hessian_in_loadings(at.theta, mean_steps)
        hessian[cells] -= np.diag(self.model.parameters.penalty[loadings.indices])
        return hessian[among]

    def _hessian_in_loadings(self, theta: Floats, steps: Floats) -> Floats:
        """The posterior mean of the draws' Hessians plus the covariance of their scores (Louis,
        1982)."""
        loadings = self.nodes.loadings
        size, width = loadings.shape
        by_pairs = np.zeros((size * (size + 1) // 2, width * (width + 1) // 2))
        scores = np.empty((len(self.panel), size, width))
        for group, block in self.by_group(theta):
            draws = cast(DrawSet, block.nodes)
            gradients, curvatures = _derivatives_at_draws(group, block, theta, steps)
            scores[group.people] = draws.times_x(gradients * block.posterior[:, None])
            x = draws.x * np.sqrt(block.posterior * block.weight[:, None])[:, None]
            x = x.swapaxes(0, 1).reshape(width, -1).astype(self.dtype)
            by_pairs += curvatures.astype(self.dtype, copy=False) @ _products_of_pairs(x).T
        weight = self.panel.weight
        of_moves = _curvature_of_moves(self.nodes.moved_to(theta).responses, scores, weight)
        a, b = loadings.rows[:, None], loadings.columns[:, None]
        c, d = loadings.rows, loadings.columns
        outer_product = (scores[:, c, d].T * weight) @ scores[:, c, d]
        return by_pairs[_pair_index(a, c), _pair_index(b, d)] - outer_product + of_moves[a, b, c, d]


def _derivatives_at_draws(
    group: Group, block: RespondentContributions, theta: Floats, steps: Floats
) -> tuple[Floats, Floats]:
    """Differentiate the log of each draw's weight times its likelihood, in its A x.

    Return the gradients (G, K, R), and for each pair of coefficients the second derivative plus
    the product of the first ones (K (K + 1) / 2, G R).
    """
    draws = cast(DrawSet, block.nodes)
    responses, followed = draws.proposals.responses, draws.followed
    u_gradients = draws.coefficients.u_gradient(block.value_derivatives())
    gradients = followed.mT @ u_gradients + responses.mT @ draws.z
    # Far out in a lognormal's tail a draw has no weight, and the square of its gradient overflows.
    gradients *= block.posterior[:, None] > 0
    of_weights = responses.mT @ responses
    curvatures = []
    for k, step in enumerate(steps.tolist()):
        moved = draws.coefficients.plus(step * followed[..., k])
        d_values = value_derivatives(term.at(theta, moved.values) for term in group.terms)
        change = moved.u_gradient(d_values) - u_gradients
        row = (followed.mT[:, : k + 1] / step) @ change
        row += gradients[:, : k + 1] * gradients[:, k, None]
        row -= of_weights[:, : k + 1, k, None]
        curvatures.append(row.swapaxes(0, 1).reshape(k + 1, -1))
    return gradients, np.concatenate(curvatures)


def _curvature_of_moves(responses: Floats, scores: Floats, weight: Floats) -> Floats:
    """Return what the draws' volume and curved path add to the second derivatives (K, M, K, M).

    `scores` (G, K, M) are the respondents' derivatives in A, less those of the volume.
    """
    of_volume = np.zeros_like(scores)
    of_volume[..., : scores.shape[1]] = responses.mT
    products = np.tensordot(scores - of_volume / 2, of_volume * weight[:, None, None], (0, 0))
    half = products.swapaxes(1, 3)
    return -(half + half.transpose(2, 3, 0, 1))


def _products_of_pairs(rows: Floats) -> Floats:
    """Multiply each row by itself and by those before it, in the order of `np.tril_indices`."""
    return np.concatenate([rows[: k + 1] * row for k, row in enumerate(rows)])


def _pair_index(first: Floats, second: Floats) -> Floats:
    """Return the place of each unordered pair in `np.tril_indices`."""
    larger = np.maximum(first, second)
    return larger * (larger + 1) // 2 + np.minimum(first, second)
