"""The mean over people of figures that depend on their coefficients, with standard errors."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nnlogit_cli.analysis.estimability import is_arbitrary
from nnlogit_cli.analysis.form_intervals import has_delta_intervals
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities, is_network
from nnlogit_cli.arrays import Floats, blocks
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.inference import delta_method
from nnlogit_cli.estimation.result import Fit

# From a fit, sets of its coefficients (S, P) and some cases, to F figures for each (F, S, n).
Figures = Callable[[Fit, Floats, Dataset], Floats]

_AVERAGED_CASES = 500  # where the figures differ between cases, they are averaged over so many
# A standard error needs few digits. It takes so many cases, and about so many of a mixture's draws.
_CASES_FOR_ERRORS = 40
_DRAWS_FOR_ERRORS = 128


def population_means(marginals: MarginalUtilities, figures: Figures) -> tuple[Floats, Floats]:
    """Return the means (F,), and their standard errors by the delta method.

    A mean that depends on a coefficient which is not estimable is NaN. So are the errors of a model
    that has none to rely on.
    """
    fit = marginals.fit.for_unbounded_means()
    people = marginals.by_person.dataset
    means_at = partial(_means, fit, figures, people.subsample(_AVERAGED_CASES), 1)
    [means] = means_at(fit.theta[None])
    means = np.where(is_arbitrary(fit, means_at), np.nan, means)
    if fit.covariance is None or not has_delta_intervals(fit) or is_network(fit):
        return means, np.full(len(means), np.nan)
    mixture = fit.model.mixture
    stride = max(mixture.set_count // _DRAWS_FOR_ERRORS, 1) if mixture else 1
    roughly = partial(_means, fit, figures, people.subsample(_CASES_FOR_ERRORS), stride)
    jacobian = delta_method.jacobian(roughly, fit.theta, delta_method.steps(fit.covariance, 1e-4))
    errors = delta_method.standard_errors(jacobian, fit.covariance)
    return means, np.where(np.isfinite(means), errors, np.nan)


def _means(fit: Fit, figures: Figures, sample: Dataset, stride: int, thetas: Floats) -> Floats:
    """Return the means (Q, F) at each theta, over one in `stride` of the sets of coefficients."""
    model, data = fit.model, sample.data
    set_count = len(model.coefficients(fit.theta))
    means = []
    for some in blocks(len(thetas), set_count // stride * len(data)):
        coefficients = np.concatenate([model.coefficients(t)[::stride] for t in thetas[some]])
        values = figures(fit, coefficients, sample)
        by_theta = np.split(values, len(thetas[some]), axis=1)
        for theta, at_theta in zip(thetas[some], by_theta, strict=True):
            set_weights = model.set_weights(theta, data) * np.ones((set_count, 1, 1))
            weights = set_weights[::stride, 0] * data.weight
            means.append(np.tensordot(at_theta, weights, 2) / weights.sum())
    return np.array(means)
