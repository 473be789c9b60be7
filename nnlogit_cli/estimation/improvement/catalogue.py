"""The functions of each variable that the search may try, with round knots from its quantiles."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from nnlogit_cli.arrays import Floats, quantiles
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.utilities.factors import Factor, Form, Variable

_LEVELS = [0.1, 0.3, 0.5, 0.7, 0.9, 0.97]  # the quantiles that become knots
_FEW_VALUES = 8  # a variable with no more than these is tried level by level
_FEW_PEOPLE = 15  # a smaller segment is rare
_MARGIN = 1e-4  # of the range: more than any nudge that measures a slope
_NARROWEST = 0.15  # of its ends: the shortest stretch that may have a slope of its own
_HUMPS = (0.1, 0.14, 0.2, 0.27, 0.35)  # their widths, as shares of the span of the knots


@dataclass(frozen=True)
class Entry:
    """One variable: its values on the training rows, and what may be made of it."""

    sign: int
    alternatives: tuple[int, ...]  # those whose utility may read it
    sometimes_zero: tuple[int, ...]  # those for which it is 0 in some cases and not in others
    family: Hashable  # the levels of a category, which exclude each other, share one
    low: float
    high: float
    deviation: float
    is_binary: bool
    is_rare: bool
    is_personal: bool  # a characteristic that stays the same in most of a person's answers
    factors: tuple[Factor, ...]
    partners: tuple[Factor, ...]  # the few that may multiply another variable
    between_knots: tuple[Factor, ...]  # tried only in place of a knot nearby

    def neighbours(self, factor: Factor) -> list[Factor]:
        """The same form, at the next knots or widths on each side."""
        alike = sorted({f for f in self.factors + self.between_knots if f.form == factor.form})
        place = alike.index(factor)
        return alike[max(place - 2, 0) : place + 3]

    def needs_main(self, factor: Factor) -> bool:
        """It may multiply another only while it is a main effect itself."""
        return factor.form == "linear" and factor.variable.is_attribute and len(self.factors) > 1


Catalogue = dict[Variable, Entry]


def entry_of(data: ChoiceData, variable: Variable, sign: int, by_alternative: bool) -> Entry:
    """`by_alternative` adds knots from each alternative's own values."""
    feature, values = variable.feature(data), variable.values(data)
    alternatives, samples = [*range(len(data.alternatives))], [(values, data.weight)]
    if variable.is_attribute:
        alternatives = np.flatnonzero(data.defined[variable.row]).tolist()
        offered = [(j, data.available[j]) for j in alternatives]
        samples = [(values[j, cases], data.weight[cases]) for j, cases in offered if cases.any()]
    shapes = _Shapes(variable, sign, samples or [(np.zeros(1), np.ones(1))])
    low, high = shapes.levels[[0, -1]].tolist()
    is_binary, is_part = len(shapes.levels) <= 2, feature.name != feature.variable
    is_rare = is_binary and _people(data, variable, high) < _FEW_PEOPLE
    factors, partners = [Factor(variable)], [Factor(variable)] * (not is_rare)
    if not is_binary and not is_part:
        factors += shapes.factors(by_alternative)
        partners += shapes.partners()
    zeros = (values == 0) & data.available
    is_level = feature.level is not None and is_binary and low >= 0 and high == 1
    return Entry(
        sign,
        tuple(alternatives),
        tuple(j for j in alternatives if 0 < zeros[j].sum() < data.available[j].sum()),
        (feature.variable, feature.stretch) if is_level else variable,
        low,
        high,
        float(shapes.x.std()),
        is_binary,
        is_rare,
        not variable.is_attribute and _is_lasting(data, values),
        tuple(dict.fromkeys(factors)),
        tuple(partners),
        tuple(shapes.between_knots()) if len(factors) > 1 else (),
    )


def _people(data: ChoiceData, variable: Variable, level: float) -> float:
    """Those in the smaller of a binary variable's two segments."""
    inside = np.atleast_2d(variable.values(data) == level)
    sides = inside.any(axis=0), ~inside.all(axis=0)
    if data.respondent is None:
        return min(float(data.count @ side) for side in sides)
    return min(len(np.unique(data.respondent[side])) for side in sides)


def _is_lasting(data: ChoiceData, values: Floats) -> bool:
    if data.respondent is None:
        return True
    sums, counts = np.bincount(data.respondent, values), np.bincount(data.respondent)
    within = values - (sums / np.maximum(counts, 1))[data.respondent]
    return bool(within.var() <= values.var() / 2)


