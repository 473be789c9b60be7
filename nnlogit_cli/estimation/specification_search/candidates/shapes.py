"""The functions of one variable that the search may try, with round knots from its quantiles."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats, quantiles
from nnlogit_cli.models.linear.terms import Factor, Form, Variable

_LEVELS = [0.1, 0.3, 0.5, 0.7, 0.9, 0.97]  # the quantiles that become knots
_STRAYS = 0.02  # the share of the values, at each end, that a span leaves out
_FEW_VALUES = 8  # a variable with no more than these is tried level by level
_MARGIN = 1e-4  # of the range: more than any nudge that measures a slope
_NARROWEST = 0.15  # of its ends: the shortest stretch that may have a slope of its own
_HUMPS = (0.1, 0.14, 0.2, 0.27, 0.35)  # their widths, as shares of the span of the knots
_DECAYS = (0.5, 1, 2, 4)  # their scales, in medians
_LONG_TAIL = 2.5  # the greatest value, in 90th percentiles


class Sample(NamedTuple):
    """Values of a variable, each with the weight of its case."""

    x: Floats
    weights: Floats

    def quantiles(self, levels: list[float], above: float) -> Floats:
        """Of the values above this one, so that many zeros do not take them all."""
        inside = self.x > above
        if not inside.any():
            return np.full(len(levels), above)
        return quantiles(self.x[inside], self.weights[inside], levels)

    def span(self) -> tuple[float, float]:
        """Less a few strays at each end. Many zeros count for the low end, but not the high."""
        [low] = self.quantiles([_STRAYS], above=-np.inf)
        [high] = self.quantiles([1 - _STRAYS], above=self.x.min())
        return float(low), float(high)


def roundest(value: float, slack: float) -> float:
    """The roundest number within `slack` of the value."""
    top = int(np.ceil(np.log10(max(abs(value), slack, 1e-200))))
    for power in range(top, top - 12, -1):
        for step in (10.0**power, 10.0**power / 2):
            if abs((rounded := round(value / step) * step) - value) <= slack:
                return float(f"{rounded:.13g}")
    return value


class Shapes:
    """Of a variable with a sign, only those that move one way."""

    def __init__(self, variable: Variable, sign: int, samples: list[Sample]) -> None:
        self.variable, self.sign, self.samples = variable, sign, samples
        self.pooled = Sample(*map(np.concatenate, zip(*samples, strict=True)))
        self.levels = np.unique(self.pooled.x)
        self.low, self.has_few = float(self.levels[0]), len(self.levels) <= _FEW_VALUES

    @cached_property
    def deviation(self) -> float:
        x, weights = self.pooled
        return float(np.average((x - np.average(x, weights=weights)) ** 2, weights=weights) ** 0.5)

    @cached_property
    def has_long_tail(self) -> bool:
        """A few of its values lie far beyond the rest. A slope that is fitted to the top of the
        others would be carried out to them, so above its median it gets terms that level off."""
        if not self.sign or self.low < 0 or self.has_few:
            return False
        return bool(self.levels[-1] > _LONG_TAIL * self.pooled.quantiles([0.9], above=0)[0])

    def factors(self, by_alternative: bool) -> Iterator[Factor]:
        own = self.samples if by_alternative and len(self.samples) > 1 else []
        knots = sorted(set(self.knots).union(*map(self._knots, own)))
        if self.sign or not self.has_few:
            yield from (*self._curves(), *self._step_at_zero())
        yield from self._hinges(knots)
        if self.sign:
            yield from () if self.has_long_tail else self._stretches(knots)
        elif self.has_few:
            yield from (self._step("equals", level) for level in self.levels.tolist())
            yield from (self._step("over", level) for level in self.levels[1:-2].tolist())
        else:
            yield from (self._step("over", knot) for knot in self.knots)
            yield from self._humps(_HUMPS[::2])

    def between_knots(self) -> Iterator[Factor]:
        pairs = [] if self.has_few else pairwise(self.knots)
        knots = [roundest((low + high) / 2, (high - low) / 3) for low, high in pairs]
        yield from self._hinges(knots)
        yield from (self._step("over", knot) for knot in knots if not self.sign)
        yield from () if self.sign or self.has_few else self._humps(_HUMPS[1::2])

    def partners(self) -> Iterator[Factor]:
        yield from self._step_at_zero() if self.sign or not self.has_few else ()
        if self.low >= 0 and not (self.has_few or self.has_long_tail):
            yield self._log()
        if self.has_long_tail:
            yield from self._decays(_DECAYS[1:3])
        elif self.sign:
            yield from (Factor(self.variable, "under", k) for k in self.knots[1::2] or self.knots)
        else:
            cuts = self.levels[:-1].tolist() if self.has_few else self.knots[1:4] or self.knots
            yield from (self._step("over", cut) for cut in cuts)

    @cached_property
    def knots(self) -> list[float]:
        return self._knots(self.pooled)

    @cached_property
    def _typical(self) -> float:
        return float(self.pooled.quantiles([0.5], above=0)[0])

    def _knots(self, sample: Sample) -> list[float]:
        if self.has_few:
            return self.levels[1:-1].tolist()
        found = sample.quantiles(_LEVELS, above=self.low)
        knots = set(map(roundest, found.tolist(), (np.gradient(found) / 3).tolist()))
        return sorted(knot for knot in knots if self.low < knot < self.levels[-1])

    def _hinges(self, knots: list[float]) -> Iterator[Factor]:
        for knot in knots:
            if not self.has_long_tail or knot <= self._typical:
                yield Factor(self.variable, "above", knot)
            yield Factor(self.variable, "below", knot)

    def _stretches(self, knots: list[float]) -> Iterator[Factor]:
        pairs = (pair for gap in (1, 2) for pair in zip(knots, knots[gap:], strict=False))
        wide = [(a, b) for a, b in pairs if b - a >= _NARROWEST * max(abs(a), abs(b))]
        return (Factor(self.variable, "between", a, b) for a, b in wide)

    def _curves(self) -> Iterator[Factor]:
        if self.low >= 0:
            yield self._log()
        if self.has_long_tail:
            yield from self._decays(_DECAYS)
        elif self.low >= 0:
            yield Factor(self.variable, "square")
        if self.low > 0:
            yield Factor(self.variable, "sqrt", reach=self.low / 10)

    def _decays(self, medians: tuple[float, ...]) -> Iterator[Factor]:
        for scale in (count * self._typical for count in medians):
            yield Factor(self.variable, "decay", roundest(scale, scale / 6))

    def _log(self) -> Factor:
        """Shifted where the variable reaches 0, or nearly."""
        typical = self._typical
        shift = 0.0 if self.low > typical / 200 else roundest(typical / 8, typical / 16)
        return Factor(self.variable, "log", shift, (self.low + shift) / 10)

    def _step_at_zero(self) -> Iterator[Factor]:
        if self.low == 0 and np.average(self.pooled.x == 0, weights=self.pooled.weights) > 0.01:
            yield self._step("any", 0.0)

    def _step(self, form: Form, at: float) -> Factor:
        distances = np.abs(self.levels - at)
        margin = min(distances[distances > 0].min() / 2, _MARGIN * np.ptp(self.levels))
        return Factor(self.variable, form, at, float(margin))

    def _humps(self, widths: tuple[float, ...]) -> Iterator[Factor]:
        for knot in self.knots[1:-1]:
            reaches = [share * (self.knots[-1] - self.knots[0]) for share in widths]
            yield from (Factor(self.variable, "hump", knot, roundest(r, r / 6)) for r in reaches)
