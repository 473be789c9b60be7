"""Changes to a list of terms. No two terms with one product share an alternative."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace
from nnlogit_cli.estimation.specification_search.significance.quadratic import Expansion
from nnlogit_cli.models.linear.terms import Factor, Product, Term, Terms

_ALL_GROUPS = 4  # of no more alternatives, every group is tried
_BENDS = ("above", "below", "between")


def groups(expansion: Expansion) -> Iterator[Term]:
    """Each product, for single alternatives and for groups of them."""
    for product, listed in expansion.by_product.items():
        parts = [expansion.columns[k].alternatives for k in listed] if product else []
        sizes = range(1, len(parts) + 1) if len(parts) <= _ALL_GROUPS else (1, len(parts))
        for group in (group for size in sizes for group in combinations(parts, size)):
            yield Term(product, tuple(sorted(sum(group, ()))))


def added(terms: Terms, new: Term) -> Terms | None:
    """With a coefficient of their own for alternatives that shared one with others, or had none."""
    found, own = [], set(new.alternatives)
    for term in terms:
        if term.product != new.product or own.isdisjoint(term.alternatives):
            found.append(term)
        elif own < set(term.alternatives):
            found.append(Term(term.product, tuple(j for j in term.alternatives if j not in own)))
        else:
            return None
    return (*found, new)


def simplified(terms: Terms, term: Term | None, other: Term | None = None) -> Terms:
    """Without the term, or with one coefficient for it and the other."""
    rest = tuple(t for t in terms if t not in (term, other))
    if term is None or other is None:
        return rest
    return (*rest, Term(term.product, tuple(sorted(term.alternatives + other.alternatives))))


def recasts(problem: SearchSpace, old: Product) -> list[Product]:
    """The curves that could take the place of a line, or of another curve."""
    curves = problem.entries[old[0].variable].curves if len(old) == 1 else ()
    return [(new,) for new in curves if old[0].form == "linear" or old[0] in curves]


def recast(terms: Terms, old: Product, new: Product) -> Terms:
    return tuple(Term(new, term.alternatives) if term.product == old else term for term in terms)


def keeps_signed_attributes(problem: SearchSpace, old: Terms, new: Terms) -> bool:
    """None loses its last main effect."""
    lost = set().union(*map(problem.signs.places, set(old).difference(new)))
    mains = (problem.signs.places(term) for term in new if len(term.product) == 1)
    return not (lost and lost.difference(*mains))


def crowds_knots(problem: SearchSpace, old: Terms, new: Terms) -> bool:
    """A new term would bend one alternative's utility close to where another does."""
    mains = [term for term in new if len(term.product) == 1]
    for term in set(mains).difference(old):
        [factor], own = term.product, set(term.alternatives)
        for [other], alternatives in mains:
            is_beside = other.variable == factor.variable and not own.isdisjoint(alternatives)
            if is_beside and other != factor and _crowd(problem, factor, other):
                return True
    return False


def _crowd(problem: SearchSpace, one: Factor, other: Factor) -> bool:
    if one.form == other.form == "hump":
        return abs(one.at - other.at) < min(one.reach, other.reach)
    if one.form not in _BENDS or other.form not in _BENDS:
        return False
    knots = pairwise(sorted({*one.knots, *other.knots}))
    return any(problem.entries[one.variable].are_close(*pair) for pair in knots)


def rests_on_a_tail(problem: SearchSpace, old: Terms, new: Terms) -> bool:
    """A new term has a factor on which the values of none of its alternatives bear."""
    return any(
        not any(problem.entries[factor.variable].bears_on(factor, j) for j in term.alternatives)
        for term in set(new).difference(old)
        for factor in term.product
    )


def without_main_effect(problem: SearchSpace, terms: Terms) -> set[Factor]:
    """The factors of interactions that lack one: attributes or, beside none, characteristics.

    An attribute's line needs that line itself: where the main effect levels off, an interaction
    must not run on without bound.
    """
    entries, mains = problem.entries, {term.product[0] for term in terms if len(term.product) == 1}
    families = {entries[factor.variable].family for factor in mains}
    pairs = (term.product for term in terms if len(term.product) > 1)
    needed = {f for pair in pairs for f in [f for f in pair if f.variable.is_attribute] or pair}
    return {
        factor
        for factor in needed - mains
        if entries[factor.variable].family not in families
        or entries[factor.variable].needs_main(factor)
    }


def rebased(
    terms: Terms, beta: Floats, alternatives: int, base: int, products: set[Product]
) -> tuple[Terms, Floats]:
    """The same model, with as few alternatives as can be in the terms of these products, which
    have no attributes. Where that leaves a choice, the base has none."""
    values, by_product = dict(zip(terms, beta, strict=True)), defaultdict(list)
    for term in terms:
        by_product[term.product].append(term)
    for product in products & by_product.keys():
        own = by_product[product]
        rest = set(range(alternatives)).difference(*(term.alternatives for term in own))
        zero = Term(product, tuple(sorted(rest)))
        new = max([zero, *own], key=lambda t: (len(t.alternatives), base in t.alternatives))
        if rest and new != zero:
            shift = values.pop(new)
            values |= {term: values.get(term, 0) - shift for term in (*own, zero) if term != new}
    return tuple(values), np.array([*values.values()])
