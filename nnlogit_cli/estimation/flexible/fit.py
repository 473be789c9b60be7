"""Fits the flexible logit: its coefficients, its smoothness and any effects of markets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats, dense_ranks
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.clusters import Clusters
from nnlogit_cli.data.groups import MANY_ALTERNATIVES
from nnlogit_cli.estimation.flexible.nest_search import with_best_nest
from nnlogit_cli.estimation.flexible.smoother import Smoother, SmoothFit
from nnlogit_cli.estimation.flexible.substitution import tastes_differ, with_unknown_substitution
from nnlogit_cli.estimation.identification.networks import require_information
from nnlogit_cli.estimation.identification.parameters import scale_problem
from nnlogit_cli.estimation.inference.covariance import regularised_inverse
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.flexible.terms import CONSTANTS, FlexibleTerm
from nnlogit_cli.models.flexible.utility import Flexible, LabelledFlexible
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing

_SHARE_STEPS = 3  # Newton steps that bring the constants back to the observed shares


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    return single(fit_flexible, request)


def fit_flexible(data: ChoiceData, request: ModelRequest) -> Fit:
    model = Model.build(request, data)
    utility = model.utility
    assert isinstance(utility, Flexible | LabelledFlexible)
    require_information(request, model, data)
    smoother = _smoother(model, utility.terms, data)
    smooth = _smooth_fit(smoother)
    if request.is_for_intervals and smooth.converged:
        smoother, smooth = with_best_nest(smoother, smooth)
        model = smoother.likelihood.model
    problem = scale_problem(model, smooth.theta)
    if not problem and not smooth.converged:
        problem = "Its smoothing did not converge. Look for extreme values with `nnlogit check`."
    if problem:
        return Fit(model, smooth.theta, problem)

    theta = smooth.theta
    if smoother.market is not None:
        theta = _with_observed_shares(smoother, smooth)
    is_clustered = data.respondent is not None or data.market is not None
    covariances = {
        "classic": smooth.posterior_covariance,
        "clustered" if is_clustered else "robust": smooth.sandwich_covariance,
    }
    settings = {"degrees_of_freedom": round(smooth.degrees_of_freedom, 1)}
    method = _method_in_words(smoother, smooth, utility.left_out)
    fit = Fit(model, theta, None, covariances, settings=settings, method=method)
    if request.is_for_intervals and (request.is_for_rivals or tastes_differ(smoother, smooth)):
        return with_unknown_substitution(fit, smoother, smooth)
    return fit


def _smoother(model: Model, terms: Sequence[FlexibleTerm], data: ChoiceData) -> Smoother:
    """Give each market random effects or, among many alternatives, cluster the errors by market."""
    if data.market is None or len(data.alternatives) > MANY_ALTERNATIVES or data.labels:
        return Smoother(Likelihood(model, data), terms, None, data.clusters)
    by_market = np.argsort(data.market, kind="stable")
    market = dense_ranks(data.market[by_market])
    data = data[by_market]
    return Smoother(Likelihood(model, data), terms, market, Clusters(data.respondent))


def _smooth_fit(smoother: Smoother) -> SmoothFit:
    """Fit it from 0 or, if it has nests, from its estimates without them."""
    likelihood = smoother.likelihood
    model = likelihood.model
    start = model.parameters.start
    if not (model.kernel.size and model.kernel.starts_from_logit):
        return smoother.fit(start)
    without_nests = replace(likelihood, model=replace(model, kernel=Logit()))
    logit = replace(smoother, likelihood=without_nests).fit(start[model.utility_part])
    return smoother.fit(np.append(logit.theta, start[model.kernel_part]), logit.smoothing)


def _with_observed_shares(smoother: Smoother, smooth: SmoothFit) -> Floats:
    """Return theta with the constants that reproduce the shares of these cases.

    Market effects give a large market less weight than its cases have in a forecast.
    """
    constants = np.flatnonzero([term.group == CONSTANTS for term in smoother.terms])
    theta = smooth.theta.copy()
    if not len(constants):
        return theta
    precision = smooth.smoothing.precisions[constants]
    for _ in range(_SHARE_STEPS):
        point = smoother.likelihood.point(theta)
        hessian = point.hessian[np.ix_(constants, constants)] - np.diag(precision)
        gradient = point.gradient[constants] - precision * theta[constants]
        theta[constants] += regularised_inverse(hessian) @ gradient
    return theta


def _method_in_words(smoother: Smoother, smooth: SmoothFit, left_out: tuple[str, ...]) -> str:
    sentences = [
        f"Its {len(smoother.terms)} terms have {smooth.degrees_of_freedom:.0f} effective degrees "
        "of freedom, with their smoothness chosen by marginal likelihood."
    ]
    if smoother.market is not None:
        deviation = smooth.smoothing.market_precision**-0.5
        sentences.append(
            f"Each market and alternative has a random effect, with a standard deviation of "
            f"{deviation:.2f}."
        )
    if left_out:
        sentences.append(f"To limit its size, it leaves out {listing(left_out, 10)}.")
    return " ".join(sentences)
