"""Fits a mixed logit, and says whether it converged and whether its draws were enough."""

from dataclasses import replace
from functools import partial

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.fixed_coefficients.centring import fit_centred
from nnlogit_cli.estimation.identification import parameters as identification
from nnlogit_cli.estimation.mixed.centred_means import fit_centred_means
from nnlogit_cli.estimation.mixed.simulated import (
    FINAL_TOLERANCE,
    ROUGH_DRAWS,
    SimulatedLikelihood,
    SimulatedMaximum,
)
from nnlogit_cli.estimation.mixed.start import MixedStart, find_start
from nnlogit_cli.estimation.optimisers.newton import newton_step
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.respondents.likelihood import RespondentLikelihood
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.random_coefficients import RandomCoefficients
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest

_STARTING_RESPONDENTS = 10_000  # with four times as many or more, so many give the start
_CERTAIN_SPREAD = 200  # a spread of utilities this large makes every choice certain
_WIDEST_LOG = 12  # past this, nearly everyone either ignores a variable or heeds nothing else


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    return single(fit_centred, request, fit_mixed)


def likelihood_at(fit: Fit, data: ChoiceData) -> RespondentLikelihood:
    """Return the likelihood on as many draws as the fit had, adapted at its estimates."""
    simulated = SimulatedLikelihood(fit.model, data)
    draws = max(simulated.mixture.draws or 0, 2 * ROUGH_DRAWS)
    simulated.previous_draws = simulated.adapted(fit.theta, simulated.rules(draws // 2))
    return simulated.adapted(fit.theta, simulated.rules(draws))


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
    divergence = partial(_divergence, model, start.units)
    simulated = SimulatedLikelihood(model, data)
    theta = start.theta
    sampling_step = len(simulated.panel) // _STARTING_RESPONDENTS
    if sampling_step >= 4:
        sample = data.sample(simulated.panel.units % sampling_step == 0)
        rough = SimulatedLikelihood(model, sample).rough_maximum(theta, divergence)
        if not divergence(rough):
            theta = rough
    maximum = simulated.maximise(theta, divergence, is_rough=request.is_lenient)
    model = replace(model, mixture=replace(simulated.mixture, draws=maximum.draws))
    problem = divergence(maximum.point.theta)
    if not problem and not _has_converged(model, maximum):
        problem = "no maximum was reached. Use more draws, or fewer random coefficients."
    fit = Fit(
        model,
        maximum.point.theta,
        problem,
        not_estimable=start.plain.not_estimable,
        settings={"draws": maximum.draws},
        panel_log_likelihood=maximum.log_likelihood,
    )
    return fit if problem else _with_errors(fit, maximum, request)


def _divergence(model: Model, units: Floats, theta: Floats) -> str | None:
    """Say which coefficient or scale is running to 0 or to infinity, if any is."""
    population = np.abs(model.coefficients(theta))
    described = model.describe(theta)
    for coefficient in model.mixture_as(RandomCoefficients).tastes:
        name, position = coefficient.name, coefficient.position
        spreads_of_utility = population[:, position] / units[position]
        is_too_wide = coefficient.log_sign and described[f"sd[{name}]"] > _WIDEST_LOG
        if is_too_wide or np.median(spreads_of_utility) > _CERTAIN_SPREAD:
            return (
                f"the spread of {name} grows without end. Keep that coefficient fixed over people."
            )
        if coefficient.log_sign and spreads_of_utility.mean() < 1e-3:
            return (
                f"{name} runs to 0: the data want the sign that {coefficient.distribution} rules "
                "out."
            )
    return identification.scale_problem(model, theta)


def _has_converged(model: Model, maximum: SimulatedMaximum) -> bool:
    """Whether the Hessian is negative semi-definite, and Newton's step would gain little."""
    if not maximum.error:
        return False
    point = maximum.point
    inside = model.parameters.is_interior(point.theta)
    hessian = point.hessian[np.ix_(inside, inside)]
    scale = np.sqrt(np.abs(np.diag(hessian))) + 1e-100
    largest_eigenvalue = np.linalg.eigvalsh(hessian / np.outer(scale, scale)).max(initial=-1)
    gain = newton_step(point, model.parameters) @ point.gradient
    return bool(largest_eigenvalue < 1e-6 and gain < 100 * FINAL_TOLERANCE)


def _with_errors(fit: Fit, maximum: SimulatedMaximum, request: ModelRequest) -> Fit:
    assert maximum.error
    identification.require_curvature(request, fit.model, maximum.point)
    fresh_draws = maximum.error.as_record()
    words = maximum.error.in_words()
    too_few = f"Too few draws: they leave {words}. Raise `draws`."
    return replace(
        fit,
        covariances=maximum.covariances,
        method=f"{maximum.draws:,} draws follow each respondent. Simulation error: {words}.",
        warnings=() if fresh_draws.enough else (too_few,),
        fresh_draws=fresh_draws,
    )
