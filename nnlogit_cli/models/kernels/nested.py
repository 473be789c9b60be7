"""The two-level nested logit: a logit inside each nest, and a logit between the nests.

With inclusive value I = log sum exp(u) over a nest, the nest's utility is lambda I. Under `rum`,
u = V / lambda; under `unscaled`, u = V. An alternative in no nest stands alone with lambda 1.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from nnlogit_cli.arrays import Floats, inner
from nnlogit_cli.models.design import Design
from nnlogit_cli.models.kernels.logit import LogitChoices
from nnlogit_cli.spec.model_settings import ModelSettings


@dataclass(frozen=True)
class Nested:
    alternatives: int
    nests: dict[str, tuple[int, ...]]
    normalisation: Literal["rum", "unscaled"]
    shared_lambda: bool
    kind: Literal["nested"] = "nested"

    @classmethod
    def build(cls, settings: ModelSettings, alternatives: tuple[str, ...]) -> "Nested":
        nests = {n: tuple(sorted(map(alternatives.index, m))) for n, m in settings.nests.items()}
        return cls(len(alternatives), nests, settings.normalisation, settings.shared_lambda)

    @property
    def names(self) -> tuple[str, ...]:
        return ("lambda",) if self.shared_lambda else tuple(f"lambda[{n}]" for n in self.nests)

    @property
    def shift_invariant(self) -> bool:
        """Whether adding one number to every V leaves the probabilities as they are."""
        return self.normalisation == "rum"

    @cached_property
    def branches(self) -> list[tuple[Any, int]]:
        """Each nest's alternatives, as an index, and the position of its lambda."""
        return [
            (_index(m), 0 if self.shared_lambda else k) for k, m in enumerate(self.nests.values())
        ]

    @cached_property
    def alone(self) -> list[int]:
        return sorted(set(range(self.alternatives)).difference(*self.nests.values()))

    def forward(self, v: Floats, closed: Floats | None, lambdas: Floats) -> "NestedChoices":
        return NestedChoices(self, v, closed, lambdas)

    def branch_lambdas(self, lambdas: Floats) -> Floats:
        """(J,): the lambda of each alternative's nest."""
        each = np.ones(self.alternatives)
        for members, position in self.branches:
            each[members] = lambdas[position]
        return each

    def with_copies(self, copied: list[int]) -> "Nested":
        """With a further alternative beside each of these, in its nest."""
        new = dict(enumerate(copied, self.alternatives))
        nests = {n: (*m, *(k for k, j in new.items() if j in m)) for n, m in self.nests.items()}
        return replace(self, alternatives=self.alternatives + len(copied), nests=nests)


def _index(members: tuple[int, ...]) -> Any:
    """A slice where the members are evenly spaced, which spares a copy."""
    step = members[1] - members[0] if len(members) > 1 else 1
    run = range(members[0], members[-1] + 1, step)
    return slice(run.start, run.stop, step) if tuple(run) == members else list(members)


@dataclass
class _Nest:
    members: Any
    position: int
    scale: Floats  # lambda, (..., 1, 1)
    u: Floats
    within: LogitChoices


class NestedChoices:
    """The probabilities at one V. The methods are those of `LogitChoices`."""

    def __init__(self, kernel: Nested, v: Floats, closed: Floats | None, lambdas: Floats) -> None:
        self.kernel, self.nests = kernel, []
        for members, position in kernel.branches:
            scale = lambdas[..., position, None, None]
            u = v[..., members, :] / scale if kernel.shift_invariant else v[..., members, :]
            within = LogitChoices(u, None if closed is None else closed[..., members, :])
            self.nests.append(_Nest(members, position, scale, u, within))
        lone = v[..., kernel.alone, :] + (0 if closed is None else closed[..., kernel.alone, :])
        upper = [nest.scale * nest.within.logsum for nest in self.nests]
        self.between = LogitChoices(np.concatenate([*upper, lone], axis=-2), None)
        self.logsum = self.between.logsum
        self.log_p = np.empty_like(v)
        self.log_p[..., kernel.alone, :] = self.between.log_p[..., len(upper) :, :]
        for m, nest in enumerate(self.nests):
            self.log_p[..., nest.members, :] = nest.within.log_p + self.between.log_p[..., [m], :]

    @cached_property
    def p(self) -> Floats:
        return np.exp(self.log_p)

    def _slopes(self, slope: Floats) -> tuple[Floats, list[Floats]]:
        """The slopes in the nests' utilities, and in each nest's inclusive value."""
        sums = [slope[..., nest.members, :].sum(axis=-2, keepdims=True) for nest in self.nests]
        upper = np.concatenate([*sums, slope[..., self.kernel.alone, :]], axis=-2)
        upper = self.between.pullback(upper)[0]
        return upper, [n.scale * upper[..., [m], :] - sums[m] for m, n in enumerate(self.nests)]

    def pullback(self, slope: Floats) -> tuple[Floats, Floats]:
        upper, inclusive = self._slopes(slope)
        dv = np.empty_like(self.log_p)
        dv[..., self.kernel.alone, :] = upper[..., len(self.nests) :, :]
        dl = np.zeros((*dv.shape[:-2], len(self.kernel.names), dv.shape[-1]), dv.dtype)
        for m, nest in enumerate(self.nests):
            du = inclusive[m] * nest.within.p + slope[..., nest.members, :]
            dl[..., nest.position, :] += upper[..., m, :] * nest.within.logsum[..., 0, :]
            if self.kernel.shift_invariant:
                du /= nest.scale
                dl[..., nest.position, :] -= (du * nest.u).sum(axis=-2)
            dv[..., nest.members, :] = du
        return dv, dl

    def curvature(self, design: Design, chosen: Floats) -> Floats:
        """With lambda's own columns added, du/dtheta is the design over each nest's divisor."""
        rum, first, weight = self.kernel.shift_invariant, design.size, chosen.sum(axis=0)
        added = np.zeros((len(chosen), len(self.kernel.names), len(weight)))
        for nest in self.nests if rum else ():
            added[nest.members, nest.position] = -nest.u
        design = design.extended(added)
        upper, inclusive = self._slopes(chosen)
        alone, lone_p = self.kernel.alone, self.between.p[len(self.nests) :]
        diagonal = np.empty_like(chosen)
        diagonal[alone] = -weight * lone_p
        mean = design.weighted(lone_p, alone) if alone else np.zeros((design.size, len(weight)))
        hessian = np.zeros((design.size, design.size))
        for m, nest in enumerate(self.nests):
            divisor, at, q = nest.scale if rum else 1.0, first + nest.position, nest.within.p
            d_inclusive = design.weighted(q / divisor, nest.members)
            d_utility = nest.scale * d_inclusive
            d_utility[at] += nest.within.logsum[0]
            share = d_utility * self.between.p[m]
            mean += share
            hessian -= inner(d_inclusive * inclusive[m], d_inclusive) + inner(
                share * weight, d_utility
            )
            diagonal[nest.members] = inclusive[m] * q / divisor**2
            cross = d_inclusive @ upper[m]
            if rum:
                du = inclusive[m] * q + chosen[nest.members]
                cross -= design.total(du / divisor**2, nest.members)
            hessian[at] += cross
            hessian[:, at] += cross
        return hessian + design.gram(diagonal) + inner(mean * weight, mean)
