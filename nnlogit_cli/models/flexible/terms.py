"""Lists the terms of a flexible utility, in groups that each share one smoothing parameter."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.flexible.basis import BasisFunction, VariableBasis
from nnlogit_cli.models.linear.terms import Variable
from nnlogit_cli.models.variables import alternatives_with_constants, rows_in_use
from nnlogit_cli.spec.model_settings import FlexibleSettings

# The groups that are never left out. They hold the linear logit.
CONSTANTS = "constants"
LINES = "lines"
CHARACTERISTICS = "characteristics"
# Each attribute's effect on the other alternatives' utilities, as in McFadden's mother logit.
RIVALS = "rivals' attributes"

# A later group is left out if it would take the utility past either of these.
_MOST_TERMS = 400
_MOST_VALUES_A_CASE = 4000  # alternatives times the terms in each one's utility
_FEW_ALTERNATIVES = 10
_SAMPLE_CASES = 20_000  # enough to standardise the variables and place their steps

Functions = tuple[BasisFunction, ...]


class FlexibleTerm(NamedTuple):
    """What one coefficient multiplies, and in which alternatives' utilities."""

    functions: Functions  # their product; none for a constant
    alternatives: tuple[int, ...]
    group: str
    rival: int | None = None  # the alternative whose attribute it reads, if that is not their own

    @property
    def attribute_rows(self) -> list[int]:
        """The rows of `data.x` that it reads."""
        variables = [function.factor.variable for function in self.functions]
        return [variable.row for variable in variables if variable.is_attribute]


def has_few_rivals(data: ChoiceData) -> bool:
    """Return whether each pair of alternatives can have its own pattern of substitution.

    Two alternatives can substitute in only one way, and slots must all be treated alike.
    """
    return 2 < len(data.alternatives) <= _FEW_ALTERNATIVES and not data.is_slot.any()


def flexible_terms(
    settings: FlexibleSettings, data: ChoiceData
) -> tuple[list[FlexibleTerm], list[str]]:
    """Return the terms, and the names of any groups for which there was no room."""
    terms: list[FlexibleTerm] = []
    left_out = []
    for group in _TermLister.of(settings, data).groups():
        extended = terms + group
        values_a_case = sum(len(term.alternatives) for term in extended)
        has_room = len(extended) <= _MOST_TERMS and values_a_case <= _MOST_VALUES_A_CASE
        if has_room or all(term.group in (CONSTANTS, LINES, CHARACTERISTICS) for term in group):
            terms = extended
        else:
            left_out.append(group[0].group)
    return terms, left_out


@dataclass(frozen=True)
class _TermLister:
    """Every alternative is treated alike, the base too, since the penalties identify the terms."""

    settings: FlexibleSettings
    data: ChoiceData
    attributes: list[VariableBasis]
    characteristics: list[VariableBasis]

    @classmethod
    def of(cls, settings: FlexibleSettings, data: ChoiceData) -> "_TermLister":
        constants = alternatives_with_constants(settings.has_constants, data.alternatives, -1)
        x_rows, z_rows = rows_in_use(data, settings, constants=constants)
        sample = data.subsample(_SAMPLE_CASES)
        attributes = [VariableBasis.of(Variable("attribute", row), sample) for row in x_rows]
        of_people = [VariableBasis.of(Variable("characteristic", row), sample) for row in z_rows]
        return cls(settings, data, attributes, of_people)

    def groups(self) -> Iterator[list[FlexibleTerm]]:
        """Yield the groups, beginning with those that matter most to elasticities and ratios."""
        names = self.data.alternatives
        constants = alternatives_with_constants(self.settings.has_constants, names, -1)
        lines = [(self._line(basis),) for basis in self.attributes]
        logs = [basis.log for basis in self.attributes if basis.log]
        steps = [(step,) for basis in self.attributes for step in basis.steps]
        personal_lines = [(self._line(basis),) for basis in self.characteristics]
        personal_curves = [
            (function,) for basis in self.characteristics for function in basis.log + basis.steps
        ]
        pairs = self._products(combinations(self.attributes, 2))
        personal_pairs = self._products(product(self.attributes, self.characteristics))

        yield [FlexibleTerm((), (j,), CONSTANTS) for j in constants]
        yield self._shared(lines + logs, LINES)
        yield self._for_each(personal_lines, CHARACTERISTICS)
        yield self._shared(steps, "curves")
        yield self._by_alternative(lines + logs, "slopes by alternative")
        yield self._shared(personal_pairs, "interactions with characteristics")
        yield self._shared(pairs, "interactions of attributes")
        yield self._by_alternative(steps, "curves by alternative")
        yield self._for_each(personal_curves, "curves of characteristics")
        yield self._by_alternative(pairs + personal_pairs, "interactions by alternative")

    def _line(self, basis: VariableBasis) -> BasisFunction:
        """Return a variable's line. It is centred only if constants can take up the shift."""
        variable = basis.variable
        is_in_every_utility = variable.is_attribute and self.data.defined[variable.row].all()
        if self.settings.has_constants is True or self.settings.ordered or is_in_every_utility:
            return basis.line
        return basis.line._replace(centre=0.0)

    def _products(self, pairs: Iterable[tuple[VariableBasis, VariableBasis]]) -> list[Functions]:
        """Return the interactions of these pairs, but not of two levels of one variable."""

        def name(basis: VariableBasis) -> str:
            return basis.variable.feature(self.data).variable

        return [
            (first.for_products, second.for_products)
            for first, second in pairs
            if name(first) != name(second)
        ]

    def _having(self, functions: Functions) -> list[int]:
        """Return the alternatives that have all the attributes which these functions read."""
        variables = [function.factor.variable for function in functions]
        rows = [variable.row for variable in variables if variable.is_attribute]
        has_all = self.data.defined[rows].all(axis=0)
        if self.settings.ordered:  # only the last level has a utility
            has_all[:-1] = False
        return np.flatnonzero(has_all).tolist()

    def _shared(self, products: Sequence[Functions], group: str) -> list[FlexibleTerm]:
        terms = [FlexibleTerm(each, tuple(self._having(each)), group) for each in products]
        return [term for term in terms if term.alternatives]

    def _for_each(self, products: Sequence[Functions], group: str) -> list[FlexibleTerm]:
        """Return a term for each named alternative. Slots must all have the same utility."""
        is_slot = self.data.is_slot
        return [
            FlexibleTerm(functions, (j,), group)
            for functions in products
            for j in self._having(functions)
            if not is_slot[j]
        ]

    def _by_alternative(self, products: Sequence[Functions], group: str) -> list[FlexibleTerm]:
        """Return each alternative's departures from the shared terms.

        Alternatives that have no constants are taken to differ only in their attributes.
        """
        if self.settings.has_constants is not True:
            return []
        return self._for_each([each for each in products if len(self._having(each)) > 1], group)
