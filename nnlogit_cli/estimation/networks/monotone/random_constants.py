"""Lets a network train on the likelihood of whole respondents, whose constants are random.

Each respondent has a few draws of the constants, adapted to their posterior under a mixed logit and
then held fixed. The network's V is worked out once a case, and only the kernel is repeated.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, run_starts
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.contributions import PreparedCases
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.mixed.simulated import ROUGH_DRAWS, SimulatedLikelihood
from nnlogit_cli.estimation.respondents.choices import RaggedPanel
from nnlogit_cli.estimation.respondents.likelihood import RespondentContributions
from nnlogit_cli.estimation.respondents.nodes import FixedNodeSet, Scores
from nnlogit_cli.estimation.respondents.terms import TermValues
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.linear.linear import Linear
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.networks.frozen_monotone import constant_alternatives


@dataclass(frozen=True)
class CasesWithRandomConstants:
    """Cases for training, in float32. A batch of them must keep each respondent's together."""

    cases: PreparedCases  # with weights relative to their respondent's
    respondent: Ints  # (n,)
    constants: Floats  # (R, J, G): what each draw adds to V
    log_weights: Floats  # (R, G)
    weight: Floats  # (G,)

    @classmethod
    def under(cls, mixed_logit: Fit, network: Model, data: ChoiceData) -> Self:
        """Draw the constants from the posteriors that a mixed logit gives these respondents."""
        theta = mixed_logit.theta
        simulated = SimulatedLikelihood(mixed_logit.model, data)
        panel = simulated.panel
        draws = simulated.adapted(theta, ROUGH_DRAWS).nodes
        drawn = draws.at(theta, np.arange(len(panel)))
        alternatives = np.take(
            constant_alternatives(mixed_logit.model.utility.as_kind(Linear), data), draws.positions
        )
        constants = np.zeros((draws.count, len(data.alternatives), len(panel)), np.float32)
        constants[:, alternatives] = (drawn.values - theta[draws.positions, None]).T
        relative = replace(data, weight=data.weight / panel.weight[panel.units])
        return cls(
            Likelihood(network, relative, np.float32).cases,
            panel.units,
            constants,
            drawn.log_weights.T.astype(np.float32),
            panel.weight.astype(np.float32),
        )

    def __getitem__(self, cases: slice | Ints) -> Self:
        return replace(self, cases=self.cases[cases], respondent=self.respondent[cases])

    def at(self, theta: Floats) -> RespondentContributions:
        starts = run_starts(self.respondent)
        people = self.respondent[starts]
        panel = RaggedPanel(np.diff(starts, append=len(self.respondent)))
        constants = self.constants.take(self.respondent, axis=-1)
        choices = _ChoicesAtDraws(self.cases, panel, theta, constants)
        nodes = FixedNodeSet(self.constants[..., people].T, self.log_weights[:, people].T)
        return RespondentContributions(self.weight[people], nodes, [choices], theta.shape[-1])


class _ChoicesAtDraws(TermValues):
    """The choices at several thetas (S, P), with `constants` (R, J, n) added to V."""

    def __init__(
        self, cases: PreparedCases, panel: RaggedPanel, theta: Floats, constants: Floats
    ) -> None:
        model = cases.model
        self._panel = panel
        v, self._utility_pullback = model.utility.forward(
            theta[:, model.utility_part], cases.inputs
        )
        kernel_theta = theta[:, None, model.kernel_part]
        self._outcome = cases.outcome.contribution(
            model.kernel, v[:, None] + constants, kernel_theta
        )
        self.log_probabilities = panel.by_respondent(self._outcome.values()).mT

    def pullback(self, weights: Floats) -> tuple[Floats, Scores]:
        raise NotImplementedError("training needs no respondent's own scores")

    def summed_pullback(self, weights: Floats) -> tuple[Floats, Scores]:
        by_case = self._panel.by_case(weights.mT, np.float32)
        dv, d_kernel = self._outcome.gradients()
        d_utility = self._utility_pullback(np.einsum("srjn,srn->sjn", dv, by_case))
        gradient = np.hstack([d_utility, np.einsum("srln,srn->sl", d_kernel, by_case)])
        return np.empty(0), Scores(slice(None), gradient[:, None])  # the draws do not move
