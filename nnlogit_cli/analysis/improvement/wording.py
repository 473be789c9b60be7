"""Describes in a sentence each kind of term that the specification search can add."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.linear.terms import Factor, ProductTerm, Variable
from nnlogit_cli.reading.numerals import format_number
from nnlogit_cli.text import listing

# For each form of a factor: the range in which it changes its variable's slope, and the sign of
# that change if its coefficient is positive.
_SLOPE_CHANGES = {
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
# In an interaction, the range to name is that in which the factor varies. For these it differs.
_INTERACTION_RANGES = {"log": "", "sqrt": "", "decay": "", "square": "", "below": " below {at}"}
_DECREASING_FORMS = ("decay", "under")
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


@dataclass(frozen=True)
class Wording:
    """Writes phrases about terms, in the names of the data's variables and alternatives."""

    data: ChoiceData
    directions: Mapping[Variable, float]  # the sign of each attribute's marginal utility, or 0

    def name(self, variable: Variable) -> str:
        return variable.feature(self.data).name

    def alternatives(self, terms: Sequence[ProductTerm]) -> str:
        return listing(_merged(terms).owners(self.data))

    def scope(self, terms: Sequence[ProductTerm]) -> str:
        """Return a phrase such as `, for bus and car`, or nothing if the terms cover them all."""
        return "" if _merged(terms).is_general(self.data) else f", for {self.alternatives(terms)}"

    def specific_coefficients(self, terms: Sequence[ProductTerm]) -> str:
        """Describe an attribute's linear terms, of which the widest counts as the common one."""
        *specific, _ = sorted(terms, key=lambda term: len(term.alternatives))
        slopes = "a slope of its own" if len(specific) == 1 else "slopes of its own"
        return f"{self.name(terms[0].variables[0])} has {slopes} for {self.alternatives(specific)}"

    def sentence(
        self, coefficients: Mapping[ProductTerm, float], is_ordered: bool, is_only_main_effect: bool
    ) -> str:
        """Describe the terms of one product, given their coefficients.

        Beside another main effect of its variable, a nonlinear term shows only how the slope
        changes, and not the direction of the whole effect.
        """
        terms = list(coefficients)
        product = terms[0].product
        sign = float(np.sign([*coefficients.values()]).mean())
        if abs(sign) < 1:  # the coefficients differ in sign
            names = " and ".join(self.name(factor.variable) for factor in product)
            return f"the effect of {names} differs between {self.alternatives(terms)}"
        first, *others = sorted(product, key=lambda factor: factor.is_step)
        direction = self.directions.get(first.variable, 0)
        if direction and others and first.form in _SLOPE_CHANGES:
            return self._interaction(first, others[0], sign * direction) + self.scope(terms)
        name = self.name(first.variable)
        is_curve = not others and first.form in _SLOPE_CHANGES and first.form != "linear"
        if is_curve and direction:
            change = self._slope_change(first, sign * direction)
            return f"{name} matters {change}{self.scope(terms)}"
        subject, is_singular = self._subject(terms, is_ordered)
        if is_curve and not is_only_main_effect:
            return f"{name} favours {subject} {self._slope_change(first, sign)}"
        conditions = " and ".join(map(self._condition, product)).replace(" and where ", " and ")
        verb = "gain" if sign > 0 else "lose"
        return f"{conditions}, {subject} {verb}{'s' if is_singular else ''}"

    def _subject(self, terms: Sequence[ProductTerm], is_ordered: bool) -> tuple[str, bool]:
        """Return the words for what gains or loses by these terms, and if they are singular."""
        if is_ordered:
            return "the higher levels", False
        merged = _merged(terms)
        is_singular = len(merged.alternatives) == 1
        if merged.is_general(self.data) and not is_singular:
            return "an alternative", True
        return self.alternatives(terms), is_singular

    def _slope_change(self, factor: Factor, sign: float) -> str:
        """Return a phrase such as `less above 30`."""
        template, change = _SLOPE_CHANGES[factor.form]
        return _more_or_less(sign * change) + self._filled(template, factor)

    def _interaction(self, factor: Factor, other: Factor, sign: float) -> str:
        """Return a sentence such as `time above 30 matters more as income grows`."""
        template = _INTERACTION_RANGES.get(factor.form, _SLOPE_CHANGES[factor.form][0])
        subject = self.name(factor.variable) + self._filled(template, factor)
        degree = _more_or_less(-sign if factor.form in _DECREASING_FORMS else sign)
        return f"{subject} matters {degree} {self._condition(other)}"

    def _condition(self, factor: Factor) -> str:
        """Describe the cases in which a factor is large."""
        if factor.form == "linear" and np.isin(factor.variable.values(self.data), (0, 1)).all():
            feature = factor.variable.feature(self.data)
            return f"where {feature.variable} is {feature.level or 1}"
        return self._filled(_CONDITIONS.get(factor.form, "as {name} grows"), factor)

    def _filled(self, template: str, factor: Factor) -> str:
        name = self.name(factor.variable)
        return template.format(
            name=name, at=format_number(factor.at), reach=format_number(factor.reach)
        )


def _merged(terms: Sequence[ProductTerm]) -> ProductTerm:
    """Return one term with all the alternatives of these, which have the same product."""
    return ProductTerm(
        terms[0].product, tuple(sorted(j for term in terms for j in term.alternatives))
    )


def _more_or_less(sign: float) -> str:
    return "more" if sign > 0 else "less"
