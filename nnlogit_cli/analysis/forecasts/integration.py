"""Adaptive quadrature of a function whose every value costs a pass through the data.

SciPy's `quad_vec` takes at least 45 values. Demand over an ordinary change in a price needs 5.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats

_TOLERANCE = 1e-4  # of Simpson's rule, relative. Boole's rule on the same values is far closer
_MOST_PANELS = 40
_BOOLE = np.array([7, 32, 12, 32, 7]) / 90
_BOOLE_LESS_SIMPSON = _BOOLE - np.array([1, 4, 2, 4, 1]) / 12


@dataclass(frozen=True)
class _Panel:
    start: float
    width: float
    values: Floats  # (5, ...), at even steps

    def weighted(self, weights: Floats) -> Floats:
        return self.width * np.tensordot(weights, self.values, 1)

    @property
    def error(self) -> float:
        return _largest(self.weighted(_BOOLE_LESS_SIMPSON))


def integral(function: Callable[[float], Floats], end: float = 1.0) -> Floats:
    """Return the integral from 0 to `end` of each element of the function's value, by Boole's rule.

    The panel with the largest error is halved until the whole is accurate, which also closes in on
    a kink or a jump.
    """

    def new_panel(start: float, width: float, known: Floats) -> _Panel:
        """Make a panel whose values at the start, the middle and the end are `known`."""
        first, second = (function(start + share * width) for share in (0.25, 0.75))
        return _Panel(start, width, np.array([known[0], first, known[1], second, known[2]]))

    panels = [new_panel(0.0, end, np.array([function(share * end) for share in (0, 0.5, 1)]))]
    while len(panels) < _MOST_PANELS:
        size = sum(_largest(panel.weighted(_BOOLE)) for panel in panels)
        errors = [panel.error for panel in panels]
        if sum(errors) <= _TOLERANCE * size:
            break
        worst = panels.pop(int(np.argmax(errors)))
        width = worst.width / 2
        panels.append(new_panel(worst.start, width, worst.values[:3]))
        panels.append(new_panel(worst.start + width, width, worst.values[2:]))
    return np.sum([panel.weighted(_BOOLE) for panel in panels], axis=0)


def _largest(values: Floats) -> float:
    """Return the largest finite magnitude."""
    return float(np.abs(values).max(initial=0, where=np.isfinite(values)))
