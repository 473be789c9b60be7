"""Rough score tests of interactions: the product of a parent and a partner, both centred.

A parent is an attribute's line, or a main effect of the model that has no knot. A partner is one of
the few factors of each variable that may multiply another.
"""

from collections.abc import Iterator

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.estimation.specification_search.candidates.catalogue import Catalogue
from nnlogit_cli.estimation.specification_search.candidates.factor_tables import (
    indices_by_alternative,
    stacked_values,
)
from nnlogit_cli.estimation.specification_search.candidates.screening import (
    Block,
    ScoredTerms,
    Screening,
)
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace
from nnlogit_cli.estimation.specification_search.significance.thresholds import PLAIN_FORMS
from nnlogit_cli.models.linear.terms import Factor, FactorValues, Terms


def screen_interactions(screening: Screening) -> tuple[ScoredTerms, dict[str, int]]:
    """Return the promising interactions, and how many of each kind were tested."""
    space = screening.space
    factors, parent_count = _parents_then_partners(space.entries, screening.specification.terms)
    score, variance = _scores_and_variances(screening, factors, parent_count)
    is_attribute = np.array([factor.variable.is_attribute for factor in factors], dtype=bool)
    is_tested = (variance > 0) & _readable_pairs(space.entries, factors)[:parent_count]
    is_tested[-1] &= is_attribute[:parent_count, None] | is_attribute
    is_tested[:-1] &= space.takes_specific_terms[:, None, None]
    statistics = np.divide(score**2, variance, out=np.zeros_like(score), where=is_tested)
    is_plain = np.array([factor.form in PLAIN_FORMS for factor in factors], dtype=bool)
    plain = int((is_tested & is_plain[:parent_count, None] & is_plain).sum())
    test_counts = {"interaction": plain, "curved interaction": int(is_tested.sum()) - plain}
    return screening.promising_terms(statistics, factors), test_counts


def _parents_then_partners(entries: Catalogue, terms: Terms) -> tuple[list[Factor], int]:
    """Return the factors that may be in an interaction, and how many of the first are parents."""
    main_effects = [term.product[0] for term in terms if len(term.product) == 1]
    parents = [factor for factor in main_effects if factor.is_never_flat or factor.is_step]
    parents += [Factor(variable) for variable in entries if variable.is_attribute]
    parents = [factor for factor in dict.fromkeys(parents) if entries[factor.variable].partners]
    partners = [factor for entry in entries.values() for factor in entry.partners]
    return list(dict.fromkeys(parents + partners)), len(parents)


def _scores_and_variances(
    screening: Screening, factors: list[Factor], parent_count: int
) -> tuple[Floats, Floats]:
    """Return the interactions' scores and their variances, each (J + 1, parents, factors)."""
    by_alternative = indices_by_alternative(screening.space, factors)
    score, variance = np.zeros((2, screening.alternative_count + 1, parent_count, len(factors)))
    for block in screening.blocks:
        weights = block.weighted_p * (1 - block.p)
        for j, values in _centred_values(screening.space, block, weights, factors, by_alternative):
            indices = by_alternative[j]
            parents = slice(sum(k < parent_count for k in indices))
            cells = np.ix_(indices[parents], indices)
            score[j][cells] += (values[parents] * block.residual[j]) @ values.T
            squares = np.square(values, out=values)
            variance[j][cells] += (squares[parents] * weights[j]) @ squares.T
    score[-1] = score.sum(axis=0)
    variance[-1] = variance.sum(axis=0)
    return score, variance


def _centred_values(
    space: SearchSpace,
    block: Block,
    weights: Floats,
    factors: list[Factor],
    by_alternative: dict[int, list[int]],
) -> Iterator[tuple[int, Floats]]:
    """Yield each alternative with its factors' values (factors, N), less their weighted means.

    Without specific terms, the means are over all the alternatives: a zone's size differs only
    between zones.
    """
    cache = FactorValues(block.data, space.dtype)

    def values_of(j: int) -> Floats:
        return stacked_values(cache, [factors[k] for k in by_alternative[j]], j)

    if space.allows_specific_terms:
        for j in by_alternative:
            values = values_of(j)
            values -= values[:, [weights[j].argmax()]]  # so that a constant factor is exactly 0
            values -= (values @ weights[j] / (weights[j].sum() or 1))[:, None]
            yield j, values
        return
    sums, total_weights = np.zeros((2, len(factors)), space.dtype)
    for j, indices in by_alternative.items():
        sums[indices] += values_of(j) @ weights[j]
        total_weights[indices] += weights[j].sum()
    means = sums / np.where(total_weights, total_weights, 1)
    for j, indices in by_alternative.items():
        values = values_of(j)
        values -= means[indices, None]
        yield j, values


def _readable_pairs(entries: Catalogue, factors: list[Factor]) -> Bools:
    """Mark, once each, the slopes by segment, the plain products and the quotients."""
    families = [entries[factor.variable].family for factor in factors]
    family_index = np.array([families.index(family) for family in families], dtype=int)
    forms = np.array([factor.form for factor in factors], dtype=str)
    is_segment = np.array([f.is_step or entries[f.variable].is_binary for f in factors], dtype=bool)
    is_line = (forms == "linear") & ~is_segment
    is_readable = np.outer(is_segment, forms != "inverse")
    is_readable |= np.outer(is_line, is_line | (forms == "inverse"))
    return np.triu((is_readable | is_readable.T) & (family_index[:, None] != family_index))
