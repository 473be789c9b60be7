"""Latent classes as the nodes of the likelihood of respondents."""

from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.respondents.likelihood import RespondentLikelihood
from nnlogit_cli.estimation.respondents.nodes import Nodes, NodeSet, Scores
from nnlogit_cli.estimation.respondents.panel import Panel
from nnlogit_cli.models.mixtures.class_parameters import ClassParameters
from nnlogit_cli.models.model import Model


def class_likelihood(
    model: Model, data: ChoiceData, dtype: Any = float, usual_thetas: int = 1
) -> RespondentLikelihood:
    panel = Panel(model, data, dtype)
    return RespondentLikelihood.on(panel, ClassNodes(panel), usual_thetas=usual_thetas)


def class_posteriors(model: Model, theta: Floats, data: ChoiceData) -> Floats:
    """Return each respondent's probability of each class (G, C), given what they showed."""
    blocks = class_likelihood(model, data).contributions(theta[None])
    return np.vstack([block.posterior for _, _, block in blocks])


class ClassNodes(Nodes):
    """A node for each class. Its values are the class's coefficients, and its weight is the
    class's probability in the logit of membership."""

    is_shared = True
    takes_many_thetas = True
    has_hessian = True

    def __init__(self, panel: Panel) -> None:
        self.parameters = ClassParameters(panel.model)
        classes = self.parameters.mixture
        self.positions = classes.positions
        self.count = classes.count
        self.value_indices = self.parameters.differing
        self.regressors = classes.regressors(panel.first_cases())

    def at(self, theta: Floats, people: Ints) -> NodeSet:
        return _ClassSet(self.parameters, theta, self.regressors.take(people, axis=1))


class _ClassSet(NodeSet):
    def __init__(self, parameters: ClassParameters, theta: Floats, regressors: Floats) -> None:
        self._parameters = parameters
        self._theta = theta
        self._regressors = regressors  # (M, G)
        self._prior = parameters.prior(theta, regressors)  # its arrays are (..., C, G)
        self.log_weights = self._prior.log_p.mT

    @property
    def values(self) -> Floats:
        return self._theta[..., None, self._parameters.differing.T]

    def value_scores(self, d_values: Floats) -> Scores:
        indices = self._parameters.differing.T.ravel()
        return Scores(indices, d_values.reshape(*d_values.shape[:-2], -1))

    def weight_scores(self, weights: Floats) -> Scores:
        d_logits, _ = self._prior.pullback(weights.mT)
        scores = d_logits[..., 1:, None, :] * self._regressors  # (..., C - 1, M, G)
        scores = scores.reshape(*scores.shape[:-3], -1, scores.shape[-1])
        return Scores(self._parameters.membership.ravel(), scores.mT)

    def add_second_order(self, weights: Floats, node_scores: Floats, hessian: Floats) -> None:
        """The Hessian of a logit's log-probability is the same for every class."""
        membership = self._parameters.membership
        weight = weights.sum(axis=1)
        expected = self._prior.p[1:, None] * self._regressors  # (C - 1, M, G)
        for c, indices in enumerate(membership):
            node_scores[indices, :, c + 1] += self._regressors
            hessian[np.ix_(indices, indices)] -= (expected[c] * weight) @ self._regressors.T
        expected = expected.reshape(membership.size, -1)
        hessian[np.ix_(membership.ravel(), membership.ravel())] += (expected * weight) @ expected.T
