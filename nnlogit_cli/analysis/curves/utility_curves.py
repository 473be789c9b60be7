"""Each alternative's utility against each variable, in several models."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats, quantiles
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.linear.terms import Variable
from nnlogit_cli.spec.checks.unlabelled import spoken

_POINTS, _CASES = 25, 200
_LEVELS = [0.01, 0.5, 0.99]  # a curve's ends, and where it is 0
_MOST_ALTERNATIVES, _MOST_VARIABLES = 6, 9


@dataclass(frozen=True)
class UtilityCurve:
    variable: str
    values: Floats
    models: dict[str, Floats]

    @property
    def disagreement(self) -> float:
        return float(np.ptp([*self.models.values()], axis=0).mean())


def utility_curves(
    fits: Mapping[str, Fit], data: ChoiceData, base: int
) -> dict[str, list[UtilityCurve]]:
    """For the most chosen alternatives, the variables on which the models differ most."""
    chosen, found = np.bincount(data.choice, data.weight, len(data.alternatives)), {}
    repeats = np.flatnonzero(data.is_slot)[1:]  # one place stands for all
    for j in sorted([j for j in np.argsort(-chosen) if j not in repeats][:_MOST_ALTERNATIVES]):
        offered = data[np.flatnonzero(data.available[j])]
        curves = [c for c in _curves(fits, offered, j, base) if np.any([*c.models.values()])]
        if curves := sorted(curves, key=lambda curve: -curve.disagreement)[:_MOST_VARIABLES]:
            found[spoken(data.alternatives[j])] = curves
    return found


def _curves(fits: Mapping[str, Fit], data: ChoiceData, j: int, base: int) -> Iterator[UtilityCurve]:
    variables = [Variable("attribute", a) for a in np.flatnonzero(data.defined[:, j]).tolist()]
    variables += [
        Variable("characteristic", c)
        for c in range(len(data.z))
        if j != base and not data.is_slot[j]
    ]
    sample = data.subsample(_CASES)
    for variable in variables:
        values = variable.values(data)[j] if variable.is_attribute else variable.values(data)
        feature, levels = variable.feature(data), np.unique(values)
        if len(levels) > 2 and feature.name == feature.variable:
            low, middle, high = quantiles(values, data.weight, _LEVELS)
            grid = levels if len(levels) <= _POINTS else np.linspace(low, high, _POINTS)
            points = np.append(grid, middle)
            means = {n: _means(fit, sample, variable, points, j, base) for n, fit in fits.items()}
            models = {name: (own[:-1] - own[-1]).round(9) for name, own in means.items()}
            yield UtilityCurve(feature.name, grid, models)


def _means(
    fit: Fit, sample: ChoiceData, variable: Variable, points: Floats, j: int, base: int
) -> Floats:
    """Of V when all the cases take each value in turn; for a characteristic, less the base's."""
    data = sample[np.tile(np.arange(len(sample)), len(points))]
    values = points.repeat(len(sample))
    if variable.is_attribute:
        data.x[variable.row, j] = values
    else:
        data.z[variable.row] = values
    v = fit.model.mean_utilities(fit.theta, data)
    own = v[j] if variable.is_attribute else v[j] - v[base]
    return np.average(own.reshape(len(points), -1), axis=1, weights=sample.weight)
