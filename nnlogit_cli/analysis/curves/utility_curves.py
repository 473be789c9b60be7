"""Each alternative's utility against each variable, in several models."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats, quantiles
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.linear.terms import Variable
from nnlogit_cli.spec.checks.unlabelled import display_name

_POINTS = 25  # enough for a curve to look smooth
_CASES = 200  # the utility is averaged over a sample of this size, which is enough for a figure
_QUANTILES = [0.01, 0.5, 0.99]  # a curve runs between the outer two, and is 0 at the median
# The figure has room for this many panels.
_MOST_ALTERNATIVES = 6
_MOST_VARIABLES = 9


@dataclass(frozen=True)
class UtilityCurve:
    """The partial dependence of one alternative's utility on one variable."""

    variable: str
    values: Floats
    models: dict[str, Floats]  # each model's mean utility, relative to that at the median

    @property
    def disagreement(self) -> float:
        """The mean gap between the highest and the lowest of the models' curves."""
        return float(np.ptp([*self.models.values()], axis=0).mean())


def utility_curves(
    fits: Mapping[str, Fit], data: ChoiceData, base: int
) -> dict[str, list[UtilityCurve]]:
    """Return the curves on which the models differ most, for the most chosen alternatives."""
    times_chosen = np.bincount(data.choice, data.weight, len(data.alternatives))
    later_slots = np.flatnonzero(data.is_slot)[1:]  # the first slot stands for all
    most_chosen = [j for j in np.argsort(-times_chosen) if j not in later_slots]
    by_alternative = {}
    for j in sorted(most_chosen[:_MOST_ALTERNATIVES]):
        offered = data[np.flatnonzero(data.available[j])]
        curves = [c for c in _curves(fits, offered, j, base) if np.any([*c.models.values()])]
        curves.sort(key=lambda curve: -curve.disagreement)
        if curves:
            by_alternative[display_name(data.alternatives[j])] = curves[:_MOST_VARIABLES]
    return by_alternative


def _curves(fits: Mapping[str, Fit], data: ChoiceData, j: int, base: int) -> Iterator[UtilityCurve]:
    """Yield a curve for each plain numeric variable of j's utility that has over two values."""
    variables = [Variable("attribute", a) for a in np.flatnonzero(data.defined[:, j]).tolist()]
    if j != base and not data.is_slot[j]:
        variables += [Variable("characteristic", c) for c in range(len(data.z))]
    sample = data.subsample(_CASES)
    for variable in variables:
        feature = variable.feature(data)
        values = variable.values(data)[j] if variable.is_attribute else variable.values(data)
        distinct = np.unique(values)
        if len(distinct) <= 2 or feature.name != feature.variable:
            continue
        low, median, high = quantiles(values, data.weight, _QUANTILES)
        grid = distinct if len(distinct) <= _POINTS else np.linspace(low, high, _POINTS)
        models = {}
        for name, fit in fits.items():
            means = _mean_utilities(fit, sample, variable, np.append(grid, median), j, base)
            models[name] = (means[:-1] - means[-1]).round(9)  # so that a flat curve is exactly 0
        yield UtilityCurve(feature.name, grid, models)


def _mean_utilities(
    fit: Fit, sample: ChoiceData, variable: Variable, points: Floats, j: int, base: int
) -> Floats:
    """Return j's mean utility when every case takes each of these values of the variable.

    For a characteristic, the base alternative's utility is subtracted.
    """
    data = sample[np.tile(np.arange(len(sample)), len(points))]
    values = points.repeat(len(sample))
    if variable.is_attribute:
        data.x[variable.row, j] = values
    else:
        data.z[variable.row] = values
    v = fit.model.mean_utilities(fit.theta, data)
    utility = v[j] if variable.is_attribute else v[j] - v[base]
    return np.average(utility.reshape(len(points), -1), axis=1, weights=sample.weight)
