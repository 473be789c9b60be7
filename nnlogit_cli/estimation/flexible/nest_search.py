"""Looks for a nest that a flexible logit lacks.

Curves cannot make two alternatives closer substitutes than the rest. Where they are, a logit's
forecasts are biased however it bends, so intervals that allow for the form must allow for a nest.
"""

from dataclasses import replace

import numpy as np

from nnlogit_cli.estimation.flexible.smoother import Smoother, SmoothFit
from nnlogit_cli.estimation.inference import nest_scores
from nnlogit_cli.estimation.inference.covariance import regularised_inverse
from nnlogit_cli.models.flexible.terms import has_few_rivals
from nnlogit_cli.models.kernels.logit import Logit

# A score test proposes a nest, and a Wald test keeps it. Both are lenient, since a
# needless nest only widens the intervals a little.
_CRITICAL_Z = 2.0


def with_best_nest(smoother: Smoother, logit: SmoothFit) -> tuple[Smoother, SmoothFit]:
    """Return the fit with the nest that the data favour, or as it is if they favour none."""
    likelihood = smoother.likelihood
    data = likelihood.data
    if likelihood.model.kernel != Logit() or data.ranks is not None or not has_few_rivals(data):
        return smoother, logit
    z, nest = _lowest_score(smoother, logit)
    if z > -_CRITICAL_Z:
        return smoother, logit
    model = replace(likelihood.model, kernel=nest_scores.kernel_with(nest, data.alternatives))
    with_nest = replace(smoother, likelihood=replace(likelihood, model=model))
    nested = with_nest.fit(np.append(logit.theta, 1.0), logit.smoothing)
    z = (nested.theta[-1] - 1) / np.sqrt(nested.sandwich_covariance[-1, -1])
    if nested.converged and nest_scores.is_plausible_lambda(nested.theta[-1]) and z < -_CRITICAL_Z:
        return with_nest, nested
    return smoother, logit


def _lowest_score(smoother: Smoother, logit: SmoothFit) -> tuple[float, nest_scores.Nest]:
    """Return the lowest z statistic for a change in a lambda from 1, and its nest."""
    likelihood = smoother.likelihood
    model, data = likelihood.model, likelihood.data
    nests = nest_scores.possible_nests(len(data.alternatives))
    scores = np.zeros(len(nests))
    variances = np.zeros(len(nests))
    covariances = np.zeros((len(nests), model.size))
    for cases in data.blocks(model.width):
        block = data[cases]
        design = model.utility.jacobian(logit.theta, model.utility.inputs(block))
        p = model.probabilities(logit.theta, block)
        residuals = block.weight * (block.chosen() - p)
        for k, nest in enumerate(nests):
            x = nest_scores.artificial_variable(p, nest)
            weighted = x * p * block.weight
            scores[k] += np.vdot(x, residuals)
            variances[k] += np.vdot(x, weighted)
            covariances[k] += design.total(weighted)

    # The curves can mimic part of a nest, which is taken out of its score and its variance.
    design_effect = logit.smoothing.design_effect
    prior = design_effect * logit.smoothing.precisions
    point = likelihood.point(logit.theta)
    regressions = covariances @ regularised_inverse(point.hessian - np.diag(prior))
    scores -= regressions @ (point.gradient - prior * logit.theta)
    variances -= np.vecdot(regressions, covariances)
    z = scores / np.sqrt(design_effect * np.maximum(variances, 1e-9))
    return float(z.min()), nests[z.argmin()]
