"""Newton's method within bounds, safe where the Hessian is not negative definite."""

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.inference.covariance import inverse_among
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.parameters import ParameterTable

GAIN = 1e-9  # converged: the next step would add less than this to the log-likelihood
_NEAR, _ROUGH = 0.05, 0.2
_STEPS, _LONGEST = 100, 9

Maximum = tuple[Model, Point, bool]  # the model with what it holds, and whether it was reached


def newton_step(point: Point, table: ParameterTable) -> Floats:
    """A parameter at a bound stays there if the slope or the step would cross it."""
    moving = table.movable(point.theta, point.gradient)
    while True:
        step = inverse_among(point.hessian, moving) @ point.gradient
        still = moving & table.movable(point.theta, step)
        if (still == moving).all():
            return step
        moving = still


def newton(
    likelihood: Likelihood, start: Point | Floats, may_separate: bool = False
) -> tuple[Point, bool]:
    """The maximum, with its meats, and whether it was reached."""
    table = likelihood.model.parameters
    point = start if isinstance(start, Point) else likelihood.point(start)
    gain, stride = 0.0, 1
    for _ in range(_STEPS):
        step = newton_step(point, table)
        last, gain = gain, float(step @ point.gradient)
        if gain < GAIN and point.meats:
            break
        stride = _stride(stride, last, gain) if may_separate else 1
        if not (trial := _line_search(likelihood, point, stride * step, gain < _NEAR)):
            break
        is_stuck = trial.value - point.value < min(1e-7, 1e-4 * gain)  # as at a kink
        point = trial
        if (is_stuck and stride == 1) or table.runaway_scales(point.theta):
            break
    return (point if point.meats else likelihood.point(point.theta, True)), gain < 1e3 * GAIN


def _stride(stride: int, last: float, gain: float) -> int:
    """How many steps to take at once. Under separation, each only divides the gain by e."""
    is_tail = gain < _NEAR and 0.8 * last < gain * np.exp(stride) < 1.25 * last
    return min(3 * stride, _LONGEST) if is_tail else 1


def rough_maximum(likelihood: Likelihood, point: Point) -> tuple[Floats, float]:
    """Near enough to compare models, and its value. The last step is taken on trust."""
    table = likelihood.model.parameters
    for _ in range(_STEPS):
        step = newton_step(point, table)
        if (gain := float(step @ point.gradient)) < _ROUGH:
            return table.clip(point.theta + step), point.value + gain / 2
        if not (trial := _line_search(likelihood, point, step, final=False)):
            break
        point = trial
        if table.runaway_scales(point.theta):
            break
    return point.theta, point.value


@np.errstate(all="ignore")
def approach(likelihood: Likelihood, start: Floats, steps: int) -> Floats:
    """Full steps from near the maximum, for a likelihood whose values are too rough for a line
    search. They end where `newton` will have nothing to add, or where they stop converging."""
    table, theta, gains = likelihood.model.parameters, start, [likelihood.total_weight]
    for _ in range(steps):
        point = likelihood.point(theta.astype(likelihood.dtype).astype(float))
        step = newton_step(point, table) if np.isfinite(point.hessian).all() else np.nan * theta
        if not 0 < (gain := float(step @ point.gradient)) < gains[-1] / 10:
            return start
        start, theta = theta, table.clip(point.theta + step * table.step_share(point.theta, step))
        if len(gains) > 1 and gain**3 / gains[-1] ** 2 < GAIN / 10:  # each is a square of the last
            break
        gains.append(gain)
    return theta


def _line_search(likelihood: Likelihood, point: Point, step: Floats, final: bool) -> Point | None:
    table = likelihood.model.parameters
    step, least = step * table.step_share(point.theta, step), point.value - 1e-13 * abs(point.value)
    for _ in range(40):
        theta = table.clip(point.theta + step)
        with np.errstate(all="ignore"):  # a value that is not finite is no rise
            if likelihood.has_exact_hessian or likelihood(theta[None])[0][0] >= least:
                trial = likelihood.point(theta, final)
                if trial.value >= least and np.isfinite(trial.hessian).all():
                    return trial
        step /= 3
    return None
