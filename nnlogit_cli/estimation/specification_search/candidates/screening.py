"""Rough score tests of thousands of terms at one fit, to pick the few hundred worth exact ones.

They treat the model as a plain logit, and the choices as independent. Sums over the cases have
J + 1 rows: one for each alternative's specific term, and a last for the generic term.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.inference.covariance import regularised_inverse
from nnlogit_cli.estimation.specification_search.candidates.factor_tables import FactorTables
from nnlogit_cli.estimation.specification_search.search_space import Specification
from nnlogit_cli.estimation.specification_search.significance.thresholds import kind_of
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.kernels.logit import availability_mask
from nnlogit_cli.models.linear.terms import Factor, ProductTerm
from nnlogit_cli.models.outcomes import outcome_of

ScoredTerms = list[tuple[float, ProductTerm]]  # each with its score statistic

_SAMPLED_BLOCKS = 3  # from which the scores' covariances are estimated
_LEAST_STATISTIC = 4.0  # a smaller one is not worth an exact test
_MOST_ALIKE = 3  # terms of a shortlist that have the same variables, alternatives and kind


@dataclass(frozen=True)
class Block:
    """Some cases at the current fit."""

    data: ChoiceData
    design: Design
    p: Floats  # (J, N): the choice probabilities
    weighted_p: Floats  # times the cases' weights
    residual: Floats  # the gradient of the log-likelihood in V

    @cached_property
    def mean_design(self) -> Floats:
        """(P, N): the design, averaged over the alternatives by their probabilities."""
        return self.design.weighted(self.p)

    def information(self) -> Floats:
        weighted_mean = self.mean_design * self.weighted_p.sum(axis=0)
        return self.design.gram(self.weighted_p) - weighted_mean @ self.mean_design.T


class Screening:
    """Score tests at one fit. Scores come from all the blocks, and their covariances from a few."""

    def __init__(self, tables: FactorTables, specification: Specification) -> None:
        self._tables = tables
        self.space = tables.space
        self.specification = specification
        self.alternative_count = len(self.space.data.alternatives)
        self.blocks = list(self._evaluated_blocks())
        self.sampled_blocks = self.blocks[:_SAMPLED_BLOCKS]

    def _evaluated_blocks(self) -> Iterator[Block]:
        dtype = self.space.dtype
        model, theta = self.space.model(self.specification)
        beta = theta[model.utility_part].astype(dtype)
        lambdas = self.specification.lambdas.astype(dtype)
        for data in self._tables.blocks:
            design = model.utility.jacobian(beta, model.utility.inputs(data, dtype))
            v = design.forward(beta[None])[0][0]
            p = model.kernel.forward(v, availability_mask(data.available, dtype), lambdas).p
            residual = outcome_of(data, dtype).contribution(model.kernel, v, lambdas).gradients()[0]
            yield Block(data, design, p, p * data.weight.astype(dtype), residual)

    @cached_property
    def _inverse_information(self) -> Floats:
        """That of the estimated terms, in the sampled blocks."""
        size = len(self.specification.terms)
        information = np.sum([block.information() for block in self.sampled_blocks], axis=0)
        return regularised_inverse(-information[:size, :size])

    def score_statistics(self, score: Floats, variance: Floats, covariance: Floats) -> Floats:
        """Return the statistics of scores, with the model's terms partialled out.

        Each score's variance, and its covariance with theirs, are sums over the sampled blocks.
        """
        covariance = covariance[..., : len(self.specification.terms)]
        remaining = variance - np.vecdot(covariance @ self._inverse_information, covariance)
        is_identified = remaining > 1e-5 * np.abs(variance)
        sampled_share = len(self.sampled_blocks) / len(self.blocks)
        return sampled_share * score**2 / np.where(is_identified, remaining, np.inf)

    def promising_terms(self, statistics: Floats, factors: list[Factor]) -> ScoredTerms:
        """Return the terms whose statistics are worth an exact test.

        `statistics` has J + 1 rows, and an axis over `factors` for each factor of a term.
        """
        is_promising = statistics > _LEAST_STATISTIC
        is_promising[:-1][~self.space.takes_specific_terms] = False
        promising = []
        for j, *indices in np.argwhere(is_promising).tolist():
            product = tuple(sorted(factors[k] for k in indices))
            alternatives = self.space.possible_alternatives(product)
            if j < self.alternative_count:
                alternatives = (j,) if j in alternatives else ()
            if alternatives:
                promising.append(
                    (float(statistics[j, *indices]), ProductTerm(product, alternatives))
                )
        return promising

    @cached_property
    def main_effects(self) -> ScoredTerms:
        tables = self._tables
        score = np.zeros((self.alternative_count + 1, len(tables.factors)))
        for block_index, block in enumerate(self.blocks):
            for j, indices in tables.by_alternative.items():
                parts = tables.values(block_index, j)
                score[j, indices] += np.concatenate([part @ block.residual[j] for part in parts])
        generic = slice(tables.generic_count)
        score[-1, generic] = score.sum(axis=0)[generic]
        statistics = self.score_statistics(score, *self._main_effect_moments())
        return self.promising_terms(statistics, tables.factors)

    def _main_effect_moments(self) -> tuple[Floats, Floats]:
        """Return the variance of each factor's score, and its covariance with the model's."""
        tables = self._tables
        variance = np.zeros((self.alternative_count + 1, len(tables.factors)))
        # `design.slots` gives one further index to the columns that have no coefficient.
        covariance = np.zeros((*variance.shape, self.blocks[0].design.size + 1))
        for block_index, block in enumerate(self.sampled_blocks):
            generic_means = np.zeros((tables.generic_count, len(block.data)), block.p.dtype)
            for j, indices in tables.by_alternative.items():
                p, weighted_p = block.p[j], block.weighted_p[j]
                deviations = np.vstack([-block.mean_design, np.zeros_like(p)])
                deviations[block.design.slots[j]] += block.design.columns[j]
                deviations *= weighted_p
                parts = tables.values(block_index, j)
                covariance[j, indices] += np.vstack([part @ deviations.T for part in parts])
                of_attributes = parts[0]
                generic_means[indices[: len(of_attributes)]] += of_attributes * p
                weights = np.array([weighted_p * (1 - p), weighted_p])  # specific, generic
                squares = [weights @ np.square(part).T for part in parts]
                variance[np.ix_([j, -1], indices)] += np.hstack(squares)
            variance[-1, : tables.generic_count] -= generic_means**2 @ block.weighted_p.sum(axis=0)
        covariance[-1] = covariance.sum(axis=0)
        return variance, covariance


def shortlist(
    scored: ScoredTerms, most: int, skipped: Collection[ProductTerm]
) -> list[ProductTerm]:
    """Return the terms with the highest statistics, with only a few that are alike."""
    # Equivalent terms, such as a knot's two sides, tie. Rounding errors must not order them.
    ranked = sorted((-round(log(statistic), 2), term) for statistic, term in scored)
    kept: list[ProductTerm] = []
    alike_counts = Counter[object]()
    for _, term in ranked:
        key = term.variables, term.alternatives, kind_of(term.product)
        if term not in skipped and alike_counts[key] < _MOST_ALIKE and len(kept) < most:
            alike_counts[key] += 1
            kept.append(term)
    return kept
