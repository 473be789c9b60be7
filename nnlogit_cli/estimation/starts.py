"""The maximum of a logit whose utility is not linear in its parameters, from several starts.

The likelihood is concave in the linear parameters, so a start is needed only for the others.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.newton import newton
from nnlogit_cli.models.model import Model

_RANDOM_STARTS = 4
_SAMPLE = 1500  # the cases on which the further starts are tried
_CLOSE = 5.0  # a maximum of the sample that is this far below its best may be the best of all
_SAME = 1e-3  # maxima that differ by less are one

Climb = tuple[Point, bool]


def best_maximum(logit: Model, data: ChoiceData) -> Climb:
    table, whole = logit.parameters, Likelihood(logit, data)
    bent = np.setdiff1d(np.flatnonzero(table.free), logit.utility.linear_positions)
    step = len(data) // max(_SAMPLE, 50 * logit.size)
    sample = Likelihood(logit, data.sample(data.content_order()[::step])) if step > 1 else whole
    best = _climb(whole, table.start, bent)
    if not len(bent):
        return best
    seen = [newton(sample, best[0].theta)[0].value]
    others = [_climb(sample, start, bent) for start in _starts(whole, best[0], bent)]
    for point, converged in sorted(others, key=lambda climb: -climb[0].value):
        is_new = np.abs(np.subtract(seen, point.value)).min() > _SAME or not best[1]
        if is_new and point.value > max(seen) - _CLOSE:
            seen.append(point.value)
            found = (point, converged) if sample is whole else _climb(whole, point.theta, bent)
            if _merit(found) > _merit(best) + _SAME:
                best = found
    return best


def _merit(climb: Climb) -> float:
    """Of two ends at one height, that which is known to be a maximum is the better."""
    return climb[0].value + 2 * _SAME * climb[1]


@np.errstate(all="ignore")
def _climb(likelihood: Likelihood, start: Floats, bent: Ints) -> Climb:
    """In the linear parameters alone, and then in all."""
    model, table = likelihood.model, likelihood.model.parameters
    theta = table.start.copy()
    theta[bent] = start[bent]
    point = likelihood.point(theta)
    if not (np.isfinite(point.value) and np.isfinite(point.hessian).all()):
        return replace(point, value=-np.inf), False
    held = replace(model, fixed={**model.fixed, **{table.name_at(p): theta[p] for p in bent}})
    return newton(likelihood, newton(replace(likelihood, model=held), point)[0].theta)


def _starts(likelihood: Likelihood, first: Point, bent: Ints) -> Iterator[Floats]:
    """0 and 1, then random ones: between the bounds, or on a scale that the data give."""
    table = likelihood.model.parameters
    for value in (0.0, 1.0):
        if ((start := table.clip(np.full(table.size, value))) != table.start)[bent].any():
            yield start
    information = np.abs(np.diag(first.hessian)) / likelihood.total_weight
    size = 1 + np.maximum(np.abs(table.start), np.abs(first.theta))
    reach = 2 * np.fmin(1 / np.sqrt(information + 1e-200), size)
    is_bounded, random = np.isfinite(table.upper - table.lower), stream(0, "starts")
    low = np.where(is_bounded, table.lower, np.maximum(table.start - reach, table.lower))
    high = np.where(is_bounded, table.upper, np.minimum(table.start + reach, table.upper))
    slices = random.permuted(np.tile(np.arange(_RANDOM_STARTS), (table.size, 1)), axis=1).T
    yield from low + (high - low) * (slices + 0.5) / _RANDOM_STARTS  # a Latin hypercube
