"""What a network does to the data before it scales them.

Alternatives are put in the order that it was trained in.
Where a few training values lie far from the rest, such values are drawn in on a log scale, which
keeps their order. Otherwise one of them would set the scale, and flatten all the others.
An attribute that has a fitted curve is then replaced by that.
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

Ranges = tuple[tuple[int, float, float], ...]  # a row, and the range of its ordinary values


@dataclass(frozen=True)
class Preparation:
    order: tuple[int, ...] = ()  # the data's alternatives, as the network has them; () if the same
    attributes: Ranges = ()
    characteristics: Ranges = ()
    inputs: Ranges = ()
    listed: str | None = None  # the model that has those inputs
    reach: float = 0.1  # of the ordinary range: values much further out than this are drawn in
    curves: tuple[Spline, ...] = ()

    @classmethod
    def of(cls, data: ChoiceData, listed: str | None = None) -> "Preparation":
        given = zip(data.x, data.defined, strict=True)
        return cls(
            (),
            _ranges(x[data.available & defined[:, None]] for x, defined in given),
            _ranges(data.z),
            _ranges(data.inputs[listed]) if listed else (),
            listed,
        )

    @cached_property
    def _back(self) -> list[int]:
        return np.argsort(self.order).tolist()

    def applied(self, data: ChoiceData) -> ChoiceData:
        if self.attributes or self.curves:
            x = self._drawn_in(data.x, self.attributes)
            for curve in self.curves:
                having = data.defined[curve.row]
                x[curve.row, having] = curve(x[curve.row, having])
            x *= data.available & data.defined[..., None]
            data = replace(data, x=x)
        if self.characteristics:
            data = replace(data, z=self._drawn_in(data.z, self.characteristics))
        if self.inputs and self.listed:
            own = self._drawn_in(data.inputs[self.listed], self.inputs)
            data = replace(data, inputs=data.inputs | {self.listed: own})
        return data.in_order(list(self.order)) if self.order else data

    def _drawn_in(self, values: Floats, ranges: Ranges) -> Floats:
        values = values.copy()
        for row, low, high in ranges:
            inside, unit = np.clip(values[row], low, high), self.reach * (high - low)
            beyond = values[row] - inside
            values[row] = inside + np.sign(beyond) * unit * np.log1p(np.abs(beyond) / unit)
        return values

    def restored(self, forward: Forward) -> Forward:
        """A forward pass with the alternatives in the data's order again."""
        if not self.order:
            return forward
        v, pullback = forward
        return v[:, self._back], lambda dv: pullback(dv[:, list(self.order)])


def _ranges(rows: Iterable[Floats]) -> Ranges:
    found = ((row, usual_range(values)) for row, values in enumerate(rows))
    return tuple((row, *ends) for row, ends in found if ends)
