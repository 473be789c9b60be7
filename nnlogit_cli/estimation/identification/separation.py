"""Maximises a logit that is linear in its parameters, or finds why it has no maximum.

The causes are variables that do not vary, collinear variables, and separation: variables that
predict some choices perfectly.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.identification.parameters import WEAK_PENALTY, flat_sets
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.optimisers.newton import Maximum, newton
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing

_SATURATED = 1e-6  # a probability this small may be on its way to 0
# A level of a category is rare if it occurs in at most this share of the cases, or so many of them.
# One that cannot be estimated gets a weak penalty, where any other variable is refused.
_RARE_SHARE = 0.05
_RARE_CASES = 30


@dataclass(frozen=True)
class Regressor:
    """What one coefficient multiplies, in each case."""

    name: str
    is_level: bool  # it is the dummy of one level of a category
    low: Floats  # (N,): the least among the available alternatives
    high: Floats  # the greatest
    chosen: Floats  # that of the chosen alternative
    last: Floats  # of the last alternative, which has an ordered model's V

    @classmethod
    def of(cls, model: Model, data: ChoiceData, position: int) -> "Regressor":
        """Find it as the change in V when the coefficient at `position` goes from 0 to 1."""
        utility = model.utility
        name = model.parameters.name_at(position)
        sets = np.outer([0, 1], np.arange(utility.size) == position).astype(float)

        def of_block(block: ChoiceData) -> Floats:
            [values] = np.diff(utility.forward(sets, utility.inputs(block))[0], axis=0)
            low = values.min(axis=0, where=block.available, initial=np.inf)
            high = values.max(axis=0, where=block.available, initial=-np.inf)
            return np.array([low, high, values[block.choice, np.arange(len(block))], values[-1]])

        is_level = any(row.is_level for row in utility.parameters if row.name == name)
        return cls(name, is_level, *model.by_block(of_block, data))

    @property
    def is_present(self) -> Bools:
        return (self.low != 0) | (self.high != 0)

    def is_rare_level(self, data: ChoiceData) -> bool:
        cases = self.is_present @ data.count
        return self.is_level and bool(cases <= max(_RARE_SHARE * data.n, _RARE_CASES))

    def weak_penalty(self) -> float:
        """Return the ridge penalty on the coefficient, in the units of this regressor."""
        low, high = self.low.min(), self.high.max()
        return WEAK_PENALTY * float(high - low or abs(high) or 1) ** 2

    def separates(self) -> bool:
        """Return whether the chosen alternative always has the greatest value, or the least."""
        margins = self.chosen - [self.low, self.high]
        return bool(margins.any() and (margins.min() >= 0 or margins.max() <= 0))


def at_equal_shares(logit: Model, data: ChoiceData) -> Point:
    """Return the likelihood and its derivatives where all coefficients are 0, with no penalty."""
    return Likelihood(replace(logit, weak_penalties={}), data).point(np.zeros(logit.size))


def identified_maximum(
    logit: Model, data: ChoiceData, request: ModelRequest, start: Floats
) -> Maximum:
    """Return the model with any weak penalties that it needs, and its maximum.

    What the data cannot determine gets such a penalty if that is allowed, and is refused otherwise.
    """
    likelihood = Likelihood(logit, data)
    at_zero = likelihood.point(np.zeros(logit.size))
    collinear = flat_sets(at_zero.hessian, logit.free())
    if collinear:
        logit = _penalise_or_refuse(logit, data, request, collinear, describe_flat)
        likelihood = Likelihood(logit, data)
    first = start if collinear or start.any() else at_zero
    point, converged = newton(likelihood, first, may_separate=True)
    if not collinear and data.ranks is None and _keeps_curvature(logit, data, at_zero, point):
        return logit, point, converged
    for _ in range(3):  # a penalty on one separated set may uncover another
        separated = _separated(logit, point.theta, data)
        if not len(separated):
            break
        logit = _penalise_or_refuse(logit, data, request, [separated], _describe_separation)
        restart = logit.parameters.clip(np.where(logit.parameters.penalty > 0, 0, start))
        point, converged = newton(Likelihood(logit, data), restart)
    return logit, point, converged


def _keeps_curvature(logit: Model, data: ChoiceData, at_zero: Point, point: Point) -> bool:
    """Return whether the two Hessians rule separation out, with no pass through the data.

    Along a direction that only saturated alternatives determine, the curvature is at most
    _SATURATED J^2 times that at equal shares.
    """
    least_share = 10 * _SATURATED * len(data.alternatives) ** 2
    free = logit.free()
    try:
        np.linalg.cholesky((least_share * at_zero.hessian - point.hessian)[np.ix_(free, free)])
    except np.linalg.LinAlgError:
        return False
    return least_share < 1 and not logit.parameters.penalty.any()


def _separated(logit: Model, theta: Floats, data: ChoiceData) -> Ints:
    """Return the coefficients that only alternatives with a vanishing probability determine."""

    def keeps_probability(block: ChoiceData) -> Bools:
        return (logit.probabilities(theta, block) > _SATURATED) | block.chosen()

    remaining = logit.by_block(keeps_probability, data)
    if (remaining == data.available).all():
        return np.empty(0, dtype=int)
    table = logit.parameters
    hessian = at_equal_shares(logit, replace(data, available=remaining, ranks=None)).hessian
    flat = flat_sets(hessian, table.is_interior(theta) & (table.penalty == 0))
    return np.unique(np.concatenate(flat)) if flat else np.empty(0, dtype=int)


def _penalise_or_refuse(
    logit: Model,
    data: ChoiceData,
    request: ModelRequest,
    sets: list[Ints],
    describe: Callable[[list[Regressor], ChoiceData], str],
) -> Model:
    """Put a weak penalty on these coefficients if they are rare levels or the fit is lenient."""
    penalties = dict(logit.weak_penalties)
    problems = []
    for positions in sets:
        regressors = [Regressor.of(logit, data, p) for p in positions]
        common = [regressor for regressor in regressors if not regressor.is_rare_level(data)]
        if common and not request.is_lenient:
            named = regressors if len(common) == 1 else common
            problems.append(f"{request.where}: {describe(named, data)}")
        penalties |= {regressor.name: regressor.weak_penalty() for regressor in regressors}
    if problems:
        raise EstimationError(*problems)
    return replace(logit, weak_penalties=penalties)


def describe_flat(regressors: list[Regressor], data: ChoiceData) -> str:
    """Return the message for one of the `flat_sets`: its cause and its remedy."""
    names = listing(regressor.name for regressor in regressors)
    if len(regressors) > 1:
        return (
            f"{names} are collinear: among each case's alternatives, one follows from the others. "
            "Drop one of them."
        )
    if regressors[0].is_present[data.available.sum(axis=0) > 1].any():
        return (
            f"{names} never differs between a case's available alternatives, so it cannot affect "
            "the choice. Move it to characteristics, give it to some alternatives only, or drop it."
        )
    return (
        f"{names} has no variation: it is 0 wherever its alternative is available beside another. "
        "Drop it, or hold it with `fixed`."
    )


def _describe_separation(regressors: list[Regressor], data: ChoiceData) -> str:
    alone = [regressor for regressor in regressors if regressor.separates()]
    named = alone or regressors
    verb = "predicts" if len(named) == 1 else "each predict" if alone else "together predict"
    return (
        f"{listing(regressor.name for regressor in named)} {verb} some or all choices perfectly "
        "(separation), so no finite estimate exists. Drop or regroup the variable, leave those "
        "cases out with data.keep, or add data. Only a rare level of a category() is let through."
    )
