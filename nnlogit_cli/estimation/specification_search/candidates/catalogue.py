"""Each variable that the search may read: its values on the training rows, and its factors."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.specification_search.candidates.shapes import Sample, Shapes
from nnlogit_cli.models.linear.terms import Factor, Variable

_FEW_PEOPLE = 15  # a smaller segment is rare
_PEOPLE_FOR_INTERACTIONS = 30  # a smaller one has no interactions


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

    @cached_property
    def curves(self) -> tuple[Factor, ...]:
        """Those that may take the place of its line, in all its coefficients at once."""
        return tuple(factor for factor in self.factors if factor.is_curve)

    def neighbours(self, factor: Factor) -> list[Factor]:
        """Return factors of the same form, at the next knots or widths on each side."""
        alike = sorted({f for f in self.factors + self.between_knots if f.form == factor.form})
        index = alike.index(factor)
        return alike[max(index - 2, 0) : index + 3]


Catalogue = dict[Variable, Entry]


def entry_of(data: ChoiceData, variable: Variable, sign: int, by_alternative: bool) -> Entry:
    """`by_alternative` adds knots from each alternative's own values."""
    feature, values = variable.feature(data), variable.values(data)
    alternatives, samples = [*range(len(data.alternatives))], [Sample(values, data.weight)]
    if variable.is_attribute:
        alternatives = np.flatnonzero(data.defined[variable.row]).tolist()
        offered = {j: data.available[j] for j in alternatives if data.available[j].any()}
        samples = [Sample(values[j, cases], data.weight[cases]) for j, cases in offered.items()]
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
    )


def _smaller_segment_size(data: ChoiceData, variable: Variable, level: float) -> float:
    """Return the number of people in the smaller of a binary variable's two segments."""
    inside = np.atleast_2d(variable.values(data) == level)
    return min(people_in(data, inside.any(axis=0)), people_in(data, ~inside.all(axis=0)))


def people_in(data: ChoiceData, cases: Bools) -> float:
    """Return the number of people who have some of these cases."""
    if data.respondent is None:
        return float(data.count @ cases)
    return len(np.unique(data.respondent[cases]))


def _is_lasting(data: ChoiceData, values: Floats) -> bool:
    if data.respondent is None:
        return True
    people, weight = data.respondent, data.weight
    means = np.bincount(people, weight * values)[people] / np.bincount(people, weight)[people]
    overall = np.average(values, weights=weight)
    return bool(weight @ (values - means) ** 2 <= weight @ (values - overall) ** 2 / 2)
