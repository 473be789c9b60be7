"""Fits a mixed logit, and says whether it converged and whether its draws were enough."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.fixed_coefficients.centring import fit_centred
from nnlogit_cli.estimation.identification import parameters as identification
from nnlogit_cli.estimation.mixed.boundary import divergence
from nnlogit_cli.estimation.mixed.centred_means import fit_centred_means
from nnlogit_cli.estimation.mixed.maximum import SimulatedMaximum, maximise
from nnlogit_cli.estimation.mixed.multistart import RoughMaximum, rough_maximum
from nnlogit_cli.estimation.mixed.simulated import SimulatedLikelihood
from nnlogit_cli.estimation.mixed.start import MixedStart, find_start
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.respondents.likelihood import RespondentLikelihood
from nnlogit_cli.estimation.result import Fit, Starts
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest

_MOST_DRAWS_AFTER_FIT = 512  # one respondent's figures need fewer than the sum of them all


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    return single(fit_centred, request, fit_mixed)


def likelihood_at(
    fit: Fit, data: ChoiceData, draws: int | None = None, dtype: Any = np.float32
) -> RespondentLikelihood:
    """Return the likelihood on draws adapted at the estimates, by default as many as it had."""
    simulated = SimulatedLikelihood(fit.model, data, dtype)
    fewest = 2 * simulated.rough_draws
    simulated.adapted(fit.theta, fewest)
    draws = draws or min(simulated.mixture.draws or 0, _MOST_DRAWS_AFTER_FIT)
    return simulated.adapted(fit.theta, max(draws, fewest))


def fit_mixed(data: ChoiceData, request: ModelRequest) -> Fit:
    model = Model.build(request, data)
    start = find_start(data, request, model)
    estimate = partial(fit_from, start=start, data=data, request=request)
    return fit_centred_means(model, data, request, estimate)


def fit_from(model: Model, start: MixedStart, data: ChoiceData, request: ModelRequest) -> Fit:
    """Maximise the simulated likelihood from this start."""
    if not data.units().any() and not request.is_lenient:
        raise EstimationError(
            f"{request.where}: tastes cannot differ among one respondent. Remove `random`."
        )
    model = replace(model, weak_penalties=start.plain.model.weak_penalties)
    rough = rough_maximum(model, start, data, is_single=request.is_lenient)
    model = rough.model
    diverges = partial(divergence, model, start.units)
    simulated = SimulatedLikelihood(model, data)
    maximum = maximise(simulated, rough.theta, diverges, is_rough=request.is_lenient)
    model = replace(model, mixture=replace(simulated.mixture, draws=maximum.draws))
    problem = diverges(maximum.theta)
    if not problem and not maximum.is_reached:
        problem = "no maximum was reached. Use fewer random coefficients, or fewer correlations."
    fit = Fit(
        model,
        maximum.theta,
        problem,
        not_estimable=start.plain.not_estimable,
        settings={"draws": maximum.draws},
        panel_log_likelihood=maximum.log_likelihood,
    )
    return fit if problem else _with_errors(fit, maximum, rough, request)


def _with_errors(
    fit: Fit, maximum: SimulatedMaximum, rough: RoughMaximum, request: ModelRequest
) -> Fit:
    assert maximum.error and maximum.curvature
    identification.require_curvature(request, fit.model, maximum.curvature.point)
    fresh_draws = maximum.error.as_record()
    words = maximum.error.in_words()
    method = f"{maximum.draws:,} draws follow each respondent. Simulation error: {words}."
    warnings = []
    if not fresh_draws.enough:
        warnings.append(f"Too few draws: they leave {words}. Raise `draws`.")
    if rough.starts > 1:
        method += (
            f" {rough.starts_at_best} of {rough.starts} starts reached this maximum, to within "
            f"{rough.tolerance:.0f} in L."
        )
        if rough.starts_at_best == 1:
            warnings.append("Only one start reached this maximum, so there may be a higher one.")
    return replace(
        fit,
        theta=np.where(maximum.curvature.vanishing, 0, fit.theta),
        covariances=maximum.curvature.covariances,
        method=method,
        warnings=tuple(warnings),
        fresh_draws=fresh_draws,
        starts=Starts(starts=rough.starts, starts_at_best=rough.starts_at_best)
        if rough.starts > 1
        else None,
    )
