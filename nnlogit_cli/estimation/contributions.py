"""The terms of the log-likelihood that some cases give: here a utility meets a kernel.

`Cases` are independent. `Respondents` are a group of people, each of whose likelihood is a weighted
sum over a mixture's parameter sets.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.mixtures.per_respondent import PersonalUtility, Pullback
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.outcomes import Outcome
from nnlogit_cli.models.protocols import Inputs


def prepared_inputs(model: Model, data: ChoiceData, dtype: Any) -> Inputs:
    inputs = model.utility.inputs(data, dtype)
    return model.utility.centred(inputs, data.choice) if model.kernel.shift_invariant else inputs


@dataclass(frozen=True, slots=True)
class Cases:
    model: Model
    inputs: Inputs
    outcome: Outcome

    def __getitem__(self, cases: slice | Ints) -> "Cases":
        def pick(array: Floats) -> Floats:
            return array[..., cases] if isinstance(cases, slice) else array.take(cases, axis=-1)

        return Cases(self.model, tuple(map(pick, self.inputs)), self.outcome.rearranged(pick))

    def at(self, theta: Floats) -> "CaseTerms":
        return CaseTerms(self, theta)


class CaseTerms:
    """At S parameter sets. The scores and the Hessian are for S = 1."""

    def __init__(self, cases: Cases, theta: Floats) -> None:
        model = cases.model
        self.utility, self.inputs = model.utility, cases.inputs
        self.beta = theta[:, model.utility_part]
        v, self._pullback = model.utility.forward(self.beta, cases.inputs)
        self._is_single = len(theta) == 1
        own = theta[:, model.kernel_part]
        v, own = (v[0], own[0]) if self._is_single else (v, own)
        self._explained = cases.outcome.explained(model.kernel, v, own)

    def values(self) -> Floats:
        """(S, n)"""
        return np.atleast_2d(self._explained.values())

    @cached_property
    def _slopes(self) -> tuple[Floats, Floats]:
        return self._explained.slopes()

    @cached_property
    def _design(self) -> Design:
        return self.utility.jacobian(self.beta[0], self.inputs)

    def gradient(self, weights: Floats | None = None) -> Floats:
        """(S, P): of the sum of the values, or of the values times `weights` (S, n), with S > 1."""
        dv, d_kernel = self._slopes
        if weights is not None:
            dv, d_kernel = dv * weights[:, None], d_kernel * weights[:, None]
        gradient = self._pullback(dv[None] if self._is_single else dv)
        if not d_kernel.size:
            return gradient
        return np.hstack([gradient, np.atleast_2d(d_kernel.sum(axis=-1))])

    def scores(self) -> Floats:
        """(P, n)"""
        dv, d_kernel = self._slopes
        scores = self._design.weighted(dv)
        return np.vstack([scores, d_kernel]) if d_kernel.size else scores

    def hessian(self) -> Floats:
        hessian, size = self._explained.hessian(self._design), self.utility.size
        hessian[:size, :size] += self.utility.hessian(self.beta[0], self.inputs, self._slopes[0])
        return hessian


@dataclass(frozen=True)
class Respondents:
    """Short panels are padded with choices of weight 0."""

    model: Model
    people: Ints  # (G,)
    weight: Floats  # (G,)
    utility: PersonalUtility
    outcome: Outcome  # with arrays (G, T, J, 1)

    def conditional(self, theta: Floats, values: Floats) -> "Conditional":
        return Conditional(self, theta, values)

    def in_single_precision(self) -> "Respondents":
        """For values alone, whose rounding is then still far below the noise of any draws."""

        def utility(theta: Floats, values: Floats) -> tuple[Floats, Pullback]:
            v, pullback = self.utility(theta, values)
            return v.astype(np.float32), pullback

        outcome = self.outcome.rearranged(lambda array: array.astype(np.float32))
        return replace(self, utility=utility, outcome=outcome)


class Conditional:
    """The log-likelihood (G, R) of each respondent's choices, given each of their sets."""

    def __init__(self, group: Respondents, theta: Floats, values: Floats) -> None:
        model = group.model
        v, self._pullback = group.utility(theta[model.utility_part], values)
        self._explained = group.outcome.explained(model.kernel, v, theta[model.kernel_part])
        self.values = self._explained.values().sum(axis=1)

    @cached_property
    def _slopes(self) -> tuple[Floats, Floats]:
        dv, d_kernel = self._explained.slopes()
        return dv, d_kernel.sum(axis=1)

    def slopes_in_sets(self) -> Floats:
        return self.slopes(np.zeros_like(self.values))[0]

    def slopes(self, share: Floats) -> tuple[Floats, Floats]:
        """In the sets' values (G, K, R), and averaged over the sets, in the other parameters of
        the utility and the kernel (G, P)."""
        dv, d_kernel = self._slopes
        slopes, scores = self._pullback(dv, share)
        return slopes, np.hstack([scores, np.matvec(d_kernel, share)])


class Sets(Protocol):
    """Some respondents' parameter sets at one theta."""

    log_weights: Floats  # (G or 1, R)

    @property
    def values(self) -> Floats:
        """(G or 1, K, R)"""

    def scores(self, slopes: Floats | None, share: Floats) -> Floats:
        """(G, P): those that the model's parameters have through the values and the weights.

        From the slopes in the values (G, K, R), or None where only the weights can change, and from
        each set's posterior share (G, R).
        """

    def hessian(self, share: Floats, weight: Floats) -> Floats:
        """(P, P), of these respondents with their weights, where only the sets' weights change."""
        raise NotImplementedError


class RespondentTerms:
    """At one theta. Where only the sets' weights can change, `given` is just the values."""

    def __init__(
        self, weight: Floats, sets: Sets, given: Conditional | Floats, without: Any = slice(0)
    ) -> None:
        self.weight, self.sets, self._given = weight, sets, given
        joint = (given.values if isinstance(given, Conditional) else given) + sets.log_weights
        joint[:, without] = -np.inf
        top = joint.max(axis=1, keepdims=True)
        self.share = np.exp(joint - top)  # (G, R): each set's probability, given the choices
        total = self.share.sum(axis=1, keepdims=True)
        self.share /= total
        self.log_likelihood = (top + np.log(total))[:, 0]

    def halves(self) -> list["RespondentTerms"]:
        """On the first half of the sets alone, and on the second."""
        middle, halves = self.share.shape[1] // 2, []
        for without in (slice(middle, None), slice(middle)):
            halves.append(RespondentTerms(self.weight, self.sets, self._given, without))
            halves[-1].log_likelihood += np.log(2)
        return halves

    def values(self) -> Floats:
        """(1, G)"""
        return (self.weight * self.log_likelihood)[None]

    @cached_property
    def _scores(self) -> Floats:
        if not isinstance(self._given, Conditional):
            return self.sets.scores(None, self.share).T * self.weight
        slopes, direct = self._given.slopes(self.share)
        scores = self.sets.scores(slopes, self.share)
        scores[:, : direct.shape[1]] += direct
        return scores.T * self.weight

    def gradient(self) -> Floats:
        return self._scores.sum(axis=1)[None]

    def scores(self) -> Floats:
        """(P, G)"""
        return self._scores

    def hessian(self) -> Floats:
        return self.sets.hessian(self.share, self.weight)
