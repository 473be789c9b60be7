"""The ordered logit: P(y <= k) = F(cut_k - V), for levels in the order of the alternatives.

It has one V a case, and reads that of the highest level. Its parameters are the first cut and the
logs of the distances between cuts, which keeps them in order.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Choices, Kernel, Restrictions
from nnlogit_cli.spec.selection import ModelRequest

_EMPTY_PENALTY = 0.1  # keeps finite the cut or width of a level that a fold lacks
_WHOLE_SCALE = "its levels are the steps of one scale, so none can be {}"


@dataclass(frozen=True)
class Ordered(Kernel):
    levels: tuple[str, ...]
    counts: tuple[float, ...]  # of each level in the training rows, for the start
    kind: ClassVar[str] = "ordered"
    family: ClassVar[str] = "ordered"
    complexity: ClassVar[float] = -0.5  # it has fewer coefficients than the logit
    has_hessian: ClassVar[bool] = True
    shift_invariant: ClassVar[bool] = False
    is_ordered: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "Ordered":
        is_always_available = data.available.all(axis=1)
        if not is_always_available.all():
            level = data.alternatives[is_always_available.argmin()]
            raise InputError(
                f"{request.where}.ordered: {level} is not available "
                f"in every case, and {_WHOLE_SCALE.format('unavailable')}. Leave those cases out "
                "with data.keep, or remove `ordered`."
            )
        return cls(data.alternatives, tuple((data.chosen() @ data.weight).tolist()))

    @cached_property
    def names(self) -> list[str]:
        return [f"cut[{low}|{high}]" for low, high in pairwise(self.levels)]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The first cut and the log widths, which start where they fit the levels' shares."""
        cumulative = np.cumsum(np.add(self.counts, 0.5))
        cuts = np.log(cumulative[:-1] / (cumulative[-1] - cumulative[:-1]))
        names = [self.names[0], *(f"log width[{level}]" for level in self.levels[1:-1])]
        starts = [cuts[0], *np.log(np.diff(cuts))]
        is_empty = [not count for count in self.counts[:-1]]
        is_empty[-1] |= not self.counts[-1]  # the last parameter also bounds the highest level
        return tuple(
            Parameter(name, float(start), penalty=_EMPTY_PENALTY if is_penalised else 0.0)
            for name, start, is_penalised in zip(names, starts, is_empty, strict=True)
        )

    def describe(self, theta: Floats) -> dict[str, float]:
        cuts = np.cumsum(np.append(theta[0], np.exp(theta[1:])))
        return dict(zip(self.names, cuts.tolist(), strict=True))

    def forward(self, v: Floats, mask: Floats | None, theta: Floats) -> "OrderedChoices":
        if mask is not None:
            raise _refusal("removed or unavailable")
        return OrderedChoices(v, theta.astype(v.dtype, copy=False))

    def with_copies(self, copied: list[int]) -> "Ordered":
        raise _refusal("added")

    def faults(self, data: ChoiceData, fixed: Mapping[str, float]) -> Iterator[str]:
        for level, count in zip(self.levels, self.counts, strict=True):
            if not count:
                yield (
                    f"no case is at the level {level}, so its cuts have no estimate. Remove it, or "
                    "give its code to the next level."
                )

    def restrictions(self) -> Restrictions:
        return {("ordered", k): (row.name, np.nan) for k, row in enumerate(self.parameters)}

    def notes(self) -> list[str]:
        order = " < ".join(self.levels)
        return [f"Ordered, {order}: P(at most a level) = F(its upper cut - V), with F logistic."]


def _refusal(what: str) -> InputError:
    return InputError(
        f"In an ordered model {_WHOLE_SCALE.format(what)}. Change only columns, or choose other "
        "models with --models."
    )


class OrderedChoices(Choices):
    """The probabilities of the levels, in a form that keeps its digits in both tails.

    For a level between the cuts b and a, that is F(a) - F(b) = F(a) F(-b) (1 - exp(b - a)).
    """

    def __init__(self, v: Floats, theta: Floats) -> None:
        self.widths = np.exp(theta[..., 1:, None])
        increments = np.concatenate([theta[..., :1, None], self.widths], axis=-2)
        gaps = np.cumsum(increments, axis=-2) - v[..., -1:, :]  # each cut less V
        log_cdf = np.minimum(gaps, 0) - np.log1p(np.exp(-np.abs(gaps)))
        self.cdf = np.exp(log_cdf)  # (..., J - 1, n): P(y <= k)
        self.width_factors = -np.expm1(-self.widths)  # 1 - exp(b - a)
        self.log_p = np.zeros_like(v)
        self.log_p[..., :-1, :] = log_cdf
        self.log_p[..., 1:, :] += log_cdf - gaps  # log F(-b)
        self.log_p[..., 1:-1, :] += np.log(self.width_factors)

    @property
    def _d_width_factors(self) -> Floats:
        """The derivative of the log of each width's factor in the log of the width."""
        return self.widths * np.exp(-self.widths) / self.width_factors

    def pullback(self, d_log_p: Floats) -> tuple[Floats, Floats]:
        below_cut = d_log_p[..., :-1, :]
        above_cut = d_log_p[..., 1:, :]
        d_theta = below_cut - (below_cut + above_cut) * self.cdf  # so far, in each cut
        for k in reversed(range(d_theta.shape[-2] - 1)):  # an increment moves every cut above it
            d_theta[..., k, :] += d_theta[..., k + 1, :]
        dv = np.zeros_like(self.log_p)
        dv[..., -1, :] = -d_theta[..., 0, :]
        d_theta[..., 1:, :] *= self.widths
        d_theta[..., 1:, :] += d_log_p[..., 1:-1, :] * self._d_width_factors
        return dv, d_theta

    def response(self, dv: Floats) -> Floats:
        fall_in_cdf = self.cdf * (1 - self.cdf) * dv[..., -1:, :]
        return -np.diff(fall_in_cdf, axis=-2, prepend=0, append=0)

    def hessian(self, design: Design, chosen: Floats) -> Floats:
        widths = self.widths[:, 0]
        d_factors = self._d_width_factors[:, 0]
        curvature = (chosen[:-1] + chosen[1:]) * self.cdf * (self.cdf - 1)  # in each cut
        x = design.weighted(np.ones_like(chosen[:1]), slice(-1, None))  # dV / dbeta, (P, n)
        cut_jacobian = np.tril(np.ones((len(curvature),) * 2)) * np.append(1, widths)
        kernel_block = (cut_jacobian.T * curvature.sum(axis=1)) @ cut_jacobian
        d_log_widths = self.pullback(chosen)[1][1:].sum(axis=1)
        diagonal = d_log_widths - chosen[1:-1].sum(axis=1) * d_factors * (widths + d_factors)
        kernel_block[1:, 1:] += np.diag(diagonal)
        utility_block = (x * curvature.sum(axis=0)) @ x.T
        cross = -(x @ curvature.T) @ cut_jacobian
        return np.block([[utility_block, cross], [cross.T, kernel_block]])
