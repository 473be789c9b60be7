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

_NEGLIGIBLE_GAP = 10  # in log-likelihood: a maximum so far below the best has no weight


def network_covariances(
    model: Model, data: ChoiceData, best: Point, maxima: Iterates
) -> dict[str, Floats]:
    """Return the covariances by kind. `maxima` are the search's highest, with the best first.

    The penalty is added to the meat, or weights that only it determines would seem to be known.

    A spare node fits whichever noise it can, and the curvature there does not show that. So the
    squared step to each other maximum is added to the sandwiches, with that maximum's share of the
    likelihood (Buckland, Burnham & Augustin, 1997).
    """
    is_estimated = model.parameters.is_interior(best.theta)
    meats = {kind: meat + np.diag(model.parameters.penalty) for kind, meat in best.meats.items()}
    matrices = covariances(best.hessian, meats, is_estimated)
    classical = matrices["classic"]
    # Weights and repeated answers make the gaps in log-likelihood so many times too large.
    effects = {
        kind: max(design_effects.of_model(classical, meat, is_estimated.sum()), 1)
        for kind, meat in meats.items()
    }
    gaps = maxima.value[0] - maxima.value
    is_near = gaps < _NEGLIGIBLE_GAP * max(effects.values())
    steps = np.zeros((is_near.sum(), model.size))  # the first is to the best itself
    for rank, other in enumerate(maxima.theta[is_near][1:], start=1):
        steps[rank] = classical @ _gradient_towards(model, data, best.theta, other)
    for kind, effect in effects.items():
        shares = np.exp(-gaps[is_near] / effect)
        matrices[kind] = matrices[kind] + (steps.T * shares / shares.sum()) @ steps
    return matrices


def _gradient_towards(model: Model, data: ChoiceData, theta: Floats, other: Floats) -> Floats:
    """Return the log-likelihood's gradient at theta, if people chose as `other` predicts.

    A Newton step along it stands for `other - theta`, which fails since nodes can trade places.
    """

    def predicted(cases: ChoiceData, dtype: Any) -> Choice:
        chosen = model.probabilities(other, cases) * cases.weight
        return Choice(availability_mask(cases.available, dtype), chosen)

    likelihood = Likelihood(model, data, penalty=np.zeros(model.size), outcome=predicted)
    _, gradients = likelihood(theta[None])
    return gradients[0]