def roundest(value: float, slack: float) -> float:
    """The roundest number within `slack` of the value."""
    top = int(np.ceil(np.log10(max(abs(value), slack, 1e-200))))
    for power in range(top, top - 12, -1):
        for step in (10.0**power, 10.0**power / 2):
            if abs((rounded := round(value / step) * step) - value) <= slack:
                return float(f"{rounded:.13g}")
    return value


class _Shapes:
    """Of a variable with a sign, only those that move one way."""

    def __init__(self, variable: Variable, sign: int, samples: list[tuple[Floats, Floats]]) -> None:
        self.variable, self.sign, self.samples = variable, sign, samples
        self.x, self.weights = (np.concatenate(parts) for parts in zip(*samples, strict=True))
        self.levels = np.unique(self.x)
        self.low, self.has_few = float(self.levels[0]), len(self.levels) <= _FEW_VALUES

    def factors(self, by_alternative: bool) -> Iterator[Factor]:
        own = self.samples if by_alternative and len(self.samples) > 1 else []
        knots = sorted(set(self.knots).union(*(self._knots(*sample) for sample in own)))
        if self.sign or not self.has_few:
            yield from (*self._curves(), *self._step_at_zero())
        yield from self._each(("above", "below"), knots)
        if self.sign:
            pairs = (pair for gap in (1, 2) for pair in zip(knots, knots[gap:], strict=False))
            wide = [(a, b) for a, b in pairs if b - a >= _NARROWEST * max(abs(a), abs(b))]
            yield from (Factor(self.variable, "between", a, b) for a, b in wide)
        elif self.has_few:
            yield from (self._step("equals", level) for level in self.levels.tolist())
            yield from (self._step("over", level) for level in self.levels[1:-2].tolist())
        else:
            yield from (self._step("over", knot) for knot in self.knots)
            yield from self._humps(_HUMPS[::2])

    def between_knots(self) -> Iterator[Factor]:
        pairs = [] if self.has_few else pairwise(self.knots)
        knots = [roundest((low + high) / 2, (high - low) / 3) for low, high in pairs]
        yield from self._each(("above", "below"), knots)
        yield from (self._step("over", knot) for knot in knots if not self.sign)
        yield from () if self.sign or self.has_few else self._humps(_HUMPS[1::2])

    def partners(self) -> Iterator[Factor]:
        yield from self._step_at_zero() if self.sign or not self.has_few else ()
        if self.low >= 0 and not self.has_few:
            yield self._log()
        if self.sign:
            yield from self._each(("under",), self.knots[1::2] or self.knots)
        else:
            cuts = self.levels[:-1].tolist() if self.has_few else self.knots[1:4] or self.knots
            yield from (self._step("over", cut) for cut in cuts)

    @cached_property
    def knots(self) -> list[float]:
        return self._knots(self.x, self.weights)

    def _knots(self, x: Floats, weights: Floats) -> list[float]:
        if self.has_few:
            return self.levels[1:-1].tolist()
        inside = x > self.low  # many zeros must not take all the knots
        found = quantiles(x[inside], weights[inside], _LEVELS) if inside.any() else np.zeros(2)
        knots = set(map(roundest, found.tolist(), (np.gradient(found) / 3).tolist()))
        return sorted(knot for knot in knots if self.low < knot < self.levels[-1])

    def _each(self, forms: tuple[Form, ...], knots: list[float]) -> Iterator[Factor]:
        return (Factor(self.variable, form, knot) for knot in knots for form in forms)

    def _curves(self) -> Iterator[Factor]:
        if self.low >= 0:
            yield self._log()
            yield Factor(self.variable, "square")
        if self.low > 0:
            yield Factor(self.variable, "sqrt", reach=self.low / 10)

    def _log(self) -> Factor:
        """Shifted where the variable reaches 0, or nearly."""
        typical = float(np.median(self.x[self.x > 0]))
        shift = 0.0 if self.low > typical / 200 else roundest(typical / 8, typical / 16)
        return Factor(self.variable, "log", shift, (self.low + shift) / 10)

    def _step_at_zero(self) -> Iterator[Factor]:
        if self.low == 0 and np.mean(self.x == 0) > 0.01:
            yield self._step("any", 0.0)

    def _step(self, form: Form, at: float) -> Factor:
        distances = np.abs(self.levels - at)
        margin = min(distances[distances > 0].min() / 2, _MARGIN * np.ptp(self.levels))
        return Factor(self.variable, form, at, float(margin))

    def _humps(self, widths: tuple[float, ...]) -> Iterator[Factor]:
        for knot in self.knots[1:-1]:
            reaches = [share * (self.knots[-1] - self.knots[0]) for share in widths]
            yield from (Factor(self.variable, "hump", knot, roundest(r, r / 6)) for r in reaches)
