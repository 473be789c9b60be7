"""Maximum likelihood by Newton's method: for linear utilities, and any that names no other way."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats, central_differences
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.fixed_coefficients.centring import fit_centred
from nnlogit_cli.estimation.fixed_coefficients.multistart import at_kink, best_maximum
from nnlogit_cli.estimation.fixed_coefficients.ordered import ordered_maximum
from nnlogit_cli.estimation.identification import parameters as identification
from nnlogit_cli.estimation.identification.separation import identified_maximum
from nnlogit_cli.estimation.inference.covariance import covariances
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.optimisers.newton import Maximum, approach, newton, newton_step
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.restrictions import starting_at
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.protocols import LinearForm
from nnlogit_cli.spec.selection import ModelRequest

_SAMPLE = 16_000  # on data several times larger, a sample of this size gives the start
_FEWER = 1_000  # where a large table of alternatives makes each case dear
_STRIDE = 7  # of a larger sample, for one step on the way to all the cases
_COLLINEAR = 1e-4  # an eigenvalue of the Hessian, scaled to a unit diagonal


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    return single(fit_classical, request, slow=False)


def fit_classical(data: ChoiceData, request: ModelRequest) -> Fit:
    """Without the model's mixture, if it has one."""
    return _fit(data, request) if request.restriction else fit_centred(data, request, _fit)


def _fit(data: ChoiceData, request: ModelRequest) -> Fit:
    model = Model.build(request, data, mixed=False)
    identification.require_parts(request, model, data)
    model, point, converged = maximise(model, data, request)
    if request.restriction:
        start = starting_at(model, request.restriction[1])
        point, converged = newton(Likelihood(model, data), start)
    if not model.utility.is_linear_in_parameters:
        point, converged = at_kink(likelihood := Likelihood(model, data), point, converged)
        if not request.is_lenient:
            identification.require_finite_maximum(request, likelihood, point, converged)
    return fit_at(model, point, converged, request)


def fit_at(model: Model, point: Point, converged: bool, request: ModelRequest) -> Fit:
    """The fit where Newton's method ended."""
    table, held = model.parameters, tuple(model.held)
    if not (problem := identification.scale_problem(model, point.theta)):
        identification.require_curvature(request, model, point)
    if not converged and not problem:
        problem = "Newton's method did not converge. Look for extreme values with `nnlogit check`."
    if problem:
        return Fit(model, point.theta, problem, not_estimable=held)
    theta = table.clip(point.theta + newton_step(point, table))  # too small to need another pass
    return Fit(
        model, theta, None, covariances(point.hessian, point.meats, table.inside(theta)), held
    )


def maximise(model: Model, data: ChoiceData, request: ModelRequest) -> Maximum:
    start = model.parameters.start
    size = max(_SAMPLE if data.is_whole else _FEWER, 50 * model.size)
    if len(data) > 4 * size:
        sample = data.sample(np.arange(0, len(data), len(data) // size))
        held, rough, converged = maximise(model, sample, replace(request, is_lenient=True))
        if converged and not (data.is_whole or model.utility.is_linear_in_parameters):
            converged = not identification.runaways(Likelihood(held, sample), rough)
        start = rough.theta if converged else start
        if converged and not held.held:  # what a sample identifies, the whole does
            whole = Likelihood(model, data)
            return model, *newton(whole, _nearer(whole, rough))
    if model.kernel.is_ordered:
        return ordered_maximum(model, data, request, start)
    if not model.kernel.starts_from_logit:
        return model, *newton(Likelihood(model, data), start)
    logit, point, converged = _logit_maximum(model, data, request, start[model.utility_part])
    model = replace(model, held=logit.held)
    if model.kernel == logit.kernel:
        return model, point, converged
    likelihood, table = Likelihood(model, data), model.parameters
    starts = (table.with_fixed_values(np.append(point.theta, own)) for own in model.kernel.starts())
    return model, *max((newton(likelihood, s) for s in starts), key=lambda end: end[0].value)


def _nearer(whole: Likelihood, rough: Point) -> Floats | Point:
    """From a sample's maximum to that of all cases in single precision, at half the cost of a pass.
    Its digits do not serve where variables are nearly collinear."""
    model, data, theta = whole.model, whole.data, rough.theta
    if not (model.utility.is_linear_in_parameters and whole.has_exact_hessian):
        return theta
    if identification.flat_sets(rough.hessian, model.parameters.inside(theta), _COLLINEAR):
        return theta
    quick = replace(whole, dtype=np.float32)
    if len(data) > 2 * _STRIDE * max(_SAMPLE, 50 * model.size):
        step = approach(replace(quick, data=data[::_STRIDE]), theta, steps=1) - theta
        if -step @ rough.hessian @ step < 5 * model.size + 20:  # within the first sample's error
            theta = theta + step
    return whole.point(approach(quick, theta, steps=4), with_meats=True)


def _logit_maximum(model: Model, data: ChoiceData, request: ModelRequest, start: Floats) -> Maximum:
    logit = replace(model, kernel=Logit())
    if model.utility.is_linear_in_parameters:
        return identified_maximum(logit, data, request, start)
    if form := logit.utility.linear_form:
        return _through_linear(logit, form, data, request)
    if logit.utility.has_hessian:
        return logit, *best_maximum(logit, data)
    return logit, *newton(Likelihood(logit, data), start)


def _through_linear(
    logit: Model, form: LinearForm, data: ChoiceData, request: ModelRequest
) -> Maximum:
    """The linear form has one maximum, and names what the data cannot determine."""
    table, names = logit.parameters, [row.name for row in form.utility.parameters]
    values = form.to_linear(table.start).tolist()
    fixed = {names[p]: values[p] for p in np.flatnonzero(~table.free)}
    linear = Model(form.utility, logit.kernel, fixed=fixed)
    linear, point, _ = identified_maximum(linear, data, request, linear.parameters.start)
    start = table.with_fixed_values(form.from_linear(point.theta))
    units = np.diag(central_differences(form.to_linear, start))
    penalties = linear.parameters.penalty * units**2
    held = {table.name_at(p): w for p, w in enumerate(penalties.tolist()) if w}
    logit = replace(logit, held=held)
    return logit, *newton(Likelihood(logit, data), start)
