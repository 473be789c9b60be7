"""The change in consumer surplus: the change in the logsum, turned into money.

Where a unit of money is worth the same on every alternative, before and after, the logsum is
divided by that. Otherwise each alternative's change in utility is valued at what money is worth on
that alternative, on the way from before to after. For a change in a cost, that is the area under
the demand curve.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from nnlogit_cli.analysis import student
from nnlogit_cli.analysis.consistency import inconsistency
from nnlogit_cli.analysis.points import Points
from nnlogit_cli.analysis.segments import is_close
from nnlogit_cli.analysis.shifts import WholeEffect
from nnlogit_cli.analysis.slopes import Slopes, has_errors, slopes_of
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes import World, finite, with_columns
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.estimation.delta_method import standard_errors
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.protocols import Choices, Kernel
from nnlogit_cli.reading.column import Column
from nnlogit_cli.text import listing

BY_LOGSUM, BY_DEMAND = "logsum", "area under demand"
_NODES, _COST_NODES = 10, 5  # of the quadratures over utility and over cost
_GONE = 12.0  # a fall in utility that stands for an alternative's removal, among the weights


@dataclass(frozen=True)
class State:
    """Some cases before or after a scenario. The added alternatives come last."""

    v: Floats  # (Q, S, J, n)
    available: Bools
    kernel: Kernel
    choices: Choices


@dataclass(frozen=True)
class Money:
    """What a unit of money is worth in one model."""

    slopes: Slopes
    effect: WholeEffect

    @classmethod
    def of(cls, fit: Fit, survey: Survey) -> "Money | str":
        """Or why the model gives no surplus."""
        slopes = Slopes(fit, survey)
        if reason := inconsistency(fit, survey):
            return f"it is not consistent with utility maximisation ({reason})"
        if fit.model.kernel.is_ordered:
            return "an ordered model's V places a case on a scale, and is no utility"
        if fit.model.choices(fit.theta, survey.data[:1]).logsum is None:
            return "it has no logsum"
        if not (effect := slopes.money):
            return "it has no cost attribute (name one with `money:`)"
        name = effect.lever.name
        if effect.reaches_rivals:
            return f"one alternative's {name} enters the utility of others"
        found = cls(slopes, effect)
        if (found._seen > 0).any() or not found._seen.any(axis=1).all():
            return f"{name} does not lower utility for everyone"
        return found

    def under(self, fit: Fit) -> "Money":
        """In another fit of the same model."""
        return Money(Slopes(fit, self.slopes.survey), replace(self.effect, fit=fit))

    @cached_property
    def may_be_worthless(self) -> bool:
        """Its mean slope passes a 5% test of being 0, so that surplus has no finite interval."""
        slopes, fit = self.slopes, self.slopes.fit
        if fit.covariance is None or not has_errors(fit):
            return False
        slopes = slopes if self.effect.is_uniform else slopes.few_cases
        own = slopes[self.effect]
        counted = (own != 0) & (self.effect.is_uniform or slopes.cases.data.available)
        relative = np.divide(1 / counted.sum(), own, np.zeros(own.shape), where=counted)
        gradients = slopes.gradient(self.effect, relative)[None]
        if fit.model.has_classes:  # each one's surplus is divided by its own slope
            gradients = gradients * len(own) * np.eye(len(own))[..., None]
        error = standard_errors(slopes.in_theta(gradients), fit.covariance).max()
        return bool(student.critical_value(fit.respondents) * error >= 1)

    @cached_property
    def _seen(self) -> Floats:
        """(S, any): the slopes of the alternatives that have a cost and are on offer."""
        own = self.slopes[self.effect]
        offered = True if self.effect.is_uniform else self.slopes.cases.data.available
        return own[:, self.effect.alternatives[:, None] & offered]

    @property
    def units(self) -> str:
        lever = self.effect.lever
        columns = dict.fromkeys(handle.column or lever.name for handle in lever.handles)
        return listing(columns) if lever.is_column else lever.name

    @property
    def method(self) -> str:
        return BY_LOGSUM if is_close(self._seen, self._seen[:, :1]).all() else BY_DEMAND

    def single_worth(self, points: Points) -> Floats | None:
        """(Q, S, 1, 1), where the model's form gives money one worth, whatever the data."""
        if not self.effect.is_uniform:
            return None
        worths = self._slopes(points, self.slopes.survey)
        top = worths.max(axis=2, keepdims=True)
        return top if (top > 0).all() and ((worths == 0) | is_close(worths, top)).all() else None

    def surplus(
        self, points: Points, survey: Survey, world: World, before: State, after: State
    ) -> Floats:
        """(Q, S, 1, n) for these cases. It is NaN where a dearer alternative would be better."""
        copied = [j for _, j, _ in world.added]
        rows = [*range(len(survey.data.alternatives)), *copied]
        old = self._worths(points, survey, before)[:, :, rows]
        changed = [world.data, *(data for _, _, data in world.added)]
        parts = zip(
            world.columns, changed, [slice(None), *(slice(j, j + 1) for j in copied)], strict=True
        )
        slopes = [
            self._slopes(points, replace(survey, cases=c, data=d))[:, :, j] for c, d, j in parts
        ]
        new = self._filled(np.concatenate(slopes, axis=2), after)
        if is_close(old, old[:, :, :1]).all() and is_close(new, old[:, :, :1]).all():
            return (_logsum(after.choices) - _logsum(before.choices)) / old[:, :, :1]
        bow = self._bow(points, survey, world, old, new)
        return _along_demand(
            points, before, after, (old, new, bow), self._scale(points)[:, :, rows]
        )

    def _bow(
        self, points: Points, survey: Survey, world: World, old: Floats, new: Floats
    ) -> Floats:
        """How far the log of money's worth strays from a straight line between its two ends, on
        average. It is set so that a cost's own change in utility is worth that change in money."""
        starts, ends, bow = survey.cases.columns, world.columns[0].columns, np.zeros(1)
        read = (c for h in self.effect.lever.handles for c in h.formula.expression.smooth_columns)
        rises = {c: finite(ends[c].numbers - starts[c].numbers) for c in read}
        rises = {name: rise for name, rise in rises.items() if rise.any()}
        if self.effect.is_uniform or not rises:
            return bow
        mean, count = np.zeros(1), len(survey.data.alternatives)
        for t, weight in _quadrature(_COST_NODES):
            between = {c: Column(starts[c].numbers + t * rise) for c, rise in rises.items()}
            cases, data = survey.cases.with_columns(between), with_columns(survey, between, None)
            mean = mean + weight * self._slopes(points, replace(survey, cases=cases, data=data))
        is_dearer = np.zeros(survey.data.available.shape, dtype=bool)
        for handle in filter(lambda h: h.column in rises, self.effect.lever.handles):
            rise = np.broadcast_to(rises[str(handle.column)], is_dearer.shape)
            is_dearer[handle.alternative] = rise[handle.alternative] != 0
        start, end = old[:, :, :count], new[:, :, :count]
        straight = sum(w / (start * (end / start) ** t) for t, w in _quadrature(_COST_NODES))
        bow = np.log(np.where(is_dearer & (mean > 0), mean * straight, 1))
        return np.pad(bow, ((0, 0), (0, 0), (0, len(world.added)), (0, 0)))

    def _worths(self, points: Points, survey: Survey, state: State) -> Floats:
        return self._filled(self._slopes(points, survey), state)

    def _scale(self, points: Points) -> Floats:
        """(Q, 1, J, 1): the logsum's units in one unit of each V."""
        model, ones = points.model, np.ones(len(self.effect.alternatives))
        own = [model.kernel.branch_lambdas(t[model.kernel_part]) * ones for t in points.thetas]
        return np.array(own)[:, None, :, None]

    def _slopes(self, points: Points, survey: Survey) -> Floats:
        """(Q, S, J, n or 1): of the logsum's units in money; 0 where it has no effect."""
        own = points.parted(slopes_of(points.fit, points.coefficients, self.effect, survey))
        offered = self.effect.is_uniform or survey.data.available
        return np.where(offered, -own, 0) * self._scale(points)

    def _filled(self, worths: Floats, state: State) -> Floats:
        """An alternative with no cost takes the mean of those that have one, by probability. A case
        with no cost at all takes the mean of the other cases."""
        if (worths > 0).all():
            return worths
        greatest = worths.max(axis=2, keepdims=True)
        if not ((worths == 0) | (worths == greatest)).all():
            weights = (state.choices.p + 1e-200) * (worths != 0)
            total = weights.sum(axis=2, keepdims=True)
            greatest = (weights * worths).sum(axis=2, keepdims=True) / np.maximum(total, 1e-300)
        usual = -self._seen.sum(axis=1) / np.count_nonzero(self._seen, axis=1)
        worths = np.where(worths, worths, np.where(greatest, greatest, usual[:, None, None]))
        return np.where(worths > 0, worths, np.nan)


