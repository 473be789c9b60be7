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
        if not (always := data.available.all(axis=1)).all():
            raise InputError(
                f"{request.where}.ordered: {data.alternatives[always.argmin()]} is not available "
                f"in every case, and {_WHOLE_SCALE.format('unavailable')}. Leave those cases out "
                "with data.keep, or remove `ordered`."
            )
        return cls(data.alternatives, tuple((data.chosen() @ data.weight).tolist()))

    @cached_property
    def names(self) -> list[str]:
        return [f"cut[{low}|{high}]" for low, high in pairwise(self.levels)]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        below = np.cumsum(np.add(self.counts, 0.5))
        cuts = np.log(below[:-1] / (below[-1] - below[:-1]))
        names = [self.names[0], *(f"log width[{level}]" for level in self.levels[1:-1])]
        starts = [cuts[0], *np.log(np.diff(cuts))]
        held = [not count for count in self.counts[:-1]]
        held[-1] |= not self.counts[-1]
        return tuple(
            Parameter(name, float(start), penalty=_EMPTY_PENALTY * is_held)
            for name, start, is_held in zip(names, starts, held, strict=True)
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
    """F(a) - F(b) = F(a) F(-b) (1 - exp(b - a)), which keeps its digits in both tails."""

    def __init__(self, v: Floats, theta: Floats) -> None:
        self.widths = np.exp(theta[..., 1:, None])
        steps = np.concatenate([theta[..., :1, None], self.widths], axis=-2)
        gaps = np.cumsum(steps, axis=-2) - v[..., -1:, :]
        log_below = np.minimum(gaps, 0) - np.log1p(np.exp(-np.abs(gaps)))
        self.below = np.exp(log_below)  # (..., J - 1, n): P(y <= k)
        self.rest = -np.expm1(-self.widths)
        self.log_p = np.zeros_like(v)
        self.log_p[..., :-1, :] = log_below
        self.log_p[..., 1:, :] += log_below - gaps
        self.log_p[..., 1:-1, :] += np.log(self.rest)

    @property
    def _width_slopes(self) -> Floats:
        """Of log(1 - exp(-width)), in the log of the width."""
        return self.widths * np.exp(-self.widths) / self.rest

    def pullback(self, slope: Floats) -> tuple[Floats, Floats]:
        under, over = slope[..., :-1, :], slope[..., 1:, :]
        d_theta = under - (under + over) * self.below
        for k in reversed(range(d_theta.shape[-2] - 1)):  # a step moves every cut above it
            d_theta[..., k, :] += d_theta[..., k + 1, :]
        dv = np.zeros_like(self.log_p)
        dv[..., -1, :] = -d_theta[..., 0, :]
        d_theta[..., 1:, :] *= self.widths
        d_theta[..., 1:, :] += slope[..., 1:-1, :] * self._width_slopes
        return dv, d_theta

    def response(self, dv: Floats) -> Floats:
        lost = self.below * (1 - self.below) * dv[..., -1:, :]
        return -np.diff(lost, axis=-2, prepend=0, append=0)

    def hessian(self, design: Design, chosen: Floats) -> Floats:
        widths, own = self.widths[:, 0], self._width_slopes[:, 0]
        second = (chosen[:-1] + chosen[1:]) * self.below * (self.below - 1)  # in each cut
        x = design.weighted(np.ones_like(chosen[:1]), slice(-1, None))
        cuts = np.tril(np.ones((len(second),) * 2)) * np.append(1, widths)  # d cut / d theta
        of_kernel = (cuts.T * second.sum(axis=1)) @ cuts
        slopes = self.pullback(chosen)[1][1:].sum(axis=1)
        of_widths = slopes - chosen[1:-1].sum(axis=1) * own * (widths + own)
        of_kernel[1:, 1:] += np.diag(of_widths)
        cross = -(x @ second.T) @ cuts
        return np.block([[(x * second.sum(axis=0)) @ x.T, cross], [cross.T, of_kernel]])
