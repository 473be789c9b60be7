"""The maximum for a utility that is not linear in its parameters, from several starts.

The likelihood of a logit is concave in the linear parameters, so only the others need a start.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.identification.parameters import flat_sets, runaways
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.optimisers.newton import newton
from nnlogit_cli.models.model import Model

_RANDOM_STARTS = 4
_SAMPLE, _SAMPLE_CELLS = 1500, 100_000  # the cases, and their alternatives, that try the starts
_CLOSE = 5.0  # a maximum of the sample that is this far below its best may be the best of all
_SAME = 1e-3  # maxima that differ by less are one
_SIZES = np.outer([1, -1], 10 ** np.arange(-6, 6.1, 0.5)).ravel()  # for a parameter in any units
_ASIDE = 1e-4  # of a standard error: how far to look on each side of a kink

Climb = tuple[Point, bool]


@np.errstate(all="ignore")
def best_maximum(model: Model, data: ChoiceData) -> Climb:
    table, whole = model.parameters, Likelihood(model, data)
    nonlinear = _nonlinear(model)
    size = max(min(_SAMPLE, _SAMPLE_CELLS // len(data.alternatives)), 25 * model.size)
    sample = whole
    if len(data) >= 2 * size:
        sample = Likelihood(model, data.subsample(size).rescaled())
    best = _climb(whole, table.start, nonlinear)
    if len(nonlinear):
        best = _best_of(whole, sample, best, list(_starts(whole, best[0], nonlinear)))
    if len(nonlinear) and not _is_peak(whole, best):
        best = _best_of(whole, sample, best, [_scanned(sample, nonlinear)])
    return best


def _nonlinear(model: Model) -> Ints:
    free = np.flatnonzero(model.free()[model.utility_part])
    return np.setdiff1d(free, model.utility.linear_positions)


def _best_of(whole: Likelihood, sample: Likelihood, best: Climb, starts: list[Floats]) -> Climb:
    """A start goes on to all the cases if it leads to a high maximum that is not yet known."""
    nonlinear = _nonlinear(whole.model)
    seen = [_climb(sample, best[0].theta, nonlinear)[0].value if best[1] else -np.inf]
    climbs = [_climb(sample, start, nonlinear) for start in starts]
    for point, converged in sorted(climbs, key=lambda climb: -climb[0].value):
        is_new = np.abs(np.subtract(seen, point.value)).min() > _SAME
        if is_new and point.value > max(seen) - _CLOSE:
            seen.append(point.value)
            found = (point, converged) if sample is whole else _climb(whole, point.theta, nonlinear)
            if _merit(found) > _merit(best) + _SAME:
                best = found
    return best


def _merit(climb: Climb) -> float:
    """Of two ends at one height, that which is known to be a maximum is the better."""
    return climb[0].value + 2 * _SAME * climb[1]


def _is_peak(likelihood: Likelihood, climb: Climb) -> bool:
    point, converged = climb
    inside = likelihood.model.parameters.inside(point.theta)
    if not converged or flat_sets(point.meats["robust"], inside):
        return False
    return not runaways(likelihood, point)


def _holding(likelihood: Likelihood, theta: Floats, positions: Ints) -> Likelihood:
    model = likelihood.model
    held = {model.parameters.name_at(p): theta[p] for p in positions}
    return replace(likelihood, model=replace(model, fixed={**model.fixed, **held}))


def _profile(likelihood: Likelihood, start: Floats, nonlinear: Ints) -> Point:
    """The best values of the other parameters, with these at their starts."""
    theta = likelihood.model.parameters.start.copy()
    theta[nonlinear] = start[nonlinear]
    point = likelihood.point(theta)
    if not (np.isfinite(point.value) and np.isfinite(point.hessian).all()):
        return replace(point, value=-np.inf)
    return newton(_holding(likelihood, theta, nonlinear), point)[0]


def _climb(likelihood: Likelihood, start: Floats, nonlinear: Ints) -> Climb:
    point = _profile(likelihood, start, nonlinear)
    if point.value == -np.inf:
        return point, False
    return at_kink(likelihood, *newton(likelihood, point.theta))


def _starts(likelihood: Likelihood, first: Point, nonlinear: Ints) -> Iterator[Floats]:
    """0 and 1, then a Latin hypercube: between the bounds, or on a scale that the data give."""
    table = likelihood.model.parameters
    for value in (0.0, 1.0):
        if ((start := table.clip(np.full(table.size, value))) != table.start)[nonlinear].any():
            yield start
    information = np.abs(np.diag(first.hessian)) / likelihood.total_weight
    size = 1 + np.maximum(np.abs(table.start), np.abs(first.theta))
    reach = 2 * np.fmin(1 / np.sqrt(information + 1e-200), size)
    is_bounded, random = np.isfinite(table.upper - table.lower), stream(0, "starts")
    low = np.where(is_bounded, table.lower, np.maximum(table.start - reach, table.lower))
    high = np.where(is_bounded, table.upper, np.minimum(table.start + reach, table.upper))
    slices = random.permuted(np.tile(np.arange(_RANDOM_STARTS), (table.size, 1)), axis=1).T
    yield from low + (high - low) * (slices + 0.5) / _RANDOM_STARTS


def _scanned(likelihood: Likelihood, nonlinear: Ints) -> Floats:
    """A start with each parameter in turn at the order of magnitude that fits best."""
    table = likelihood.model.parameters
    best = _profile(likelihood, table.start, nonlinear)
    for p in nonlinear:
        for value in np.unique(np.clip(_SIZES, table.lower[p], table.upper[p])):
            start = np.where(np.arange(table.size) == p, value, best.theta)
            if (point := _profile(likelihood, start, nonlinear)).value > best.value + _SAME:
                best = point
    return best.theta


@np.errstate(all="ignore")
def at_kink(likelihood: Likelihood, point: Point, converged: bool) -> Climb:
    """Where Newton's method stalls because the slope jumps from above 0 to below it, as with a
    parameter in max(), those parameters are at their best, and the others go on without them."""
    table = likelihood.model.parameters
    if converged or not len(kinked := _kinked(likelihood, point)):
        return point, converged
    for _ in range(5):
        found, converged = newton(_holding(likelihood, point.theta, kinked), point.theta)
        if converged and set(kinked) <= set(_kinked(likelihood, found)):
            return found, True
        point, converged = newton(likelihood, found.theta)
        if converged or table.runaway_scales(point.theta):
            break
        kinked = _kinked(likelihood, point)
    return point, converged


def _kinked(likelihood: Likelihood, point: Point) -> Ints:
    nonlinear = _nonlinear(likelihood.model)
    errors = 1 / np.sqrt(np.abs(np.diag(point.hessian)))
    shifts = np.diag(_ASIDE * errors)[nonlinear]
    slopes = likelihood(point.theta + np.vstack([-shifts, shifts]))[1]
    before, after = (side[:, nonlinear].diagonal() for side in np.split(slopes, 2))
    # A smooth slope changes by a third of this.
    jumps = (before - after) * errors[nonlinear] > 6 * _ASIDE
    return nonlinear[jumps & (before > 0) & (after < 0)]
