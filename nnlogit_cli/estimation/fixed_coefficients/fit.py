"""Maximum likelihood by Newton's method: for linear utilities, and any that names no other way."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats, central_differences
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.fixed_coefficients.centring import Centring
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

_SAMPLE = 16_000  # on data several times larger, a sample of so many cases gives the start
_FEWER = 1_000  # the same, where a large table of alternatives makes each case costly
_CASES_A_PARAMETER = 50  # such a sample is larger if the model needs that
_SECOND_SAMPLE_STEP = 7  # one case in so many gives a step between the first sample and the whole
# An eigenvalue of the Hessian, scaled to a unit diagonal, below which single precision fails.
_NEARLY_COLLINEAR = 1e-4


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    return single(fit_classical, request, slow=False)


def fit_classical(data: ChoiceData, request: ModelRequest) -> Fit:
    """Fit the model by maximum likelihood, without its mixture if it has one."""
    model = Model.build(request, data, mixed=False)
    identification.require_constants_and_kernel(request, model, data)
    centring = Centring.of(model, data)
    data = centring.data
    model, point, converged = maximise(model, data, request)
    if request.restriction:  # that model fitted better, so start again from its estimates
        start = centring.to_centred(starting_at(model, request.restriction[1]))
        point, converged = newton(Likelihood(model, data), start)
    if not model.utility.is_linear_in_parameters:
        likelihood = Likelihood(model, data)
        point, converged = at_kink(likelihood, point, converged)
        if not request.is_lenient:
            identification.require_finite_maximum(request, likelihood, point, converged)
    return centring.restored(fit_at(model, point, converged, request))


def fit_at(model: Model, point: Point, converged: bool, request: ModelRequest) -> Fit:
    """Return the fit at the point where Newton's method ended, with covariances if it converged."""
    table = model.parameters
    not_estimable = tuple(model.weak_penalties)
    problem = identification.scale_problem(model, point.theta)
    if not problem:
        identification.require_curvature(request, model, point)
    if not converged and not problem:
        problem = "Newton's method did not converge. Look for extreme values with `nnlogit check`."
    if problem:
        return Fit(model, point.theta, problem, not_estimable=not_estimable)
    theta = table.clip(point.theta + newton_step(point, table))  # too small to need another pass
    by_kind = covariances(point.hessian, point.meats, table.is_interior(theta))
    return Fit(model, theta, None, by_kind, not_estimable)


def maximise(model: Model, data: ChoiceData, request: ModelRequest) -> Maximum:
    """Find the maximum, from that of a sample if the data are large.

    The model that is returned has weak penalties on any parameters that have no finite estimate.
    """
    start = model.parameters.start
    sample_size = max(_SAMPLE if data.is_in_memory else _FEWER, _CASES_A_PARAMETER * model.size)
    if len(data) > 4 * sample_size:
        sample_model, rough, converged = _sample_maximum(model, data, request, sample_size)
        if (
            converged and not sample_model.weak_penalties
        ):  # what a sample identifies, the whole does
            likelihood = Likelihood(model, data)
            return model, *newton(likelihood, _approach_in_single_precision(likelihood, rough))
        if converged:
            start = rough.theta
    if model.kernel.is_ordered:
        return ordered_maximum(model, data, request, start)
    if not model.kernel.starts_from_logit:
        return model, *newton(Likelihood(model, data), start)
    return _maximum_from_logit(model, data, request, start)


def _sample_maximum(model: Model, data: ChoiceData, request: ModelRequest, size: int) -> Maximum:
    sample = data.sample(np.arange(0, len(data), len(data) // size))
    model, point, converged = maximise(model, sample, replace(request, is_lenient=True))
    if converged and not data.is_in_memory and not model.utility.is_linear_in_parameters:
        converged = not identification.diverging_parameters(Likelihood(model, sample), point)
    return model, point, converged


def _approach_in_single_precision(likelihood: Likelihood, rough: Point) -> Floats | Point:
    """Step from a sample's maximum towards that of all cases, in passes that cost half as much.

    Where single precision will not serve, return the sample's estimates as they are.
    """
    model, data, theta = likelihood.model, likelihood.data, rough.theta
    if not (model.utility.is_linear_in_parameters and likelihood.has_exact_hessian):
        return theta
    if identification.flat_sets(
        rough.hessian, model.parameters.is_interior(theta), _NEARLY_COLLINEAR
    ):
        return theta
    quick = replace(likelihood, dtype=np.float32)
    if len(data) > 2 * _SECOND_SAMPLE_STEP * max(_SAMPLE, _CASES_A_PARAMETER * model.size):
        second_sample = replace(quick, data=data[::_SECOND_SAMPLE_STEP])
        step = approach(second_sample, theta, steps=1) - theta
        chi_square = -step @ rough.hessian @ step
        if chi_square < 5 * model.size + 20:  # the step is within the first sample's error
            theta = theta + step
    return likelihood.point(approach(quick, theta, steps=4), with_meats=True)


def _maximum_from_logit(
    model: Model, data: ChoiceData, request: ModelRequest, start: Floats
) -> Maximum:
    """Fit the multinomial logit, and go on from there with each of the kernel's starts."""
    logit, point, converged = _logit_maximum(model, data, request, start[model.utility_part])
    model = replace(model, weak_penalties=logit.weak_penalties)
    if model.kernel == logit.kernel:
        return model, point, converged
    likelihood = Likelihood(model, data)
    ends = []
    for kernel_start in model.kernel.starts():
        theta = model.parameters.with_fixed_values(np.append(point.theta, kernel_start))
        ends.append(newton(likelihood, theta))
    return model, *max(ends, key=lambda end: end[0].value)


def _logit_maximum(model: Model, data: ChoiceData, request: ModelRequest, start: Floats) -> Maximum:
    logit = replace(model, kernel=Logit())
    if model.utility.is_linear_in_parameters:
        return identified_maximum(logit, data, request, start)
    if form := logit.utility.linear_form:
        return _maximum_through_linear_form(logit, form, data, request)
    if logit.utility.has_hessian:
        return logit, *best_maximum(logit, data)
    return logit, *newton(Likelihood(logit, data), start)


def _maximum_through_linear_form(
    logit: Model, form: LinearForm, data: ChoiceData, request: ModelRequest
) -> Maximum:
    """Start from the linear form, which has one maximum and names what is not identified."""
    table = logit.parameters
    names = [parameter.name for parameter in form.utility.parameters]
    values = form.to_linear(table.start).tolist()
    fixed = {names[p]: values[p] for p in np.flatnonzero(~table.free)}
    linear = Model(form.utility, logit.kernel, fixed=fixed)
    linear, point, _ = identified_maximum(linear, data, request, linear.parameters.start)
    start = table.with_fixed_values(form.from_linear(point.theta))
    # Any weak penalties are carried over, in the units of the logit's own parameters.
    units = np.diag(central_differences(form.to_linear, start))
    penalties = (linear.parameters.penalty * units**2).tolist()
    logit = replace(
        logit, weak_penalties={table.name_at(p): w for p, w in enumerate(penalties) if w}
    )
    return logit, *newton(Likelihood(logit, data), start)
