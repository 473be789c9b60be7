"""Changes to a list of terms. No two terms with one product share an alternative."""

from nnlogit_cli.models.linear.terms import Factor, Product, ProductTerm, Terms, is_quotient


def added(terms: Terms, new: ProductTerm) -> Terms | None:
    """Return the terms with a new one, whose alternatives leave any coefficient that they shared.

    Return None if it overlaps a term of its product without being a proper part of it.
    """
    alternatives = set(new.alternatives)
    kept = []
    for term in terms:
        if term.product != new.product or alternatives.isdisjoint(term.alternatives):
            kept.append(term)
        elif alternatives < set(term.alternatives):
            remaining = tuple(j for j in term.alternatives if j not in alternatives)
            kept.append(ProductTerm(term.product, remaining))
        else:
            return None
    return (*kept, new)


def simplified(
    terms: Terms, term: ProductTerm | None, merged_with: ProductTerm | None = None
) -> Terms:
    """Return the terms without `term`, or with one coefficient for it and `merged_with`."""
    others = tuple(other for other in terms if other not in (term, merged_with))
    if term is None or merged_with is None:
        return others
    alternatives = tuple(sorted(term.alternatives + merged_with.alternatives))
    return (*others, ProductTerm(term.product, alternatives))


def substituted(terms: Terms, old: Factor, new: Factor) -> Terms:
    """Return the terms with one factor in place of another, in all but the quotients."""

    def changed(product: Product) -> Product:
        if is_quotient(product):
            return product
        return tuple(new if factor == old else factor for factor in product)

    return tuple(ProductTerm(changed(term.product), term.alternatives) for term in terms)


def rebased(
    coefficients: dict[ProductTerm, float],
    products: set[Product],
    alternative_count: int,
    base: int,
) -> dict[ProductTerm, float]:
    """Return the same model, with the terms of these products in as few utilities as possible.

    The products have no attributes, so only differences between their coefficients matter. The
    largest group of alternatives that share one gets 0, and in a tie the group with the base does.
    """
    result = dict(coefficients)
    for product in products:
        terms = [term for term in coefficients if term.product == product]
        at_zero = set(range(alternative_count)).difference(*(term.alternatives for term in terms))
        old_reference = ProductTerm(product, tuple(sorted(at_zero)))
        groups = [old_reference, *terms]
        reference = max(
            groups, key=lambda term: (len(term.alternatives), base in term.alternatives)
        )
        if at_zero and reference != old_reference:
            shift = result.pop(reference)
            result |= {term: result.get(term, 0) - shift for term in groups if term != reference}
    return result
