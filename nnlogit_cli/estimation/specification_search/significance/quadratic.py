"""The log-likelihood to second order about a fit, in the coefficients of many more terms.

Any model that is made of those terms is then fitted and tested with no pass through the data.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.fixed_coefficients.centring import Centring
from nnlogit_cli.estimation.inference import design_effects
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace, Specification
from nnlogit_cli.models.linear.terms import Product, Term, Terms
from nnlogit_cli.models.model import Model

_CASES = 2048  # in a block


@dataclass(frozen=True)
class Solution:
    """The maximum of the expansion, for some terms and the lambdas that are free."""

    terms: Terms
    beta: Floats
    covariance: Floats  # the inverse of the information
    meat: Floats  # the variance of the score, clustered by respondent
    value: float  # twice the log-likelihood, from an arbitrary origin

    @property
    def design_effect(self) -> float:
        """The mean ratio of the clustered variances to the classical ones."""
        return design_effects.of_model(self.covariance, self.meat, len(self.beta))

    def gain_on(self, other: "Solution") -> float:
        """As a statistic."""
        return (self.value - other.value) / max(self.design_effect, 1)


class Expansion:
    """A term is a sum of `columns`, which have the same product and fewer alternatives.

    Lambdas divide the utilities, so the expansion in them holds only nearby. They stay as they are,
    unless it is to test them. An ordered model's cuts are its constants, and always move.

    Columns that lie far from 0 are centred, so a solution's constants are those for the centred
    columns until `trial_of` restores them.
    """

    def __init__(
        self,
        problem: SearchSpace,
        trial: Specification,
        others: Iterable[Term],
        tests_lambdas: bool = False,
    ) -> None:
        self.trial, self.columns = trial, _columns(problem, trial.terms, others)
        self.by_product: dict[Product, list[int]] = defaultdict(list)
        for k, column in enumerate(self.columns):
            self.by_product[column.product].append(k)
        beta = np.zeros(len(self.columns))
        for term, value in zip(trial.terms, trial.beta, strict=True):
            beta[self._places(term)] = value
        model, theta = problem.model(replace(trial, terms=self.columns, beta=beta))
        # Only constants that every solution has can make up for the centres.
        has_all_constants = all(c in trial.terms for c in self.columns if not c.product)
        self._centring = problem.centring(model) if has_all_constants else Centring(problem.data)
        self._theta = theta = self._centring.to_centred(theta)
        gradient, moments = _moments(self._centring.data, problem.dtype, model, theta)
        self._free = free = model.free().copy()
        free[model.kernel_part] &= tests_lambdas or trial.kernel.is_ordered
        self.moments = moments[:, free][:, :, free]  # (2, K, K)
        self.target = gradient[free] + self.moments[0] @ theta[free]
        self.free_lambdas = free[model.kernel_part]
        self.lambdas = tuple(range(len(self.columns), len(self.target)))
        self.rows = cache(self._rows)

    def _places(self, term: Term | int) -> list[int]:
        if isinstance(term, int):
            return [term]
        listed = self.by_product[term.product]
        return [k for k in listed if self.columns[k].alternatives[0] in term.alternatives]

    def _rows(self, term: Term | int) -> Floats:
        """(3, K): the term in columns, and its rows of the information and of the meat."""
        places, rows = self._places(term), np.zeros((3, len(self.target)))
        rows[0, places], rows[1:] = 1, self.moments[:, places].sum(axis=1)
        return rows

    def stacked(self, terms: Iterable[Term | int]) -> Floats:
        """(3, P, K)"""
        return np.array([*map(self.rows, terms)]).reshape(-1, 3, len(self.target)).swapaxes(0, 1)

    def solve(self, terms: Terms) -> Solution:
        rows = self.stacked((*terms, *self.lambdas))
        information, meat = rows[1:] @ rows[0].T
        diagonal = np.abs(information.diagonal())
        ridge = np.diag(1e-10 * diagonal + (diagonal == 0))
        covariance, target = np.linalg.inv(information + ridge), rows[0] @ self.target
        beta = covariance @ target
        return Solution(terms, beta, covariance, meat, float(beta @ target))

    def trial_of(self, solution: Solution) -> Specification:
        terms_in_columns = self.stacked((*solution.terms, *self.lambdas))[0]
        theta = self._theta.copy()
        theta[self._free] = solution.beta @ terms_in_columns
        moves = self._centring.to_stated(theta) - theta
        values = solution.beta + terms_in_columns @ moves[self._free]
        lambdas, size = self.trial.lambdas.copy(), len(solution.terms)
        lambdas[self.free_lambdas] = values[size:]
        return replace(self.trial, terms=solution.terms, beta=values[:size], lambdas=lambdas)

    def personal_effect(self) -> float:
        """How far one person's answers repeat each other: the design effect of the constants or,
        where there are none, of the whole model."""
        if not (own := self.by_product.get(())):
            return self.solve(self.trial.terms).design_effect
        information, meat = self.moments[:, own][:, :, own]
        return design_effects.of_scores(information, meat)


def _moments(cases: ChoiceData, dtype: Any, model: Model, theta: Floats) -> tuple[Floats, Floats]:
    """The gradient, and the information with the meat. Long blocks and one meat make this several
    times quicker than `Likelihood.point`, for so many columns."""
    gradient, moments = np.zeros(model.size), np.zeros((2, model.size, model.size))
    for data in _whole_respondents(cases):
        terms = Likelihood(model, data, dtype=dtype).cases.at(theta[None].astype(dtype))
        scores = terms.scores()
        if model.kernel.has_hessian:
            moments[0] -= terms.hessian()
        else:
            moments[0] += (scores / data.weight) @ scores.T
        if data.respondent is None:
            gradient += scores.sum(axis=1)
            scores /= np.sqrt(data.count)
        else:
            starts = np.flatnonzero(np.diff(data.respondent, prepend=-1))
            scores = np.add.reduceat(scores, starts, axis=1)
            gradient += scores.sum(axis=1)
        moments[1] += scores @ scores.T
    return gradient, moments


def _whole_respondents(data: ChoiceData) -> Iterator[ChoiceData]:
    """Runs of the cases, which are sorted by respondent."""
    cuts = np.arange(0, len(data), _CASES)
    if data.respondent is not None:
        cuts = np.unique(np.searchsorted(data.respondent, data.respondent[cuts]))
    return (data[start:stop] for start, stop in pairwise([*cuts, len(data)]))


def _columns(problem: SearchSpace, terms: Terms, others: Iterable[Term]) -> Terms:
    if problem.by_alternative:
        parts = (Term(t.product, (j,)) for t in (*terms, *others) for j in t.alternatives)
        return tuple(dict.fromkeys(parts))
    taken = {term.product for term in terms}
    return (*terms, *dict.fromkeys(term for term in others if term.product not in taken))
