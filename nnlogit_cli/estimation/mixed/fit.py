"""Fits a mixed logit: where it starts, when it has run away, and what it says of its draws."""

from dataclasses import replace
from functools import partial

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.fixed_coefficients.centring import fit_centred
from nnlogit_cli.estimation.identification import parameters as identification
from nnlogit_cli.estimation.mixed.centred_means import fit_centred_means
from nnlogit_cli.estimation.mixed.integral import SumOverSets
from nnlogit_cli.estimation.mixed.simulated import (
    ROUGH_DRAWS,
    SETTLED,
    SimulatedMaximum,
    Simulation,
    tastes_of,
)
from nnlogit_cli.estimation.mixed.start import MixedStart, find_start
from nnlogit_cli.estimation.optimisers.newton import newton_step
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest

_SAMPLE = 10_000  # on several times as many people, so many give the start
_RUNAWAY = 200  # a spread of utilities this large makes every choice certain
_WIDEST_LOG = 12  # past this, nearly everyone either ignores a variable or heeds nothing else


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    return single(fit_centred, request, fit_mixed)


def integral(fit: Fit, data: ChoiceData) -> SumOverSets | None:
    simulation = Simulation(fit.model, data)
    draws = max(simulation.tastes.draws or 0, 2 * ROUGH_DRAWS)
    simulation.pilot = simulation.placed(fit.theta, simulation.rules(draws // 2))
    return simulation.placed(fit.theta, simulation.rules(draws)).integral


def fit_mixed(data: ChoiceData, request: ModelRequest) -> Fit:
    model = Model.build(request, data)
    estimate = partial(fit_from, start=find_start(data, request, model), data=data, request=request)
    return fit_centred_means(model, data, request.where, estimate)


def fit_from(model: Model, start: MixedStart, data: ChoiceData, request: ModelRequest) -> Fit:
    if not data.units().any() and not request.is_lenient:
        raise EstimationError(
            f"{request.where}: tastes cannot differ among one respondent. Remove `random`."
        )
    model, theta = replace(model, held=start.plain.model.held), start.theta
    simulation, runaway = Simulation(model, data), partial(_runaway, model, start.units)
    if (every := len(simulation.panel) // _SAMPLE) >= 4:
        sample = Simulation(model, data.sample(simulation.panel.units % every == 0))
        rough = sample.climb(theta, sample.rules(ROUGH_DRAWS), 0.05, runaway)[0]
        theta = theta if runaway(rough) else rough
    found = simulation.maximise(theta, runaway, request.is_lenient)
    model = replace(model, mixture=replace(simulation.tastes, draws=found.draws))
    fit = Fit(
        model,
        found.point.theta,
        runaway(found.point.theta) or _problem(model, found),
        not_estimable=start.plain.not_estimable,
        settings={"draws": found.draws},
        panel_log_likelihood=found.log_likelihood,
    )
    return fit if fit.problem else _with_errors(fit, found, request)


def _runaway(model: Model, units: Floats, theta: Floats) -> str | None:
    drawn, named = np.abs(model.coefficients(theta)), model.describe(theta)
    for taste in tastes_of(model).tastes:
        sizes = drawn[:, taste.position] / units[taste.position]
        too_wide = taste.log_sign and named[f"sd[{taste.name}]"] > _WIDEST_LOG
        if too_wide or np.median(sizes) > _RUNAWAY:
            return (
                f"the spread of {taste.name} grows without end. Keep that coefficient fixed over "
                "people."
            )
        if taste.log_sign and sizes.mean() < 1e-3:
            return (
                f"{taste.name} runs to 0: the data want the sign that {taste.distribution} rules "
                "out."
            )
    return identification.scale_problem(model, theta)


def _problem(model: Model, found: SimulatedMaximum) -> str | None:
    point, inside = found.point, model.parameters.inside(found.point.theta)
    if found.error:
        hessian = point.hessian[np.ix_(inside, inside)]
        scale = np.sqrt(np.abs(np.diag(hessian))) + 1e-100
        highest = np.linalg.eigvalsh(hessian / np.outer(scale, scale)).max(initial=-1)
        if highest < 1e-6 and newton_step(point, model.parameters) @ point.gradient < 100 * SETTLED:
            return None
    return "no maximum was reached. Use more draws, or fewer random coefficients."


def _with_errors(fit: Fit, found: SimulatedMaximum, request: ModelRequest) -> Fit:
    assert found.error
    identification.require_curvature(request, fit.model, found.point)
    check, words = found.error.check(), found.error.in_words()
    return replace(
        fit,
        covariances=found.covariances,
        method=f"{found.draws:,} draws follow each respondent. Simulation error: {words}.",
        warnings=() if check.enough else (f"Too few draws: they leave {words}. Raise `draws`.",),
        fresh_draws=check,
    )
