"""The probabilities of a tree of nests, with their derivatives.

Each nest is a logit between its branches, which are alternatives and the nests inside it. With u
the branches' utilities W, over lambda if `rum`, its own utility is W = lambda log sum exp(u).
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
    """One of a list in which each comes after those inside it, and the root is last."""

    members: tuple[int, ...]  # the alternatives that stand directly in it: its first branches
    children: tuple[int, ...]  # the nests inside it, by place in the list: its last branches
    position: int | None  # of its lambda; the root has none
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

    def branches(self, of_alternatives: Floats, of_nests: Sequence[Floats]) -> Floats:
        """(..., branches, n), from (..., J, n) and each nest's (..., 1, n)."""
        own = of_alternatives[..., self.rows, :]
        inside = [of_nests[child] for child in self.children]
        return np.concatenate([own, *inside], axis=-2) if inside else own

    def hand_down(self, values: Floats, to_alternatives: Floats, to_nests: dict[int, Any]) -> None:
        """The inverse of `branches`."""
        to_alternatives[..., self.rows, :] = values[..., : len(self.members), :]
        for branch, child in enumerate(self.children, len(self.members)):
            to_nests[child] = values[..., branch : branch + 1, :]


@dataclass(frozen=True)
class _Slopes:
    """At one nest."""

    own: Floats  # (..., 1, n): in its utility
    inclusive: Floats  # (..., 1, n): in its log sum exp(u)
    branches: Floats  # in its branches' utilities


class NestedChoices(Choices):
    logsum: Floats
    _last: tuple[Floats, tuple[Floats, dict[int, _Slopes]]] | None = None

    def __init__(self, tree: Sequence[Nest], v: Floats, mask: Floats | None, theta: Floats) -> None:
        self.tree, self.lambdas = tree, theta.shape[-1]
        theta = theta.astype(v.dtype, copy=False)[..., None, None]
        self.scales = [1.0 if n.position is None else theta[..., n.position, :, :] for n in tree]
        self.within: list[LogitChoices] = []
        v, utilities = v if mask is None else v + mask, list[Floats]()
        for nest, scale in zip(tree, self.scales, strict=True):
            w = nest.branches(v, utilities)
            self.within.append(LogitChoices(w / scale if nest.is_scaled else w, None))
            utilities.append(scale * self.within[-1].logsum)
        self.logsum, self.log_p, reached = utilities[-1], np.empty_like(v), dict[int, Floats]()
        for m, nest in self._downwards:
            log_p = self.within[m].log_p
            nest.hand_down(log_p + reached[m] if m in reached else log_p, self.log_p, reached)

    @property
    def _downwards(self) -> list[tuple[int, Nest]]:
        return list(enumerate(self.tree))[::-1]

    def response(self, dv: Floats) -> Floats:
        """As the logit's. An unscaled tree is a scaled one whose V are times the lambdas above."""
        if self.tree[0].is_scaled:
            return self.pullback(self.p * dv)[0]
        units, above = np.ones_like(self.p[..., :1]), dict[int, Floats]()
        for m, nest in self._downwards:
            own = above.get(m, 1.0) * self.scales[m] * np.ones_like(self.within[m].p[..., :1])
            nest.hand_down(own, units, above)
        return self.pullback(self.p * dv * units)[0] / units

    def _slopes(self, slope: Floats) -> tuple[Floats, dict[int, _Slopes]]:
        """In V, and at each nest. The gradient and the Hessian ask for the same."""
        if self._last is None or self._last[0] is not slope:
            self._last = slope, self._pulled_back(slope)
        return self._last[1]

    def _pulled_back(self, slope: Floats) -> tuple[Floats, dict[int, _Slopes]]:
        direct, totals = list[Floats](), list[Floats]()
        for nest in self.tree:
            direct.append(nest.branches(slope, totals))
            totals.append(direct[-1].sum(axis=-2, keepdims=True))
        dv, found = np.empty_like(self.log_p), {}
        own = {len(self.tree) - 1: np.zeros((), dv.dtype)}
        for m, nest in self._downwards:
            inclusive = -totals[m] if nest.position is None else self.scales[m] * own[m] - totals[m]
            branches = inclusive * self.within[m].p
            branches += direct[m]
            if nest.is_scaled:
                branches /= self.scales[m]
            nest.hand_down(branches, dv, own)
            found[m] = _Slopes(own[m], inclusive, branches)
        return dv, found

    def pullback(self, slope: Floats) -> tuple[Floats, Floats]:
        dv, slopes = self._slopes(slope)
        dl = np.zeros((*dv.shape[:-2], self.lambdas, dv.shape[-1]), dv.dtype)
        for m, nest in enumerate(self.tree[:-1]):
            within, own = self.within[m], dl[..., nest.position, :]
            if nest.is_scaled:
                own -= np.einsum("...jn,...jn->...n", slopes[m].branches, within.log_p)
            else:
                own += (slopes[m].own * within.logsum)[..., 0, :]
        return dv, dl

    def hessian(self, design: Design, chosen: Floats) -> Floats:
        """Each nest adds the covariance of its branches' gradients, and terms in its lambda."""
        first, slopes = design.size, self._slopes(chosen)[1]
        hessian = np.zeros((first + self.lambdas,) * 2)
        diagonal, gradients = np.empty_like(chosen), list[Floats]()  # of each nest's W, (P, n)
        # A scaled nest's mean is its gradient, so its parent takes both products at once.
        deferred: dict[int, Floats] = {}
        for m, nest in enumerate(self.tree):
            q, log_q, at = self.within[m].p, self.within[m].log_p, first + (nest.position or 0)
            scale, count, slope = np.ravel(self.scales[m])[0], len(nest.members), slopes[m]
            weight = slope.inclusive / scale**2 if nest.is_scaled else slope.inclusive
            spread, inside = weight * q, list(enumerate(nest.children, count))
            diagonal[nest.rows] = spread[:count]
            mean = np.zeros((len(hessian), chosen.shape[-1]), q.dtype)
            if count:
                mean[:first] = design.weighted(q[:count], nest.rows)
            for branch, child in inside:
                mean += q[branch] * gradients[child]
                own = spread[branch] - deferred.get(child, 0)
                hessian += inner(gradients[child] * own, gradients[child])
            if nest.is_scaled:
                mean[at] -= np.einsum("jn,jn->n", q, log_q)
                deferred[m] = weight
            else:
                hessian -= inner(mean * weight, mean)
            if nest.position is None:
                continue
            cross = mean @ slope.own[0]
            if nest.is_scaled:
                pull = slope.branches / scale + spread * log_q
                cross /= scale
                cross[:first] -= design.total(pull[:count], nest.rows)
                cross -= sum(gradients[child] @ pull[branch] for branch, child in inside)
                hessian[at, at] += np.vdot(pull + slope.branches / scale, log_q)
            else:
                mean *= scale
                mean[at] += self.within[m].logsum[0]
            hessian[at] += cross
            hessian[:, at] += cross
            gradients.append(mean)
        hessian[:first, :first] += design.gram(diagonal)
        return hessian
