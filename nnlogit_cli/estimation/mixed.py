"""Fits a mixed logit: from the plain logit, first on a few draws and then on all."""

from dataclasses import replace

import numpy as np
import scipy.stats  # noqa: F401  (slow to load, so it is loaded before a fit's clock starts)

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation import identification
from nnlogit_cli.estimation.centring import fit_centred
from nnlogit_cli.estimation.classical import fit_classical
from nnlogit_cli.estimation.covariance import covariances, inverse_among
from nnlogit_cli.estimation.draws import Draws
from nnlogit_cli.estimation.likelihood import Integral, Likelihood, Point
from nnlogit_cli.estimation.panel import Panel
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.quasi_newton import bfgs
from nnlogit_cli.estimation.result import Fit, FreshDraws
from nnlogit_cli.models.mixtures.tastes import RandomTastes
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import Request

_ROUGH_DRAWS = 64
_STEADY = 1.0  # fresh draws may move an estimate by this many standard errors
_RUNAWAY = 200  # a spread of utilities this large makes every choice certain


def plan(request: Request, cases: int) -> Plan[Fit]:
    return single(fit_centred, request, _fit)


def _tastes(model: Model) -> RandomTastes:
    assert isinstance(model.mixture, RandomTastes)
    return model.mixture


def integral(fit: Fit, data: ChoiceData) -> Integral:
    return _integral(Panel(fit.model, data), _tastes(fit.model).draws)


def _integral(panel: Panel, draws: int, purpose: str = "draws") -> Integral:
    return Integral(panel, Draws(_tastes(panel.model), len(panel), draws, purpose))


def _fit(data: ChoiceData, request: Request) -> Fit:
    model = Model.build(request, data)
    if not data.units().any() and not request.in_fold:
        raise EstimationError(
            f"{request.where}: tastes cannot differ among one respondent. Remove `random`."
        )
    plain = _plain(data, request, model)
    model, units = replace(model, held=plain.model.held), _units(plain, data)
    theta, draws, panel = (
        _start(model, plain.theta, units),
        _tastes(model).draws,
        Panel(model, data),
    )
    rough = Likelihood(model, data, _integral(panel, min(draws, _ROUGH_DRAWS)))
    point = rough.point(_climb(rough, rough.scored(theta), 1e-2))
    likelihood = Likelihood(model, data, _integral(panel, draws))
    for gain in (1e-3, 1e-6, 1e-8):
        point = likelihood.point(_climb(likelihood, point, gain))
        if not (problem := _problem(model, point, units)):
            break
    value = float(likelihood.values(point.theta[None]).sum())
    fit = Fit(model, point.theta, problem, {}, plain.not_estimable, panel_log_likelihood=value)
    if problem:
        return fit
    identification.require_curvature(request, model, point)
    fit = replace(fit, covariances=covariances(point.hessian, point.meats, model.free()))
    return fit if request.in_fold else _checked(fit, panel)


def _plain(data: ChoiceData, request: Request, model: Model) -> Fit:
    """The logit with no random tastes. A lognormal's fixed mean is a log, so it is left free."""
    logs = {taste.name for taste in _tastes(model).tastes if taste.log_sign}
    fixed = {name: value for name, value in model.fixed.items() if name not in logs}
    return fit_classical(data, request.with_settings(fixed=fixed))


def _units(plain: Fit, data: ChoiceData) -> Floats:
    """For each coefficient, the value that spreads a case's utilities by about 1."""
    variance = -np.diag(Likelihood(plain.model, data).scored(plain.theta).hessian) / data.n
    return 1 / np.sqrt(np.where(variance > 0, variance, 1))


def _start(model: Model, plain: Floats, units: Floats) -> Floats:
    theta = np.clip(np.append(plain, np.zeros(_tastes(model).size)), *model.parameters.usual)
    for k, taste in enumerate(_tastes(model).tastes, model.mixture_part.start):
        p = taste.position
        theta[k] = 0.5 if taste.log_sign else 0.5 * max(abs(plain[p]), units[p])
        if taste.log_sign:
            theta[p] = np.log(max(taste.log_sign * plain[p], 0.1 * units[p]))
    return model.parameters.with_fixed_values(theta)


def _climb(likelihood: Likelihood, point: Point, gain: float) -> Floats:
    table, hessian = likelihood.model.parameters, point.hessian
    inverse = inverse_among(hessian - 1e-6 * np.diag(np.abs(np.diag(hessian))), table.free)
    return bfgs(likelihood, point.theta[None], inverse[None], gain, table, steps=300).theta[0]


def _problem(model: Model, point: Point, units: Floats) -> str | None:
    free, drawn = model.free(), np.abs(model.coefficients(point.theta))
    for taste in _tastes(model).tastes:
        sizes = drawn[:, taste.position] / units[taste.position]
        if np.median(sizes) > _RUNAWAY:
            return (
                f"the spread of {taste.name} grows without end. Keep that coefficient fixed over "
                "people."
            )
        if taste.log_sign and sizes.mean() < 1e-3:
            return (
                f"{taste.name} runs to 0: the data want the sign that {taste.distribution} rules "
                "out."
            )
    hessian = point.hessian[np.ix_(free, free)]
    scale = np.sqrt(np.abs(np.diag(hessian))) + 1e-100
    highest = np.linalg.eigvalsh(hessian / np.outer(scale, scale)).max(initial=-1)
    cause = identification.scale_problem(model, point.theta)
    if (
        highest > 1e-6
        or point.gradient @ inverse_among(point.hessian, free) @ point.gradient > 1e-4
    ):
        return cause or "no maximum was reached. Use more draws, or fewer random coefficients."
    return cause


def _checked(fit: Fit, panel: Panel) -> Fit:
    """With a check on fresh draws: how far one Newton step on them would move the estimates."""
    assert fit.covariance is not None
    draws, free = _tastes(fit.model).draws, fit.model.free()
    fresh = Likelihood(fit.model, panel.data, _integral(panel, draws, "fresh"))
    [value], [gradient] = fresh(fit.theta[None])
    shift = (fit.covariances["classic"] @ gradient)[free]
    largest = float(np.max(np.abs(shift) / np.sqrt(np.diag(fit.covariance)[free]), initial=0))
    method = (
        f"{draws:,} draws. On fresh draws L is {value:.1f}, and no estimate moves by more than "
        f"{largest:.2f} standard errors."
    )
    few = (
        f"Too few draws: fresh ones would move an estimate by {largest:.1f} standard errors. Raise "
        "`draws`."
    )
    check = FreshDraws(log_likelihood=value, largest_shift=largest, enough=largest <= _STEADY)
    return replace(fit, method=method, warnings=() if check.enough else (few,), fresh_draws=check)
