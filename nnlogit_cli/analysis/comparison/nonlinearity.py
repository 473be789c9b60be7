"""How far a network's utility is from linear, variable by variable.

Each variable in turn takes its value from another case. The change in utility is regressed first
on the change in the variable, then on a flexible curve of it. What the curve adds is the bend; what
is still left depends on the other variables, and is the interaction. Both are root mean squares,
in units of utility.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from nnlogit_cli.analysis.marginal_utility.differences import FiniteDifference, rival_weights
from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.layout.shuffling import shuffled
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import record

_CASES = 4000  # a sample of this size keeps it quick
_KNOTS = np.linspace(0, 1, 11)[1:-1]  # the curve has a knot at each decile


@record
class Bend:
    name: str
    bend: float
    interaction: float
    total: float


def bends(fit: Fit, data: ChoiceData, seed: int) -> list[Bend]:
    """Return the bend and the interaction of each variable that has any, the largest first."""
    random = stream(seed, "bends")
    data = data.subsample(_CASES)
    data = data[data.content_order()[random.permutation(len(data))]]  # neighbours swap values
    data = shuffled(data, random)
    weights = fit.model.probabilities(fit.theta, data) * data.weight
    records = []
    for a, feature in enumerate(data.attributes):
        swapped = data.x[a].copy()
        for row, offered in zip(swapped, data.available, strict=True):
            row[offered] = np.roll(row[offered], 1)
        response = _direct_response(fit, data, a, swapped)
        parts = [
            _unexplained(response[j], data.x[a, j][None], swapped[j][None], weights[j])
            for j in np.flatnonzero(data.defined[a])
        ]
        records.append(_record(feature.name, parts, weights[data.defined[a]].sum()))
    before = _utilities(fit, data)
    for variable in dict.fromkeys(feature.variable for feature in data.characteristics):
        rows = [c for c, f in enumerate(data.characteristics) if f.variable == variable]
        z = data.z.copy()
        z[rows] = np.roll(z[rows], 1, axis=1)
        change = _utilities(fit, replace(data, z=z)) - before
        parts = [
            _unexplained(y, data.z[rows], z[rows], w)
            for y, w in _against_rivals(change, data, weights)
        ]
        records.append(_record(variable, parts, weights.sum()))
    return sorted((r for r in records if r.total > 1e-6), key=lambda bend: -bend.total)


def _utilities(fit: Fit, data: ChoiceData) -> Floats:
    """Return V (J, N). An ordered model's one utility serves for each level but the lowest."""
    model = fit.model
    if not model.kernel.is_ordered:
        return model.mean_utilities(fit.theta, data)
    v = model.average(model.utilities(fit.theta, data), fit.theta, data)[-1]
    return np.outer(np.arange(len(data.alternatives)) > 0, v)


def _direct_response(fit: Fit, data: ChoiceData, a: int, values: Floats) -> Floats:
    """Return the change in each V (J, N) when its alternative's attribute takes these values."""
    model = fit.model

    def moved(j: slice | int) -> ChoiceData:
        x = data.x.copy()
        x[a, j] = values[j]
        return replace(data, x=x)

    if not model.reads_rivals(fit.theta, data):
        after, before = (_utilities(fit, d) for d in (moved(slice(None)), data))
        return after - before
    response = np.zeros(values.shape)
    coefficients = model.coefficients(fit.theta)
    for j in np.flatnonzero(data.defined[a]).tolist():
        shift = FiniteDifference(data, moved(j), rivals=partial(rival_weights, fit, data, j))
        response[j] = model.average(shift.quotient(model, coefficients), fit.theta, data)[j]
    return response


def _against_rivals(
    change: Floats, data: ChoiceData, weights: Floats
) -> list[tuple[Floats, Floats]]:
    """Return each change in V, less that of the most often available alternative, and weights."""
    anchor = int(data.available.sum(axis=1).argmax())
    total = weights.sum(axis=0) * data.available[anchor]
    share = weights / np.maximum(weights.sum(axis=0) - weights[anchor], 1e-300)
    return [
        (change[j] - change[anchor], total * share[j]) for j in range(len(change)) if j != anchor
    ]


def _unexplained(response: Floats, old: Floats, new: Floats, weights: Floats) -> Floats:
    """Return the weighted residual sums of squares of a line, and of a linear spline."""
    used = weights > 0
    if not used.any():
        return np.zeros(2)
    old, new = old[:, used], new[:, used]
    root = np.sqrt(weights[used])
    knots = np.quantile(old, _KNOTS, axis=1)[..., None]
    hinges = (np.maximum(new - knots, 0) - np.maximum(old - knots, 0)).reshape(-1, len(root))
    residual_sums = []
    for basis in (new - old, np.vstack([new - old, hinges])):
        x, y = (basis * root).T, response[used] * root
        residual_sums.append(np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2))
    return np.array(residual_sums)


def _record(name: str, parts: list[Floats], weight: float) -> Bend:
    # A difference of two cases has twice the variance of one.
    line, curve = np.sum(parts, axis=0) / (2 * weight or 1)
    bend, interaction, total = np.sqrt([max(line - curve, 0), curve, line]).tolist()
    return Bend(name=name, bend=bend, interaction=interaction, total=total)
