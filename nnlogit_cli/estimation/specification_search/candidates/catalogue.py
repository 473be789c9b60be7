"""Each variable that the search may read: its values on the training rows, and its factors."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.specification_search.candidates.shapes import Sample, Shapes
from nnlogit_cli.models.linear.terms import Factor, Variable

_FEW_PEOPLE = 15  # a smaller segment is rare
_PEOPLE_FOR_INTERACTIONS = 30  # a smaller one has no interactions
_DECAYED = 0.1  # what is left of a decay where it has all but ended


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
    spans: dict[int, tuple[float, float]]  # of each alternative that may have terms of its own

    @cached_property
    def curves(self) -> tuple[Factor, ...]:
        """Those that may take the place of its line, in all its coefficients at once."""
        return tuple(factor for factor in self.factors if factor.form in ("log", "decay"))

    @cached_property
    def has_long_tail(self) -> bool:
        return any(factor.form == "decay" for factor in self.curves)

    def neighbours(self, factor: Factor) -> list[Factor]:
        """Return factors of the same form, at the next knots or widths on each side."""
        alike = sorted({f for f in self.factors + self.between_knots if f.form == factor.form})
        index = alike.index(factor)
        return alike[max(index - 2, 0) : index + 3]

    def are_close(self, low: float, high: float) -> bool:
        """Whether a reader would take these two knots for one."""
        return high - low < min((high - self.low) / 5, self.deviation / 3)

    def bears_on(self, factor: Factor, j: int) -> bool:
        """Whether this alternative's values reach a hump's top, or the steep part of a decay.

        A coefficient fitted to the tail alone would be vast, as would its effect outside the data.
        """
        if j not in self.spans:
            return True
        low, high = self.spans[j]
        if factor.form == "hump":
            return low <= factor.at <= high
        return factor.form != "decay" or np.exp(-low / factor.at) >= _DECAYED

    def may_be_parent(self, factor: Factor) -> bool:
        """Whether this main effect may be part of an interaction.

        Few cases bear on a signed attribute's upper end, which has no bound. With a long tail,
        decays serve in place of its knots.
        """
        if self.has_long_tail and factor.form in ("below", "between"):
            return False
        return not (self.sign and factor.form in ("above", "square"))

    def needs_main(self, factor: Factor) -> bool:
        """Whether it may multiply another only while it is a main effect itself."""
        return factor.form == "linear" and factor.variable.is_attribute and len(self.factors) > 1


Catalogue = dict[Variable, Entry]


def entry_of(data: ChoiceData, variable: Variable, sign: int, by_alternative: bool) -> Entry:
    """`by_alternative` adds knots from each alternative's own values."""
    feature, values = variable.feature(data), variable.values(data)
    alternatives, samples = [*range(len(data.alternatives))], [Sample(values, data.weight)]
    spans = {}
    if variable.is_attribute:
        alternatives = np.flatnonzero(data.defined[variable.row]).tolist()
        offered = {j: data.available[j] for j in alternatives if data.available[j].any()}
        samples = [Sample(values[j, cases], data.weight[cases]) for j, cases in offered.items()]
        if by_alternative:
            spans = {j: sample.span() for j, sample in zip(offered, samples, strict=True)}
    shapes = Shapes(variable, sign, samples or [Sample(np.zeros(1), np.ones(1))])
    low, high = shapes.levels[[0, -1]].tolist()
    is_binary, is_part = len(shapes.levels) <= 2, feature.name != feature.variable
    people = _smaller_segment_size(data, variable, high) if is_binary else np.inf
    factors, partners = (
        [Factor(variable)],
        [Factor(variable)] * (people >= _PEOPLE_FOR_INTERACTIONS),
    )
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
        shapes.deviation,
        is_binary,
        people < _FEW_PEOPLE,
        not variable.is_attribute and _is_lasting(data, values),
        tuple(dict.fromkeys(factors)),
        tuple(partners),
        tuple(shapes.between_knots()) if len(factors) > 1 else (),
        spans,
    )


def _smaller_segment_size(data: ChoiceData, variable: Variable, level: float) -> float:
    """Return the number of people in the smaller of a binary variable's two segments."""
    inside = np.atleast_2d(variable.values(data) == level)
    sides = inside.any(axis=0), ~inside.all(axis=0)
    if data.respondent is None:
        return min(float(data.count @ side) for side in sides)
    return min(len(np.unique(data.respondent[side])) for side in sides)


def _is_lasting(data: ChoiceData, values: Floats) -> bool:
    if data.respondent is None:
        return True
    people, weight = data.respondent, data.weight
    means = np.bincount(people, weight * values)[people] / np.bincount(people, weight)[people]
    overall = np.average(values, weights=weight)
    return bool(weight @ (values - means) ** 2 <= weight @ (values - overall) ** 2 / 2)
