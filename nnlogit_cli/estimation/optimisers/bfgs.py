"""BFGS from many starting points at once, so that they share each pass through the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.models.parameters import ParameterTable

Function = Callable[[Floats], tuple[Floats, Floats]]  # from theta (S, P) to values and gradients

_SUFFICIENT_RISE = 1e-4  # Armijo's condition: the share of the predicted rise that a step must make


@dataclass(frozen=True)
class Iterates:
    """Where each of S searches stands."""

    theta: Floats  # (S, P)
    value: Floats  # (S,)
    inverse: Floats  # (S, P, P): estimates of the inverse of minus the Hessian
    converged: Bools

    def __getitem__(self, rows: Any) -> "Iterates":
        return Iterates(
            self.theta[rows], self.value[rows], self.inverse[rows], self.converged[rows]
        )

    @classmethod
    def joined(cls, groups: Sequence["Iterates"]) -> "Iterates":
        fields = zip(*(vars(group).values() for group in groups), strict=True)
        return cls(*map(np.concatenate, fields))


def bfgs(
    function: Function,
    theta: Floats,
    inverse: Floats,
    tolerance: float,
    table: ParameterTable,
    steps: int = 1000,
    reach: float = np.inf,
    patience: int = 3,
) -> Iterates:
    """Maximise the function from each row of theta, within the table's bounds.

    A search has converged when `patience` steps in a row have gained, and were predicted to gain,
    less than `tolerance`. A step that fails is tried again in the next pass, a quarter as long. No
    step moves a parameter by more than `reach`, or by more than the largest parameter if that is
    more.
    """
    theta = theta.copy()
    inverse = inverse.copy()
    value, gradient = function(theta)
    step_length = np.ones(len(theta))
    idle_steps = np.zeros(len(theta), dtype=int)
    for _ in range(steps):
        active = np.flatnonzero(idle_steps < patience)
        if not len(active):
            break
        current, current_gradient = theta[active], gradient[active]
        direction = _direction(inverse[active], current, current_gradient, table)
        excess = np.abs(direction).max(axis=1) / np.maximum(reach, np.abs(current).max(axis=1))
        allowed = np.minimum(1 / np.maximum(excess, 1), table.step_share(current, direction))
        trial = table.clip(current + direction * (step_length[active] * allowed)[:, None])
        step = trial - current
        trial_value, trial_gradient = function(trial)

        rise = trial_value - value[active]
        is_accepted = rise >= _SUFFICIENT_RISE * np.abs(np.vecdot(step, current_gradient))
        promises_little = np.vecdot(direction, current_gradient) < tolerance
        is_idle = (np.abs(rise) < tolerance) & (promises_little | (step_length[active] < 1e-3))
        idle_steps[active] = np.where(is_idle, idle_steps[active] + 1, 0)
        step_length[active] = np.where(is_accepted, 1, 0.25 * step_length[active])

        moved = active[is_accepted]
        gradient_fall = (current_gradient - trial_gradient)[is_accepted]
        inverse[moved] = _updated(inverse[moved], step[is_accepted], gradient_fall)
        theta[moved] = trial[is_accepted]
        value[moved] = trial_value[is_accepted]
        gradient[moved] = trial_gradient[is_accepted]
    return Iterates(theta, value, inverse, idle_steps >= patience)


def _direction(inverse: Floats, theta: Floats, gradient: Floats, table: ParameterTable) -> Floats:
    """Return the quasi-Newton step, with 0 for a parameter that a bound holds back."""
    if not table.is_bounded:
        return np.matvec(inverse, gradient)
    movable = table.movable(theta, gradient)
    return np.matvec(inverse, gradient * movable) * movable


def _updated(inverse: Floats, step: Floats, gradient_fall: Floats) -> Floats:
    """Return the BFGS update of each inverse.

    Where the function did not curve downward along the step, the inverse is doubled instead.
    """
    curvature = np.vecdot(step, gradient_fall)
    norms = np.sqrt(np.vecdot(step, step) * np.vecdot(gradient_fall, gradient_fall))
    is_concave = curvature > 1e-10 * norms
    rho = (is_concave / np.where(is_concave, curvature, 1))[:, None]
    predicted_step = np.matvec(inverse, gradient_fall)
    scale = 0.5 * (1 + rho * np.vecdot(gradient_fall, predicted_step)[:, None])
    half = rho * (scale * step - predicted_step)  # the update is half step' + step half'
    inverse += np.stack([half, step], axis=2) @ np.stack([step, half], axis=1)
    inverse[~is_concave & (np.abs(inverse).max(axis=(1, 2)) < 1e12)] *= 2
    return inverse
