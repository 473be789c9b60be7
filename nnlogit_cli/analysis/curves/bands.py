"""Delta-method intervals for an alternative's mean probability, at each point of a curve."""

import numpy as np

from nnlogit_cli.analysis.curves.results import Band
from nnlogit_cli.analysis.form_intervals import union
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities
from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.inference import critical_values, delta_method
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels.logit import availability_mask

_RELATIVE_STEP = 1e-7  # for forward differences: near the root of double precision


def share_and_gradient(
    marginals: MarginalUtilities, data: ChoiceData, j: int, weight: Floats
) -> tuple[float, Floats]:
    """Return the weighted sum of j's probabilities and, by one reverse pass, its gradient (P,)."""
    model, theta = marginals.fit.model, marginals.fit.theta
    v, pullback = model.utility.forward(marginals.coefficients, model.utility.inputs(data))
    choices = model.kernel.forward(v, availability_mask(data.available), theta[model.kernel_part])
    weight_on_j = np.outer(np.arange(v.shape[1]) == j, weight)
    set_weights = model.set_weights(theta, data)
    dv, d_kernel = choices.pullback(choices.p * weight_on_j * set_weights)
    [gradient] = marginals.in_theta(pullback(dv)[None])
    gradient[model.kernel_part] += d_kernel.sum(axis=(0, 2))
    if np.ndim(set_weights):  # the weights of classes depend on theta too

        def reweighted(thetas: Floats) -> Floats:
            return np.array([model.average(choices.p, one, data)[j] @ weight for one in thetas])

        gradient += delta_method.jacobian(reweighted, theta, _RELATIVE_STEP * (1 + np.abs(theta)))
    return float(model.average(choices.p, theta, data)[j] @ weight), gradient


def band(fit: Fit, shares: Floats, gradients: Floats, to_hold: Floats) -> Band:
    """Return the 95% interval of each share, given its gradient (P,) as a row of `gradients`.

    It is widened to hold the shares `to_hold`, which may be another model's.
    """
    assert fit.covariance is not None
    errors = delta_method.standard_errors(gradients, fit.covariance)
    bounds = critical_values.share_bounds(shares, errors, fit.clusters)
    return Band(*union(bounds, (to_hold, to_hold)))
