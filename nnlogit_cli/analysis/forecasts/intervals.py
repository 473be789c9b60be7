"""Intervals of a forecast's figures, by the delta method, that stay within what is possible.

The delta method takes a figure to be linear in the estimates, and a straight line runs past any
limit. So where a figure is near a limit, or a change is near 0, the model itself is evaluated at
the two points of the estimates' confidence ellipsoid that move the figure most. A network keeps the
linear interval, since its confidence region is curved, and those points lie far outside it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.analysis.forecasts.calibration import calibrated_alternatives
from nnlogit_cli.analysis.forecasts.forecasts import (
    BEFORE,
    CHANGE,
    LOGSUM,
    SURPLUS,
    Forecast,
    Forecaster,
)
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import is_network
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.inference import delta_method
from nnlogit_cli.estimation.inference.critical_values import critical_value
from nnlogit_cli.estimation.result import Fit

# The linear interval serves while it goes less than the first share of the way to a limit. From
# the second on, the model is evaluated at the ends. Between them the two are blended, with no jump.
_LINEAR_UP_TO = 1 / 3
_EVALUATED_FROM = 0.38
_SHARED_CORRELATION = 0.998  # figures whose errors are this correlated share one pair of points
# Each pair of points costs a pass through the sample. There are as many as a budget of values
# allows, but no fewer than this.
_FEWEST_PAIRS = 12
_VALUE_BUDGET = 5_000_000


@dataclass(frozen=True)
class _Linearisation:
    """The F figures, flattened, as functions of a point: theta and then the constants' offsets."""

    figures: Callable[[Floats], Floats]  # from (Q, P + J) to (Q, F)
    centre: Floats  # (P + J,)
    jacobian: Floats  # (F, P), with the offsets following theta
    offset_jacobian: Floats  # (J, P): how calibrated constants move to hold the base shares


