"""How many of the folds' own searches found a term of an improved model."""

from collections.abc import Sequence

import numpy as np

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.setup import estimates, free_terms
from nnlogit_cli.models.linear.terms import Term, Variable, is_line

_NEAR = 0.15  # the share of a variable's values that may lie between two knots that count as one


def shares_of_folds(fit: Fit, folds: Sequence[Fit], data: ChoiceData) -> dict[str, float | None]:
    """For each term that is estimated, but the constants."""
    names, free = dict(zip(estimates(fit), fit.model.positions, strict=False)), free_terms(fit)
    return {names[term]: found_in_folds([term], folds, data) for term in free if term.product}


def found_in_folds(terms: Sequence[Term], folds: Sequence[Fit], data: ChoiceData) -> float | None:
    """The share of these fits that have a term like one of these."""
    found = (free_terms(fit) for fit in folds)
    return share_of([any(_is_like(a, b, data) for a in terms for b in own) for own in found])


def share_of(flags: list[bool]) -> float | None:
    return float(np.mean(flags)) if flags else None


def _is_like(term: Term, other: Term, data: ChoiceData) -> bool:
    """The other bears out the term's sentence. An attribute's line must be for the same
    alternatives. Any other term needs the same variables and one of its alternatives. A knot needs
    a knot near it, while a curve or an interaction may take another form."""
    if term.variables != other.variables or is_line(term.product) != is_line(other.product):
        return False
    if is_line(term.product) and term.variables[0].is_attribute:
        return term.alternatives == other.alternatives
    if set(term.alternatives).isdisjoint(other.alternatives):
        return False
    if len(term.product) > 1 or not (knots := term.product[0].knots):
        return True
    values = _values(term.variables[0], term.alternatives, data)
    pairs = (sorted((a, b)) for a in knots for b in other.product[0].knots)
    return any(np.mean((low <= values) & (values < high)) <= _NEAR for low, high in pairs)


def _values(variable: Variable, alternatives: tuple[int, ...], data: ChoiceData) -> np.ndarray:
    values = variable.values(data)
    return values[alternatives,][data.available[alternatives,]] if variable.is_attribute else values
