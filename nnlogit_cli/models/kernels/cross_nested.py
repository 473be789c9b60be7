"""The cross-nested logit: G = sum over nests of (sum over j of (alpha exp V)^(1 / lambda))^lambda.

It is computed as a nested logit of *links*, where a link is one alternative in one of its nests. A
link's utility is V + log alpha, and an alternative's probability is the sum of its links'.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, inner
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.kernels.allocation import Allocation
from nnlogit_cli.models.kernels.nested import Nested
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Choices, Kernel, Restrictions
from nnlogit_cli.spec.checks.nests import alpha_names
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing

_START_LAMBDA = 0.6  # at 1 the alphas have no effect, and the likelihood is flat in them
_START_SHIFT = 0.7  # a further start moves this share of the alphas into one nest
_MOST_FURTHER_STARTS = 4  # each is a whole fit


@dataclass(frozen=True)
class CrossNested(Kernel):
    """Its parameters are the lambdas, and then those of its `allocation`."""

    nested: Nested  # the nested logit of the links
    owners: tuple[int, ...]  # each link's alternative
    alphas: tuple[str | None, ...]  # the name of each link's; None for an alternative's only link
    groups: tuple[tuple[str, ...], ...]  # each is one alternative's alphas, which sum to 1
    fixed_alphas: dict[str, float]
    kind: ClassVar[str] = "cross nested"
    family: ClassVar[str] = "nested"
    complexity: ClassVar[float] = 2
    has_hessian: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "CrossNested":
        settings = request.settings
        nested = Nested.build(request, data)
        links: list[tuple[int, str | None]] = [
            (j, nest) for nest, members in nested.nests.items() for j in members
        ]
        links += [(j, None) for j in nested.tree[-1].members]  # those at the root
        links_by_nest = {
            name: tuple(k for k, (_, nest) in enumerate(links) if nest == name)
            for name in nested.nests
        }
        names = alpha_names(settings, data.alternatives)
        alphas = tuple(names.get(data.alternatives[j], {}).get(nest or "") for j, nest in links)
        return cls(
            nested=replace(nested, alternatives=len(links), nests=links_by_nest),
            owners=tuple(j for j, _ in links),
            alphas=alphas,
            groups=tuple(tuple(by_nest.values()) for by_nest in names.values()),
            fixed_alphas={name: value for name, value in settings.fixed.items() if name in alphas},
        )

    @cached_property
    def allocation(self) -> Allocation:
        return Allocation.of(self.groups, self.fixed_alphas)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*self.nested.parameters, *self.allocation.parameters)

    @cached_property
    def has_alpha(self) -> Floats:
        """A matrix (links, alphas) that is 1 at each link's alpha."""
        names = self.allocation.names
        return np.array([[alpha == name for name in names] for alpha in self.alphas], float)

    @cached_property
    def links_by_rank(self) -> list[tuple[Ints, Ints]]:
        """Every alternative and its first link, then those that have a second and that link, etc.

        No alternative is twice in one entry, so an entry can be summed in one array operation.
        """
        ranks = np.array([self.owners[:k].count(j) for k, j in enumerate(self.owners)])
        order = np.argsort(self.owners, kind="stable")
        by_rank = [order[ranks[order] == rank] for rank in range(ranks.max() + 1)]
        return [(np.take(self.owners, links), links) for links in by_rank]

    def describe(self, theta: Floats) -> dict[str, float]:
        lambdas, allocation_theta = np.split(theta, [self.nested.size])
        alphas = self.allocation.alphas(allocation_theta).tolist()
        return self.nested.describe(lambdas) | dict(zip(self.allocation.names, alphas, strict=True))

    def starts(self) -> Iterator[Floats]:
        """Yield a start with equal alphas, and then starts that favour each nest in turn."""
        lambdas = np.full(self.nested.size, _START_LAMBDA)
        equal = self.allocation.start
        yield np.append(lambdas, equal)
        upper = np.array([parameter.upper for parameter in self.allocation.parameters])
        is_free = np.isfinite(upper)  # only a fixed alpha has no bounds
        for links in list(self.nested.nests.values())[:_MOST_FURTHER_STARTS]:
            # The gradient of the sum of this nest's log alphas.
            gradient = self.has_alpha[list(links)].sum(axis=0) @ self.allocation.jacobian(equal)
            can_move = is_free & (gradient != 0)
            if can_move.any():
                bound = np.where(can_move, np.where(gradient > 0, upper, 0), equal)
                yield np.append(lambdas, equal + _START_SHIFT * (bound - equal))

    def forward(self, v: Floats, mask: Floats | None, theta: Floats) -> "CrossNestedChoices":
        return CrossNestedChoices(self, v, mask, theta)

    def least_lambda(self, theta: Floats, alternative: int) -> float:
        links = (link for link, owner in enumerate(self.owners) if owner == alternative)
        return min(self.nested.least_lambda(theta[: self.nested.size], link) for link in links)

    def with_copies(self, copied: list[int]) -> "CrossNested":
        """Put each copy in every nest of its original, with the same alphas."""
        new_links = [
            (copy, link)
            for copy, original in enumerate(copied, max(self.owners) + 1)
            for link, owner in enumerate(self.owners)
            if owner == original
        ]
        return replace(
            self,
            nested=self.nested.with_copies([link for _, link in new_links]),
            owners=(*self.owners, *(copy for copy, _ in new_links)),
            alphas=(*self.alphas, *(self.alphas[link] for _, link in new_links)),
        )

    def faults(self, data: ChoiceData, fixed: Mapping[str, float]) -> Iterator[str]:
        is_zero = self.allocation.alphas(self.allocation.start) == 0
        link_has_weight = (self.has_alpha @ is_zero) == 0
        available = data.available[list(self.owners)] & link_has_weight[:, None]
        other_fixed = {name: fixed[name] for name in fixed if name not in self.fixed_alphas}
        yield from self.nested.faults_among(available, other_fixed)
        without_effect = [self.alphas[link] for link in self.nested.outside_nests(fixed)]
        for group in self.groups:
            free = [name for name in group if name in without_effect and name not in fixed]
            if len(free) > 1:
                yield (
                    f"{listing(free)} are not identified: with a lambda of 1, or one member, their "
                    "nests have no effect. Free a lambda, or fix the alphas."
                )

    def inconsistency(self, theta: Floats, shared_effects: list[Bools]) -> str | None:
        # Shared effects matter only to the unscaled form, which a cross-nested logit never has.
        return self.nested.inconsistency(theta[: self.nested.size], shared_effects=[])

    def restrictions(self) -> Restrictions:
        """Allow a likelihood-ratio test only against a model with the same nests.

        At the logit the alphas are not identified, and at a nested logit they are at a bound.
        """
        at_bounds = sorted(item for item in self.fixed_alphas.items() if item[1] in (0, 1))
        structure = ("crossed", self.owners, *self.nested.nests.values(), *at_bounds)
        # No value makes an alpha's effect vanish, and no parameter can remove the structure.
        alphas: Restrictions = {row.name: (row.name, np.nan) for row in self.allocation.parameters}
        return {structure: (1.0, 0), **alphas, **self.nested.restrictions()}

    def notes(self) -> list[str]:
        return [*self.nested.notes(), "An alternative's alphas sum to 1, and multiply exp(V)."]