@cache
def _quadrature(count: int) -> list[tuple[float, float]]:
    """Gauss-Legendre nodes between 0 and 1, with their weights."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return list(zip((nodes + 1) / 2, weights / 2, strict=True))


def _logsum(choices: Choices) -> Floats:
    assert choices.logsum is not None
    return choices.logsum


def _along_demand(
    points: Points, before: State, after: State, worths: tuple[Floats, ...], scale: Floats
) -> Floats:
    """First the gains are made and then the losses, so that each part's change in the logsum is
    exact and only its price in money is integrated. The log of money's worth goes from `old` to
    `new` in step with V, as it does for a cost or its log, plus a parabola whose mean is `bow`."""
    old, new, bow = worths
    extra = len(after.available) - len(before.available)
    had, has = np.pad(before.available, ((0, extra), (0, 0))), after.available
    start = np.concatenate([before.v, after.v[:, :, len(before.available) :]], axis=2)
    start, end = np.where(had, start, after.v - _GONE), np.where(has, after.v, start - _GONE)
    old, new = np.where(had, old, new), np.where(has, new, old)
    top, either = np.maximum(start, end), had | has
    peak = _logsum(points.choices(top, either, after.kernel))
    surplus = np.zeros(peak.shape)
    for side, low, state, far, near in ((1, start, before, old, new), (-1, end, after, new, old)):
        rise, total, priced = (top - low) * either, 0.0, 0.0
        for t, weight in _quadrature(_NODES) if rise.any() else ():
            p = points.choices(low + t * rise, either, after.kernel).p
            mass = weight * (p + 1e-200) * rise * scale
            total += mass.sum(axis=2, keepdims=True)
            worth = far * (near / far) ** t * np.exp(6 * t * (1 - t) * bow * (had & has))
            priced += (mass / worth).sum(axis=2, keepdims=True)
        surplus += side * (peak - _logsum(state.choices)) * priced / np.maximum(total, 1e-300)
    return surplus
