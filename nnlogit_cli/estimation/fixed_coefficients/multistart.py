"""The maximum for a utility that is not linear in its parameters, from several starts.

The likelihood of a logit is concave in the linear parameters, so only the others need a start.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.identification.parameters import diverging_parameters, flat_sets
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.optimisers.multistart import distinct_maxima
from nnlogit_cli.estimation.optimisers.newton import newton
from nnlogit_cli.models.model import Model

_RANDOM_STARTS = 4
# The starts are tried on a sample of so many cases, or of so many cases times alternatives.
_SAMPLE_CASES = 1500
_SAMPLE_CELLS = 100_000
_CONTENDER = 5.0  # a maximum of the sample that is this far below its best may be the best of all
_SAME_HEIGHT = 1e-3  # maxima that differ by less are one
_MAGNITUDES = np.outer([1, -1], 10 ** np.arange(-6, 6.1, 0.5)).ravel()  # for any units
_KINK_STEP = 1e-4  # of a standard error: how far to look on each side of a kink


class End(NamedTuple):
    """Where Newton's method ended."""

    point: Point
    converged: bool

    @property
    def merit(self) -> float:
        """Its value. Of two ends at one height, that which converged is the better."""
        return self.point.value + (2 * _SAME_HEIGHT if self.converged else 0)


