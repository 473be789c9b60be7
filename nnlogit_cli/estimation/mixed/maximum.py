"""The maximum of a simulated likelihood with its covariances, on as many draws as that takes."""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.estimation.inference import delta_method
from nnlogit_cli.estimation.inference.covariance import covariances, inverse_among
from nnlogit_cli.estimation.likelihood import Point
from nnlogit_cli.estimation.mixed.boundary import floored_near_zero, is_regular, vanishing_loadings
from nnlogit_cli.estimation.mixed.draw_limits import DrawLimits
from nnlogit_cli.estimation.mixed.likelihood import DrawnLikelihood
from nnlogit_cli.estimation.mixed.simulated import Diverges, SimulatedLikelihood
from nnlogit_cli.estimation.mixed.simulation_error import (
    AIM_IN_STANDARD_ERRORS,
    CONVERGENCE_RATE,
    SimulationError,
    SplitSample,
)
from nnlogit_cli.estimation.optimisers.newton import newton_step
from nnlogit_cli.estimation.respondents.crossed_markets import with_crossed_markets

# Newton's step is taken on trust if it moves no parameter by more standard errors than this.
_SHORT_STEP = 0.3
_MOST_ATTEMPTS = 4  # at a maximum, on one number of draws
_TOLERANCE = 0.005  # of BFGS, where Newton's step is not short
_MOST_STEPS = 12


@dataclass(frozen=True)
class Curvature:
    """The Hessian near the maximum, and the covariances that follow from it."""

    point: Point
    draws: int
    vanishing: Bools  # (P,): the loadings that are 0 at the maximum
    covariances: dict[str, Floats]
    standard_errors: Floats  # (F,): of the figures that are reported; 0 if not regular
    responses: Floats  # (F, P): how many standard errors they move with the gradient
    error: float | None  # the largest simulation error in a standard error, as a share of it


@dataclass(frozen=True)
class SimulatedMaximum:
    """Where the search ended on one number of draws."""

    theta: Floats
    log_likelihood: float  # with no penalty
    draws: int
    is_reached: bool = False
    curvature: Curvature | None = None  # this and `error` are None where the estimates diverged
    error: SimulationError | None = None


def maximise(
    simulated: SimulatedLikelihood, theta: Floats, diverges: Diverges, is_rough: bool
) -> SimulatedMaximum:
    """Find the maximum on the draws that the spec asks for, or else on enough of them.

    Two numbers of draws at least are compared. A rough fit, as in a fold, takes few.
    """
    limits = DrawLimits.of(simulated, is_rough)
    maximum = _maximum_on(simulated, limits.first, theta, None, diverges, limits)
    while maximum.error:
        draws = limits.after(maximum.draws, maximum.error, maximum.is_reached)
        if draws == maximum.draws:
            break
        maximum = _maximum_on(simulated, draws, maximum.theta, maximum, diverges, limits)
    has_old_hessian = maximum.draws > limits.for_hessian and not _is_settled(maximum.curvature)
    if maximum.is_reached and has_old_hessian:
        return _with_new_curvature(maximum, simulated.adapted(maximum.theta, limits.for_hessian))
    return maximum


def _with_new_curvature(maximum: SimulatedMaximum, likelihood: DrawnLikelihood) -> SimulatedMaximum:
    """Take the Hessian again, where it was kept from a rougher maximum."""
    curvature = _curvature(likelihood, maximum.theta, maximum.curvature)
    if not (curvature and maximum.error):
        return maximum
    error = replace(maximum.error, standard_errors=curvature.error or 0.0)
    return replace(maximum, curvature=curvature, error=error)


