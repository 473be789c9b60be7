"""The functions of one variable from which a flexible utility's curves are made."""

import ast
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats, quantiles
from nnlogit_cli.data.checks.outliers import usual_range
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.expressions.writing import from_pattern
from nnlogit_cli.models.linear.terms import Factor, Variable
from nnlogit_cli.models.networks.splines import log_shift
from nnlogit_cli.models.variables import Scaling

# There is a smooth step between each two of these quantiles.
_KNOT_LEVELS = [0.01, 0.2, 0.4, 0.6, 0.8, 0.99]
# A step's width over its logistic scale. Neighbours then overlap, and their sum has no ripple.
_STEP_SHARPNESS = 3.0


class BasisFunction(NamedTuple):
    """A function of one variable, standardised on the training cases."""

    factor: Factor
    centre: float
    scale: float

    def tree(self) -> ast.expr:
        return from_pattern(
            "(f - centre) / scale", f=self.factor.tree(), centre=self.centre, scale=self.scale
        )


@dataclass(frozen=True)
class VariableBasis:
    """One variable's line, logarithm and smooth steps. One of two values has only the line."""

    variable: Variable
    line: BasisFunction
    log: tuple[BasisFunction, ...]  # empty where the variable can be negative
    steps: tuple[BasisFunction, ...]

    @classmethod
    def of(cls, variable: Variable, data: ChoiceData) -> "VariableBasis":
        values, counts = _observed(variable, data)

        def standardised(factor: Factor) -> BasisFunction:
            scaling = Scaling.of([(factor.evaluate(values), counts)])
            return BasisFunction(factor, scaling.means[0], scaling.deviations[0])

        line = standardised(Factor(variable))
        distinct = np.unique(values)
        if len(distinct) < 3:  # a rare level's standard deviation would inflate its effect
            half_range = float(np.ptp(distinct)) / 2
            return cls(variable, line._replace(scale=half_range or 1.0), (), ())
        knots = np.unique(quantiles(values, counts, _KNOT_LEVELS)).tolist()
        steps = [
            Factor(variable, "logistic", (low + high) / 2, (high - low) / _STEP_SHARPNESS)
            for low, high in pairwise(knots)
        ]
        logs = []
        if (shift := log_shift(values, counts)) is not None:
            floor = (max(float(distinct[0]), 0) + shift) / 2
            logs = [Factor(variable, "log", shift, floor)] if floor else []
        return cls(variable, line, tuple(map(standardised, logs)), tuple(map(standardised, steps)))

    @property
    def for_products(self) -> BasisFunction:
        """What it brings to an interaction: its logarithm, so that a long tail does not rule it."""
        return self.log[0] if self.log else self.line


def _observed(variable: Variable, data: ChoiceData) -> tuple[Floats, Floats]:
    """Return the values that a variable takes, without outliers, and the count of each."""
    values = variable.values(data)
    counts = np.broadcast_to(data.count, values.shape)
    if variable.is_attribute:
        is_observed = data.available & data.defined[variable.row][:, None]
        values, counts = values[is_observed], counts[is_observed]
    if not len(values):
        return np.zeros(1), np.ones(1)
    low, high = usual_range(values) or (-np.inf, np.inf)
    is_usual = (low <= values) & (values <= high)
    return values[is_usual], counts[is_usual]
