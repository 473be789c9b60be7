"""What a network does to the data before it scales them.

1. Outliers are soft-clipped: beyond a variable's usual range, its values are compressed on a log
   scale, which keeps their order. Otherwise one would set the scale, and flatten all the others.
2. An attribute that has a fitted curve is replaced by that curve's value.
3. The alternatives are put in the order that the network was trained in.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.checks.outliers import usual_range
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.networks.splines import Spline
from nnlogit_cli.models.protocols import Forward

Ranges = tuple[tuple[int, float, float], ...]  # each row that has outliers, and its usual range


@dataclass(frozen=True)
class Preparation:
    order: tuple[int, ...] = ()  # the data's alternatives, as the network has them; () if the same
    attributes: Ranges = ()
    characteristics: Ranges = ()
    inputs: Ranges = ()  # of an ANN's own `inputs`
    listed: str | None = None  # the key of those inputs in `data.inputs`
    reach: float = 0.1  # the unit of the soft clip's log scale, as a share of the usual range
    curves: tuple[Spline, ...] = ()

    @classmethod
    def of(cls, data: ChoiceData, input_key: str | None = None) -> "Preparation":
        """Find the variables that have outliers in the training cases."""
        pairs = zip(data.x, data.defined, strict=True)
        return cls(
            attributes=_usual_ranges(x[data.available & defined[:, None]] for x, defined in pairs),
            characteristics=_usual_ranges(data.z),
            inputs=_usual_ranges(data.inputs[input_key]) if input_key else (),
            listed=input_key,
        )

    @cached_property
    def _inverse_order(self) -> list[int]:
        return np.argsort(self.order).tolist()

    def applied(self, data: ChoiceData) -> ChoiceData:
        """Return the data as the network reads them."""
        if self.attributes or self.curves:
            x = self._soft_clipped(data.x, self.attributes)
            for curve in self.curves:
                is_defined = data.defined[curve.row]
                x[curve.row, is_defined] = curve(x[curve.row, is_defined])
            x *= data.available & data.defined[..., None]
            data = replace(data, x=x)
        if self.characteristics:
            data = replace(data, z=self._soft_clipped(data.z, self.characteristics))
        if self.inputs and self.listed:
            inputs = self._soft_clipped(data.inputs[self.listed], self.inputs)
            data = replace(data, inputs=data.inputs | {self.listed: inputs})
        return data.in_order(list(self.order)) if self.order else data

    def _soft_clipped(self, values: Floats, ranges: Ranges) -> Floats:
        values = values.copy()
        for row, low, high in ranges:
            clipped = np.clip(values[row], low, high)
            excess = values[row] - clipped
            unit = self.reach * (high - low)
            values[row] = clipped + np.sign(excess) * unit * np.log1p(np.abs(excess) / unit)
        return values

    def in_data_order(self, forward: Forward) -> Forward:
        """Return a network's forward pass with the alternatives in the data's order again."""
        if not self.order:
            return forward
        v, pullback = forward
        return v[:, self._inverse_order], lambda dv: pullback(dv[:, list(self.order)])


def _usual_ranges(rows: Iterable[Floats]) -> Ranges:
    ranges = map(usual_range, rows)
    return tuple((row, *ends) for row, ends in enumerate(ranges) if ends)
