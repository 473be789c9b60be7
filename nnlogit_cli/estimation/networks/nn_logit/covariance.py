"""The covariances of an NN logit's estimates, which must allow for its penalty and other maxima."""

from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.inference import design_effects
from nnlogit_cli.estimation.inference.covariance import covariances
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.optimisers.bfgs import Iterates
from nnlogit_cli.models.kernels.logit import availability_mask
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.outcomes import Choice

_REMOTE = 10  # in log-likelihood: a maximum so far below the best has no weight


def network_covariances(
    model: Model, data: ChoiceData, best: Point, maxima: Iterates
) -> dict[str, Floats]:
    """`maxima` are the highest, with the best first.

    The penalty counts in the meat. It holds weights that the data leave open, which would
    otherwise seem to be known. A spare node fits whichever noise it can, and the curvature there
    does not show that. So the squared step to each other maximum is added, with that maximum's
    share of the likelihood (Buckland, Burnham & Augustin, 1997).
    """
    table, inside = model.parameters, model.parameters.inside(best.theta)
    meats = {kind: meat + np.diag(table.penalty) for kind, meat in best.meats.items()}
    found = covariances(best.hessian, meats, inside)
    bread, gaps = found["classic"], maxima.value[0] - maxima.value
    # Weights and repeated answers make differences in log-likelihood so many times too large.
    effects = {
        kind: max(design_effects.of_model(bread, meat, inside.sum()), 1)
        for kind, meat in meats.items()
    }
    near = gaps < _REMOTE * max(effects.values())
    steps = np.zeros((near.sum(), model.size))
    for step, other in zip(steps[1:], maxima.theta[near][1:], strict=True):
        step[:] = bread @ _slope_towards(model, data, best.theta, other)
    for kind, effect in effects.items():
        shares = np.exp(-gaps[near] / effect)
        found[kind] = found[kind] + (steps.T * shares / shares.sum()) @ steps
    return found


def _slope_towards(model: Model, data: ChoiceData, theta: Floats, other: Floats) -> Floats:
    """The likelihood's, if people chose as `other` predicts. Weights cannot simply be subtracted,
    since nodes can trade places."""

    def predicted(cases: ChoiceData, dtype: Any) -> Choice:
        chosen = model.probabilities(other, cases) * cases.weight
        return Choice(availability_mask(cases.available, dtype), chosen)

    likelihood = Likelihood(model, data, penalty=np.zeros(model.size), outcome=predicted)
    return likelihood(theta[None])[1][0]