class CrossNestedChoices(Choices):
    logsum: Floats

    def __init__(self, kernel: CrossNested, v: Floats, mask: Floats | None, theta: Floats) -> None:
        self.kernel = kernel
        self.owners = list(kernel.owners)
        lambdas = theta[..., : kernel.nested.size]
        self.allocation_theta = theta[..., kernel.nested.size :]
        log_alphas = kernel.allocation.log_alphas(self.allocation_theta)
        link_v = (v if mask is None else v + mask)[..., self.owners, :]
        link_v += (log_alphas @ kernel.has_alpha.T)[..., None]
        self.links = kernel.nested.forward(link_v, None, lambdas)
        self.logsum = self.links.logsum
        # `posterior` is each link's probability, given that its alternative is chosen.
        highest = self._by_alternative(self.links.log_p, np.maximum)
        self.posterior = np.exp(self.links.log_p - highest[..., self.owners, :])
        total = self._by_alternative(self.posterior)
        self.posterior /= total[..., self.owners, :]
        self.log_p = highest + np.log(total)

    def _by_alternative(self, values: Floats, reduce: np.ufunc = np.add) -> Floats:
        """Reduce values (..., links, n) over each alternative's links, giving (..., J, n)."""
        (_, first_links), *later = self.kernel.links_by_rank
        reduced = values[..., first_links, :]
        for owners, links in later:
            reduced[..., owners, :] = reduce(reduced[..., owners, :], values[..., links, :])
        return reduced

    @cached_property
    def _alpha_jacobian(self) -> Floats:
        """The Jacobian of the links' log alphas: (..., links, parameters of the allocation)."""
        jacobian = self.kernel.has_alpha @ self.kernel.allocation.jacobian(self.allocation_theta)
        return jacobian.astype(self.log_p.dtype)

    def _link_pullback(self, d_log_p: Floats) -> tuple[Floats, Floats]:
        """Map a gradient in the links' log p to those in their utilities and in the parameters."""
        d_links, d_lambdas = self.links.pullback(d_log_p)
        return d_links, np.concatenate([d_lambdas, self._alpha_jacobian.mT @ d_links], axis=-2)

    def pullback(self, d_log_p: Floats) -> tuple[Floats, Floats]:
        d_links, d_theta = self._link_pullback(d_log_p[..., self.owners, :] * self.posterior)
        return self._by_alternative(d_links), d_theta

    def response(self, dv: Floats) -> Floats:
        return self.pullback(self.p * dv)[0]  # dp/dV is symmetric, as in the logit

    def hessian(self, design: Design, chosen: Floats) -> Floats:
        """Return the mean of the chosen links' Hessians plus the covariance of their scores."""
        kernel = self.kernel
        chosen_links = chosen[self.owners] * self.posterior
        # The log alphas are part of the links' utilities, so they add columns to the design.
        shape = (*self._alpha_jacobian.shape, chosen.shape[1])
        alpha_columns = np.broadcast_to(self._alpha_jacobian[..., None], shape)
        link_design = design.repeated(self.owners).extended(alpha_columns)
        hessian = self.links.hessian(link_design, chosen_links)
        alphas = slice(design.size, link_design.size)
        d_log_alphas = self.links.pullback(chosen_links)[0].sum(axis=1) @ kernel.has_alpha
        hessian[alphas, alphas] += kernel.allocation.hessian(self.allocation_theta, d_log_alphas)
        # This Hessian has the alphas before the lambdas, and theta has them after.
        order = np.r_[: alphas.start, alphas.stop : len(hessian), alphas]
        return hessian[np.ix_(order, order)] + self._score_covariance(design, chosen)

    def _score_covariance(self, design: Design, chosen: Floats) -> Floats | float:
        """Return the posterior covariance of the scores of each chosen alternative's links.

        Scores are taken as differences from the first link's. A case may have weight on several
        alternatives, and each pass of the loop takes one of them.
        """
        (_, first_links), *later = self.kernel.links_by_rank
        alternatives = np.arange(len(chosen))
        owners_of_second_links, _ = later[0]
        has_several_links = np.isin(alternatives, owners_of_second_links)
        remaining = chosen * has_several_links[:, None]
        covariance: Floats | float = 0.0
        while remaining.any():
            is_taken = (alternatives[:, None] == remaining.argmax(axis=0)) & (remaining > 0)
            weight = (remaining * is_taken).sum(axis=0)
            mean = np.zeros((1, 1))
            for owners, links in later:
                contrast = np.zeros_like(self.posterior)
                contrast[links] = is_taken[owners]
                contrast[first_links[owners]] = -1.0 * is_taken[owners]
                d_links, d_theta = self._link_pullback(contrast)
                scores = np.vstack([design.weighted(self._by_alternative(d_links)), d_theta])
                weighted_scores = scores * (self.posterior[links] * is_taken[owners]).sum(axis=0)
                covariance = covariance + inner(weighted_scores * weight, scores)
                mean = mean + weighted_scores
            covariance = covariance - inner(mean * weight, mean)
            remaining = remaining * ~is_taken
        return covariance
