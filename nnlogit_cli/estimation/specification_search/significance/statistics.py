"""Clustered Wald tests of a model's P terms, and score tests of C candidates.

Each statistic is a likelihood ratio in the expansion, over its design effect. The estimate of that
is rough where few people bear on a term, so it is kept within bounds.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.inference import design_effects
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace
from nnlogit_cli.estimation.specification_search.significance.quadratic import (
    QuadraticExpansion,
    Solution,
)
from nnlogit_cli.models.linear.terms import ProductTerm

_COLLINEAR_SHARE = 3e-5  # a candidate with less of its information left by the model adds nothing
_LOWEST_CAP = 2.0  # no design effect is capped or scaled down to less than this
_ENOUGH_RESPONDENTS = 30  # with fewer, design effects are scaled down in proportion


class Simplification(NamedTuple):
    """The Wald test of dropping a term, or of giving it one coefficient with another."""

    statistic: float
    term: ProductTerm
    merged_with: ProductTerm | None

    @property
    def terms(self) -> tuple[ProductTerm, ProductTerm | None]:
        return self.term, self.merged_with


class ScoreTests(NamedTuple):
    """What would follow if each candidate alone were added."""

    gain: Floats  # (C,) in twice the log-likelihood; 0 for one that the model's terms span
    design_effect: Floats
    beta: Floats  # its coefficient
    variance: Floats  # of that
    projection: Floats  # (P, C): the fall in each of the model's coefficients, per unit of beta

    def loss_on_dropping(self, solution: Solution, terms: Ints, candidates: Ints) -> Floats:
        """Return the loss in twice the log-likelihood from each term, once its candidate is in."""
        projection = self.projection[terms, candidates]
        beta = solution.beta[terms] - projection * self.beta[candidates]
        variance = solution.covariance[terms, terms] + projection**2 * self.variance[candidates]
        return beta**2 / variance


class TermTests:
    """Tests at any solution of one expansion, with what they share computed once."""

    def __init__(
        self, space: SearchSpace, expansion: QuadraticExpansion, candidates: list[ProductTerm]
    ) -> None:
        self._space = space
        self._expansion = expansion
        indicators, *moments = expansion.stacked_rows(candidates)
        self._information, self._meat = np.vecdot(moments, indicators)  # (C,) each: the diagonals
        self._gradient_at_zero = indicators @ expansion.gradient_at_zero
        # (2, C): the information and the meat between one coefficient and each candidate.
        self._cross_moments = cache(lambda term: expansion.rows(term)[1:] @ indicators.T)
        self._has_only_attributes = np.array(
            [len(term.attribute_rows) == len(term.product) for term in candidates], dtype=bool
        )

        start = expansion.solve(expansion.specification.terms)
        self._respondent_effect = expansion.respondent_design_effect()
        self._mean_effect = min(start.design_effect, self._respondent_effect)
        effects = design_effects.of_coefficients(start.sandwich, start.covariance)
        lowest_effect = float(effects.min(initial=self._respondent_effect))
        self._lowest_effect = max(lowest_effect, space.weights_design_effect)
        self.least_design_effects = self._least_effects(candidates)

    def _least_effects(self, terms: Sequence[ProductTerm]) -> Floats:
        """Return a lower bound on each term's design effect.

        A term in a lasting characteristic of the respondent is as clustered as the constants. Any
        other is as clustered as the model's least clustered coefficient.
        """
        entries = self._space.entries
        is_personal = [any(entries[f.variable].is_personal for f in t.product) for t in terms]
        return np.where(is_personal, self._respondent_effect, self._lowest_effect)

    def _for_few_respondents(self, effects: Floats) -> Floats:
        """Scale design effects down where respondents are few.

        A clustered score statistic cannot pass their number, so it could never reach its threshold.
        """
        share = min(self._space.effective_respondents / _ENOUGH_RESPONDENTS, 1)
        return np.maximum(share * effects, np.minimum(effects, _LOWEST_CAP))

    def simplifications(self, solution: Solution) -> list[Simplification]:
        """Return a Wald test of every drop, and of every merger of two terms of one product."""
        terms = solution.terms
        zero = len(solution.beta)  # a drop is a merger with a coefficient of 0, at this index
        indices_by_product = defaultdict(list)
        for p, term in enumerate(terms):
            if term.product:
                indices_by_product[term.product].append(p)
        groups = indices_by_product.values()
        pairs = [pair for indices in groups for pair in combinations([*indices, zero], 2)]
        first, second = np.array(pairs, dtype=int).reshape(-1, 2).T
        beta = np.append(solution.beta, 0)
        covariances = np.zeros((2, zero + 1, zero + 1))
        covariances[:, :zero, :zero] = solution.covariance, solution.sandwich
        classical, clustered = (  # the variances of the differences
            covariances[:, first, first]
            + covariances[:, second, second]
            - 2 * covariances[:, first, second]
        )
        classical = np.maximum(np.abs(classical), 1e-300)
        effects = np.maximum(clustered / classical, self._least_effects(terms)[first])
        effects = self._for_few_respondents(effects)
        statistics = (beta[first] - beta[second]) ** 2 / classical / effects
        return [
            Simplification(statistic, terms[p], None if q == zero else terms[q])
            for statistic, (p, q) in zip(statistics.tolist(), pairs, strict=True)
        ]

    def score_tests(self, solution: Solution, is_misspecified: bool) -> ScoreTests:
        """Return the test of each candidate, given the solution's terms."""
        coefficients = (*solution.terms, *self._expansion.lambda_indices)
        cross = np.array(list(map(self._cross_moments, coefficients)))
        cross_information, cross_meat = cross.reshape(-1, 2, len(self._meat)).swapaxes(0, 1)
        projection = solution.covariance @ cross_information
        # The information and the meat of each score, with the model's terms partialled out.
        information = self._information - np.einsum("pc,pc->c", projection, cross_information)
        meat = self._meat + np.einsum(
            "pc,pc->c", projection, solution.meat @ projection - 2 * cross_meat
        )
        is_identified = information > _COLLINEAR_SHARE * np.abs(self._information)
        variance = 1 / np.where(is_identified, information, np.inf)
        score = self._gradient_at_zero - solution.beta @ cross_information
        return ScoreTests(
            gain=score**2 * variance,
            design_effect=self._bounded(meat * variance, is_misspecified),
            beta=score * variance,
            variance=variance,
            projection=projection,
        )

    def _bounded(self, effects: Floats, is_misspecified: bool) -> Floats:
        """Return the candidates' design effects within their bounds.

        A model's misfit swells the variance of the very scores that would mend it. So once it is
        known to be misspecified, the design effect of a term in attributes alone is capped. Until
        then, no term's is taken to be below the model's mean.
        """
        if is_misspecified:
            cap = max(self._respondent_effect, _LOWEST_CAP)
            caps = np.where(self._has_only_attributes, cap, np.inf)
            effects = np.clip(effects, self.least_design_effects, caps)
        else:
            effects = np.maximum(effects, np.maximum(self.least_design_effects, self._mean_effect))
        return self._for_few_respondents(effects)
