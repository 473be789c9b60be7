"""The cross-nested logit: G = sum over nests of (sum over j of (alpha exp V)^(1 / lambda))^lambda.

It is a nested logit of *links*, one for each place that an alternative has in a nest. A link's
utility is V + log alpha, and an alternative's probability is the sum of its links'.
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
_LEAN, _MOST_LEANS = 0.7, 4  # a further start moves this share of the alphas into one nest


@dataclass(frozen=True)
class CrossNested(Kernel):
    nested: Nested  # of the links
    owners: tuple[int, ...]  # each link's alternative
    alphas: tuple[str | None, ...]  # each link's; None where its alternative has no other
    groups: tuple[tuple[str, ...], ...]  # the alphas that sum to 1
    fixed_alphas: dict[str, float]
    kind: ClassVar[str] = "cross nested"
    family: ClassVar[str] = "nested"
    complexity: ClassVar[float] = 2
    has_hessian: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "CrossNested":
        settings, tree = request.settings, Nested.build(request, data)
        named = alpha_names(settings, data.alternatives)
        links: list[tuple[int, str | None]] = [(j, n) for n, own in tree.nests.items() for j in own]
        links += [(j, None) for j in tree.tree[-1].members]
        nests = {n: tuple(k for k, link in enumerate(links) if link[1] == n) for n in tree.nests}
        alphas = tuple(named.get(data.alternatives[j], {}).get(nest or "") for j, nest in links)
        return cls(
            replace(tree, alternatives=len(links), nests=nests),
            tuple(j for j, _ in links),
            alphas,
            tuple(tuple(own.values()) for own in named.values()),
            {name: value for name, value in settings.fixed.items() if name in alphas},
        )

    @cached_property
    def allocation(self) -> Allocation:
        return Allocation.of(self.groups, self.fixed_alphas)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*self.nested.parameters, *self.allocation.parameters)

    @cached_property
    def shares(self) -> Floats:
        """(links, alphas): 1 at each link's alpha."""
        return np.array([[own == n for n in self.allocation.names] for own in self.alphas], float)

    @cached_property
    def turns(self) -> list[tuple[Ints, Ints]]:
        """Every alternative and its first link, those with a second and that link, and so on."""
        turn = np.array([self.owners[:k].count(j) for k, j in enumerate(self.owners)])
        order = np.argsort(self.owners, kind="stable")
        links = [order[turn[order] == k] for k in range(turn.max() + 1)]
        return [(np.take(self.owners, own), own) for own in links]

    def describe(self, theta: Floats) -> dict[str, float]:
        lambdas, own = np.split(theta, [self.nested.size])
        alphas = zip(self.allocation.names, self.allocation.alphas(own).tolist(), strict=True)
        return self.nested.describe(lambdas) | dict(alphas)

    def starts(self) -> Iterator[Floats]:
        """Equal alphas, and then alphas that lean to each nest in turn."""
        lambdas, rows = np.full(self.nested.size, _START_LAMBDA), self.allocation.parameters
        equal = np.array([row.start for row in rows])
        yield np.append(lambdas, equal)
        upper = np.array([row.upper for row in rows])
        for links in list(self.nested.nests.values())[:_MOST_LEANS]:
            way = self.shares[list(links)].sum(axis=0) @ self.allocation.jacobian(equal)
            if (moved := np.isfinite(upper) & (way != 0)).any():
                goal = np.where(moved, np.where(way > 0, upper, 0), equal)
                yield np.append(lambdas, equal + _LEAN * (goal - equal))

    def forward(self, v: Floats, mask: Floats | None, theta: Floats) -> "CrossNestedChoices":
        return CrossNestedChoices(self, v, mask, theta)

    def with_copies(self, copied: list[int]) -> "CrossNested":
        """A copy is in each nest of its original, with the same alphas."""
        new = enumerate(copied, max(self.owners) + 1)
        links = [(copy, k) for copy, j in new for k, owner in enumerate(self.owners) if owner == j]
        return replace(
            self,
            nested=self.nested.with_copies([k for _, k in links]),
            owners=(*self.owners, *(copy for copy, _ in links)),
            alphas=(*self.alphas, *(self.alphas[k] for _, k in links)),
        )

    def faults(self, data: ChoiceData, fixed: Mapping[str, float]) -> Iterator[str]:
        rows = self.allocation.parameters
        is_empty = self.shares @ (self.allocation.alphas(np.array([r.start for r in rows])) == 0)
        available = data.available[list(self.owners)] & (is_empty == 0)[:, None]
        others = {name: value for name, value in fixed.items() if name not in self.fixed_alphas}
        yield from self.nested.faults_among(available, others)
        idle = [self.alphas[k] for k in self.nested.outside_nests(fixed)]
        for group in self.groups:
            if len(free := [name for name in group if name in idle and name not in fixed]) > 1:
                yield (
                    f"{listing(free)} are not identified: with a lambda of 1, or one member, their "
                    "nests have no effect. Free a lambda, or fix the alphas."
                )

    def inconsistency(self, theta: Floats, shared_effects: list[Bools]) -> str | None:
        return self.nested.inconsistency(theta[: self.nested.size], [])

    def restrictions(self) -> Restrictions:
        """It is tested only against the same nests. At the logit its alphas are not identified,
        and at a nested logit they are at a bound."""
        ends = sorted(item for item in self.fixed_alphas.items() if item[1] in (0, 1))
        form = "crossed", self.owners, *self.nested.nests.values(), *ends
        alphas: Restrictions = {row.name: (row.name, np.nan) for row in self.allocation.parameters}
        return {form: (1.0, 0), **alphas, **self.nested.restrictions()}

    def notes(self) -> list[str]:
        return [*self.nested.notes(), "An alternative's alphas sum to 1, and multiply exp(V)."]


