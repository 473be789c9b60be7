"""The functions of one variable that the search may try, with round knots from its quantiles."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats, quantiles
from nnlogit_cli.models.linear.terms import Factor, Form, Variable

_KNOT_QUANTILES = [0.1, 0.3, 0.5, 0.7, 0.9, 0.97]
_FEW_VALUES = 8  # a variable with no more than these is tried level by level
_STEP_MARGIN = 1e-4  # of the range: more than any finite difference that measures a slope
_HUMP_WIDTHS = (0.1, 0.14, 0.2, 0.27, 0.35)  # as shares of the span of the knots
_BOXCOX_SCALES = (0.5, 1, 2)  # in medians
_NEAR_ZERO = 1 / 200  # of the median: a variable that reaches so low has no plain log or inverse
_LONG_TAIL = 2.5  # a tail is long if the greatest value is over so many 90th percentiles


class Sample(NamedTuple):
    """Values of a variable, each with the weight of its case."""

    x: Floats
    weights: Floats

    def quantiles(self, levels: list[float], above: float) -> Floats:
        """Return quantiles of the values above a bound, so that many zeros do not take them all."""
        is_above = self.x > above
        if not is_above.any():
            return np.full(len(levels), above)
        return quantiles(self.x[is_above], self.weights[is_above], levels)


def roundest(value: float, slack: float) -> float:
    """Return the roundest number within `slack` of the value."""
    top_power = int(np.ceil(np.log10(max(abs(value), slack, 1e-200))))
    for power in range(top_power, top_power - 12, -1):
        for step in (10.0**power, 10.0**power / 2):
            rounded = round(value / step) * step
            if abs(rounded - value) <= slack:
                return float(f"{rounded:.13g}")
    return value


class Shapes:
    """The nonlinear factors of one variable. If it has a sign, they are all monotone.

    An attribute has a sample for each alternative, and a characteristic has one.
    """

    def __init__(self, variable: Variable, sign: int, samples: list[Sample]) -> None:
        self.variable = variable
        self.sign = sign
        self.samples = samples
        self.pooled = Sample(*map(np.concatenate, zip(*samples, strict=True)))
        self.levels = np.unique(self.pooled.x)
        self.low = float(self.levels[0])
        self.has_few_levels = len(self.levels) <= _FEW_VALUES

    @cached_property
    def deviation(self) -> float:
        x, weights = self.pooled
        mean = np.average(x, weights=weights)
        return float(np.average((x - mean) ** 2, weights=weights) ** 0.5)

    @cached_property
    def has_long_tail(self) -> bool:
        """Whether a few values of a signed attribute lie far beyond the rest.

        A slope that is fitted to the top of the others would be carried out to them. So such an
        attribute gets Box-Cox curves that flatten faster than its log, in place of powers and of
        any new slope that begins above its median.
        """
        if not self.sign or self.low < 0 or self.has_few_levels:
            return False
        return bool(self.levels[-1] > _LONG_TAIL * self.pooled.quantiles([0.9], above=0)[0])

    @cached_property
    def knots(self) -> list[float]:
        return self._knots_of(self.pooled)

    def factors(self, by_alternative: bool) -> Iterator[Factor]:
        """Yield the main effects to screen. `by_alternative` adds knots from each sample."""
        knots = self.knots
        if by_alternative and len(self.samples) > 1:
            knots = sorted(set(knots).union(*map(self._knots_of, self.samples)))
        if self.sign or not self.has_few_levels:
            yield from self._curves()
            yield from self._step_at_zero()
        yield from self._hinges(knots)
        if self.sign:
            return
        if self.has_few_levels:
            yield from (self._step("equals", level) for level in self.levels.tolist())
            yield from (self._step("over", level) for level in self.levels[1:-2].tolist())
        else:
            yield from (self._step("over", knot) for knot in self.knots)
            yield from self._humps(_HUMP_WIDTHS[::2])

    def between_knots(self) -> Iterator[Factor]:
        """Yield factors on a finer grid, which are tried only in place of a neighbour."""
        if self.has_few_levels:
            return
        knots = [roundest((low + high) / 2, (high - low) / 3) for low, high in pairwise(self.knots)]
        yield from self._hinges(knots)
        if not self.sign:
            yield from (self._step("over", knot) for knot in knots)
            yield from self._humps(_HUMP_WIDTHS[1::2])

    def partners(self) -> Iterator[Factor]:
        """Yield the steps that may divide another variable's slope, and any inverse."""
        if self.sign or not self.has_few_levels:
            yield from self._step_at_zero()
        if self.sign:
            return
        steps = self.levels[:-1].tolist() if self.has_few_levels else self.knots[1:4] or self.knots
        yield from (self._step("over", at) for at in steps)
        if self._is_clear_of_zero:
            yield Factor(self.variable, "inverse", reach=self.low / 10)

    @cached_property
    def _is_clear_of_zero(self) -> bool:
        return self.low > _NEAR_ZERO * self._positive_median

    @cached_property
    def _positive_median(self) -> float:
        return float(self.pooled.quantiles([0.5], above=0)[0])

    def _knots_of(self, sample: Sample) -> list[float]:
        if self.has_few_levels:
            return self.levels[1:-1].tolist()
        exact = sample.quantiles(_KNOT_QUANTILES, above=self.low)
        slacks = np.gradient(exact) / 3
        knots = set(map(roundest, exact.tolist(), slacks.tolist()))
        return sorted(knot for knot in knots if self.low < knot < self.levels[-1])

    def _hinges(self, knots: list[float]) -> Iterator[Factor]:
        for knot in knots:
            if not self.has_long_tail or knot <= self._positive_median:
                yield Factor(self.variable, "above", knot)
            yield Factor(self.variable, "below", knot)

    def _curves(self) -> Iterator[Factor]:
        if self.low >= 0:
            yield self._log()
        if self.has_long_tail:
            for multiple in _BOXCOX_SCALES:
                scale = multiple * self._positive_median
                yield Factor(self.variable, "boxcox", roundest(scale, scale / 6))
            return
        if self.low >= 0:
            yield Factor(self.variable, "square")
        if self.low > 0:
            yield Factor(self.variable, "sqrt", reach=self.low / 10)

    def _log(self) -> Factor:
        """Return the logarithm, shifted if the variable reaches 0 or nearly does."""
        median = self._positive_median
        shift = 0.0 if self._is_clear_of_zero else roundest(median / 8, median / 16)
        return Factor(self.variable, "log", shift, reach=(self.low + shift) / 10)

    def _step_at_zero(self) -> Iterator[Factor]:
        if self.low == 0 and np.average(self.pooled.x == 0, weights=self.pooled.weights) > 0.01:
            yield self._step("any", 0.0)

    def _step(self, form: Form, at: float) -> Factor:
        distances = np.abs(self.levels - at)
        margin = min(distances[distances > 0].min() / 2, _STEP_MARGIN * np.ptp(self.levels))
        return Factor(self.variable, form, at, reach=float(margin))

    def _humps(self, shares: tuple[float, ...]) -> Iterator[Factor]:
        for knot in self.knots[1:-1]:
            for share in shares:
                width = share * (self.knots[-1] - self.knots[0])
                yield Factor(self.variable, "hump", knot, reach=roundest(width, width / 6))
