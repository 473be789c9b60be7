"""The penalised log-likelihood of independent cases, with its gradient, scores and Hessian.

A model with a mixture has the subclass in `estimation.respondents.likelihood`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.contributions import (
    CaseContributions,
    Contributions,
    PreparedCases,
    prepared_inputs,
)
from nnlogit_cli.estimation.inference.covariance import Meats
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.outcomes import OutcomeOf, outcome_of

Units = slice | Ints  # some of the cases or, in a model with a mixture, of the respondents

# Most of a linear utility's width is inputs, which are only read, so its blocks are longer.
_LINEAR_BLOCK_FACTOR = 4
# A linear utility's inputs are quick to make, so they are cached only up to so many values.
_MOST_CACHED_VALUES = 8_000_000
# A difference step, as a share of the change that moves one case's log-likelihood by 1.
_RELATIVE_STEP = 1e-4


@dataclass(frozen=True)
class Point:
    """The log-likelihood and its derivatives at one theta."""

    theta: Floats
    value: float
    gradient: Floats
    hessian: Floats
    meats: dict[str, Floats] = field(default_factory=dict)  # of the sandwich covariances, by kind


@dataclass(frozen=True)
class Likelihood:
    """A model's log-likelihood on some data, less its ridge penalties.

    The cases are worked in `dtype`, and sums over blocks are in float64.
    """

    model: Model
    data: ChoiceData
    dtype: Any = float
    penalty: Floats | None = None  # (P,) or (S, P), instead of the model's own
    outcome: OutcomeOf = outcome_of

    @cached_property
    def total_weight(self) -> float:
        return float(self.data.weight.sum())

    @property
    def unit_weights(self) -> Floats:
        """The weight of each independent unit of the likelihood."""
        return self.data.weight

    @property
    def has_exact_hessian(self) -> bool:
        return self.model.has_hessian

    @cached_property
    def cases(self) -> PreparedCases:
        """All the cases, prepared once."""
        return self._prepare(self.data)

    def _prepare(self, data: ChoiceData) -> PreparedCases:
        inputs = prepared_inputs(self.model, data, self.dtype)
        return PreparedCases(self.model, inputs, self.outcome(data, self.dtype))

    def contributions(self, theta: Floats) -> Iterator[tuple[slice, Units, Contributions]]:
        """Go through the data in blocks, at each row of theta (S, P).

        Yields some rows of theta, the units of a block, and their contributions at those rows.
        """
        for cases, block in self.case_contributions(theta):
            yield slice(None), cases, block

    def case_contributions(self, theta: Floats) -> Iterator[tuple[slice, CaseContributions]]:
        """Yield each block of cases, with its contributions at theta (P,) or (S, P)."""
        theta = np.atleast_2d(theta).astype(self.dtype)
        utility = self.model.utility
        is_small = len(self.data) * utility.width < _MOST_CACHED_VALUES
        is_cached = self.data.is_in_memory and (is_small or utility.keeps_inputs)
        width = len(theta) * utility.width * theta.itemsize // 8
        if utility.is_linear_in_parameters:
            width = max(width // _LINEAR_BLOCK_FACTOR, len(theta) * len(self.data.alternatives))
        for block in self.data.blocks(width):
            cases = self.cases[block] if is_cached else self._prepare(self.data[block])
            yield block, cases.at(theta)

    @cached_property
    def _ridge(self) -> Floats | None:
        penalty = self.model.parameters.penalty if self.penalty is None else self.penalty
        return penalty.astype(self.dtype) if penalty.any() else None

    def penalised(
        self, theta: Floats, value: Floats, gradient: Floats, share: float = 1.0
    ) -> tuple[Floats, Floats]:
        """Subtract this share of the penalty from a value and a gradient, in place.

        The gradient of a fixed parameter is set to 0.
        """
        if self._ridge is not None:
            penalty_gradient = self._ridge * theta
            penalty_gradient *= share
            value -= np.vecdot(penalty_gradient, theta) / 2
            gradient -= penalty_gradient
        if self.model.fixed:
            gradient *= self.model.free()
        return value, gradient

    def __call__(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the value (S,) and the gradient (S, P) at each row of theta."""
        value = np.zeros(len(theta))
        gradient = np.zeros(theta.shape)
        for rows, _, block in self.contributions(theta):
            value[rows] += block.values().sum(axis=1)
            gradient[rows] += block.gradient()
        return self.penalised(theta, value, gradient)

    def values(self, theta: Floats) -> Floats:
        """Return each unit's weighted log-likelihood (S, units), with no penalty."""
        values = np.empty((len(theta), len(self.unit_weights)))
        for rows, units, block in self.contributions(theta):
            values[rows, units] = block.values()
        return values

    def point(self, theta: Floats, with_meats: bool = False) -> Point:
        """Return the value, the gradient and the Hessian at one theta (P,).

        The Hessian is exact where the parts offer one, and else differences of the gradient.
        """
        if self.has_exact_hessian:
            return self._point(theta, with_meats, is_exact=True)
        bhhh = self.scored(theta)
        return Point(theta, bhhh.value, bhhh.gradient, self._numerical_hessian(bhhh), bhhh.meats)

    def scored(self, theta: Floats) -> Point:
        """Like `point`, but the Hessian is minus the outer product of the scores (BHHH).

        It takes one pass through the data for any model, and gives the meats too.
        """
        return self._point(theta, with_meats=True, is_exact=False)

    def _point(self, theta: Floats, with_meats: bool, is_exact: bool) -> Point:
        size = len(theta)
        value = np.zeros(1)
        gradient = np.zeros((1, size))
        hessian = np.zeros((size, size))
        meats = self._empty_meats() if with_meats else None
        for _, units, block in self.contributions(theta[None]):
            value += block.values().sum()
            if meats:
                scores = block.scores()
                gradient += scores.sum(axis=1)
                meats.add(scores, units)
            else:
                gradient += block.gradient()
            if is_exact:
                hessian += block.hessian()
            else:
                hessian -= (scores / self.unit_weights[units]) @ scores.T
        self.penalised(theta[None], value, gradient)
        if self._ridge is not None:
            hessian -= np.diag(self._ridge)
        return Point(theta, float(value[0]), gradient[0], hessian, meats.result() if meats else {})

    @cached_property
    def _groupings(self) -> list[Ints]:
        return self.data.named_clusters.groupings

    def _empty_meats(self) -> Meats:
        return Meats(self.model.size, self.data.count, self._groupings)

    def _numerical_hessian(self, bhhh: Point) -> Floats:
        """Return the Hessian by differences of the gradient, with steps that suit any units."""
        information = np.maximum(-np.diag(bhhh.hessian) / self.total_weight, 1e-200)
        steps = _RELATIVE_STEP * np.minimum(1 / np.sqrt(information), np.abs(bhhh.theta) + 1)
        hessian = np.zeros_like(bhhh.hessian)
        free = self.model.free()
        hessian[free] = self._gradient_differences(bhhh, steps, free)
        return (hessian + hessian.T) / 2

    def _gradient_differences(self, at: Point, steps: Floats, among: Bools) -> Floats:
        """Return the Hessian's rows for the parameters `among`, by central differences.

        At a bound the difference is one-sided.
        """
        table = self.model.parameters
        shifts = np.diag(steps)[among]
        above = table.clip(at.theta + shifts)
        below = table.clip(at.theta - shifts)
        _, gradients = self(np.vstack([above, below]))
        gradient_above, gradient_below = np.split(gradients, 2)
        return (gradient_above - gradient_below) / (above - below).sum(axis=1, keepdims=True)
