"""The probabilities of a tree of nests, with their derivatives.

Each nest is a logit between its branches, which are alternatives and the nests inside it. Let u be
the branches' utilities W, divided by the nest's lambda under `rum`. The nest's inclusive value is
log sum exp(u), and its own utility W is lambda times that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats, inner
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.kernels.logit import LogitChoices
from nnlogit_cli.models.protocols import Choices


@dataclass(frozen=True)
class Nest:
    """A node of a tree. A tree is a list in which children precede parents, so the root is last."""

    members: tuple[int, ...]  # the alternatives that stand directly in it: its first branches
    children: tuple[int, ...]  # the indices of the nests inside it: its last branches
    position: int | None  # of its lambda in theta; the root has none
    is_scaled: bool  # its branches' utilities are divided by its lambda

    @cached_property
    def rows(self) -> Any:
        """The members as an index: a slice where they are evenly spaced, which spares a copy."""
        members = self.members
        if not members:
            return slice(0)
        step = members[1] - members[0] if len(members) > 1 else 1
        run = range(members[0], members[-1] + 1, step)
        return slice(run.start, run.stop, step) if tuple(run) == members else list(members)

    def gather(self, by_alternative: Floats, by_nest: Sequence[Floats]) -> Floats:
        """Return its branches' values (..., branches, n), from (..., J, n) and each (..., 1, n)."""
        members = by_alternative[..., self.rows, :]
        children = [by_nest[child] for child in self.children]
        return np.concatenate([members, *children], axis=-2) if children else members

    def scatter(self, values: Floats, by_alternative: Floats, by_nest: dict[int, Any]) -> None:
        """Write its branches' values to its members and children. It is the inverse of `gather`."""
        by_alternative[..., self.rows, :] = values[..., : len(self.members), :]
        for branch, child in enumerate(self.children, len(self.members)):
            by_nest[child] = values[..., branch : branch + 1, :]


@dataclass(frozen=True)
class _NestGradient:
    """The gradient of a function of log p in the quantities of one nest."""

    utility: Floats  # (..., 1, n): in its W
    inclusive: Floats  # (..., 1, n): in its inclusive value
    branches: Floats  # (..., branches, n): in its branches' W


_Gradients = tuple[Floats, dict[int, _NestGradient]]  # in V, and at each nest


