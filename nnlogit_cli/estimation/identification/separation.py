"""The maximum of a logit that is linear in its parameters, and what keeps it from having one:
variables that do not vary, collinear sets, and separation."""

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
_RARE_SHARE, _RARE_CASES = 0.05, 30


@dataclass(frozen=True)
class Regressor:
    """What one coefficient multiplies, in each case."""

    name: str
    is_level: bool
    low: Floats  # (N,): the least among the available alternatives
    high: Floats
    chosen: Floats
    last: Floats  # of the last alternative, which has an ordered model's V

    @classmethod
    def of(cls, model: Model, data: ChoiceData, position: int) -> "Regressor":
        utility, name = model.utility, model.parameters.name_at(position)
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

    def weak_penalty(self, data: ChoiceData) -> float:
        low, high = self.low.min(), self.high.max()
        return WEAK_PENALTY * float(high - low or abs(high) or 1) ** 2

    def separates(self, data: ChoiceData) -> bool:
        margins = self.chosen - [self.low, self.high]
        return bool(margins.any() and (margins.min() >= 0 or margins.max() <= 0))


def at_equal_shares(logit: Model, data: ChoiceData) -> Point:
    return Likelihood(replace(logit, held={}), data).point(np.zeros(logit.size))


def identified_maximum(
    logit: Model, data: ChoiceData, request: ModelRequest, start: Floats
) -> Maximum:
    """The maximum, once what the data cannot determine is refused or held."""
    likelihood = Likelihood(logit, data)
    equal = likelihood.point(np.zeros(logit.size))
    if flat := flat_sets(equal.hessian, logit.free()):
        logit = _hold(logit, data, request, flat, describe_flat)
        likelihood = Likelihood(logit, data)
    first = start if flat or start.any() else equal
    point, converged = newton(likelihood, first, may_separate=True)
    if not flat and data.ranks is None and _keeps_curvature(logit, data, equal, point):
        return logit, point, converged
    for _ in range(3):
        # Separated: what the alternatives that keep some probability leave undetermined.
        live = _live(logit, point.theta, data)
        if (live == data.available).all():
            break
        table = logit.parameters
        hessian = at_equal_shares(logit, replace(data, available=live, ranks=None)).hessian
        if not (flat := flat_sets(hessian, table.inside(point.theta) & (table.penalty == 0))):
            break
        logit = _hold(logit, data, request, [np.unique(np.concatenate(flat))], _describe_separation)
        again = logit.parameters.clip(np.where(logit.parameters.penalty > 0, 0, start))
        point, converged = newton(Likelihood(logit, data), again)
    return logit, point, converged


def _keeps_curvature(logit: Model, data: ChoiceData, equal: Point, point: Point) -> bool:
    """This rules separation out with no pass. Along a direction that only saturated alternatives
    determine, the curvature is at most _SATURATED J^2 times that at equal shares."""
    share, free = 10 * _SATURATED * len(data.alternatives) ** 2, logit.free()
    try:
        np.linalg.cholesky((share * equal.hessian - point.hessian)[np.ix_(free, free)])
    except np.linalg.LinAlgError:
        return False
    return share < 1 and not logit.parameters.penalty.any()


def _live(logit: Model, theta: Floats, data: ChoiceData) -> Bools:
    """(J, N)"""
    return logit.by_block(lambda b: (logit.probabilities(theta, b) > _SATURATED) | b.chosen(), data)


def _hold(
    logit: Model,
    data: ChoiceData,
    request: ModelRequest,
    sets: list[Ints],
    describe: Callable[[list[Regressor], ChoiceData], str],
) -> Model:
    """Put a weak penalty on these coefficients where that is allowed, and refuse them otherwise."""
    held, problems = dict(logit.held), []
    for positions in sets:
        regressors = [Regressor.of(logit, data, p) for p in positions]
        common = [regressor for regressor in regressors if not regressor.is_rare_level(data)]
        if common and not request.is_lenient:
            named = regressors if len(common) == 1 else common
            problems.append(f"{request.where}: {describe(named, data)}")
        held |= {regressor.name: regressor.weak_penalty(data) for regressor in regressors}
    if problems:
        raise EstimationError(*problems)
    return replace(logit, held=held)


def describe_flat(regressors: list[Regressor], data: ChoiceData) -> str:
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
    alone = [regressor for regressor in regressors if regressor.separates(data)]
    named = alone or regressors
    verb = "predicts" if len(named) == 1 else "each predict" if alone else "together predict"
    return (
        f"{listing(regressor.name for regressor in named)} {verb} some or all choices perfectly "
        "(separation), so no finite estimate exists. Drop or regroup the variable, leave those "
        "cases out with data.keep, or add data. Only a rare level of a category() is let through."
    )
