"""Wald tests of a model's terms, and score tests of further ones, clustered by respondent.

Each statistic is a likelihood ratio in the expansion, over its design effect: the clustered
variance over the classical one. That estimate is rough where few people bear on a term, so it is
kept within bounds.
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
from nnlogit_cli.estimation.specification_search.significance.quadratic import Expansion, Solution
from nnlogit_cli.models.linear.terms import Term

_COLLINEAR = 3e-5  # a term with less of its variance left adds nothing
_LEAST_CAP = 2.0
_ENOUGH_PEOPLE = 30


class Simplification(NamedTuple):
    statistic: float
    term: Term
    other: Term | None  # which it would share a coefficient with; None drops it


class Scores(NamedTuple):
    """Of each candidate, were it added."""

    gain: Floats  # twice the log-likelihood; 0 for one that the model's terms span
    effect: Floats
    beta: Floats
    variance: Floats
    pull: Floats  # (P, C): the fall in each coefficient of the model, for one unit of its own

    def loss(self, solution: Solution, terms: Ints, candidates: Ints) -> Floats:
        """Twice the log-likelihood that each of these terms would add, beside its candidate."""
        pull = self.pull[terms, candidates]
        after = solution.beta[terms] - pull * self.beta[candidates]
        return after**2 / (solution.covariance[terms, terms] + pull**2 * self.variance[candidates])


class Tests:
    def __init__(self, problem: SearchSpace, expansion: Expansion, candidates: list[Term]) -> None:
        self.problem, self.expansion = problem, expansion
        self.personal = max(expansion.personal_effect(), problem.weights_effect)
        columns, *moments = expansion.stacked(candidates)
        self._own, self._target = np.vecdot(moments, columns), columns @ expansion.target
        self._cross = cache(lambda term: expansion.rows(term)[1:] @ columns.T)
        self._lowest = self._lowest_effect()
        self._typical = min(expansion.solve(expansion.trial.terms).design_effect, self.personal)
        self.least = self._least_effects(candidates)
        self._is_capped = np.array([t.variables[-1].is_attribute for t in candidates], dtype=bool)

    def _lowest_effect(self) -> float:
        """That of the model's least clustered coefficient."""
        solution = self.expansion.solve(self.expansion.trial.terms)
        bread = solution.covariance
        effects = design_effects.of_coefficients(bread @ solution.meat @ bread, bread)
        return max(float(effects.min(initial=self.personal)), self.problem.weights_effect)

    def _least_effects(self, terms: Sequence[Term]) -> Floats:
        """A term in a lasting characteristic is at least as clustered as the constants."""
        entries = self.problem.entries
        is_personal = [any(entries[f.variable].is_personal for f in t.product) for t in terms]
        return np.where(is_personal, self.personal, self._lowest)

    def _eased(self, effect: Floats) -> Floats:
        """A clustered score statistic cannot pass the number of respondents. With few of them it
        could never reach its price, so half that number then does, if the plain one is high too."""
        share = min(self.problem.effective_people / _ENOUGH_PEOPLE, 1)
        return np.maximum(share * effect, np.minimum(effect, _LEAST_CAP))

    def simplifications(self, solution: Solution) -> list[Simplification]:
        """Every drop, and every merger of two coefficients of one product."""
        terms, size, by_product = solution.terms, len(solution.beta), defaultdict(list)
        for p, term in enumerate(terms):
            by_product[term.product].append(p)
        by_product.pop((), None)
        pairs = [pair for own in by_product.values() for pair in combinations([*own, size], 2)]
        first, second = np.array(pairs, dtype=int).reshape(-1, 2).T
        bread, both = solution.covariance, np.zeros((2, size + 1, size + 1))
        both[:, :-1, :-1] = bread, bread @ solution.meat @ bread
        classic, robust = (
            both[:, first, first] + both[:, second, second] - 2 * both[:, first, second]
        )
        least = self._least_effects(terms)[first]
        beta = np.append(solution.beta, 0)
        classic = np.maximum(np.abs(classic), 1e-300)
        effect = self._eased(np.maximum(robust / classic, least))
        found = (beta[first] - beta[second]) ** 2 / classic / effect
        others = (*terms, *[None] * (size + 1 - len(terms)))
        return [
            Simplification(statistic, terms[p], others[q])
            for statistic, (p, q) in zip(found.tolist(), pairs, strict=True)
        ]

    def scores(self, solution: Solution, is_known_wrong: bool) -> Scores:
        """A wrong model's misfit swells the variance of the very scores that would mend it. So
        once a model is known to be wrong, an attribute's design effect is capped. Until then, no
        term's is taken to be below the model's mean."""
        rows = [*map(self._cross, (*solution.terms, *self.expansion.lambdas))]
        information, meat = np.array(rows).reshape(-1, 2, len(self._target)).swapaxes(0, 1)
        pull = solution.covariance @ information
        left = self._own[0] - np.einsum("pc,pc->c", pull, information)
        variance = 1 / np.where(left > _COLLINEAR * np.abs(self._own[0]), left, np.inf)
        spread = self._own[1] + np.einsum("pc,pc->c", pull, solution.meat @ pull - 2 * meat)
        least = self.least if is_known_wrong else np.maximum(self.least, self._typical)
        most = max(self.personal, _LEAST_CAP) if is_known_wrong else np.inf
        effect = np.clip(spread * variance, least, np.where(self._is_capped, most, np.inf))
        score = self._target - solution.beta @ information
        return Scores(score**2 * variance, self._eased(effect), score * variance, variance, pull)