class NestedChoices(Choices):
    logsum: Floats
    _cached: tuple[Floats, _Gradients] | None = None

    def __init__(self, tree: Sequence[Nest], v: Floats, mask: Floats | None, theta: Floats) -> None:
        self.tree = tree
        self.size = theta.shape[-1]
        theta = theta.astype(v.dtype, copy=False)[..., None, None]
        self.lambdas = [1.0 if n.position is None else theta[..., n.position, :, :] for n in tree]
        v = v if mask is None else v + mask

        # Upwards: the choice within each nest, and from that the nest's utility.
        self.within: list[LogitChoices] = []
        utilities: list[Floats] = []
        for nest, scale in zip(tree, self.lambdas, strict=True):
            w = nest.gather(v, utilities)
            self.within.append(LogitChoices(w / scale if nest.is_scaled else w, None))
            utilities.append(scale * self.within[-1].logsum)
        self.logsum = utilities[-1]

        # Downwards: a branch's probability is its nest's times that within the nest.
        self.log_p = np.empty_like(v)
        nest_log_p: dict[int, Floats] = {}
        for m, nest in self._from_root:
            log_p = self.within[m].log_p
            if m in nest_log_p:
                log_p = log_p + nest_log_p[m]
            nest.scatter(log_p, self.log_p, nest_log_p)

    @property
    def _from_root(self) -> list[tuple[int, Nest]]:
        return list(enumerate(self.tree))[::-1]

    def response(self, dv: Floats) -> Floats:
        """Use the symmetry of dp/dV in a scaled tree, as in the logit.

        An unscaled tree is a scaled one in which each V is multiplied by the lambdas above it.
        """
        if self.tree[0].is_scaled:
            return self.pullback(self.p * dv)[0]
        products = np.ones_like(self.p[..., :1])
        above: dict[int, Floats] = {}
        for m, nest in self._from_root:
            product = above.get(m, 1.0) * self.lambdas[m] * np.ones_like(self.within[m].p[..., :1])
            nest.scatter(product, products, above)
        return self.pullback(self.p * dv * products)[0] / products

    def _gradients(self, d_log_p: Floats) -> _Gradients:
        """Backpropagate, and keep the result, since `pullback` and `hessian` ask for the same."""
        if self._cached is None or self._cached[0] is not d_log_p:
            self._cached = (d_log_p, self._backpropagate(d_log_p))
        return self._cached[1]

    def _backpropagate(self, d_log_p: Floats) -> _Gradients:
        d_within: list[Floats] = []  # in each nest's conditional log probabilities
        totals: list[Floats] = []
        for nest in self.tree:
            d_within.append(nest.gather(d_log_p, totals))
            totals.append(d_within[-1].sum(axis=-2, keepdims=True))
        dv = np.empty_like(self.log_p)
        d_utility = {len(self.tree) - 1: np.zeros((), dv.dtype)}
        by_nest = {}
        for m, nest in self._from_root:
            if nest.position is None:
                d_inclusive = -totals[m]
            else:
                d_inclusive = self.lambdas[m] * d_utility[m] - totals[m]
            d_branches = d_inclusive * self.within[m].p
            d_branches += d_within[m]
            if nest.is_scaled:
                d_branches /= self.lambdas[m]
            nest.scatter(d_branches, dv, d_utility)
            by_nest[m] = _NestGradient(d_utility[m], d_inclusive, d_branches)
        return dv, by_nest

    def pullback(self, d_log_p: Floats) -> tuple[Floats, Floats]:
        dv, by_nest = self._gradients(d_log_p)
        d_lambdas = np.zeros((*dv.shape[:-2], self.size, dv.shape[-1]), dv.dtype)
        for m, nest in enumerate(self.tree[:-1]):
            d_lambda = d_lambdas[..., nest.position, :]
            if nest.is_scaled:
                d_lambda -= np.einsum(
                    "...jn,...jn->...n", by_nest[m].branches, self.within[m].log_p
                )
            else:
                d_lambda += (by_nest[m].utility * self.within[m].logsum)[..., 0, :]
        return dv, d_lambdas

    def hessian(self, design: Design, chosen: Floats) -> Floats:
        """Sum, over the nests, the covariance of the branches' gradients and the terms in lambda.

        A covariance is taken under q, the probabilities within the nest, as the mean outer product
        of the gradients of the branches' W less the outer product of their mean.
        """
        by_nest = self._gradients(chosen)[1]
        betas = slice(design.size)
        hessian = np.zeros((design.size + self.size,) * 2)
        gram_weights = np.empty_like(chosen)  # of the alternatives' outer products, added last
        w_gradients: list[Floats] = []  # of each nest's W, (P, n)
        # A scaled nest's mean is its W's gradient, so its parent takes both outer products at once.
        deferred_weights: dict[int, Floats] = {}
        for m, nest in enumerate(self.tree):
            q = self.within[m].p
            log_q = self.within[m].log_p
            d_nest = by_nest[m]
            scale = np.ravel(self.lambdas[m])[0]
            lambda_row = design.size + (nest.position or 0)
            members = slice(len(nest.members))
            children = list(enumerate(nest.children, len(nest.members)))

            # The covariance.
            weight = d_nest.inclusive / scale**2 if nest.is_scaled else d_nest.inclusive
            branch_weights = weight * q
            gram_weights[nest.rows] = branch_weights[members]
            mean = np.zeros((len(hessian), chosen.shape[-1]), q.dtype)
            if nest.members:
                mean[betas] = design.weighted(q[members], nest.rows)
            for branch, child in children:
                mean += q[branch] * w_gradients[child]
                child_weight = branch_weights[branch] - deferred_weights.get(child, 0)
                hessian += inner(w_gradients[child] * child_weight, w_gradients[child])
            if nest.is_scaled:
                mean[lambda_row] -= np.einsum("jn,jn->n", q, log_q)
                deferred_weights[m] = weight
            else:
                hessian -= inner(mean * weight, mean)
            if nest.position is None:
                continue

            # The row and column of its lambda.
            cross = mean @ d_nest.utility[0]
            if nest.is_scaled:
                cross_weights = d_nest.branches / scale + branch_weights * log_q
                cross /= scale
                cross[betas] -= design.total(cross_weights[members], nest.rows)
                cross -= sum(w_gradients[child] @ cross_weights[k] for k, child in children)
                square_weights = cross_weights + d_nest.branches / scale
                hessian[lambda_row, lambda_row] += np.vdot(square_weights, log_q)
            else:  # turn the mean into the gradient of W
                mean *= scale
                mean[lambda_row] += self.within[m].logsum[0]
            hessian[lambda_row] += cross
            hessian[:, lambda_row] += cross
            w_gradients.append(mean)
        hessian[betas, betas] += design.gram(gram_weights)
        return hessian
