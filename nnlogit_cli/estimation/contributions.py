"""What a block of cases adds to the log-likelihood. Here a utility meets a kernel."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.outcomes import Outcome
from nnlogit_cli.models.protocols import Inputs


class Contributions(Protocol):
    """The weighted log-likelihoods of n independent units, at S values of theta.

    A unit is a case or, in a model with a mixture, a respondent.
    """

    def values(self) -> Floats:
        """Return each unit's weighted log-likelihood (S, n)."""

    def gradient(self) -> Floats:
        """Return the gradient of their sum (S, P)."""

    def scores(self) -> Floats:
        """Return each unit's weighted gradient (P, n). S must be 1."""

    def hessian(self) -> Floats:
        """Return the Hessian of their sum (P, P). S must be 1."""


def prepared_inputs(model: Model, data: ChoiceData, dtype: Any) -> Inputs:
    """Return the utility's inputs, centred on the chosen alternative if the kernel allows it.

    Centring keeps more digits, and leaves the differences between utilities as they are.
    """
    inputs = model.utility.inputs(data, dtype)
    if model.kernel.shift_invariant:
        return model.utility.centred(inputs, data.choice)
    return inputs


@dataclass(frozen=True, slots=True)
class PreparedCases:
    """Some cases as the arrays that the utility and the kernel read."""

    model: Model
    inputs: Inputs
    outcome: Outcome

    def __getitem__(self, cases: slice | Ints) -> "PreparedCases":
        def select(array: Floats) -> Floats:
            return array[..., cases] if isinstance(cases, slice) else array.take(cases, axis=-1)

        inputs = tuple(select(array) for array in self.inputs)
        return PreparedCases(self.model, inputs, self.outcome.rearranged(select))

    def at(self, theta: Floats) -> "CaseContributions":
        return CaseContributions(self, theta)


class CaseContributions:
    """The `Contributions` of cases. Their parameters are the utility's, then the kernel's."""

    def __init__(self, cases: PreparedCases, theta: Floats, offsets: Floats | None = None) -> None:
        self._cases = cases
        self._theta = theta
        model = cases.model
        self.utility = model.utility
        self.inputs = cases.inputs
        self.beta = theta[:, model.utility_part]
        v, self._pullback = model.utility.forward(self.beta, cases.inputs)
        if offsets is not None:
            v = v + offsets[:, None]
        kernel_theta = theta[:, model.kernel_part]
        self._has_one_theta = len(theta) == 1
        if self._has_one_theta:  # the kernel's Hessian needs arrays with no axis for theta
            v, kernel_theta = v[0], kernel_theta[0]
        self._kernel_arguments = model.kernel, v, kernel_theta
        self._outcome = cases.outcome.contribution(*self._kernel_arguments)

    def values(self) -> Floats:
        return np.atleast_2d(self._outcome.values())

    @cached_property
    def _outcome_gradients(self) -> tuple[Floats, Floats]:
        """The derivatives of the values in V, and in the kernel's parameters."""
        return self._outcome.gradients()

    @property
    def d_utilities(self) -> Floats:
        """The derivatives (J, n) of the values in V. S must be 1."""
        return self._outcome_gradients[0]

    def expected(self) -> "CaseContributions":
        """Return the contributions of the outcome that the model expects. S must be 1."""
        outcome = self._cases.outcome.expected(*self._kernel_arguments)
        return CaseContributions(replace(self._cases, outcome=outcome), self._theta)

    def shifted(self, offsets: Floats) -> "CaseContributions":
        """Return the contributions with these offsets (J,) added to V."""
        return CaseContributions(self._cases, self._theta, offsets)

    @cached_property
    def _design(self) -> Design:
        return self.utility.jacobian(self.beta[0], self.inputs)

    def gradient(self, weights: Floats | None = None) -> Floats:
        """Return the gradient of the values' sum (S, P).

        If S > 1, `weights` (S, n) may multiply the values first, as a mixture's posteriors do.
        """
        dv, d_kernel = self._outcome_gradients
        if weights is not None:
            dv = dv * weights[:, None]
            d_kernel = d_kernel * weights[:, None]
        gradient = self._pullback(dv[None] if self._has_one_theta else dv)
        if not d_kernel.size:
            return gradient
        return np.hstack([gradient, np.atleast_2d(d_kernel.sum(axis=-1))])

    def scores(self) -> Floats:
        dv, d_kernel = self._outcome_gradients
        scores = self._design.weighted(dv)
        return np.vstack([scores, d_kernel]) if d_kernel.size else scores

    def hessian(self) -> Floats:
        dv, _ = self._outcome_gradients
        size = self.utility.size
        # By the chain rule: the curvature in V and the kernel's parameters, then that of V in beta.
        hessian = self._outcome.hessian(self._design)
        hessian[:size, :size] += self.utility.hessian(self.beta[0], self.inputs, dv)
        return hessian
