"""Rough score tests of thousands of terms at one fit, to pick the few hundred worth exact ones.

They take the choices for a plain logit's, and for independent.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.inference.covariance import regularised_inverse
from nnlogit_cli.estimation.specification_search.candidates.factor_tables import (
    Tables,
    readers,
    stacked,
)
from nnlogit_cli.estimation.specification_search.search_space import Specification
from nnlogit_cli.estimation.specification_search.significance.thresholds import kind
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.kernels.logit import availability_mask
from nnlogit_cli.models.linear.terms import Factor, FactorValues, Term
from nnlogit_cli.models.outcomes import outcome_of

Ranked = list[tuple[float, Term]]

_SAMPLED_BLOCKS = 3
_WEAKEST = 4.0  # a smaller statistic is not worth an exact test
_ALIKE = 3  # the most terms to keep that have the same variables, alternatives and kind
_SIMPLE = ("linear", "log", "decay", "under", "above")  # two of these may multiply each other


@dataclass(frozen=True)
class Block:
    """Some cases at the current fit."""

    data: ChoiceData
    design: Design
    p: Floats
    mass: Floats  # p times the weight
    residual: Floats  # the slope of the log-likelihood in V

    @cached_property
    def mean(self) -> Floats:
        """(P, n): the design, averaged by p."""
        return self.design.weighted(self.p)


class Screening:
    """Sums over the cases have a row for each alternative, and a last one for all together.

    Scores come from all the cases, and their covariances from a `sample` of the blocks.
    """

    def __init__(self, tables: Tables, trial: Specification) -> None:
        self.tables, self.problem, self.trial = tables, tables.problem, trial
        self.entries, self.count = self.problem.entries, len(self.problem.data.alternatives)
        self.blocks = list(self._blocks())
        self.sample = self.blocks[:_SAMPLED_BLOCKS]

    def _blocks(self) -> Iterator[Block]:
        (model, theta), dtype = self.problem.model(self.trial), self.problem.dtype
        beta, lambdas = theta[model.utility_part].astype(dtype), self.trial.lambdas.astype(dtype)
        for data in self.tables.blocks:
            design = model.utility.jacobian(beta, model.utility.inputs(data, dtype))
            v = design.forward(beta[None])[0][0]
            p = model.kernel.forward(v, availability_mask(data.available, dtype), lambdas).p
            residual = outcome_of(data, dtype).explained(model.kernel, v, lambdas).slopes()[0]
            yield Block(data, design, p, p * data.weight.astype(dtype), residual)

    @cached_property
    def _covariance(self) -> Floats:
        """Of the terms' coefficients, in the sample."""
        size = len(self.trial.terms)
        parts = (b.design.gram(b.mass) - (b.mean * b.mass.sum(0)) @ b.mean.T for b in self.sample)
        return regularised_inverse(-np.sum([*parts], axis=0)[:size, :size])

    def statistics(self, score: Floats, variance: Floats, cross: Floats) -> Floats:
        """Allowing for the model's terms, with which each score has the covariance `cross`."""
        cross, share = cross[..., : len(self.trial.terms)], len(self.sample) / len(self.blocks)
        left = variance - np.vecdot(cross @ self._covariance, cross)
        return share * score**2 / np.where(left > 1e-5 * np.abs(variance), left, np.inf)

    def _ranked(self, statistics: Floats, factors: list[Factor]) -> Ranked:
        statistics[:-1] *= self.problem.open_alternatives.reshape(-1, *[1] * (statistics.ndim - 1))
        found = []
        for j, *positions in np.argwhere(statistics > _WEAKEST).tolist():
            product = tuple(sorted(factors[k] for k in positions))
            possible = self.problem.possible(product)
            if own := (possible if j == self.count else (j,) * (j in possible)):
                found.append((float(statistics[j, *positions]), Term(product, own)))
        return found

    @cached_property
    def main_effects(self) -> Ranked:
        tables = self.tables
        score = np.zeros((self.count + 1, len(tables.factors)))
        for b, block in enumerate(self.blocks):
            for j, own in tables.readers.items():
                score[j, own] += np.concatenate(
                    [f @ block.residual[j] for f in tables.values(b, j)]
                )
        score[-1, : tables.shared] = score.sum(axis=0)[: tables.shared]
        return self._ranked(self.statistics(score, *self._moments()), tables.factors)

    def _moments(self) -> tuple[Floats, Floats]:
        """The variance of each factor's score, and its covariance with those of the model."""
        tables, shared = self.tables, self.tables.shared
        variance = np.zeros((self.count + 1, len(tables.factors)))
        cross = np.zeros((*variance.shape, self.blocks[0].design.size + 1))
        for b, block in enumerate(self.sample):
            means = np.zeros((shared, len(block.data)), block.p.dtype)
            for j, own in tables.readers.items():
                parts, p, mass = tables.values(b, j), block.p[j], block.mass[j]
                deviations = np.vstack([-block.mean, 0 * p])
                deviations[block.design.slots[j]] += block.design.columns[j]
                deviations *= mass
                cross[j, own] += np.vstack([f @ deviations.T for f in parts])
                means[own[: len(parts[0])]] += parts[0] * p
                squares = [[mass * (1 - p), mass] @ np.square(f).T for f in parts]
                variance[np.ix_([j, -1], own)] += np.hstack(squares)
            variance[-1, :shared] -= means**2 @ block.mass.sum(axis=0)
        cross[-1] = cross.sum(axis=0)
        return variance, cross

    def interactions(self) -> tuple[Ranked, dict[str, int]]:
        """Of each parent times each partner, both centred; and how many of each kind."""
        parents = self._parents()
        partners = (factor for entry in self.entries.values() for factor in entry.partners)
        factors = list(dict.fromkeys([*parents, *filter(self._may_multiply, partners)]))
        listed = list(readers(self.problem, factors))
        score, variance = np.zeros((2, self.count + 1, len(parents), len(factors)))
        for block in self.blocks:
            for j, own, f, mass in self._centred(block, factors, listed):
                first = sum(k < len(parents) for k in own)
                cells = np.ix_(own[:first], own)
                score[j][cells] += (f[:first] * block.residual[j]) @ f.T
                np.square(f, out=f)
                variance[j][cells] += (f[:first] * mass) @ f.T
        score[-1], variance[-1] = score.sum(axis=0), variance.sum(axis=0)
        tried = (variance > 0) & self._pairs(factors)[: len(parents)]
        is_attribute = np.array([factor.variable.is_attribute for factor in factors], dtype=bool)
        tried[-1] &= is_attribute[: len(parents), None] | is_attribute
        tried[:-1] &= self.problem.open_alternatives[:, None, None]
        statistics = np.divide(score**2, variance, out=np.zeros_like(score), where=tried)
        is_line = np.array([factor.form == "linear" for factor in factors], dtype=bool)
        plain = int((tried & is_line[: len(parents), None] & is_line).sum())
        counts = {"interaction": plain, "curved interaction": int(tried.sum()) - plain}
        return self._ranked(statistics, factors), counts

    def _centred(
        self, block: Block, factors: list[Factor], listed: list[tuple[int, list[int]]]
    ) -> Iterator[tuple[int, list[int], Floats, Floats]]:
        """Each alternative, its factors, their values less their means, and its cases' weights.

        Where alternatives have no terms of their own, the means are of them all: a zone's size
        differs only between zones.
        """
        values, masses = FactorValues(block.data, self.problem.dtype), block.mass * (1 - block.p)
        sums, totals = np.zeros((2, len(factors)), self.problem.dtype)
        for j, own in () if self.problem.by_alternative else listed:
            sums[own] += stacked(values, [factors[k] for k in own], j) @ masses[j]
            totals[own] += masses[j].sum()
        for j, own in listed:
            f, mass = stacked(values, [factors[k] for k in own], j), masses[j]
            if self.problem.by_alternative:
                f -= f[:, [mass.argmax()]]  # so that a constant one is 0, and not rounding error
                f -= (f @ mass / (mass.sum() or 1))[:, None]
            else:
                f -= (sums / np.where(totals, totals, 1))[own, None]
            yield j, own, f, mass

    def _parents(self) -> list[Factor]:
        """The model's main effects, and the signed attributes.

        max(k - x, 0) stands for min(x, k), whose product would bring a large constant with it.
        """
        mains = [term.product[0] for term in self.trial.terms if len(term.product) == 1]
        found = [
            f._replace(form="under") if f.form == "below" else f
            for f in mains
            if self.entries[f.variable].may_be_parent(f)
        ]
        found += [f for entry in self.entries.values() if entry.sign for f in entry.partners]
        return list(filter(self._may_multiply, dict.fromkeys(found)))

    def _may_multiply(self, factor: Factor) -> bool:
        entry, is_main = (
            self.entries[factor.variable],
            any(t.product == (factor,) for t in self.trial.terms),
        )
        return bool(entry.partners) and (is_main or not entry.needs_main(factor))

    def _pairs(self, factors: list[Factor]) -> Bools:
        """Those whose product a reader can follow, each once."""
        entries = [self.entries[factor.variable] for factor in factors]
        families = [entry.family for entry in entries]
        family = np.array([families.index(own) for own in families], dtype=int)
        is_segment = [f.is_step or e.is_binary for f, e in zip(factors, entries, strict=True)]
        is_simple = [factor.form in _SIMPLE for factor in factors]
        plain = np.logical_or.outer(is_segment, is_segment)
        plain |= np.logical_and.outer(is_simple, is_simple)
        return np.triu(plain & (family[:, None] != family))


def best(ranked: Ranked, most: int, resting: Collection[Term]) -> list[Term]:
    """Equivalent terms, such as a knot's two sides, tie. Rounding errors must not order them."""
    kept, seen = list[Term](), Counter[object]()
    for _, term in sorted((-round(log(statistic), 2), term) for statistic, term in ranked):
        key = term.variables, term.alternatives, kind(term.product)
        if term not in resting and seen[key] < _ALIKE and len(kept) < most:
            seen[key] += 1
            kept.append(term)
    return kept
