"""Newton's method within bounds, safe where the Hessian is not negative definite.

Progress is measured by the Newton decrement: the step times the gradient, which is twice the gain
in log-likelihood that the step predicts.
"""

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.inference.covariance import inverse_among
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.parameters import ParameterTable

_CONVERGED = 1e-9  # a decrement below this ends the search
_NEAR = 0.05  # below this the next point may be the last, so its meats are made with it
_ROUGH = 0.2  # near enough to compare models
_MOST_STEPS = 100
_LONGEST_STRIDE = 9  # Newton steps taken as one

Maximum = tuple[Model, Point, bool]  # the model with its weak penalties, and whether it converged


def newton_step(point: Point, table: ParameterTable) -> Floats:
    """Return Newton's step. A parameter stays at a bound that the gradient or step would cross."""
    movable = table.movable(point.theta, point.gradient)
    while True:
        step = inverse_among(point.hessian, movable) @ point.gradient
        still_movable = movable & table.movable(point.theta, step)
        if (still_movable == movable).all():
            return step
        movable = still_movable


def newton(
    likelihood: Likelihood, start: Point | Floats, may_separate: bool = False
) -> tuple[Point, bool]:
    """Return the maximum, with its meats, and whether it was reached.

    With `may_separate`, steps grow where some coefficients are running to infinity.
    """
    table = likelihood.model.parameters
    point = start if isinstance(start, Point) else likelihood.point(start)
    decrement = 0.0
    stride = 1
    for _ in range(_MOST_STEPS):
        step = newton_step(point, table)
        last_decrement = decrement
        decrement = float(step @ point.gradient)
        if decrement < _CONVERGED and point.meats:
            break
        if may_separate:
            stride = _next_stride(stride, last_decrement, decrement)
        trial = _line_search(likelihood, point, stride * step, with_meats=decrement < _NEAR)
        if not trial:
            break
        is_stuck = trial.value - point.value < min(1e-7, 1e-4 * decrement)  # as at a kink
        point = trial
        if (is_stuck and stride == 1) or table.diverged_scales(point.theta):
            break
    if not point.meats:
        point = likelihood.point(point.theta, with_meats=True)
    return point, decrement < 1e3 * _CONVERGED


def _next_stride(stride: int, last_decrement: float, decrement: float) -> int:
    """Return how many steps to take at once. Under separation, each divides the decrement by e."""
    undone = decrement * np.exp(stride)
    is_separating = decrement < _NEAR and 0.8 * last_decrement < undone < 1.25 * last_decrement
    return min(3 * stride, _LONGEST_STRIDE) if is_separating else 1


def rough_maximum(likelihood: Likelihood, point: Point) -> tuple[Floats, float]:
    """Return a theta near enough to the maximum to compare models, and the value there.

    The last step is not evaluated: its value is the quadratic's prediction.
    """
    table = likelihood.model.parameters
    for _ in range(_MOST_STEPS):
        step = newton_step(point, table)
        decrement = float(step @ point.gradient)
        if decrement < _ROUGH:
            return table.clip(point.theta + step), point.value + decrement / 2
        trial = _line_search(likelihood, point, step, with_meats=False)
        if not trial:
            break
        point = trial
        if table.diverged_scales(point.theta):
            break
    return point.theta, point.value


@np.errstate(all="ignore")
def approach(likelihood: Likelihood, start: Floats, steps: int) -> Floats:
    """Take full Newton steps from near the maximum, with no line search.

    This is for a likelihood in single precision, whose values are too rough to compare. It ends
    where `newton` will have nothing to add. If the steps stop converging, it goes one back.
    """
    table = likelihood.model.parameters
    previous = theta = start
    last_decrement = likelihood.total_weight
    for taken in range(steps):
        point = likelihood.point(theta.astype(likelihood.dtype).astype(float))
        if not np.isfinite(point.hessian).all():
            return previous
        step = newton_step(point, table)
        decrement = float(step @ point.gradient)
        if not 0 < decrement < last_decrement / 10:
            return previous
        previous = theta
        theta = table.clip(point.theta + step * table.step_share(point.theta, step))
        next_decrement = decrement**3 / last_decrement**2  # convergence is quadratic
        if taken and next_decrement < _CONVERGED / 10:
            break
        last_decrement = decrement
    return theta


def _line_search(
    likelihood: Likelihood, point: Point, step: Floats, with_meats: bool
) -> Point | None:
    """Backtrack along the step until the value does not fall. Return None if it always does."""
    table = likelihood.model.parameters
    step = step * table.step_share(point.theta, step)
    least_value = point.value - 1e-13 * abs(point.value)
    for _ in range(40):
        theta = table.clip(point.theta + step)
        with np.errstate(all="ignore"):  # a value that is not finite is no rise
            # A Hessian by differences is dear, so the value is looked at first.
            if likelihood.has_exact_hessian or likelihood(theta[None])[0][0] >= least_value:
                trial = likelihood.point(theta, with_meats)
                if trial.value >= least_value and np.isfinite(trial.hessian).all():
                    return trial
        step /= 3
    return None
