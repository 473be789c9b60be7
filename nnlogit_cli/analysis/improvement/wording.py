"""A sentence for each kind of term that the search can add."""

from collections.abc import Mapping, Sequence

import numpy as np

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.linear.terms import Factor, Term, Variable
from nnlogit_cli.reading.numerals import format_number
from nnlogit_cli.text import listing

# Where a factor changes an attribute's slope, and whether it rises there.
_STRETCHES = {
    "linear": ("", 1),
    "log": (" as it grows", -1),
    "sqrt": (" as it grows", -1),
    "decay": (" as it grows", 1),
    "square": (" as it grows", 1),
    "above": (" above {at}", 1),
    "below": (" above {at}", -1),
    "under": (" below {at}", -1),
    "between": (" between {at} and {reach}", 1),
}
_IN_PRODUCTS = {"log": "", "sqrt": "", "decay": "", "square": "", "below": " below {at}"}
_FALLING = ("decay", "under")
# The cases in which a factor is large.
_CONDITIONS = {
    "decay": "where {name} is low",
    "above": "as {name} grows past {at}",
    "below": "as {name} grows up to {at}",
    "under": "as {name} falls below {at}",
    "between": "as {name} grows from {at} to {reach}",
    "hump": "where {name} is near {at}",
    "over": "where {name} is above {at}",
    "any": "where {name} is above 0",
    "equals": "where {name} is {at}",
}


class Words:
    """`directions` are the ways in which attributes move their own alternatives."""

    def __init__(self, data: ChoiceData, directions: Mapping[Variable, float]) -> None:
        self.data, self.directions = data, directions

    def name(self, variable: Variable) -> str:
        return variable.feature(self.data).name

    def alternatives(self, terms: Sequence[Term]) -> str:
        return listing(_joined(terms).owners(self.data))

    def restriction(self, terms: Sequence[Term]) -> str:
        """Nothing, if they cover all the alternatives that have their attributes."""
        return "" if _joined(terms).is_general(self.data) else f", for {self.alternatives(terms)}"

    def sentence(self, values: Mapping[Term, float], is_ordered: bool, is_alone: bool) -> str:
        """Of the terms of one product. Unless it `is_alone` in its variable, a bend says only how
        the slope changes, and not which way the whole effect goes."""
        terms, product = list(values), next(iter(values)).product
        way = float(np.sign([*values.values()]).mean())
        first, *others = sorted(product, key=lambda factor: factor.is_step)
        direction = self.directions.get(first.variable, 0)
        if abs(way) < 1:
            said = " and ".join(self.name(factor.variable) for factor in product)
            return f"the effect of {said} differs between {self.alternatives(terms)}"
        if direction and first.form in _STRETCHES and (others or first.form != "linear"):
            return self._slope(first, others, way * direction) + self.restriction(terms)
        who, is_one = self.alternatives(terms), len(_joined(terms).alternatives) == 1
        if is_ordered:
            who, is_one = "the higher levels", False
        elif _joined(terms).is_general(self.data) and not is_one:
            who, is_one = "an alternative", True
        if first.form in _STRETCHES and first.form != "linear" and not (others or is_alone):
            stretch, rise = _STRETCHES[first.form]
            name = self.name(first.variable)
            return f"{name} favours {who} {_more(way * rise)}{self._filled(stretch, first)}"
        conditions = " and ".join(map(self._condition, product)).replace(" and where ", " and ")
        return f"{conditions}, {who} {'gain' if way > 0 else 'lose'}{'s' * is_one}"

    def own_slopes(self, terms: Sequence[Term]) -> str:
        *parted, _ = sorted(terms, key=lambda term: len(term.alternatives))
        own = "a slope of its own" if len(parted) == 1 else "slopes of its own"
        return f"{self.name(terms[0].variables[0])} has {own} for {self.alternatives(parted)}"

    def _slope(self, factor: Factor, others: list[Factor], way: float) -> str:
        stretch, rise = _STRETCHES[factor.form]
        name = self.name(factor.variable)
        if not others:
            return f"{name} matters {_more(way * rise)}{self._filled(stretch, factor)}"
        stretch = _IN_PRODUCTS.get(factor.form, stretch)
        more = _more(-way if factor.form in _FALLING else way)
        return f"{name}{self._filled(stretch, factor)} matters {more} {self._condition(others[0])}"

    def _condition(self, factor: Factor) -> str:
        feature, values = factor.variable.feature(self.data), factor.variable.values(self.data)
        if factor.form == "linear" and np.isin(values, (0, 1)).all():
            return f"where {feature.variable} is {feature.level or 1}"
        return self._filled(_CONDITIONS.get(factor.form, "as {name} grows"), factor)

    def _filled(self, template: str, factor: Factor) -> str:
        name = self.name(factor.variable)
        return template.format(
            name=name, at=format_number(factor.at), reach=format_number(factor.reach)
        )


def _joined(terms: Sequence[Term]) -> Term:
    return Term(terms[0].product, tuple(sorted(j for term in terms for j in term.alternatives)))


def _more(way: float) -> str:
    return "more" if way > 0 else "less"
