"""Rising curves of an attribute, whose slope is a broken line through its values at some knots.

Beyond the knots the slope stays as it is at the nearest one.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Floats

_TAIL = 0.002  # the share of the values beyond each outer knot


@dataclass(frozen=True)
class Spline:
    row: int  # in the data's attributes
    knots: tuple[float, ...]
    slopes: tuple[float, ...]  # each above 0
    start: float = 0.0  # its value at the first knot

    @cached_property
    def _pieces(self) -> Floats:
        """For each stretch, the two beyond the knots too: its origin, value, slope and bend."""
        knots, slopes = np.array(self.knots), np.array(self.slopes)
        widths = np.diff(knots)
        values = self.start + np.append(0, np.cumsum(widths * (slopes[1:] + slopes[:-1]) / 2))
        table = np.array([knots, values, slopes, np.append(np.diff(slopes) / widths / 2, 0)])
        return np.hstack([table[:, :1] * [[1], [1], [1], [0]], table])

    def __call__(self, values: Floats) -> Floats:
        stretch = np.searchsorted(self.knots, values, side="right")
        origin, value, slope, bend = self._pieces.take(stretch, axis=1)
        along = values - origin
        return value + along * (slope + bend * along)

    def like(self, values: Floats) -> "Spline":
        """Stretched and moved, so that it keeps the mean and the spread of these values."""
        curved = self(values)
        stretch = float(values.std() / curved.std())
        start = float(values.mean() + stretch * (self.start - curved.mean()))
        return replace(self, slopes=tuple(stretch * s for s in self.slopes), start=start)


def basis(knots: Floats, values: Floats) -> Floats:
    """(K, ...): for each knot, the curve whose slope is 1 there and 0 at the other knots."""
    low, high = (ends.reshape(-1, *[1] * values.ndim) for ends in (knots[:-1], knots[1:]))
    inside = np.clip(values, low, high) - low
    hinges = inside * inside / (2 * (high - low)) + np.maximum(values - high, 0)
    return -np.diff(hinges, axis=0, prepend=[values - knots[0]], append=0)


def _log_shift(values: Floats) -> float | None:
    """What to add to an amount so that it has a logarithm. None if it is no amount."""
    low = np.quantile(values, _TAIL)
    if low < 0 or not values.any():
        return None
    return max(float(np.quantile(values[values > 0], 0.05)) / 2 - low, 0.0)


def even_knots(values: Floats, count: int) -> Floats:
    """Evenly spaced in the logarithm of an amount, and else in the values themselves."""
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL]).tolist()
    if (shift := _log_shift(values)) is None:
        return np.linspace(low, high, count)
    return np.geomspace(low + shift, high + shift, count) - shift
