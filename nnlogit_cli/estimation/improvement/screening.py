"""Rough score tests of thousands of terms at one fit, to pick the few hundred worth exact ones.

They take the choices for a plain logit's, and for independent.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.estimation.covariance import regularised_inverse
from nnlogit_cli.estimation.improvement.prices import kind
from nnlogit_cli.estimation.improvement.problem import Problem, Trial
from nnlogit_cli.models.design import Design
from nnlogit_cli.models.kernels.logit import availability_mask
from nnlogit_cli.models.outcomes import outcome_of
from nnlogit_cli.models.utilities.factors import Factor, FactorValues, Term

Ranked = list[tuple[float, Term]]

_CASES = 4096  # in a block
_WEAKEST = 4.0  # a smaller statistic is not worth an exact test
_ALIKE = 3  # the most terms to keep that have the same variables, alternatives and kind
_SIMPLE = ("linear", "log", "under", "above")  # two of these may multiply each other


@dataclass(frozen=True)
class Block:
    """Some cases at the current fit."""

    values: FactorValues
    design: Design
    p: Floats
    mass: Floats  # p times the weight
    residual: Floats  # the slope of the log-likelihood in V
    mean: Floats  # (P, n): the design, averaged by p

    def factors(self, listed: list[Factor], j: int) -> Floats:
        return np.array([self.values.factor(factor, j) for factor in listed])


class Screening:
    """Sums over the cases have a row for each alternative, and a last one for all together."""

    def __init__(self, problem: Problem, trial: Trial) -> None:
        self.problem, self.trial, self.entries = problem, trial, problem.entries
        self.count = len(problem.data.alternatives)
        self.blocks = list(self._blocks())

    def _blocks(self) -> Iterator[Block]:
        (model, theta), dtype = self.problem.model(self.trial), self.problem.dtype
        beta, lambdas = theta[model.utility_part].astype(dtype), self.trial.lambdas.astype(dtype)
        for start in range(0, len(self.problem.data), _CASES):
            data = self.problem.data[start : start + _CASES]
            design = model.utility.jacobian(beta, model.utility.inputs(data, dtype))
            v = design.forward(beta[None])[0][0]
            p = model.kernel.forward(v, availability_mask(data.available, dtype), lambdas).p
            residual = outcome_of(data, dtype).explained(model.kernel, v, lambdas).slopes()[0]
            mass = p * data.weight.astype(dtype)
            yield Block(FactorValues(data, dtype), design, p, mass, residual, design.weighted(p))

    @cached_property
    def _covariance(self) -> Floats:
        """Of the terms' coefficients."""
        size = len(self.trial.terms)
        parts = (b.design.gram(b.mass) - (b.mean * b.mass.sum(0)) @ b.mean.T for b in self.blocks)
        return regularised_inverse(-np.sum([*parts], axis=0)[:size, :size])

    def statistics(self, score: Floats, variance: Floats, cross: Floats) -> Floats:
        """Allowing for the model's terms, with which each score has the covariance `cross`."""
        cross = cross[..., : len(self.trial.terms)]
        left = variance - np.vecdot(cross @ self._covariance, cross)
        return score**2 / np.where(left > 1e-5 * np.abs(variance), left, np.inf)

    def _readers(self, factors: list[Factor]) -> Iterator[tuple[int, list[int]]]:
        """Each alternative, and the positions of the factors that it may have."""
        for j in range(self.count):
            own = [k for k, f in enumerate(factors) if j in self.entries[f.variable].alternatives]
            yield from [(j, own)] if own else []

    def _ranked(self, statistics: Floats, factors: list[Factor]) -> Ranked:
        statistics[:-1] *= self.problem.open_alternatives.reshape(-1, *[1] * (statistics.ndim - 1))
        found = []
        for j, *positions in np.argwhere(statistics > _WEAKEST).tolist():
            product = tuple(sorted(factors[k] for k in positions))
            possible = self.problem.possible(product)
            if own := (possible if j == self.count else (j,) * (j in possible)):
                found.append((float(statistics[j, *positions]), Term(product, own)))
        return found

    def main_effects(self) -> Ranked:
        factors = [factor for entry in self.entries.values() for factor in entry.factors]
        shared = sum(factor.variable.is_attribute for factor in factors)  # which come first
        factors = factors if self.problem.by_alternative else factors[:shared]
        readers, size = list(self._readers(factors)), self.blocks[0].design.size
        score, variance = np.zeros((2, self.count + 1, len(factors)))
        cross = np.zeros((self.count + 1, len(factors), size + 1))
        for block in self.blocks:
            means = np.zeros((shared, block.p.shape[1]), block.p.dtype)
            for j, own in readers:
                f, p, mass = block.factors([factors[k] for k in own], j), block.p[j], block.mass[j]
                deviations = np.vstack([-block.mean, 0 * p])
                deviations[block.design.slots[j]] += block.design.columns[j]
                cross[j, own] += f @ (deviations * mass).T
                score[j, own] += f @ block.residual[j]
                attributes = [k for k in own if k < shared]
                means[attributes] += f[: len(attributes)] * p
                variance[np.ix_([j, -1], own)] += [mass * (1 - p), mass] @ np.square(f, out=f).T
            variance[-1, :shared] -= means**2 @ block.mass.sum(axis=0)
        score[-1, :shared], cross[-1] = score.sum(axis=0)[:shared], cross.sum(axis=0)
        return self._ranked(self.statistics(score, variance, cross), factors)

    def interactions(self) -> tuple[Ranked, dict[str, int]]:
        """Of each parent times each partner, both centred; and how many of each kind."""
        parents = self._parents()
        partners = (factor for entry in self.entries.values() for factor in entry.partners)
        factors = list(dict.fromkeys([*parents, *filter(self._may_multiply, partners)]))
        readers = list(self._readers(factors))
        score, variance = np.zeros((2, self.count + 1, len(parents), len(factors)))
        for block in self.blocks:
            for j, own in readers:
                f, mass = block.factors([factors[k] for k in own], j), block.mass[j]
                mass, first = mass * (1 - block.p[j]), sum(k < len(parents) for k in own)
                f -= (f @ mass / (mass.sum() or 1))[:, None]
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

    def _parents(self) -> list[Factor]:
        """The model's main effects, and the signed attributes.

        max(k - x, 0) stands for min(x, k), whose product would bring a large constant with it. A
        signed attribute's upper tail is left out: few cases bear on it, and it has no bound.
        """
        mains = [term.product[0] for term in self.trial.terms if len(term.product) == 1]
        tails = [
            f for f in mains if f.form in ("above", "square") and self.entries[f.variable].sign
        ]
        found = [
            f._replace(form="under") if f.form == "below" else f for f in mains if f not in tails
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
    kept, seen = list[Term](), Counter[object]()
    for _, term in sorted(ranked, key=lambda pair: -pair[0]):
        key = term.variables, term.alternatives, kind(term.product)
        if term not in resting and seen[key] < _ALIKE and len(kept) < most:
            seen[key] += 1
            kept.append(term)
    return kept
