"""Nodes within nodes: draws of a random coefficient within each of two classes."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import log_softmax, logsumexp, softmax

from nnlogit_cli.arrays import central_differences
from nnlogit_cli.estimation.mixed.simulated import SimulatedLikelihood
from nnlogit_cli.estimation.respondents.likelihood import RespondentLikelihood
from nnlogit_cli.estimation.respondents.nested_nodes import NestedNodes
from nnlogit_cli.estimation.respondents.nodes import Nodes, NodeSet, Scores
from tests.helpers import trips, trips_spec
from tests.models.building import build

THETA = np.array([-1, -0.5, 0.9])  # the mean of time, cost, and the standard deviation of time
FACTORS = np.array([[1, 0.4], [1, 2], [1, 1.5]])  # on those, in each class
LOGITS = np.array([0, 1])  # of membership, times the coefficient of cost


class TwoClasses(Nodes):
    def __init__(self):
        self.positions, self.count = [0, 1, 2], 2

    def at(self, theta, people):
        return TwoClassSet(theta)


class TwoClassSet(NodeSet):
    def __init__(self, theta):
        self.theta = theta
        self.log_weights = log_softmax(LOGITS * theta[1])[None]

    @property
    def values(self):
        return (self.theta[:, None] * FACTORS)[None]

    def value_scores(self, d_values):
        return Scores(slice(None), (d_values * FACTORS).sum(axis=-1))

    def weight_scores(self, weights):
        deviations = LOGITS - softmax(LOGITS * self.theta[1]) @ LOGITS
        return Scores(np.array([1]), weights @ deviations[:, None])


@pytest.mark.parametrize("tasks", [1, 20])
def test_classes_of_mixed_logits_have_their_weighted_sum_and_its_gradient(tasks):
    settings = {"constants": False, "use": ["time", "cost"], "random": {"time": "normal"}}
    spec = trips_spec({"respondent": "person", "weight": "1 + person"})
    model, data = build(spec, trips(12 * tasks, repeats=tasks), {"utility": "linear"} | settings)
    simulated = SimulatedLikelihood(model, data, float)
    thetas = THETA * FACTORS.T
    within = [simulated.adapted(theta, 16) for theta in thetas]
    nodes = NestedNodes(TwoClasses(), [likelihood.nodes for likelihood in within], [0, 1])
    likelihood = RespondentLikelihood.on(simulated.panel, nodes)

    weight = simulated.panel.weight
    each = [within[c].values(thetas[c, None])[0] / weight for c in range(2)]
    expected = weight * logsumexp(each + log_softmax(LOGITS * THETA[1])[:, None], axis=0)
    assert likelihood.values(THETA[None])[0] == approx(expected)
    gradient = central_differences(lambda thetas: likelihood(thetas)[0], THETA)
    assert likelihood(THETA[None])[1][0] == approx(gradient, abs=1e-6)
    assert likelihood.scored(THETA).gradient == approx(gradient, abs=1e-6)
