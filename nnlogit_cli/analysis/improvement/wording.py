"""Describes in words what an improved model's terms do.

A sentence on a curve or a knot is read from the utility's whole curve in that variable, since the
sign of one coefficient says little where a line stands beside it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.linear.terms import Factor, ProductTerm, Variable, is_line, is_quotient
from nnlogit_cli.reading.numerals import format_number
from nnlogit_cli.text import listing

_RELATIVE_STEP = 1e-6  # of a variable's range, for a slope
# The cases in which a factor is large.
_CONDITIONS = {
    "hump": "where {name} is near {at}",
    "over": "where {name} is above {at}",
    "any": "where {name} is above 0",
    "equals": "where {name} is {at}",
}


@dataclass(frozen=True)
class Wording:
    """Writes clauses about a model's terms, in the names of the variables and the alternatives."""

    data: ChoiceData
    coefficients: Mapping[ProductTerm, float]  # of all its terms
    signs: Mapping[Variable, int]  # that its attributes keep, or 0
    is_ordered: bool

    def name(self, variable: Variable) -> str:
        return variable.feature(self.data).name

    def alternatives(self, terms: Sequence[ProductTerm]) -> str:
        return listing(_merged(terms).owners(self.data))

    def scope(self, terms: Sequence[ProductTerm]) -> str:
        """Return a phrase such as `, for bus and car`, or nothing if the terms cover them all."""
        return "" if _merged(terms).is_general(self.data) else f", for {self.alternatives(terms)}"

    def clauses(self, terms: Sequence[ProductTerm]) -> Iterator[str]:
        """Yield clauses on these terms, which read the same variables. Like ones share a clause."""
        alike = defaultdict(list)
        for term in terms:
            for j in term.alternatives:
                own = ProductTerm(term.product, (j,))
                if template := self._template(own, self.coefficients[term]):
                    alike[template].append(own)
        for template, owners in alike.items():
            subject, ending = self._subject(owners)
            yield template.filled(subject, ending, self.scope(owners))

    def _template(self, term: ProductTerm, coefficient: float) -> "_Template | None":
        """Return the clause for a term in one alternative, or None if another term's covers it."""
        if not self._is_plain(term):
            names = " and ".join(map(self.name, term.variables))
            return _Template(f"a further term in {names}")
        if len(term.product) > 1:
            return self._interaction(term, coefficient)
        [factor] = term.product
        if _is_shape(factor):
            return self._shape(term)
        if is_line(term.product) and any(map(_is_shape, self._main_effects(term))):
            return None
        return _Template(f"{self._condition(factor)}, ", verb=_verb(coefficient))

    def _is_plain(self, term: ProductTerm) -> bool:
        """Whether the search could give it. A fit that nnlogit 0.3 saved may have other forms."""
        if len(term.product) > 1:
            return all(f.is_never_flat or f.is_step or f.form == "inverse" for f in term.product)
        shapes = [factor for factor in self._main_effects(term) if _is_shape(factor)]
        return len(shapes) < 2 and all(factor.form != "between" for factor in shapes)

    def _shape(self, term: ProductTerm) -> "_Template":
        """Describe how the slope changes from the low end of the data to the high end."""
        [factor] = term.product
        name = self.name(factor.variable)
        first, last = self._end_slopes(term)
        at = format_number(factor.at)
        above = f"above {at}" if factor.knots else "as it grows"
        degree = "more" if abs(last) > abs(first) else "less"
        if self.signs.get(factor.variable):
            return _Template(f"{name} matters {degree} {above}")
        if not last:
            return _Template(f"as {name} grows up to {at}, ", verb=_verb(first))
        if not first:
            return _Template(f"as {name} grows past {at}, ", verb=_verb(last))
        if first * last > 0:
            pace = "faster" if degree == "more" else "more slowly"
            rest = f", and {pace} {above if factor.knots else 'as it goes on'}"
            return _Template(f"as {name} grows, ", verb=_verb(first), rest=rest)
        until = f" up to {at}" if factor.knots else " at first"
        return _Template(f"as {name} grows, ", verb=_verb(first), rest=until, then=_verb(last))

    def _main_effects(self, term: ProductTerm) -> dict[Factor, float]:
        """Return the coefficients of the term's variable alone, in its one alternative."""
        return {
            other.product[0]: coefficient
            for other, coefficient in self.coefficients.items()
            if other.variables == term.variables and term.alternatives[0] in other.alternatives
        }

    def _end_slopes(self, term: ProductTerm) -> Floats:
        """Return the utility's slopes at the two ends of the term's variable."""
        [j] = term.alternatives
        values = np.broadcast_to(term.variables[0].values(self.data), self.data.available.shape)
        offered = values[j, self.data.available[j]]
        ends = np.array([offered.min(initial=values.max()), offered.max(initial=values.min())])
        step = _RELATIVE_STEP * np.ptp(values)
        slopes = np.zeros(2)
        for factor, coefficient in self._main_effects(term).items():
            if not factor.is_step:
                slopes += coefficient * (factor.evaluate(ends + step) - factor.evaluate(ends))
        return slopes / step

    def _interaction(self, term: ProductTerm, coefficient: float) -> "_Template":
        first, second = sorted(term.product, key=self._rank)
        name = self.name(first.variable)
        if self._is_segment(first):
            conditions = f"{self._condition(first)} and {self._condition(second)}"
            return _Template(conditions.replace(" and where ", " and ") + ", ", _verb(coefficient))
        if is_quotient(term.product):  # an inverse falls as its variable grows
            coefficient = -coefficient
        if sign := self.signs.get(first.variable):
            change = f"{name} matters {'more' if sign * coefficient > 0 else 'less'}"
        else:
            change = f"the slope in {name} is {'higher' if coefficient > 0 else 'lower'}"
        return _Template(f"{change} {self._condition(second)}")

    def _rank(self, factor: Factor) -> tuple[bool, bool]:
        """Sort an interaction's factors, so that the first is the one whose slope changes."""
        is_modifier = self._is_segment(factor) or factor.form == "inverse"
        return is_modifier, not self.signs.get(factor.variable)

    def _is_segment(self, factor: Factor) -> bool:
        return factor.is_step or self._is_dummy(factor.variable)

    def _is_dummy(self, variable: Variable) -> bool:
        is_level = variable.feature(self.data).level is not None
        levels = (-1, 0, 1) if is_level else (0, 1)  # effects coding gives the reference -1
        return bool(np.isin(variable.values(self.data), levels).all())

    def _condition(self, factor: Factor) -> str:
        """Describe the cases in which a factor is large or, for an inverse, small."""
        if self._is_dummy(factor.variable):
            feature = factor.variable.feature(self.data)
            return f"where {feature.variable} is {feature.level or 1}"
        template = _CONDITIONS.get(factor.form, "as {name} grows")
        return template.format(name=self.name(factor.variable), at=format_number(factor.at))

    def _subject(self, terms: Sequence[ProductTerm]) -> tuple[str, str]:
        """Return the words for what gains or loses by these terms, and the ending of their verb."""
        if self.is_ordered:
            return "the higher levels", ""
        merged = _merged(terms)
        if len(merged.alternatives) == 1:
            return self.alternatives(terms), "s"
        if merged.is_general(self.data):
            return "an alternative", "s"
        return self.alternatives(terms), ""


@dataclass(frozen=True)
class _Template:
    """A clause that does not yet name its alternatives."""

    opening: str
    verb: str = ""  # what the alternatives do: gain or lose. With none, they are named at the end
    rest: str = ""
    then: str = ""  # what they do afterwards

    def filled(self, subject: str, ending: str, scope: str) -> str:
        if not self.verb:
            return self.opening + scope
        afterwards = f", and then {self.then}{ending}" if self.then else ""
        return f"{self.opening}{subject} {self.verb}{ending}{self.rest}{afterwards}"


def _is_shape(factor: Factor) -> bool:
    """Whether it changes the slope smoothly, or at a knot."""
    return not factor.is_step and factor.form not in ("linear", "hump")


def _verb(slope: float) -> str:
    return "gain" if slope > 0 else "lose"


def _merged(terms: Iterable[ProductTerm]) -> ProductTerm:
    """Return one term with all the alternatives of these, which read the same variables."""
    terms = list(terms)
    alternatives = {j for term in terms for j in term.alternatives}
    return ProductTerm(terms[0].product, tuple(sorted(alternatives)))
