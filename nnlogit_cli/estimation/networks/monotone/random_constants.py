"""Lets a network train on the likelihood of whole respondents, whose constants differ.

Each respondent has a few draws of the constants, placed round their posterior under a mixed logit.
The network's V is worked out once a case, and only the kernel is repeated for each draw.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, run_starts
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.mixed.integral import Integral
from nnlogit_cli.estimation.mixed.simulated import ROUGH_DRAWS, Simulation
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.linear.linear import Linear
from nnlogit_cli.models.networks.frozen_monotone import owners
from nnlogit_cli.models.outcomes import Contribution, Outcome, outcome_of
from nnlogit_cli.models.protocols import Kernel


@dataclass(frozen=True)
class OverDraws:
    """An outcome of runs of cases in which each respondent's stand together."""

    given: Outcome  # with weights relative to the respondent's
    people: Ints  # (n,)
    offsets: Floats  # (R, J, G): what each draw adds to V
    log_weights: Floats  # (R, G)
    weight: Floats  # (G,)

    @classmethod
    def under(cls, logit: Fit, data: ChoiceData, dtype: Any) -> Self:
        simulation, utility = Simulation(logit.model, data), logit.model.utility
        integral = simulation.placed(logit.theta, simulation.rules(ROUGH_DRAWS)).integral
        assert isinstance(integral, Integral) and isinstance(utility, Linear)
        panel, positions = simulation.panel, simulation.tastes.positions
        sets = integral.sets(logit.theta, np.arange(len(panel)))
        offsets = np.zeros((integral.sets.count, len(data.alternatives), len(panel)), dtype)
        offsets[:, np.take(owners(utility, data), positions)] = (
            sets.values - logit.theta[positions, None]
        ).T
        given = outcome_of(replace(data, weight=data.weight / panel.weight[panel.units]), dtype)
        log_weights = sets.log_weights.T.astype(dtype)
        return cls(given, panel.units, offsets, log_weights, panel.weight.astype(dtype))

    def rearranged(self, change: Callable[[Floats], Floats]) -> Self:
        return replace(self, given=self.given.rearranged(change), people=change(self.people))

    def explained(self, kernel: Kernel, v: Floats, theta: Floats) -> Contribution:
        drawn = v[..., None, :, :] + self.offsets.take(self.people, axis=-1)
        return _Averaged(self, self.given.explained(kernel, drawn, theta[..., None, :]))


class _Averaged:
    def __init__(self, outcome: OverDraws, given: Contribution) -> None:
        starts = run_starts(outcome.people)
        people, self.given = outcome.people[starts], given
        self.lengths = np.diff(starts, append=len(outcome.people))
        joint = np.add.reduceat(given.values(), starts, axis=-1) + outcome.log_weights[:, people]
        top = joint.max(axis=-2, keepdims=True)
        odds = np.exp(np.maximum(joint - top, -30))  # denormal numbers are slow
        total = odds.sum(axis=-2, keepdims=True)
        self.shares = odds * (outcome.weight[people] / total)
        self.log_likelihoods = (top + np.log(total))[..., 0, :] * outcome.weight[people]

    def values(self) -> Floats:
        """Each respondent's, shared equally among their cases."""
        return np.repeat(self.log_likelihoods / self.lengths, self.lengths, axis=-1)

    def slopes(self) -> tuple[Floats, Floats]:
        shares = np.repeat(self.shares, self.lengths, axis=-1)
        dv, d_kernel = (np.einsum("...rjn,...rn->...jn", s, shares) for s in self.given.slopes())
        return dv, d_kernel

    def hessian(self, design: Design) -> Floats:
        raise NotImplementedError("a network is trained without one")