def _maximum_on(
    simulated: SimulatedLikelihood,
    draws: int,
    theta: Floats,
    previous: SimulatedMaximum | None,
    diverges: Diverges,
    limits: DrawLimits,
) -> SimulatedMaximum:
    """Return the maximum on so many draws.

    The Hessian is kept from fewer, if they were enough or if these are too many. Where more draws
    must follow anyway, it does not insist on reaching the maximum.
    """
    table = simulated.model.parameters
    curvature = earlier = previous.curvature if previous else None
    was_reached = bool(previous and previous.is_reached)
    keeps_hessian = draws > limits.for_hessian or (was_reached and _is_settled(curvature))
    if was_reached and keeps_hessian:
        likelihood = simulated.adapted(theta, draws)
    else:
        theta, likelihood = simulated.ascend(theta, draws, diverges)
        curvature = curvature if keeps_hessian else None
    for attempts_left in reversed(range(_MOST_ATTEMPTS)):
        sample = SplitSample.at(likelihood, theta)
        curvature = None if diverges(theta) else curvature or _curvature(likelihood, theta, earlier)
        if not curvature:
            return SimulatedMaximum(theta, sample.value + table.penalty_at(theta), draws)
        point = replace(curvature.point, theta=theta, gradient=sample.plain_gradient)
        simulated.inverse_hessian = inverse_among(point.hessian, table.free)
        variances = simulated.inverse_hessian.diagonal()
        is_short = (newton_step(point, table) ** 2 <= _SHORT_STEP**2 * variances).all()
        ascent = _step_off_saddle(likelihood, point)
        is_reached = bool(is_short and ascent is None)
        error = sample.error(curvature.responses, curvature.error or 0.0)
        if is_reached or not attempts_left or limits.after(draws, error, True) > draws:
            break
        if ascent is not None:
            theta, likelihood = simulated.ascend(table.clip(theta + ascent), draws, diverges)
        theta = simulated.climb(likelihood, theta, _TOLERANCE, _MOST_STEPS).theta
        curvature = curvature if keeps_hessian else None
    value = sample.value
    if is_reached:
        step = newton_step(replace(point, gradient=sample.gradient), table)
        theta = table.clip(theta + step)
        value += step @ sample.gradient / 2
    return SimulatedMaximum(
        theta, value + table.penalty_at(theta), draws, is_reached, curvature, error
    )


def _is_settled(curvature: Curvature | None) -> bool:
    """Whether more draws will leave the standard errors as they are."""
    error = curvature.error if curvature else None
    return error is not None and error <= AIM_IN_STANDARD_ERRORS


def _step_off_saddle(likelihood: DrawnLikelihood, point: Point) -> Floats | None:
    """Return a step along which the likelihood curves upward and gains, if there is one.

    Where it is nearly flat, noise can make the Hessian curve upward though nothing is to be gained.
    """
    model = likelihood.model
    inside = model.parameters.is_interior(point.theta)
    hessian = point.hessian[np.ix_(inside, inside)]
    scale = np.sqrt(np.abs(np.diag(hessian))) + 1e-100
    eigenvalues, vectors = np.linalg.eigh(hessian / np.outer(scale, scale))
    if eigenvalues.max(initial=-1) < 1e-6:
        return None
    direction = np.zeros(model.size)
    direction[inside] = vectors[:, -1] / scale / np.sqrt(max(eigenvalues[-1], 0.1))
    steps = np.outer([0, -1, -0.3, 0.3, 1], direction)  # in standard errors, were it a maximum
    with np.errstate(all="ignore"):
        values = likelihood.values(model.parameters.clip(point.theta + steps)).sum(axis=1)
    gains = np.nan_to_num(values - values[0], nan=0)
    return steps[gains.argmax()] if gains.max() > _SHORT_STEP**2 / 2 else None


def _curvature(
    likelihood: DrawnLikelihood, theta: Floats, earlier: Curvature | None
) -> Curvature | None:
    """Return the curvature at theta, or None if it is not finite."""
    model = likelihood.model
    with np.errstate(all="ignore"):
        point = likelihood.point(theta, with_meats=True)
    if not np.isfinite(point.hessian).all():
        return None
    point = with_crossed_markets(likelihood, point)
    vanishing = vanishing_loadings(model, point)
    estimated = model.parameters.is_interior(theta) & ~vanishing
    matrices = floored_near_zero(covariances(point.hessian, point.meats, estimated), model, theta)
    *_, sandwich = matrices.values()

    def reported(thetas: Floats) -> Floats:
        return np.array([list(model.describe(one).values()) for one in thetas])

    jacobian = delta_method.jacobian(reported, theta * ~vanishing, delta_method.steps(sandwich))
    errors = delta_method.standard_errors(jacobian, sandwich)
    errors[~is_regular(model, theta, errors)] = 0
    responses = jacobian @ matrices["classic"] / np.where(errors, errors, np.inf)[:, None]
    draws = likelihood.nodes.count
    error = _error_of_standard_errors(earlier, errors, draws) if earlier else None
    return Curvature(point, draws, vanishing, matrices, errors, responses, error)


def _error_of_standard_errors(earlier: Curvature, errors: Floats, draws: int) -> float:
    """Estimate the relative simulation error of the standard errors, from two numbers of draws."""
    before = earlier.standard_errors
    estimated = (before > 0) & (errors > 0)
    change = np.max(np.abs(np.log(before[estimated] / errors[estimated])), initial=0)
    return float(change * (earlier.draws / (earlier.draws + draws)) ** CONVERGENCE_RATE)
