"""BFGS on many starting points at once, so that they share each pass through the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.models.parameters import ParameterTable

Function = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Iterates:
    theta: Floats  # (S, P)
    value: Floats  # (S,)
    inverse: Floats  # (S, P, P): estimates of the inverse of -Hessian
    converged: Bools

    def __getitem__(self, rows: Any) -> "Iterates":
        return Iterates(
            self.theta[rows], self.value[rows], self.inverse[rows], self.converged[rows]
        )

    @classmethod
    def joined(cls, groups: Sequence["Iterates"]) -> "Iterates":
        fields = zip(*(vars(group).values() for group in groups), strict=True)
        return cls(*map(np.concatenate, fields))


def highest(
    found: Iterates, followers: Floats | None = None, most: int = 6, same: float = 0.02
) -> tuple[Iterates, Floats]:
    """One climber for each of the highest distinct maxima, and how many each stands for."""
    order = np.argsort(-found.value, kind="stable")
    starts = np.flatnonzero(np.diff(found.value[order], prepend=np.inf) < -same)
    counts = np.add.reduceat(np.ones(len(order)) if followers is None else followers[order], starts)
    return found[order[starts[:most]]], counts[:most]


def bfgs(
    function: Function,
    theta: Floats,
    inverse: Floats,
    gain: float,
    table: ParameterTable,
    steps: int = 1000,
    reach: float = np.inf,
    patience: int = 3,
) -> Iterates:
    """Climb until steps add, and promise, less than `gain`, `patience` times running.

    Parameters stay within their bounds. No step moves one by more than `reach`, or by
    more than the largest parameter if that is more.
    """
    theta, inverse = theta.copy(), inverse.copy()
    value, gradient = function(theta)
    length, quiet = np.ones(len(theta)), np.zeros(len(theta), dtype=int)
    for _ in range(steps):
        if not len(rows := np.flatnonzero(quiet < patience)):
            break
        here, slope = theta[rows], gradient[rows]
        step = _direction(inverse[rows], here, slope, table)
        promise = np.vecdot(step, slope)
        too_long = np.abs(step).max(axis=1) / np.maximum(reach, np.abs(here).max(axis=1))
        share = np.minimum(1 / np.maximum(too_long, 1), table.step_share(here, step))
        there = table.clip(here + step * (length[rows] * share)[:, None])
        step = there - here
        new_value, new_slope = function(there)
        rise, expected = new_value - value[rows], np.vecdot(step, slope)
        better = rise >= 1e-4 * np.abs(expected)
        still = (np.abs(rise) < gain) & ((promise < gain) | (length[rows] < 1e-3))
        quiet[rows] = np.where(still, quiet[rows] + 1, 0)
        length[rows] = np.where(better, 1, 0.25 * length[rows])
        moved = rows[better]
        inverse[moved] = _updated(inverse[moved], step[better], (slope - new_slope)[better])
        theta[moved] = there[better]
        value[moved], gradient[moved] = new_value[better], new_slope[better]
    return Iterates(theta, value, inverse, quiet >= patience)


def _direction(inverse: Floats, theta: Floats, slope: Floats, table: ParameterTable) -> Floats:
    if not table.is_bounded:
        return np.matvec(inverse, slope)
    moving = table.movable(theta, slope)
    return np.matvec(inverse, slope * moving) * moving


def _updated(inverse: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update. Where the function did not bend down, the next step is longer instead."""
    bend = np.vecdot(step, change)
    curved = bend > 1e-10 * np.sqrt(np.vecdot(step, step) * np.vecdot(change, change))
    rho = (curved / np.where(curved, bend, 1))[:, None]
    moved = np.matvec(inverse, change)
    half = rho * (0.5 * (1 + rho * np.vecdot(change, moved)[:, None]) * step - moved)
    inverse += np.stack([half, step], axis=2) @ np.stack([step, half], axis=1)
    inverse[~curved & (np.abs(inverse).max(axis=(1, 2)) < 1e12)] *= 2
    return inverse
