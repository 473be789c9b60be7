"""The log-likelihood to second order about a fit, in the coefficients of many more terms.

Any model that is made of those terms is then fitted and tested with no pass through the data.
K is the number of the expansion's coefficients, and P that of one such model's.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats, run_starts
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.fixed_coefficients.centring import Centring
from nnlogit_cli.estimation.inference import design_effects
from nnlogit_cli.estimation.inference.covariance import ClusteredMeat
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace, Specification
from nnlogit_cli.models.linear.terms import Product, ProductTerm, Terms
from nnlogit_cli.models.model import Model

_BLOCK_CASES = 2048
_MOST_COLUMNS_FOR_ALL_GROUPS = 4  # with more, a product is tried in each alone and in all together

Coefficient = ProductTerm | int  # a term's, or the index among the K of a free lambda


@dataclass(frozen=True)
class Solution:
    """The maximum of the expansion over some terms and the free lambdas."""

    terms: Terms
    beta: Floats  # (P,)
    covariance: Floats  # the inverse of the information
    meat: Floats  # the variance of the score, clustered by respondent and by market
    twice_log_likelihood: float  # twice the log-likelihood, from an arbitrary origin

    @property
    def sandwich(self) -> Floats:
        return self.covariance @ self.meat @ self.covariance

    @property
    def design_effect(self) -> float:
        return design_effects.of_model(self.covariance, self.meat, len(self.beta))

    def likelihood_ratio(self, other: "Solution") -> float:
        """Return twice the gain in log-likelihood on the other, over the design effect."""
        return (self.twice_log_likelihood - other.twice_log_likelihood) / max(self.design_effect, 1)


class QuadraticExpansion:
    """A quadratic in the coefficients of `columns`, of which every term is a sum.

    A column is a product in a single alternative, or a whole term where none may be specific.

    Lambdas divide the utilities, so an expansion in them holds only nearby. They are held fixed,
    unless they are to be tested. An ordered model's cuts are its constants, and are always free.

    Columns that lie far from 0 are centred, so a solution's constants are those for the centred
    columns until `specification_at` restores them.
    """

    def __init__(
        self,
        space: SearchSpace,
        specification: Specification,
        candidates: Iterable[ProductTerm],
        frees_lambdas: bool = False,
    ) -> None:
        self._space = space
        self.specification = specification
        self.columns = _columns(space, specification.terms, candidates)
        self.columns_by_product: dict[Product, list[int]] = defaultdict(list)
        for k, column in enumerate(self.columns):
            self.columns_by_product[column.product].append(k)
        model, theta = self._model_of_columns()
        # Only constants that every solution has can make up for the centres.
        has_all_constants = all(c in specification.terms for c in self.columns if not c.product)
        self._centring = space.centring(model) if has_all_constants else Centring(space.data)
        self._theta = self._centring.to_centred(theta)
        gradient, moments = _gradient_and_moments(
            self._centring.data, space.dtype, model, self._theta
        )
        free = model.free().copy()
        free[model.kernel_part] &= frees_lambdas or specification.kernel.is_ordered
        self._is_free = free
        self._is_free_lambda = free[model.kernel_part]
        self._moments = moments[:, free][:, :, free]  # (2, K, K): the information and the meat
        self.gradient_at_zero = gradient[free] + self._moments[0] @ self._theta[free]  # (K,)
        self.lambda_indices = tuple(range(len(self.columns), len(self.gradient_at_zero)))
        self.rows = cache(self._rows)

    def _model_of_columns(self) -> tuple[Model, Floats]:
        """Return the model with a coefficient for each column, and its theta at the fit."""
        beta = np.zeros(len(self.columns))
        for term, value in zip(self.specification.terms, self.specification.beta, strict=True):
            beta[self._indices(term)] = value
        return self._space.model(replace(self.specification, terms=self.columns, beta=beta))

    def _indices(self, coefficient: Coefficient) -> list[int]:
        if isinstance(coefficient, int):
            return [coefficient]
        of_product = self.columns_by_product[coefficient.product]
        return [
            k for k in of_product if self.columns[k].alternatives[0] in coefficient.alternatives
        ]

    def has_columns(self, term: ProductTerm) -> bool:
        indices = self.columns_by_product.get(term.product, ())
        return set(term.alternatives) <= {j for k in indices for j in self.columns[k].alternatives}

    def _rows(self, coefficient: Coefficient) -> Floats:
        """Return (3, K): an indicator of its columns, and its rows of the information and meat."""
        indices = self._indices(coefficient)
        rows = np.zeros((3, len(self.gradient_at_zero)))
        rows[0, indices] = 1
        rows[1:] = self._moments[:, indices].sum(axis=1)
        return rows

    def stacked_rows(self, coefficients: Iterable[Coefficient]) -> Floats:
        """Return (3, P, K): the `rows` of each coefficient."""
        rows = np.array(list(map(self.rows, coefficients)))
        return rows.reshape(-1, 3, len(self.gradient_at_zero)).swapaxes(0, 1)

    def possible_terms(self) -> Iterator[ProductTerm]:
        """Yield each product but the constant, for single alternatives and for groups of them."""
        for product, indices in self.columns_by_product.items():
            if not product:
                continue
            parts = [self.columns[k].alternatives for k in indices]
            count = len(parts)
            sizes = range(1, count + 1) if count <= _MOST_COLUMNS_FOR_ALL_GROUPS else (1, count)
            for size in sizes:
                for group in combinations(parts, size):
                    yield ProductTerm(product, tuple(sorted(sum(group, ()))))

    def solve(self, terms: Terms) -> Solution:
        """Return the maximum of the expansion for the model that has just these terms."""
        rows = self.stacked_rows((*terms, *self.lambda_indices))
        indicators = rows[0]
        information, meat = rows[1:] @ indicators.T
        diagonal = np.abs(information.diagonal())
        ridge = np.diag(1e-10 * diagonal + (diagonal == 0))
        covariance = np.linalg.inv(information + ridge)
        gradient = indicators @ self.gradient_at_zero
        beta = covariance @ gradient
        return Solution(terms, beta, covariance, meat, twice_log_likelihood=float(beta @ gradient))

    def specification_at(self, solution: Solution) -> Specification:
        """Return the solution as a specification, with the centring undone."""
        indicators = self.stacked_rows((*solution.terms, *self.lambda_indices))[0]
        theta = self._theta.copy()
        theta[self._is_free] = solution.beta @ indicators
        shifts = self._centring.to_stated(theta) - theta
        estimates = solution.beta + indicators @ shifts[self._is_free]
        beta, free_lambdas = np.split(estimates, [len(solution.terms)])
        lambdas = self.specification.lambdas.copy()
        lambdas[self._is_free_lambda] = free_lambdas
        return replace(self.specification, terms=solution.terms, beta=beta, lambdas=lambdas)

    def respondent_design_effect(self) -> float:
        """Return the design effect of a variable that is the same in all of a person's answers.

        It is taken from the constants or, without any, from the whole model. It is at least that
        of the weights.
        """
        constants = self.columns_by_product.get(())
        if constants:
            information, meat = self._moments[:, constants][:, :, constants]
            effect = design_effects.of_scores(information, meat)
        else:
            effect = self.solve(self.specification.terms).design_effect
        return max(effect, self._space.weights_design_effect)


def _gradient_and_moments(
    data: ChoiceData, dtype: Any, model: Model, theta: Floats
) -> tuple[Floats, Floats]:
    """Return the gradient, and the information stacked on the clustered meat.

    For so many columns, long blocks and one meat are several times quicker than `Likelihood.point`.
    """
    gradient = np.zeros(model.size)
    moments = np.zeros((2, model.size, model.size))
    information, meat = moments
    clusters = data.clusters
    # Markets are scattered over the blocks, so their sums must be kept until the end.
    by_market = None if clusters.market is None else ClusteredMeat(model.size, clusters.groupings)
    for cases in _blocks_of_whole_respondents(data):
        block = data[cases]
        contributions = Likelihood(model, block, dtype=dtype).cases.at(theta[None].astype(dtype))
        scores = contributions.scores()
        if model.kernel.has_hessian:
            information -= contributions.hessian()
        else:
            information += (scores / block.weight) @ scores.T
        if by_market:
            gradient += scores.sum(axis=1)
            by_market.add(scores, cases)
            continue
        if block.respondent is None:
            gradient += scores.sum(axis=1)
            scores /= np.sqrt(block.count)
        else:
            scores = np.add.reduceat(scores, run_starts(block.respondent), axis=1)
            gradient += scores.sum(axis=1)
        meat += scores @ scores.T
    if by_market:
        meat += by_market.result()
    return gradient, moments


def _blocks_of_whole_respondents(data: ChoiceData) -> Iterator[slice]:
    starts = np.arange(0, len(data), _BLOCK_CASES)
    if data.respondent is not None:  # by which the cases are sorted
        starts = np.unique(np.searchsorted(data.respondent, data.respondent[starts]))
    return (slice(start, stop) for start, stop in pairwise([*starts, len(data)]))


def _columns(space: SearchSpace, terms: Terms, candidates: Iterable[ProductTerm]) -> Terms:
    if space.allows_specific_terms:
        specific = (
            ProductTerm(t.product, (j,)) for t in (*terms, *candidates) for j in t.alternatives
        )
        return tuple(dict.fromkeys(specific))
    in_model = {term.product for term in terms}
    return (*terms, *dict.fromkeys(term for term in candidates if term.product not in in_model))
