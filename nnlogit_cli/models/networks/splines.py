"""Rising quadratic splines of an attribute, whose slope is linear between knots.

Beyond the knots the slope stays as it is at the nearest one.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Floats, quantiles

_TAIL = 0.002  # the share of the values beyond each outer knot
_EVEN_QUANTILES = 1001  # so many stand for values that have counts


@dataclass(frozen=True)
class Spline:
    row: int  # in the data's attributes
    knots: tuple[float, ...]
    slopes: tuple[float, ...]  # at the knots; each is above 0
    start: float = 0.0  # its value at the first knot

    @cached_property
    def _pieces(self) -> Floats:
        """The origin of each piece and its polynomial's three coefficients, (4, knots + 1).

        The first and last pieces are the straight lines beyond the knots.
        """
        knots = np.array(self.knots)
        slopes = np.array(self.slopes)
        widths = np.diff(knots)
        values = self.start + np.append(0, np.cumsum(widths * (slopes[1:] + slopes[:-1]) / 2))
        quadratics = np.append(np.diff(slopes) / widths / 2, 0)
        first_piece = [knots[0], values[0], slopes[0], 0]
        return np.column_stack([first_piece, np.array([knots, values, slopes, quadratics])])

    def __call__(self, values: Floats) -> Floats:
        piece = np.searchsorted(self.knots, values, side="right")
        origin, constant, slope, quadratic = self._pieces.take(piece, axis=1)
        distance = values - origin
        return constant + distance * (slope + quadratic * distance)

    def rescaled_to(self, values: Floats) -> "Spline":
        """Rescale and shift it, so that it keeps the mean and standard deviation of the values."""
        curved = self(values)
        factor = float(values.std() / curved.std())
        start = float(values.mean() + factor * (self.start - curved.mean()))
        return replace(self, slopes=tuple(factor * slope for slope in self.slopes), start=start)


def basis(knots: Floats, values: Floats) -> Floats:
    """Return, for each knot, the values of the curve whose slope is 1 there and 0 at the others."""
    low, high = (ends.reshape(-1, *[1] * values.ndim) for ends in (knots[:-1], knots[1:]))
    inside = np.clip(values, low, high) - low
    hinges = inside * inside / (2 * (high - low)) + np.maximum(values - high, 0)
    return -np.diff(hinges, axis=0, prepend=[values - knots[0]], append=0)


def log_shift(values: Floats, counts: Floats | None = None) -> float | None:
    """Return what to add to the values before a logarithm, or None if they are negative or 0."""
    if counts is not None:
        values = quantiles(values, counts, np.linspace(0, 1, _EVEN_QUANTILES).tolist())
    low = np.quantile(values, _TAIL)
    if low < 0 or not values.any():
        return None
    return max(float(np.quantile(values[values > 0], 0.05)) / 2 - low, 0.0)


def even_knots(values: Floats, count: int) -> Floats:
    """Return knots evenly spaced in the values' logarithm or, if they have none, in the values."""
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL]).tolist()
    shift = log_shift(values)
    if shift is None:
        return np.linspace(low, high, count)
    return np.geomspace(low + shift, high + shift, count) - shift