@np.errstate(all="ignore")
def best_maximum(model: Model, data: ChoiceData) -> End:
    """Search from the stated start, then from others, and if need be over orders of magnitude."""
    whole = Likelihood(model, data)
    best = _ascend(whole, model.parameters.start)
    if not len(_nonlinear(model)):
        return best
    size = max(min(_SAMPLE_CASES, _SAMPLE_CELLS // len(data.alternatives)), 25 * model.size)
    sample = whole
    if len(data) >= 2 * size:
        sample = Likelihood(model, data.subsample(size).rescaled())
    best = _best_of(whole, sample, best, list(_further_starts(whole, best.point)))
    if not _is_regular_maximum(whole, best):
        best = _best_of(whole, sample, best, [_start_by_magnitudes(sample)])
    return best


def _nonlinear(model: Model) -> Ints:
    """Return the indices of the utility's free parameters that V is not linear in."""
    free = np.flatnonzero(model.free()[model.utility_part])
    return np.setdiff1d(free, model.utility.linear_positions)


def _best_of(whole: Likelihood, sample: Likelihood, best: End, starts: list[Floats]) -> End:
    """Try the starts on the sample, and take each high maximum that is new on to all the cases."""
    known = [_ascend(sample, best.point.theta)] if best.converged else []
    ends = known + [_ascend(sample, start) for start in starts]
    values = np.array([end.point.value for end in ends])
    for group in distinct_maxima(values, _SAME_HEIGHT):
        is_known = group.min() < len(known)
        if is_known or not values[group[0]] > values.max() - _CONTENDER:
            continue
        end = ends[group[0]]
        if sample is not whole:
            end = _ascend(whole, end.point.theta)
        if end.merit > best.merit + _SAME_HEIGHT:
            best = end
    return best


def _is_regular_maximum(likelihood: Likelihood, end: End) -> bool:
    """Whether it converged, with no parameter that is undetermined or diverging."""
    inside = likelihood.model.parameters.is_interior(end.point.theta)
    if not end.converged or flat_sets(end.point.meats["robust"], inside):
        return False
    return not diverging_parameters(likelihood, end.point)


def _with_fixed(likelihood: Likelihood, theta: Floats, indices: Ints) -> Likelihood:
    """Return the likelihood with these parameters fixed as theta has them."""
    model = likelihood.model
    fixed = {model.parameters.name_at(index): theta[index] for index in indices}
    return replace(likelihood, model=replace(model, fixed={**model.fixed, **fixed}))


def _profile(likelihood: Likelihood, start: Floats) -> Point:
    """Return the maximum in the linear parameters, with the others fixed at this start."""
    nonlinear = _nonlinear(likelihood.model)
    theta = likelihood.model.parameters.start.copy()
    theta[nonlinear] = start[nonlinear]
    point = likelihood.point(theta)
    if not (np.isfinite(point.value) and np.isfinite(point.hessian).all()):
        return replace(point, value=-np.inf)
    return newton(_with_fixed(likelihood, theta, nonlinear), point)[0]


def _ascend(likelihood: Likelihood, start: Floats) -> End:
    """Run Newton's method in the linear parameters, and then in all."""
    point = _profile(likelihood, start)
    if point.value == -np.inf:
        return End(point, False)
    return at_kink(likelihood, *newton(likelihood, point.theta))


def _further_starts(likelihood: Likelihood, first: Point) -> Iterator[Floats]:
    """Yield 0, 1 and a Latin hypercube: between the bounds, or on a scale that the data give."""
    table = likelihood.model.parameters
    nonlinear = _nonlinear(likelihood.model)
    for value in (0.0, 1.0):
        start = table.clip(np.full(table.size, value))
        if (start != table.start)[nonlinear].any():
            yield start
    information = np.abs(np.diag(first.hessian)) / likelihood.total_weight
    size = 1 + np.maximum(np.abs(table.start), np.abs(first.theta))
    reach = 2 * np.fmin(1 / np.sqrt(information + 1e-200), size)
    is_bounded = np.isfinite(table.upper - table.lower)
    low = np.where(is_bounded, table.lower, np.maximum(table.start - reach, table.lower))
    high = np.where(is_bounded, table.upper, np.minimum(table.start + reach, table.upper))
    strata = np.tile(np.arange(_RANDOM_STARTS), (table.size, 1))
    strata = stream(0, "starts").permuted(strata, axis=1).T
    yield from low + (high - low) * (strata + 0.5) / _RANDOM_STARTS


def _start_by_magnitudes(likelihood: Likelihood) -> Floats:
    """Return a start with each parameter in turn at the order of magnitude that fits best."""
    table = likelihood.model.parameters
    best = _profile(likelihood, table.start)
    for index in _nonlinear(likelihood.model):
        for value in np.unique(np.clip(_MAGNITUDES, table.lower[index], table.upper[index])):
            start = best.theta.copy()
            start[index] = value
            point = _profile(likelihood, start)
            if point.value > best.value + _SAME_HEIGHT:
                best = point
    return best.theta


@np.errstate(all="ignore")
def at_kink(likelihood: Likelihood, point: Point, converged: bool) -> End:
    """Finish a search that has stalled at a kink, as with a parameter inside max().

    There the gradient jumps from above 0 to below it. Such parameters are at their best, so they
    are fixed while the others go on.
    """
    if converged:
        return End(point, converged)
    kinked = _kinked(likelihood, point)
    if not len(kinked):
        return End(point, converged)
    for _ in range(5):
        profiled, converged = newton(_with_fixed(likelihood, point.theta, kinked), point.theta)
        if converged and set(kinked) <= set(_kinked(likelihood, profiled)):
            return End(profiled, True)
        point, converged = newton(likelihood, profiled.theta)
        if converged or likelihood.model.parameters.diverged_scales(point.theta):
            break
        kinked = _kinked(likelihood, point)
    return End(point, converged)


def _kinked(likelihood: Likelihood, point: Point) -> Ints:
    """Return the indices of the parameters whose gradient jumps across 0 at this point."""
    nonlinear = _nonlinear(likelihood.model)
    errors = 1 / np.sqrt(np.abs(np.diag(point.hessian)))
    shifts = np.diag(_KINK_STEP * errors)[nonlinear]
    _, gradients = likelihood(point.theta + np.vstack([-shifts, shifts]))
    before, after = (side[:, nonlinear].diagonal() for side in np.split(gradients, 2))
    jumps = (before - after) * errors[nonlinear] > 6 * _KINK_STEP  # thrice a smooth change
    return nonlinear[jumps & (before > 0) & (after < 0)]
