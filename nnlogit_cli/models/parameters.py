"""A model's parameters: their names, starts, bounds and penalties, in one table."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints

SCALE_BOUNDS = (1e-3, 1e3)  # a scale within a factor of 2 of these has diverged
USUAL_SCALES = (
    0.1,
    5.0,
)  # noisy searches stay within these, and one that diverges is fixed at an end
_SCALE_STEP = 0.6  # the share of itself by which a scale may move in one step


@dataclass(frozen=True)
class Parameter:
    """One number or, with a shape, a block of weights. A block's values broadcast to its shape."""

    name: str
    start: Any = 0.0
    lower: Any = -math.inf
    upper: Any = math.inf
    fixed: bool = False  # at its start
    penalty: Any = 0.0  # a ridge penalty: the log-likelihood loses penalty * value ** 2 / 2
    shape: tuple[int, ...] = ()
    is_scale: bool = False  # it divides or multiplies utilities, as a nest's lambda does
    is_level: bool = False  # of a category, which few cases may have

    @classmethod
    def scale(cls, name: str) -> "Parameter":
        return cls(name, 1.0, *SCALE_BOUNDS, is_scale=True)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class ParameterTable:
    """A model's parameters as rows, and each of their fields as a vector (P,)."""

    def __init__(self, rows: Iterable[Parameter]) -> None:
        self.rows = tuple(rows)
        self.slices: dict[str, slice] = {}  # of theta, by name
        self.size = 0
        for row in self.rows:
            self.slices[row.name] = slice(self.size, self.size + row.size)
            self.size += row.size
        # The index in theta of each parameter that is a single number.
        self.positions = {r.name: self.slices[r.name].start for r in self.rows if not r.shape}

    def _vector(self, field: str, dtype: type = float) -> Floats:
        values: Floats = np.empty(self.size, dtype)
        for row in self.rows:
            value = getattr(row, field)
            values[self.slices[row.name]] = (
                np.broadcast_to(value, row.shape).ravel() if row.shape else value
            )
        values.flags.writeable = False
        return values

    @cached_property
    def start(self) -> Floats:
        return self._vector("start")

    @cached_property
    def lower(self) -> Floats:
        return self._vector("lower")

    @cached_property
    def upper(self) -> Floats:
        return self._vector("upper")

    @cached_property
    def penalty(self) -> Floats:
        return self._vector("penalty")

    @cached_property
    def free(self) -> Bools:
        return ~self._vector("fixed", bool)

    @cached_property
    def scales(self) -> Ints:
        """The positions of the scales that are estimated."""
        return np.flatnonzero(self._vector("is_scale", bool) & self.free)

    @cached_property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    @cached_property
    def usual_bounds(self) -> tuple[Floats, Floats]:
        """The lower and upper bounds, with those of the scales narrowed to `USUAL_SCALES`."""
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[self.scales], upper[self.scales] = USUAL_SCALES
        return lower, upper

    def with_settings(
        self, fixed: Mapping[str, float], penalties: Mapping[str, float]
    ) -> "ParameterTable":
        """Return the table with these parameters fixed, and these penalised."""

        def changed(row: Parameter) -> Parameter:
            if row.name in fixed and not row.shape:
                value = fixed[row.name]
                return replace(row, start=value, lower=-math.inf, upper=math.inf, fixed=True)
            return replace(row, penalty=penalties[row.name]) if row.name in penalties else row

        return ParameterTable(map(changed, self.rows))

    def penalty_at(self, theta: Floats) -> float:
        """Return what the penalties take from the log-likelihood."""
        return float(self.penalty @ theta**2) / 2

    def name_at(self, position: int) -> str:
        return next(name for name, part in self.slices.items() if position < part.stop)

    def with_fixed_values(self, theta: Floats) -> Floats:
        return np.where(self.free, theta, self.start)

    def clip(self, theta: Floats) -> Floats:
        return np.clip(theta, self.lower, self.upper) if self.is_bounded else theta

    def movable(self, theta: Floats, direction: Floats) -> Bools:
        """Mark the free parameters that are not at a bound which this direction would cross."""
        if not self.is_bounded:
            return np.broadcast_to(self.free, theta.shape)
        return self.free & np.where(direction < 0, theta > self.lower, theta < self.upper)

    def step_share(self, theta: Floats, step: Floats) -> Floats:
        """Return the share of each step (..., P) at which no scale moves too far at once."""
        moves = np.abs(step[..., self.scales]) / theta[..., self.scales]
        return 1 / np.max(moves / _SCALE_STEP, axis=-1, initial=1)

    def is_interior(self, theta: Floats) -> Bools:
        """Mark the free parameters that are at no bound."""
        return self.free & (theta > self.lower) & (theta < self.upper)

    def at_bounds(self, theta: Floats) -> list[str]:
        """Return the names of the estimated parameters that ended at a bound."""
        stopped = self.free & ~self.is_interior(theta)
        return [name for name, position in self.positions.items() if stopped[position]]

    def diverged_scales(self, theta: Floats) -> dict[str, float]:
        """Return the scales that ran to 0 or to infinity, each with a value to fix it at."""
        low, high = 2 * SCALE_BOUNDS[0], SCALE_BOUNDS[1] / 2
        return {
            self.name_at(p): USUAL_SCALES[bool(theta[p] > 1)]
            for p in self.scales
            if not low < theta[p] < high
        }
