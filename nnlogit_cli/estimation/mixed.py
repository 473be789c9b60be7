"""Fits a mixed logit: from the plain logit, first on a few draws and then on all."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.stats  # noqa: F401  (slow to load, so it is loaded before a fit's clock starts)

from nnlogit_cli import limits
from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation import identification
from nnlogit_cli.estimation.centring import fit_centred
from nnlogit_cli.estimation.classical import Likelihood, fit_classical
from nnlogit_cli.estimation.covariance import covariances
from nnlogit_cli.estimation.newton import Point, climbing_inverse
from nnlogit_cli.estimation.panel import Panel
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.quasi_newton import bfgs
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels import Logit
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities.linear import Linear
from nnlogit_cli.spec.selection import Request

_ROUGH_DRAWS = 64
_STEADY = 1.0  # fresh draws may move an estimate by this many standard errors
_RUNAWAY = 200  # a spread of utilities this large makes every choice certain


def plan(request: Request, cases: int) -> Plan[Fit]:
    return single(fit_centred, request, _fit)


def _fit(data: ChoiceData, request: Request) -> Fit:
    model = Model.build(request, data)
    assert model.mixing
    if not data.units().any() and not request.in_fold:
        raise EstimationError(
            f"{request.where}: tastes cannot differ among one respondent. Remove `random`."
        )
    needed = 24 * data.available.size * model.utility.size
    limits.require_memory(needed, request.where, "Use fewer cases or variables.")
    plain = _plain(data, request, model)
    units = _units(plain, data)
    steps = 1e-6 * np.append(units, np.ones(len(model.kernel.names)))
    penalty = _weak_penalty(model, data, plain.not_estimable)
    theta, draws, free = _start(model, plain.theta, units), model.mixing.draws, model.free()

    def point_of(panel: Panel, theta: Floats) -> Point:
        point = panel.point(theta, steps)
        return replace(
            point,
            gradient=point.gradient - penalty * theta,
            hessian=point.hessian - np.diag(penalty),
        )

    panel = Panel(model, data, min(draws, _ROUGH_DRAWS))
    scores = panel.scores(theta)[1]
    theta = _climb(
        panel, theta, -(scores.T / panel.weight) @ scores - np.diag(penalty), penalty, 1e-2
    )
    hessian = point_of(panel, theta).hessian
    panel = Panel(model, data, draws)
    for gain in (1e-3, 1e-6, 1e-8):
        theta = _climb(panel, theta, hessian, penalty, gain)
        point = point_of(panel, theta)
        hessian = point.hessian
        if not (problem := _problem(model, point, units)):
            break
    else:
        details = {"panel_log_likelihood": point.value}
        return Fit(model, theta, problem, not_estimable=plain.not_estimable, details=details)
    identification.require_curvature(request, model, hessian)
    fit = Fit(
        model, theta, None, covariances(point.hessian, point.meats, free), plain.not_estimable
    )
    return fit if request.in_fold else replace(fit, details=_details(fit, panel, point))


def _plain(data: ChoiceData, request: Request, model: Model) -> Fit:
    """The logit with no random tastes. A lognormal's fixed mean is a log, so it is left free."""
    assert model.mixing
    logs = {taste.name for taste in model.mixing.tastes if taste.log_sign}
    fixed = {name: value for name, value in model.fixed.items() if name not in logs}
    return fit_classical(data, request.with_settings(fixed=fixed))


def _units(plain: Fit, data: ChoiceData) -> Floats:
    """For each coefficient, the value that spreads a case's utilities by about 1."""
    logit = replace(plain.model, kernel=Logit())
    variance = -np.diag(Likelihood(logit, data)(plain.theta[: logit.size]).hessian) / data.n
    return 1 / np.sqrt(np.where(variance > 0, variance, 1))


def _weak_penalty(model: Model, data: ChoiceData, held: tuple[str, ...]) -> Floats:
    assert isinstance(model.utility, Linear)
    penalty = np.zeros(model.size)
    for p, term in enumerate(model.utility.terms):
        penalty[p] = identification.weak_penalty(term, data) if term.name in held else 0
    return penalty


def _start(model: Model, plain: Floats, units: Floats) -> Floats:
    assert model.mixing
    theta = np.append(plain, np.zeros(model.mixing.size))
    theta[model.lambdas] = np.clip(theta[model.lambdas], 0.2, 2)
    for k, taste in enumerate(model.mixing.tastes, model.lambdas.stop):
        p = taste.position
        theta[k] = 0.5 if taste.log_sign else 0.5 * max(abs(plain[p]), units[p])
        if taste.log_sign:
            theta[p] = np.log(max(taste.log_sign * plain[p], 0.1 * units[p]))
    return np.where(model.free(), theta, model.origin())


def _climb(panel: Panel, theta: Floats, hessian: Floats, penalty: Floats, gain: float) -> Floats:
    free = panel.model.free()
    cells, inverse = np.ix_(free, free), np.zeros((1, *hessian.shape))
    inverse[0][cells] = climbing_inverse(
        hessian[cells] - 1e-6 * np.diag(np.abs(np.diag(hessian)))[cells]
    )

    def penalised(theta: Floats) -> tuple[Floats, Floats]:
        value, gradient = panel(theta)
        return value - theta**2 @ penalty / 2, gradient - penalty * theta

    return bfgs(penalised, theta[None], inverse, gain, panel.model.lambdas, steps=300).theta[0]


def _problem(model: Model, point: Point, units: Floats) -> str | None:
    assert model.mixing
    free = model.free()
    hessian, gradient = point.hessian[np.ix_(free, free)], point.gradient[free]
    drawn = model.coefficients(point.theta)
    typical = np.median(np.abs(drawn), axis=0) / units
    for taste in model.mixing.tastes:
        if typical[taste.position] > _RUNAWAY:
            return (
                f"the spread of {taste.name} grows without end. Keep that coefficient fixed over "
                "people."
            )
        if (
            taste.log_sign
            and np.abs(drawn[:, taste.position]).mean() < 1e-3 * units[taste.position]
        ):
            return (
                f"{taste.name} runs to 0: the data want the sign that {taste.distribution} rules "
                "out."
            )
    scale = np.sqrt(np.abs(np.diag(hessian))) + 1e-100
    highest = np.linalg.eigvalsh(hessian / np.outer(scale, scale)).max(initial=-1)
    if highest > 1e-6 or gradient @ climbing_inverse(hessian) @ gradient > 1e-4:
        cause = identification.lambda_problem(model, point.theta)
        return cause or "no maximum was reached. Use more draws, or fewer random coefficients."
    return identification.lambda_problem(model, point.theta)


def _details(fit: Fit, panel: Panel, point: Point) -> dict[str, Any]:
    """With a check on fresh draws: how far one Newton step on them would move the estimates."""
    assert fit.model.mixing and fit.covariance is not None
    value, scores = Panel(fit.model, panel.data, fit.model.mixing.draws, "fresh").scores(fit.theta)
    free = fit.model.free()
    shift = (fit.covariances["classic"] @ scores.sum(axis=0))[free]
    largest = float(np.max(np.abs(shift) / np.sqrt(np.diag(fit.covariance)[free]), initial=0))
    return {
        "panel_log_likelihood": point.value,
        "fresh_draws": {
            "log_likelihood": value,
            "largest_shift": largest,
            "enough": largest <= _STEADY,
        },
        "conditional_means": panel.conditional_means(fit.theta).tolist(),
    }