class CrossNestedChoices(Choices):
    logsum: Floats

    def __init__(self, kernel: CrossNested, v: Floats, mask: Floats | None, theta: Floats) -> None:
        self.kernel, self.owners = kernel, list(kernel.owners)
        lambdas, self.theta = theta[..., : kernel.nested.size], theta[..., kernel.nested.size :]
        of_links = (v if mask is None else v + mask)[..., self.owners, :]
        of_links += (kernel.allocation.logs(self.theta) @ kernel.shares.T)[..., None]
        self.links = kernel.nested.forward(of_links, None, lambdas)
        top = self._by_owner(self.links.log_p, np.maximum)
        self.posterior = np.exp(self.links.log_p - top[..., self.owners, :])  # given its owner
        total = self._by_owner(self.posterior)
        self.posterior /= total[..., self.owners, :]
        self.log_p, self.logsum = top + np.log(total), self.links.logsum

    def _by_owner(self, values: Floats, join: np.ufunc = np.add) -> Floats:
        """From (..., links, n) to (..., J, n)."""
        (_, first), *later = self.kernel.turns
        found = values[..., first, :]
        for owners, links in later:
            found[..., owners, :] = join(found[..., owners, :], values[..., links, :])
        return found

    @cached_property
    def _jacobian(self) -> Floats:
        """(..., links, parameters), of the logs of the alphas."""
        jacobian = self.kernel.shares @ self.kernel.allocation.jacobian(self.theta)
        return jacobian.astype(self.log_p.dtype)

    def _from_links(self, slope: Floats) -> tuple[Floats, Floats]:
        """From a slope in the links' log p to those in their utilities and in the parameters."""
        d_links, d_lambdas = self.links.pullback(slope)
        return d_links, np.concatenate([d_lambdas, self._jacobian.mT @ d_links], axis=-2)

    def pullback(self, slope: Floats) -> tuple[Floats, Floats]:
        d_links, d_theta = self._from_links(slope[..., self.owners, :] * self.posterior)
        return self._by_owner(d_links), d_theta

    def response(self, dv: Floats) -> Floats:
        return self.pullback(self.p * dv)[0]

    def hessian(self, design: Design, chosen: Floats) -> Floats:
        """The mean of the chosen links' Hessians, plus the covariance of their scores."""
        kernel, first, count = self.kernel, design.size, self.theta.size
        of_links, slope = design.repeated(self.owners), chosen[self.owners] * self.posterior
        logs = np.broadcast_to(self._jacobian[..., None], (*self._jacobian.shape, chosen.shape[1]))
        hessian = self.links.hessian(of_links.extended(logs), slope)
        own = slice(first, first + count)
        weights = self.links.pullback(slope)[0].sum(axis=1) @ kernel.shares
        hessian[own, own] += kernel.allocation.hessian(self.theta, weights)
        order = np.r_[:first, first + count : len(hessian), own]
        return hessian[np.ix_(order, order)] + self._score_covariance(design, chosen)

    def _score_covariance(self, design: Design, chosen: Floats) -> Floats | float:
        """Among the links of each chosen alternative, from their differences from its first."""
        (_, first), *later = self.kernel.turns
        left = chosen * np.isin(np.arange(len(chosen)), later[0][0])[:, None]
        covariance: Floats | float = 0.0
        while left.any():
            one = (np.arange(len(left))[:, None] == left.argmax(axis=0)) & (left > 0)
            weight, mean = (left * one).sum(axis=0), np.zeros((1, 1))
            for owners, links in later:
                slope = np.zeros_like(self.posterior)
                slope[links], slope[first[owners]] = one[owners], -1.0 * one[owners]
                d_links, d_theta = self._from_links(slope)
                scores = np.vstack([design.weighted(self._by_owner(d_links)), d_theta])
                share = scores * (self.posterior[links] * one[owners]).sum(axis=0)
                covariance, mean = covariance + inner(share * weight, scores), mean + share
            covariance, left = covariance - inner(mean * weight, mean), left * ~one
        return covariance
