"""Selection stability: how often the searches in the folds find an improved model's terms."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.setup import estimates, free_terms
from nnlogit_cli.models.linear.terms import ProductTerm, Variable, is_line

# Two knots count as one if no more than this share of the variable's values lies between them.
_MOST_BETWEEN_KNOTS = 0.15


def selection_frequencies(
    fit: Fit, folds: Sequence[Fit], data: ChoiceData
) -> dict[str, float | None]:
    """Return the share of folds that found each free term, by name. Constants are left out."""
    names = dict(zip(estimates(fit), fit.model.positions, strict=False))
    terms = [term for term in free_terms(fit) if term.product]
    return {names[term]: found_in_folds([term], folds, data) for term in terms}


def found_in_folds(
    terms: Sequence[ProductTerm], folds: Sequence[Fit], data: ChoiceData
) -> float | None:
    """Return the share of the folds' fits that have a similar term, on average over these."""
    pairs = product(terms, map(free_terms, folds))
    return share_true([any(_is_similar(t, other, data) for other in found) for t, found in pairs])


def share_true(flags: list[bool]) -> float | None:
    return float(np.mean(flags)) if flags else None


def _is_similar(term: ProductTerm, other: ProductTerm, data: ChoiceData) -> bool:
    """Return whether the other term supports the same conclusion as this one.

    Both must read the same variables. A linear term in an attribute must have the same
    alternatives, and any other term must share one. A knot needs a knot near it, whereas a smooth
    curve or an interaction may take another form.
    """
    if term.variables != other.variables or is_line(term.product) != is_line(other.product):
        return False
    if is_line(term.product) and term.variables[0].is_attribute:
        return term.alternatives == other.alternatives
    if set(term.alternatives).isdisjoint(other.alternatives):
        return False
    knots = term.product[0].knots
    if len(term.product) > 1 or not knots:
        return True
    values = _values(term.variables[0], list(term.alternatives), data)
    spans = (sorted((a, b)) for a in knots for b in other.product[0].knots)
    shares_between = (np.mean((low <= values) & (values < high)) for low, high in spans)
    return any(share <= _MOST_BETWEEN_KNOTS for share in shares_between)


def _values(variable: Variable, alternatives: list[int], data: ChoiceData) -> Floats:
    """Return the variable's values: for an attribute, those of these alternatives if available."""
    values = variable.values(data)
    return values[alternatives][data.available[alternatives]] if variable.is_attribute else values
