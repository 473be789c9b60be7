"""The penalised log-likelihood of any model, with its gradient, scores and Hessian."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.contributions import Cases, CaseTerms, RespondentTerms, prepared_inputs
from nnlogit_cli.estimation.inference.covariance import Meat, Meats
from nnlogit_cli.estimation.mixed.integral import SumOverSets
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.outcomes import OutcomeOf, outcome_of

R = TypeVar("R")
Units = slice | Ints

_LONGER = 4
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
    outcome: OutcomeOf = outcome_of

    @cached_property
    def _integral(self) -> SumOverSets | None:
        """The integral, of this likelihood's outcome."""
        if self.integral and self.outcome not in (outcome_of, self.integral.panel.outcome):
            return self.integral.with_outcome(self.outcome)
        return self.integral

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

    def terms(
        self, theta: Floats, work: Callable[[Units, Any], R]
    ) -> Iterator[tuple[slice, Units, R]]:
        """Some rows of theta (S, P), a run of cases or a group of respondents, and the result of
        `work` on those and their terms."""
        if not (integral := self._integral):
            return self._case_terms(theta.astype(self.dtype), work)
        found = (part for group in integral.groups() for part in integral.terms(group, theta))
        return ((rows, people, work(people, terms)) for rows, people, terms in found)

    def _case_terms(
        self, theta: Floats, work: Callable[[Units, Any], R]
    ) -> Iterator[tuple[slice, Units, R]]:
        utility, count = self.model.utility, len(self.data)
        is_kept = not utility.is_linear or count * utility.width < _KEPT_VALUES
        kept = self.cases if is_kept and self.data.is_whole else None

        def of_run(run: slice) -> tuple[slice, Units, R]:
            cases = kept[run] if kept else self._cases(self.data[run])
            return slice(None), run, work(run, cases.at(theta))

        width = len(theta) * utility.width * theta.itemsize // 8
        if utility.is_linear_in_parameters:  # most of its width is inputs, which are only read
            width = max(width // _LONGER, len(theta) * len(self.data.alternatives))
        return map(of_run, self.data.blocks(width))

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
        sums = self.terms(theta, lambda _, terms: (terms.values().sum(axis=1), terms.gradient()))
        for rows, _, (own_value, own_gradient) in sums:
            value[rows] += own_value
            gradient[rows] += own_gradient
        return self.penalised(theta, value, gradient)

    def values(self, theta: Floats) -> Floats:
        """(S, units): the weighted log-likelihood of each case or, in a mixture, respondent."""
        found = np.empty((len(theta), len(self.integral.panel if self.integral else self.data)))
        for rows, units, values in self.terms(theta, lambda _, terms: terms.values()):
            found[rows, units] = values
        return found

    @property
    def has_exact_hessian(self) -> bool:
        if self.integral:
            return self.integral.has_exact_hessian
        return self.model.has_hessian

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
        meats = Meats(size, self.data, bool(self.integral)) if with_meats else None
        for _, _, (own, meat) in self.terms(theta[None], partial(self._part, with_meats, exact)):
            for total, part in zip((value, gradient, hessian), own, strict=True):
                total += part
            if meats and meat:
                meats.add(meat)
        self.penalised(theta[None], value, gradient)
        if self._ridge is not None:
            hessian -= np.diag(self._ridge)
        return Point(theta, float(value[0]), gradient[0], hessian, meats.result() if meats else {})

    def _part(
        self, with_meat: bool, exact: bool, units: Units, terms: CaseTerms | RespondentTerms
    ) -> tuple[tuple[Floats, Floats, Floats], Meat | None]:
        """What these units add to the value, the gradient and the Hessian, and to the meats."""
        value = terms.values().sum()
        if not with_meat:
            return (value, terms.gradient(), terms.hessian()), None
        scores, data, panel = terms.scores(), self.data, self.integral and self.integral.panel
        weight, copies = (panel.weight, panel.copies) if panel else (data.weight, data.count)
        people = None if panel or data.respondent is None else data.respondent[units]
        hessian = terms.hessian() if exact else -(scores / weight[units]) @ scores.T
        return (value, scores.sum(axis=1), hessian), Meat.of(scores, copies[units], people)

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
