"""The penalised log-likelihood of any model, with its gradient, scores and Hessian."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, blocks
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.batches import Cases, CaseTerms, RespondentTerms, prepared_inputs
from nnlogit_cli.estimation.covariance import Meats
from nnlogit_cli.estimation.integral import SumOverSets
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.outcomes import Outcome, outcome_of

_KEPT_VALUES = 8_000_000  # a linear utility's inputs are quick to make, and kept only up to this
_STEP = 1e-4  # of the distance over which a parameter changes the mean case's log-likelihood by 1


@dataclass(frozen=True)
class Point:
    theta: Floats
    value: float
    gradient: Floats
    hessian: Floats
    meats: dict[str, Floats] = field(default_factory=dict)  # of the sandwich covariances


@dataclass(frozen=True)
class Likelihood:
    """Sums are in float64, whatever `dtype` the cases are worked in."""

    model: Model
    data: ChoiceData
    integral: SumOverSets | None = None  # a model with a mixture needs one
    dtype: Any = float
    penalty: Floats | None = None  # (P,) or (S, P), in place of the model's own
    outcome: Callable[[ChoiceData, Any], Outcome] = outcome_of

    @cached_property
    def total_weight(self) -> float:
        return float(self.data.weight.sum())

    @cached_property
    def cases(self) -> Cases:
        return self._cases(self.data)

    def _cases(self, data: ChoiceData) -> Cases:
        inputs = prepared_inputs(self.model, data, self.dtype)
        return Cases(self.model, inputs, self.outcome(data, self.dtype))

    @cached_property
    def _ridge(self) -> Floats | None:
        penalty = self.model.parameters.penalty if self.penalty is None else self.penalty
        return penalty.astype(self.dtype) if penalty.any() else None

    def terms(self, theta: Floats) -> Iterator[tuple[slice, slice | Ints, Any]]:
        """Some rows of theta (S, P), a run of cases or a group of respondents, and their terms."""
        if self.integral:
            yield from self.integral.terms(theta)
            return
        utility, cast = self.model.utility, theta.astype(self.dtype)
        kept = not utility.is_linear or len(self.data) * utility.width < _KEPT_VALUES
        for run in blocks(len(self.data), len(theta) * utility.width * cast.itemsize // 8):
            cases = self.cases[run] if kept else self._cases(self.data[run])
            yield slice(None), run, cases.at(cast)

    def penalised(
        self, theta: Floats, value: Floats, gradient: Floats, share: float = 1.0
    ) -> tuple[Floats, Floats]:
        """With this share of the penalty, and no slope in what is fixed. It works in place."""
        if self._ridge is not None:
            pull = self._ridge * theta
            pull *= share
            value -= np.vecdot(pull, theta) / 2
            gradient -= pull
        if self.model.fixed:
            gradient *= self.model.free()
        return value, gradient

    def __call__(self, theta: Floats) -> tuple[Floats, Floats]:
        """The value (S,) and the gradient (S, P)."""
        value, gradient = np.zeros(len(theta)), np.zeros(theta.shape)
        for rows, _, terms in self.terms(theta):
            value[rows] += terms.values().sum(axis=1)
            gradient[rows] += terms.gradient()
        return self.penalised(theta, value, gradient)

    def values(self, theta: Floats) -> Floats:
        """(S, units): the weighted log-likelihood of each case or, in a mixture, respondent."""
        found = np.empty((len(theta), len(self.integral.panel if self.integral else self.data)))
        for rows, units, terms in self.terms(theta):
            found[rows, units] = terms.values()
        return found

    @property
    def has_exact_hessian(self) -> bool:
        if self.integral:
            return self.integral.has_exact_hessian
        return self.model.utility.has_hessian and self.model.kernel.has_hessian

    def point(self, theta: Floats, with_meats: bool = False) -> Point:
        """The Hessian is exact where the parts offer one, and else differences of the gradient."""
        if self.has_exact_hessian:
            return self._point(theta, with_meats, exact=True)
        rough = self.scored(theta)
        hessian = self._differences(rough)
        return Point(theta, rough.value, rough.gradient, hessian, rough.meats)

    def scored(self, theta: Floats) -> Point:
        """With minus the scores' outer product for its Hessian, which takes one pass (BHHH)."""
        return self._point(theta, with_meats=True, exact=False)

    def _point(self, theta: Floats, with_meats: bool, exact: bool) -> Point:
        size = len(theta)
        value, gradient, hessian = np.zeros(1), np.zeros((1, size)), np.zeros((size, size))
        meats = Meats(size, self.data) if with_meats else None
        for _, units, terms in self.terms(theta[None]):
            value += terms.values().sum()
            gradient += terms.gradient()
            if exact:
                hessian += terms.hessian()
            if meats:
                hessian -= self._add_scores(meats, units, terms, outer=not exact)
        self.penalised(theta[None], value, gradient)
        if self._ridge is not None:
            hessian -= np.diag(self._ridge)
        return Point(theta, float(value[0]), gradient[0], hessian, meats.result() if meats else {})

    def _add_scores(
        self, meats: Meats, units: Any, terms: CaseTerms | RespondentTerms, outer: bool
    ) -> Floats | float:
        scores = terms.scores()
        if self.integral:
            weight = self.integral.panel.weight[units]
            meats.add_respondents(scores, self.integral.panel.copies[units])
        else:
            weight = self.data.weight[units]
            meats.add_cases(scores, self.data[units])
        return (scores / weight) @ scores.T if outer else 0.0

    def _differences(self, rough: Point) -> Floats:
        """On steps that suit any units. An integral's passes are dear, and it is known to fewer
        digits than forward differences keep. At a bound they look inward."""
        table, theta = self.model.parameters, rough.theta
        free, information = np.flatnonzero(table.free), -np.diag(rough.hessian) / self.total_weight
        reach = np.minimum(1 / np.sqrt(np.maximum(information, 1e-200)), np.abs(theta) + 1)
        if self.integral:
            free = free[np.argsort(self.integral.moving[free], kind="stable")]
            shifts = np.diag(np.where(theta < table.upper, 0.01, -0.01) * _STEP * reach)[free]
            changes = self(theta + shifts)[1] - rough.gradient
        else:
            shifts = np.diag(_STEP * reach)[free]
            up, down = table.clip(theta + shifts), table.clip(theta - shifts)
            shifts, changes = up - down, np.subtract(*np.split(self(np.vstack([up, down]))[1], 2))
        hessian = np.zeros_like(rough.hessian)
        hessian[free] = changes / shifts.sum(axis=1, keepdims=True)
        return (hessian + hessian.T) / 2
