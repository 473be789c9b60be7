"""The two-level nested logit: a logit inside each nest, and a logit between the nests.

With inclusive value I = log sum exp(u) over a nest, the nest's utility is lambda I. Under `rum`,
u = V / lambda; under `unscaled`, u = V. An alternative in no nest stands alone with lambda 1.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, inner
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.design import Design
from nnlogit_cli.models.kernels.logit import LogitChoices
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Choices, Kernel, Places
from nnlogit_cli.spec.selection import Request

_CONVENTIONS = {
    "rum": "Normalisation rum: utilities in a nest are divided by its lambda.",
    "unscaled": "Normalisation unscaled: utilities in a nest are not divided by its lambda.",
}


@dataclass(frozen=True)
class Nested(Kernel):
    alternatives: int
    nests: dict[str, tuple[int, ...]]
    normalisation: Literal["rum", "unscaled"]
    shared_lambda: bool
    kind: ClassVar[str] = "nested"
    family: ClassVar[str] = "nested"
    has_hessian: ClassVar[bool] = True
    starts_from_logit: ClassVar[bool] = True

    @classmethod
    def build(cls, request: Request, data: ChoiceData) -> "Nested":
        settings, alternatives = request.settings, data.alternatives
        nests = {n: tuple(sorted(map(alternatives.index, m))) for n, m in settings.nests.items()}
        return cls(len(alternatives), nests, settings.normalisation, settings.shared_lambda)

    @property
    def names(self) -> tuple[str, ...]:
        return ("lambda",) if self.shared_lambda else tuple(f"lambda[{n}]" for n in self.nests)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(map(Parameter.scale, self.names))

    @property
    def shift_invariant(self) -> bool:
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

    def forward(self, v: Floats, mask: Floats | None, lambdas: Floats) -> "NestedChoices":
        return NestedChoices(self, v, mask, lambdas)

    def branch_lambdas(self, lambdas: Floats) -> Floats:
        if self.shift_invariant:
            return np.ones(1)
        each = np.ones(self.alternatives)
        for members, position in self.branches:
            each[members] = lambdas[position]
        return each

    def with_copies(self, copied: list[int]) -> "Nested":
        """With a further alternative beside each of these, in its nest."""
        new = dict(enumerate(copied, self.alternatives))
        nests = {n: (*m, *(k for k, j in new.items() if j in m)) for n, m in self.nests.items()}
        return replace(self, alternatives=self.alternatives + len(copied), nests=nests)

    def faults(self, data: ChoiceData, fixed: Mapping[str, float]) -> Iterator[str]:
        offered = data.available.sum(axis=0)
        has_scale = any(value for name, value in fixed.items() if name not in self.names)
        for position, name in enumerate(self.names):
            if name in fixed:
                continue
            nests = [members for members, k in self.branches if k == position]
            inside = np.array([data.available[members].sum(axis=0) for members in nests])
            divided = ((inside > 0) & (inside < offered)).any()
            if self.shift_invariant and inside.max() < 2:
                yield (
                    f"{name} is not identified: no case has two available alternatives in its "
                    "nest, so it cancels. Remove the nest, fix its lambda, or use normalisation: "
                    "unscaled."
                )
            elif not divided and not (has_scale and self.shift_invariant):
                yield (
                    f"{name} is not identified: no case has available alternatives both inside "
                    "and outside its nest. Take an alternative out of the nest, or fix its lambda."
                )

    def inconsistency(self, theta: Floats, shared_effects: list[Bools]) -> str | None:
        for name, value in zip(self.names, theta, strict=True):
            if value > 1 + 1e-9:
                return f"{name} is {value:.3f}, outside (0, 1]"
        each = self.branch_lambdas(theta)
        if any(np.ptp(each[sharing]) > 1e-9 for sharing in shared_effects if len(each) > 1):
            return "its unscaled lambdas are unequal, and nests share coefficients"
        return None

    def places(self) -> Places:
        return {
            (self.normalisation, members): (self.names[position], 1)
            for members, (_, position) in zip(self.nests.values(), self.branches, strict=True)
            if len(members) > 1 or not self.shift_invariant  # else its lambda cancels
        }

    def notes(self) -> list[str]:
        return [_CONVENTIONS[self.normalisation]]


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


class NestedChoices(Choices):
    logsum: Floats

    def __init__(self, kernel: Nested, v: Floats, mask: Floats | None, lambdas: Floats) -> None:
        self.kernel, self.nests = kernel, []
        for members, position in kernel.branches:
            scale = lambdas[..., position, None, None]
            u = v[..., members, :] / scale if kernel.shift_invariant else v[..., members, :]
            within = LogitChoices(u, None if mask is None else mask[..., members, :])
            self.nests.append(_Nest(members, position, scale, u, within))
        lone = v[..., kernel.alone, :] + (0 if mask is None else mask[..., kernel.alone, :])
        upper = [nest.scale * nest.within.logsum for nest in self.nests]
        self.between = LogitChoices(np.concatenate([*upper, lone], axis=-2), None)
        self.logsum = self.between.logsum
        self.log_p = np.empty_like(v)
        self.log_p[..., kernel.alone, :] = self.between.log_p[..., len(upper) :, :]
        for m, nest in enumerate(self.nests):
            self.log_p[..., nest.members, :] = nest.within.log_p + self.between.log_p[..., [m], :]

    def response(self, dv: Floats) -> Floats:
        """As the logit's. An unscaled nest is a scaled one with the utilities lambda V."""
        if self.kernel.shift_invariant:
            return self.pullback(self.p * dv)[0]
        scale = np.ones_like(self.p[..., :1])
        for nest in self.nests:
            scale[..., nest.members, :] = nest.scale
        return self.pullback(self.p * dv * scale)[0] / scale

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

    def hessian(self, design: Design, chosen: Floats) -> Floats:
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
