"""Newton's method, safe where the Hessian is not negative definite."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from nnlogit_cli.arrays import Bools, Floats

GAIN = 1e-9  # converged: the next step would add less than this to the log-likelihood
_NEAR = 0.05
_STEPS = 100


@dataclass(frozen=True)
class Point:
    theta: Floats
    value: float
    gradient: Floats
    hessian: Floats
    meats: dict[str, Floats] = field(default_factory=dict)  # of the sandwich covariances


def climbing_inverse(hessian: Floats) -> Floats:
    """The inverse of -hessian with its eigenvalues made positive, in any units."""
    scale = np.sqrt(np.abs(np.diag(hessian)))
    scale[scale < 1e-100] = 1
    scales = np.outer(scale, scale)
    values, vectors = np.linalg.eigh(-hessian / scales)
    return (vectors / np.maximum(np.abs(values), 1e-13)) @ vectors.T / scales


def newton(
    evaluate: Callable[[Floats, bool], Point], point: Point, free: Bools, positive: slice
) -> tuple[Point, bool]:
    """The maximum, with its meats, and whether it was reached.

    `evaluate(theta, final)` adds the meats if `final`. The parameters `positive` stay above 0.
    """
    cells, step = np.ix_(free, free), np.zeros(len(free))
    for _ in range(_STEPS):
        step[free] = climbing_inverse(point.hessian[cells]) @ point.gradient[free]
        gain = float(step @ point.gradient)
        if gain < GAIN and point.meats:
            break
        shrink = np.max(np.abs(step[positive]) / point.theta[positive], initial=0)
        length = 1 / max(shrink / 0.6, 1)
        for _ in range(40):
            trial = evaluate(point.theta + length * step, gain < _NEAR)
            if trial.value >= point.value - 1e-13 * abs(point.value):
                break
            length /= 3
        else:
            break
        point = trial
        if np.any(np.abs(np.log10(point.theta[positive])) > 3.5):
            break
    return (point if point.meats else evaluate(point.theta, True)), gain < 1e3 * GAIN
