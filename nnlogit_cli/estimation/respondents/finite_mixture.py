"""Fits any mixture that names no other method, as a sum over the rows of its `population`."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, central_differences
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.fixed_coefficients.fit import fit_at, fit_classical
from nnlogit_cli.estimation.optimisers.newton import newton
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.respondents.crossed_markets import with_crossed_markets
from nnlogit_cli.estimation.respondents.likelihood import RespondentLikelihood
from nnlogit_cli.estimation.respondents.nodes import Nodes, NodeSet, Scores
from nnlogit_cli.estimation.respondents.panel import Panel
from nnlogit_cli.estimation.restrictions import starting_at
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    return single(_fit, request)


def likelihood_at(fit: Fit, data: ChoiceData, draws: int | None = None) -> RespondentLikelihood:
    panel = Panel(fit.model, data)
    return RespondentLikelihood.on(panel, PopulationNodes(panel))


def _fit(data: ChoiceData, request: ModelRequest) -> Fit:
    """Run Newton's method from the plain logit's estimates and the mixture's own starts."""
    plain = fit_classical(data, request)
    model = replace(Model.build(request, data), weak_penalties=plain.model.weak_penalties)
    start = starting_at(model, request.estimates or plain.estimates)
    likelihood = likelihood_at(Fit(model, start), data)
    point, converged = newton(likelihood, start)
    point = with_crossed_markets(likelihood, point)
    log_likelihood = point.value + model.parameters.penalty_at(point.theta)
    return replace(fit_at(model, point, converged, request), panel_log_likelihood=log_likelihood)


class PopulationNodes(Nodes):
    """The sets that a mixture's predictions average over, as everyone's nodes."""

    is_shared = True

    def __init__(self, panel: Panel) -> None:
        assert panel.model.mixture
        self.panel = panel
        self.positions = panel.model.mixture.positions
        self.count = panel.model.mixture.set_count

    def at(self, theta: Floats, people: Ints) -> NodeSet:
        return _PopulationSet(self, theta, self.panel.first_cases(people))


class _PopulationSet(NodeSet):
    """Its derivatives are central differences, which take no pass through the choices."""

    def __init__(self, nodes: PopulationNodes, theta: Floats, first_cases: ChoiceData) -> None:
        self._nodes = nodes
        self._model = nodes.panel.model
        self._theta = theta
        self._first_cases = first_cases
        [self.log_weights] = self._log_weights(theta[None, self._model.mixture_part])

    def _values(self, thetas: Floats) -> Floats:
        """Return the values (S, K, R) at each of the model's thetas."""
        sets = np.array([self._model.coefficients(theta) for theta in thetas])
        return sets[..., self._nodes.positions].mT

    def _log_weights(self, mixture_thetas: Floats) -> Floats:
        """Return the log-weights (S, G, R) at each row of the mixture's own parameters."""
        assert self._model.mixture
        weights = np.empty((len(mixture_thetas), self._nodes.count, 1, len(self._first_cases)))
        for row, theta in enumerate(mixture_thetas):
            weights[row] = self._model.mixture.set_weights(theta, self._first_cases)
        return np.log(np.maximum(weights[:, :, 0], 1e-300)).mT

    @cached_property
    def values(self) -> Floats:
        return self._values(self._theta[None])

    def value_scores(self, d_values: Floats) -> Scores:
        jacobian = central_differences(self._values, self._theta)
        return Scores(slice(None), np.einsum("pkr,gkr->gp", jacobian, d_values))

    def weight_scores(self, weights: Floats) -> Scores:
        part = self._model.mixture_part
        jacobian = central_differences(self._log_weights, self._theta[part])
        return Scores(part, np.vecdot(jacobian, weights).T)
