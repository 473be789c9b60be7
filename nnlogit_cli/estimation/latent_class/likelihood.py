"""The sum over latent classes, for each respondent.

Classes are few and the same for everyone, so they go through the utility as further rows of theta,
with the cases on the last axis. Many starts then share one pass.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import BLOCK_VALUES, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.contributions import Cases, prepared_inputs
from nnlogit_cli.estimation.respondents.panel import Panel
from nnlogit_cli.models.kernels.logit import LogitChoices
from nnlogit_cli.models.mixtures.latent_classes import LatentClasses
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.outcomes import OutcomeOf, outcome_of

_FEWEST_CASES = 256
_NEGLIGIBLE = 1e-20  # a smaller share would give subnormal numbers, which are slow, in float32


def classes_of(model: Model) -> LatentClasses:
    assert isinstance(model.mixture, LatentClasses)
    return model.mixture


@dataclass(frozen=True)
class Run:
    """Some respondents' cases, one respondent after another."""

    people: Ints  # (G,)
    weight: Floats  # (G,)
    lengths: Ints  # (G,)
    regressors: Floats  # (M, G): of membership
    data: ChoiceData  # with weights relative to their respondent's
    cases: Cases

    @cached_property
    def _firsts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    def by_respondent(self, values: Floats) -> Floats:
        """From (..., n) to sums (..., G)."""
        if len(self.people) == len(self.data):
            return values
        return np.add.reduceat(values, self._firsts, axis=-1)

    def by_case(self, values: Floats) -> Floats:
        """From (..., G) to (..., n)."""
        return np.repeat(values, self.lengths, axis=-1)


class ClassSum:
    """`rows` is the usual number of thetas in a pass."""

    def __init__(
        self,
        model: Model,
        data: ChoiceData,
        dtype: Any = float,
        rows: int = 1,
        outcome: OutcomeOf = outcome_of,
    ) -> None:
        self.model, self.panel = model, Panel(model, data, outcome)
        self.dtype, self.rows = dtype, rows
        self.classes, self.moving = classes_of(model), model.free()
        self.slots = self.classes.slots(model.size)
        self.membership_slots = self.classes.membership_slots(model.size)
        width = max(rows * self.classes.count * len(data.alternatives), model.utility.width // 2)
        self._run_cases = max(BLOCK_VALUES // width, _FEWEST_CASES)
        self._kept = list(self._runs()) if self.panel.is_small else None

    @property
    def has_exact_hessian(self) -> bool:
        return self.model.has_hessian

    def with_outcome(self, outcome: OutcomeOf) -> "ClassSum":
        return ClassSum(self.model, self.panel.data, self.dtype, self.rows, outcome)

    def _runs(self) -> Iterator[Run]:
        for people, data in self.panel.runs(self._run_cases):
            lengths = self.panel.lengths[people]
            inputs = prepared_inputs(self.model, data, self.dtype)
            regressors = self.classes.regressors(data)[:, np.cumsum(lengths) - 1]
            cases = Cases(self.model, inputs, self.panel.outcome(data, self.dtype))
            yield Run(people, self.panel.weight[people], lengths, regressors, data, cases)

    def groups(self) -> Iterable[Run]:
        return self._kept or self._runs()

    def terms(self, run: Run, thetas: Floats) -> Iterator[tuple[slice, Ints, "ClassTerms"]]:
        yield slice(None), run.people, ClassTerms(self, run, thetas)

    def posteriors(self, theta: Floats) -> Floats:
        """(C, G): each respondent's chance of each class, given their choices."""
        return np.hstack([ClassTerms(self, run, theta[None]).share[0] for run in self.groups()])


class ClassTerms:
    """At S thetas. The scores and the Hessian are for S = 1."""

    def __init__(self, whole: ClassSum, run: Run, thetas: Floats) -> None:
        self.whole, self.run, self.size = whole, run, thetas.shape[1]
        self._sets = thetas[:, whole.slots].reshape(-1, whole.slots.shape[1]).astype(whole.dtype)
        self._given = run.cases.at(self._sets)
        self._prior = whole.classes.prior(thetas, run.regressors)
        given = run.by_respondent(self._given.values()).reshape(self._prior.p.shape)
        posterior = LogitChoices(given + self._prior.log_p, None)
        self.share, self._log_likelihood = posterior.p, posterior.logsum[:, 0]  # (S, C, G), (S, G)

    def values(self) -> Floats:
        """(S, G)"""
        return self.run.weight * self._log_likelihood

    @cached_property
    def _case_weights(self) -> Floats:
        """(S C, n)"""
        weights = np.where(self.share > _NEGLIGIBLE, self.share * self.run.weight, 0)
        return self.run.by_case(weights.astype(self.whole.dtype).reshape(len(self._sets), -1))

    def gradient(self) -> Floats:
        """(S, P)"""
        gradient, run = np.zeros((len(self.share), self.size)), self.run
        own = self._given.gradient(self._case_weights).reshape(len(gradient), -1)
        np.add.at(gradient.T, self.whole.slots.ravel(), own.T)
        gaps = (self.share - self._prior.p)[:, 1:] * run.weight
        gradient[:, self.whole.membership_slots] = gaps @ run.regressors.T
        return gradient

    @cached_property
    def _class_scores(self) -> list[tuple[Ints, Floats]]:
        """Each respondent's, were they known to be in each class, with the places in theta. That
        part of the membership score which is the same for all classes is left out."""
        found, run = [], self.run
        for c, slots in enumerate(self.whole.slots):
            scores = run.by_respondent(run.cases.at(self._sets[c, None]).scores())
            if c:
                slots = np.append(slots, self.whole.membership_slots[c - 1])
                scores = np.vstack([scores, run.regressors])
            found.append((slots, scores))
        return found

    @cached_property
    def _mean_scores(self) -> Floats:
        mean = np.zeros((self.size, len(self.run.people)))
        for (slots, scores), share in zip(self._class_scores, self.share[0], strict=True):
            mean[slots] += scores * share
        return mean

    @cached_property
    def _expected_regressors(self) -> Floats:
        """(C - 1, M, G)"""
        return self._prior.p[0, 1:, None] * self.run.regressors

    def scores(self) -> Floats:
        """(P, G)"""
        scores = self._mean_scores.copy()
        scores[self.whole.membership_slots] -= self._expected_regressors
        return scores * self.run.weight

    def hessian(self) -> Floats:
        """The mean of the classes' Hessians plus the covariance of their scores (Louis, 1982)."""
        run, weight = self.run, self.run.weight
        hessian = -(self._mean_scores * weight) @ self._mean_scores.T
        for c, (slots, scores) in enumerate(self._class_scores):
            hessian[np.ix_(slots, slots)] += (scores * (weight * self.share[0, c])) @ scores.T
            data = replace(run.data, weight=run.data.weight * self._case_weights[c])
            outcome = self.whole.panel.outcome(data, float)
            terms = replace(run.cases, outcome=outcome).at(self._sets[c, None])
            hessian[np.ix_(self.whole.slots[c], self.whole.slots[c])] += terms.hessian()
        places, expected = self.whole.membership_slots, self._expected_regressors
        for slots, own in zip(places, expected, strict=True):
            hessian[np.ix_(slots, slots)] -= (own * weight) @ run.regressors.T
        expected = expected.reshape(places.size, -1)
        hessian[np.ix_(places.ravel(), places.ravel())] += (expected * weight) @ expected.T
        return hessian
