"""The rules that keep a specification sensible, whatever a move would gain."""

from itertools import pairwise

from nnlogit_cli.estimation.specification_search.candidates.catalogue import Catalogue
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace
from nnlogit_cli.models.linear.terms import Factor, Terms

_KINKED_FORMS = ("above", "below", "between")


def allow_move(space: SearchSpace, old: Terms, new: Terms) -> bool:
    """Whether a move from the old terms to the new ones keeps every rule that the old ones keep."""
    entries = space.entries
    if _loses_signed_attribute(space, old, new):
        return False
    if crowds_knots(entries, old, new) or _rests_on_a_tail(entries, old, new):
        return False
    lacking = _lacking_main_effects(entries, new)
    return not lacking or lacking <= _lacking_main_effects(entries, old)


def _loses_signed_attribute(space: SearchSpace, old: Terms, new: Terms) -> bool:
    """Whether some utility loses its last main effect of a signed attribute."""
    cells_of = space.signs.cells_of
    affected = set().union(*map(cells_of, set(old).difference(new)))
    remaining = (cells_of(term) for term in new if len(term.product) == 1)
    return bool(affected and affected.difference(*remaining))


def crowds_knots(entries: Catalogue, old: Terms, new: Terms) -> bool:
    """Whether a new term bends some utility close to where another term does."""
    main_effects = [term for term in new if len(term.product) == 1]
    for term in set(main_effects).difference(old):
        [factor] = term.product
        alternatives = set(term.alternatives)
        for [other], other_alternatives in main_effects:
            if other.variable != factor.variable or alternatives.isdisjoint(other_alternatives):
                continue
            if other != factor and _are_too_close(entries, factor, other):
                return True
    return False


def _are_too_close(entries: Catalogue, one: Factor, other: Factor) -> bool:
    if one.form == other.form == "hump":
        return abs(one.at - other.at) < min(one.reach, other.reach)
    if one.form not in _KINKED_FORMS or other.form not in _KINKED_FORMS:
        return False
    knots = sorted({*one.knots, *other.knots})
    return any(entries[one.variable].are_close(low, high) for low, high in pairwise(knots))


def _rests_on_a_tail(entries: Catalogue, old: Terms, new: Terms) -> bool:
    """Whether a new term has a hump or a decay of which its alternatives see only the tail."""
    return any(
        not any(entries[factor.variable].bears_on(factor, j) for j in term.alternatives)
        for term in set(new).difference(old)
        for factor in term.product
    )


def _lacking_main_effects(entries: Catalogue, terms: Terms) -> set[Factor]:
    """Return the factors of interactions that need a main effect and have none.

    An interaction's attributes need one or, if it has none, its characteristics do. Any form will
    serve, except that an attribute's line needs that line itself: where the main effect levels
    off, an interaction must not run on without bound.
    """
    main_effects = {term.product[0] for term in terms if len(term.product) == 1}
    families = {entries[factor.variable].family for factor in main_effects}
    in_need = set[Factor]()
    for term in terms:
        if len(term.product) > 1:
            attributes = [factor for factor in term.product if factor.variable.is_attribute]
            in_need.update(attributes or term.product)
    return {
        factor
        for factor in in_need - main_effects
        if entries[factor.variable].family not in families
        or entries[factor.variable].needs_main(factor)
    }