@np.errstate(invalid="ignore")  # a surplus may be infinite
def delta_bounds(forecast: Forecast, model: Forecaster, means: Floats) -> tuple[Floats, Floats]:
    """Return the lower and upper ends of the 95% interval of each of the figures `means`."""
    fit = model.fit
    assert fit.covariance is not None
    sample = forecast.sample()
    linear = _linearise(sample, model, means.shape)
    errors = delta_method.standard_errors(linear.jacobian, fit.covariance).reshape(means.shape)
    margins = critical_value(fit.clusters) * errors
    ends = np.array([means - margins, means + margins])

    floor, ceiling = forecast.limits(means if model.is_calibrated else None)
    room = np.minimum(means - floor, ceiling - means)
    nearness = _nearness_to_limits(forecast, model, means, margins, room)
    if (nearness > _LINEAR_UP_TO).any() and not is_network(fit):
        values_per_pair = (
            len(sample.dataset) * len(means[0]) * len(fit.model.coefficients(fit.theta))
        )
        most_pairs = max(_VALUE_BUDGET // values_per_pair, _FEWEST_PAIRS)
        evaluated = _evaluated_ends(linear, fit, means.ravel(), _by_need(nearness), most_pairs)
        ends = _blended(ends, evaluated.reshape(ends.shape), nearness)

    low, high = np.clip(ends, np.minimum(floor, means), np.maximum(ceiling, means))
    return np.where(np.isnan(high), np.nan, low), np.where(np.isnan(low), np.nan, high)


def _linearise(sample: Forecast, model: Forecaster, shape: tuple[int, ...]) -> _Linearisation:
    """Differentiate the figures in theta, by finite differences on the sample."""
    # One set of draws serves for the shares and the surplus, since a width needs few digits.
    fit = model.fit.for_unbounded_means()
    assert fit.covariance is not None
    size = len(fit.theta)

    def figures(points: Floats) -> Floats:
        batch = ParameterBatch(fit, points[:, :size])
        return sample.means_at(batch, points[:, size:], model.money).reshape(len(points), -1)

    is_calibrated = calibrated_alternatives(sample.dataset) & model.is_calibrated
    centre = np.append(fit.theta, model.offsets)
    steps = np.append(delta_method.steps(fit.covariance, 1e-4), 1e-5 * is_calibrated)
    in_theta, in_offsets = np.split(delta_method.jacobian(figures, centre, steps), [size], axis=1)
    in_offsets = in_offsets[:, is_calibrated]
    offset_jacobian = np.zeros((len(is_calibrated), size))
    if model.is_calibrated:  # the base shares stay at their targets: the implicit function theorem
        indices = np.arange(len(in_theta)).reshape(shape)
        shares = indices[0, np.flatnonzero(is_calibrated), BEFORE]
        offset_jacobian[is_calibrated] = -np.linalg.lstsq(in_offsets[shares], in_theta[shares])[0]
    jacobian = in_theta + in_offsets @ offset_jacobian[is_calibrated]
    return _Linearisation(figures, centre, jacobian, offset_jacobian)


def _nearness_to_limits(
    forecast: Forecast, model: Forecaster, means: Floats, margins: Floats, room: Floats
) -> Floats:
    """Return the share of the way to a limit that each linear interval goes.

    `room` is each figure's distance from its nearer limit. For a change, 0 counts as a limit too.
    """
    room[..., CHANGE:] = np.minimum(room, np.abs(means))[..., CHANGE:]
    nearness = np.nan_to_num(margins / np.maximum(room, 1e-9 * margins + 1e-300))
    is_rounding = margins <= 1e-7 * np.abs(means[..., :CHANGE]).max(axis=-1, keepdims=True)
    nearness[is_rounding] = 0
    nearness[:, : forecast.share_count, BEFORE] = 0  # no interval of a base share is shown
    nearness[:, 1:, LOGSUM:] = 0  # these repeat the first row
    if model.money and model.money.is_insignificant:
        nearness[..., SURPLUS] = 0
    elif model.money and not model.money.is_linear and forecast.changes_choice_sets:
        # The area under demand may be infinite at a point of the confidence region.
        nearness[:, 0, SURPLUS] = np.where(margins[:, 0, SURPLUS] > 0, 1, 0)
    return nearness


def _by_need(nearness: Floats) -> Ints:
    """Return the flat indices of the figures to evaluate: surplus first, then the nearest."""
    count = np.count_nonzero(nearness > _LINEAR_UP_TO)
    nearest_first = np.argsort(-nearness.ravel(), kind="stable")[:count]
    is_surplus = nearest_first % nearness.shape[-1] == SURPLUS
    return nearest_first[np.argsort(~is_surplus, kind="stable")]


def _blended(linear: Floats, evaluated: Floats, nearness: Floats) -> Floats:
    """Return the evaluated ends near a limit, and the linear ones far from it.

    An end that could not be evaluated stays linear, except that of a surplus whose linear interval
    reaches 0. That surplus gets no interval.
    """
    is_surplus = np.arange(nearness.shape[-1]) == SURPLUS
    stays_linear = np.isnan(evaluated) & ((nearness < 1) | ~is_surplus)
    weight = np.clip((nearness - _LINEAR_UP_TO) / (_EVALUATED_FROM - _LINEAR_UP_TO), 0, 1)
    return np.where(stays_linear, linear, weight * evaluated + (1 - weight) * linear)


def _evaluated_ends(
    linear: _Linearisation, fit: Fit, means: Floats, wanted: Ints, most_pairs: int
) -> Floats:
    """Return the wanted figures at their extreme points of the ellipsoid (2, F); NaN for others."""
    moves, move_of = _extreme_moves(linear, fit, wanted, most_pairs)
    points = linear.centre + np.vstack([np.zeros_like(linear.centre), moves, -moves])
    size = len(fit.theta)
    points[:, :size] = fit.model.parameters.clip(points[:, :size])
    ends = np.full((2, len(means)), np.nan)
    try:
        with np.errstate(all="ignore"):
            values = linear.figures(points)
    except InputError:  # a formula has no value that far out
        return ends
    has_move = move_of >= 0
    wanted, move_of = wanted[has_move], move_of[has_move]
    sample_means, full_means = values[0, wanted], means[wanted]
    sample_ends = values[1 + np.array([move_of, move_of + len(moves)]), wanted]
    # The ends move with the mean from the sample to all the cases, but that never changes a sign.
    full_ends = sample_ends + (full_means - sample_means)
    kept_its_sign = (sample_ends * sample_means > 0) & (sample_means * full_means > 0)
    full_ends[kept_its_sign & (full_ends * full_means < 0)] = 0
    ends[0, wanted] = np.minimum(full_ends.min(axis=0), full_means)
    ends[1, wanted] = np.maximum(full_ends.max(axis=0), full_means)
    return ends


def _extreme_moves(
    linear: _Linearisation, fit: Fit, wanted: Ints, most_pairs: int
) -> tuple[Floats, Ints]:
    """Return the moves (M, P + J) to the edge of the ellipsoid that raise the wanted figures most.

    Also return the index of each figure's move, which is -1 once `most_pairs` are used up.
    """
    assert fit.covariance is not None
    gradients = linear.jacobian[wanted]
    gradients = gradients / delta_method.standard_errors(gradients, fit.covariance)[:, None]
    directions: list[Floats] = []
    move_of = np.full(len(wanted), -1)
    while (move_of < 0).any() and len(directions) < most_pairs:
        direction = fit.covariance @ gradients[move_of.argmin()]
        correlations = gradients @ direction
        move_of[(move_of < 0) & (np.abs(correlations) > _SHARED_CORRELATION)] = len(directions)
        directions.append(np.append(direction, linear.offset_jacobian @ direction))
    return critical_value(fit.clusters) * np.array(directions), move_of
