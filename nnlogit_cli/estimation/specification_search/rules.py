"""The rules that keep a specification to the forms of published models, whatever a move gains."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import product

import numpy as np

from nnlogit_cli.arrays import Bools
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.specification_search.candidates.catalogue import Catalogue, people_in
from nnlogit_cli.estimation.specification_search.candidates.signs import SignConstraints
from nnlogit_cli.estimation.specification_search.moves import rebased
from nnlogit_cli.models.linear.terms import Factor, ProductTerm, Terms, is_line, is_quotient

# On each side of a term's knot, so many people must choose its alternatives, and so many not.
_PEOPLE_BESIDE_A_KNOT = 25
_PEOPLE_NEAR_A_HUMP = 50  # within one width of its top


class Rules:
    def __init__(
        self, data: ChoiceData, entries: Catalogue, signs: SignConstraints, is_ordered: bool
    ) -> None:
        self._data = data
        self._entries = entries
        self._signs = signs
        self._is_chosen = data.chosen() > 0
        if is_ordered:  # its one utility is that of the higher levels against the lower
            self._is_chosen[:] = data.choice >= len(data.alternatives) // 2
        self._all_people = people_in(data, np.ones(len(data), dtype=bool))
        self._is_supported = cache(self._has_enough_people)

    def allow(self, old: Terms, new: Terms, may_leave_out: bool = False) -> bool:
        """Whether a move from the old terms to the new keeps every rule that the old ones keep."""
        added = set(new).difference(old)
        if not may_leave_out and self._loses_signed_attribute(old, new):
            return False
        if _has_two_curves(added, new) or _has_two_shapes(added, new, len(self._data.alternatives)):
            return False
        if not all(
            self._is_supported(f, term.alternatives) for term in added for f in term.product
        ):
            return False
        lacking = self._lacking_main_effects(new)
        return not lacking or lacking <= self._lacking_main_effects(old)

    def _loses_signed_attribute(self, old: Terms, new: Terms) -> bool:
        """Whether some utility loses its last term in a signed attribute."""
        cells_of = self._signs.cells_of
        affected = set().union(*map(cells_of, set(old).difference(new)))
        return bool(affected and affected.difference(*map(cells_of, new)))

    def _has_enough_people(self, factor: Factor, alternatives: tuple[int, ...]) -> bool:
        """Whether enough people's choices bear on a knot, a step or a hump."""
        if not factor.knots:
            return True
        rows = list(alternatives)
        x = np.broadcast_to(factor.variable.values(self._data), self._is_chosen.shape)[rows]
        is_chosen = self._is_chosen[rows]
        is_refused = self._data.available[rows] & ~is_chosen
        if factor.form == "hump":  # it must rise and fall again within the data
            distance = (x - factor.at) / factor.reach
            near = [(np.abs(distance) <= 1) & outcome for outcome in (is_chosen, is_refused)]
            flanks = [side & self._data.available[rows] for side in (distance < -1, distance > 1)]
            has_flanks = self._have(flanks, _PEOPLE_BESIDE_A_KNOT)
            return has_flanks and self._have(near, _PEOPLE_NEAR_A_HUMP)
        is_inside = factor.evaluate(x) > 0 if factor.is_step else x > factor.at
        sides = product((is_inside, ~is_inside), (is_chosen, is_refused))
        return self._have([side & outcome for side, outcome in sides], _PEOPLE_BESIDE_A_KNOT)

    def _have(self, groups: list[Bools], people: int) -> bool:
        """Whether each group of cells (alternatives, N) is in the cases of so many people.

        Where respondents are few, so many cases will do if a third of the respondents have some.
        """
        data = self._data
        respondents = min(people, self._all_people / 3)
        cases = (cells.any(axis=0) for cells in groups)
        return all(data.count @ c >= people and people_in(data, c) >= respondents for c in cases)

    def _lacking_main_effects(self, terms: Terms) -> set[Factor]:
        """Return the factors of interactions that need a main effect and have none.

        An interaction's attributes need one or, if it has none, its characteristics do. An
        attribute's line or curve needs that same form. A quotient may stand alone.
        """
        main_effects = {term.product[0] for term in terms if len(term.product) == 1}
        families = {self._entries[factor.variable].family for factor in main_effects}
        in_need = set[Factor]()
        for term in terms:
            if len(term.product) > 1 and not is_quotient(term.product):
                attributes = [factor for factor in term.product if factor.variable.is_attribute]
                in_need.update(attributes or term.product)

        def needs_its_own_form(factor: Factor) -> bool:
            is_amount = not self._entries[factor.variable].is_binary
            return factor.variable.is_attribute and factor.is_never_flat and is_amount

        return {
            factor
            for factor in in_need - main_effects
            if needs_its_own_form(factor) or self._entries[factor.variable].family not in families
        }


def _has_two_shapes(added: set[ProductTerm], terms: Terms, alternative_count: int) -> bool:
    """Whether a new term gives some utility a second curve, knot or hump in one variable.

    A characteristic's terms are counted as they will be written, in as few utilities as possible.
    """

    def is_shape(term: ProductTerm) -> bool:
        return len(term.product) == 1 and not (term.product[0].is_step or is_line(term.product))

    variables = {term.variables for term in added if is_shape(term)}
    shapes = [term for term in terms if term.variables in variables and is_shape(term)]
    products = {term.product for term in shapes if not term.attribute_rows}
    written = rebased(dict.fromkeys(shapes, 1.0), products, alternative_count, base=0)
    counts = Counter((term.variables, j) for term in written for j in term.alternatives)
    return max(counts.values(), default=0) > 1


def _has_two_curves(added: set[ProductTerm], terms: Terms) -> bool:
    """Whether a new term gives an attribute a second transformation, in whichever utility."""

    def curves(some: Iterable[ProductTerm]) -> set[Factor]:
        factors = (factor for term in some for factor in term.product)
        return {factor for factor in factors if factor.is_curve and factor.variable.is_attribute}

    return any(
        new.variable == other.variable and new != other
        for new in curves(added)
        for other in curves(terms)
    )
