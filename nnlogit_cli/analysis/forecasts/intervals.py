"""Intervals of a forecast's figures, by the delta method, that stay within what is possible.

The delta method takes a figure to be a straight line in the estimates, and a line runs past any
limit. So where a figure is near a limit, or near 0, the model itself is run at the two points where
that line would end: those of the estimates' confidence region that move the figure most. A
network keeps the line, since its region bends, and those points lie far outside it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.analysis.forecasts.forecasts import (
    BEFORE,
    CHANGE,
    LOGSUM,
    SURPLUS,
    Forecast,
    Forecaster,
    moving_constants,
)
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import is_network
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.inference import critical_values, delta_method

# The line serves while it goes this share of the way to a limit, and is faded out by the second.
_STRAIGHT, _CURVED = 1 / 3, 0.38
_ALIKE = 0.998  # figures whose errors have this correlation share their two points
_FEWEST_PAIRS, _PAIR_VALUES = 12, 5_000_000  # of points: so many, or what these values allow


@dataclass(frozen=True)
class _Line:
    """The figures, all in one row of F, as functions of theta and the constants' offsets."""

    figures: Callable[[Floats], Floats]  # from (Q, P + J) to (Q, F)
    centre: Floats  # (P + J,)
    slopes: Floats  # (F, P)
    offset_slopes: Floats  # (J, P): how calibrated constants move, to hold the base shares


@np.errstate(invalid="ignore")  # a surplus may be infinite
def delta_bounds(forecast: Forecast, own: Forecaster, means: Floats) -> tuple[Floats, Floats]:
    """Each like `means`."""
    fit, sample = own.fit, forecast.sample()
    assert fit.covariance is not None
    line = _line(sample, own, means.shape)
    errors = delta_method.standard_errors(line.slopes, fit.covariance).reshape(means.shape)
    reach = critical_values.critical_value(fit.respondents) * errors
    floor, ceiling = forecast.limits(means if own.is_calibrated else None)
    nearness = _nearness(forecast, own, means, reach, np.minimum(means - floor, ceiling - means))
    ends = np.array([means - reach, means + reach])
    order = np.argsort(-nearness.ravel(), kind="stable")[: np.count_nonzero(nearness > _STRAIGHT)]
    if len(order) and not is_network(fit):
        first = np.argsort(order % means.shape[-1] != SURPLUS, kind="stable")
        size = len(sample.dataset) * means.shape[1] * len(fit.model.coefficients(fit.theta))
        pairs = max(_PAIR_VALUES // size, _FEWEST_PAIRS)
        curved = _curved(line, own, means.ravel(), order[first], pairs).reshape(ends.shape)
        is_lost = np.isnan(curved) & ((nearness < 1) | (np.arange(means.shape[-1]) != SURPLUS))
        fading = np.clip((nearness - _STRAIGHT) / (_CURVED - _STRAIGHT), 0, 1)
        ends = np.where(is_lost, ends, fading * curved + (1 - fading) * ends)
    low, high = np.clip(ends, np.minimum(floor, means), np.maximum(ceiling, means))
    return np.where(np.isnan(high), np.nan, low), np.where(np.isnan(low), np.nan, high)


def _line(sample: Forecast, own: Forecaster, shape: tuple[int, ...]) -> _Line:
    # One set of draws serves for the shares and the surplus, since a width needs few digits.
    fit, size = own.fit.for_unbounded_means(), len(own.fit.theta)
    assert fit.covariance is not None

    def figures(at: Floats) -> Floats:
        points = ParameterBatch(fit, at[:, :size])
        return sample.means_at(points, at[:, size:], own.money).reshape(len(at), -1)

    moving, centre = moving_constants(sample.dataset) & own.is_calibrated, own.point
    steps = np.append(delta_method.steps(fit.covariance, 1e-4), 1e-5 * moving)
    slopes = delta_method.jacobian(figures, centre, steps)
    slopes, by_offset = slopes[:, :size], slopes[:, size:][:, moving]
    offset_slopes = np.zeros((len(moving), size))
    if own.is_calibrated:
        shares = np.arange(len(slopes)).reshape(shape)[0, np.flatnonzero(moving), BEFORE]
        offset_slopes[moving] = -np.linalg.lstsq(by_offset[shares], slopes[shares])[0]
    return _Line(figures, centre, slopes + by_offset @ offset_slopes[moving], offset_slopes)


def _nearness(
    forecast: Forecast, own: Forecaster, means: Floats, reach: Floats, room: Floats
) -> Floats:
    """The share of the way to a limit, or to 0, that the line goes; 0 where nobody reads it."""
    room[..., CHANGE:] = np.minimum(room, np.abs(means))[..., CHANGE:]
    nearness = np.nan_to_num(reach / np.maximum(room, 1e-9 * reach + 1e-300))
    nearness[reach <= 1e-7 * np.abs(means[..., :CHANGE]).max(axis=-1, keepdims=True)] = 0
    nearness[:, : forecast.share_count, BEFORE] = nearness[:, 1:, LOGSUM:] = 0
    if own.money and own.money.may_be_worthless:
        nearness[..., SURPLUS] = 0
    elif own.money and not own.money.is_linear and forecast.changes_choice_sets:
        # The area under demand may be infinite at a point of the confidence region.
        nearness[:, 0, SURPLUS] = np.where(reach[:, 0, SURPLUS] > 0, 1, 0)
    return nearness


def _curved(line: _Line, own: Forecaster, means: Floats, wanted: Ints, pairs: int) -> Floats:
    """(2, F): the ends of the wanted figures, and NaN for the rest."""
    fit, size = own.fit, len(own.fit.theta)
    assert fit.covariance is not None
    slopes = line.slopes[wanted]
    slopes = slopes / delta_method.standard_errors(slopes, fit.covariance)[:, None]
    directions, pair = list[Floats](), np.full(len(wanted), -1)
    while (pair < 0).any() and len(directions) < pairs:
        direction = fit.covariance @ slopes[pair.argmin()]
        pair[(pair < 0) & (np.abs(slopes @ direction) > _ALIKE)] = len(directions)
        directions.append(np.append(direction, line.offset_slopes @ direction))
    moves = critical_values.critical_value(fit.respondents) * np.array(directions)
    points = line.centre + np.vstack([0 * moves[0], moves, -moves])
    points[:, :size] = fit.model.parameters.clip(points[:, :size])
    ends = np.full((2, len(means)), np.nan)
    try:
        with np.errstate(all="ignore"):
            values = line.figures(points)
    except InputError:  # a formula has no value that far out
        return ends
    wanted, pair = wanted[pair >= 0], pair[pair >= 0]
    centre, whole = values[0, wanted], means[wanted]
    found = values[1 + np.array([pair, pair + len(moves)]), wanted]
    moved = found + (whole - centre)  # from the sample to all cases, but not across 0
    moved[(found * centre > 0) & (centre * whole > 0) & (moved * whole < 0)] = 0
    ends[:, wanted] = np.minimum(moved.min(axis=0), whole), np.maximum(moved.max(axis=0), whole)
    return ends
