"""What each parameter of a formula stands for, which shows whether two models are nested.

An effect is known by its values in the data and not by its spelling, so `b * CAR_TT / 100` is the
effect of an attribute that is defined so. Values are compared by a checksum: their sum over the
cases with random weights.
"""

from collections.abc import Hashable

import numpy as np

from nnlogit_cli.arrays import Floats, blocks, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.parameters import ParameterTable
from nnlogit_cli.models.protocols import Restrictions, Utility


def formula_restrictions(utility: Utility, data: ChoiceData) -> Restrictions | None:
    """Return each parameter's effects, or None if one has none or two have the same.

    With its non-linear parameters at their starts, V is linear, and has the effects that a linear
    utility would. Each non-linear parameter has one more effect, which is null at its start.
    """
    table = ParameterTable(utility.parameters)
    linear = list(utility.linear_positions)
    weights = stream(0, "places").uniform(1, 2, len(data)) * data.available
    start = table.start.copy()
    start[linear] = 0
    offsets, columns = _checksums(utility, start, data, weights)
    _, derivatives = _checksums(utility, _generic_point(table, start, linear), data, weights)
    effects_of_variables = _effects_of_variables(data, weights)

    def linear_effects(p: int) -> list[Hashable]:
        sums = _without_common_shift(columns[p], data, weights).tolist()
        keys = [(j, _rounded(total)) for j, total in enumerate(sums) if total]
        return [effects_of_variables.get(key, key) for key in keys]

    restrictions: Restrictions = {}
    for name, p in table.positions.items():
        null_value = start[p]
        if p in linear:
            effects = linear_effects(p)
        else:
            effects = [(name, start[p], *map(_rounded, derivatives[p]))]
            if not table.lower[p] < start[p] < table.upper[p]:
                null_value = np.nan  # on a bound, the likelihood-ratio test fails
        if offsets.any():  # only models with the same offset can be nested
            offset = tuple(map(_rounded, offsets))
            effects = [(effect, offset) for effect in effects]
        if not effects or not restrictions.keys().isdisjoint(effects):
            return None
        restrictions |= dict.fromkeys(effects, (name, null_value))
    return restrictions


def _generic_point(table: ParameterTable, start: Floats, linear: list[int]) -> Floats:
    """Move the linear parameters off 0, where the derivatives in the others may vanish.

    The point depends on the parameters' names alone, and so is the same in another formula.
    """
    steps = np.array([stream(0, name).uniform(0.01, 0.02) for name in table.positions])
    return table.clip(start + np.where(np.isin(range(table.size), linear), steps, 0))


def _rounded(value: float) -> str:
    return f"{value:.9e}"


def _checksums(
    utility: Utility, theta: Floats, data: ChoiceData, weights: Floats
) -> tuple[Floats, Floats]:
    """Return the weighted sums over the cases of V (J,), and of its derivatives (P, J)."""
    count = len(data.alternatives)
    of_v = np.zeros(count)
    of_derivatives = np.zeros((utility.size + 1, count))
    for block in blocks(len(data), utility.width):
        inputs = utility.inputs(data[block])
        [v], _ = utility.forward(theta[None], inputs)
        of_v += np.vecdot(v, weights[:, block])
        design = utility.jacobian(theta, inputs)
        cells = design.slots, np.arange(count)[:, None]
        of_derivatives[cells] += np.matvec(design.columns, weights[:, block])
    return of_v, of_derivatives[:-1]


def _effects_of_variables(data: ChoiceData, weights: Floats) -> dict[Hashable, Hashable]:
    """Return the effects that a linear utility may have, by their alternative and checksum."""
    checksums = {
        "characteristic": data.z @ weights.T,
        "attribute": np.vecdot(data.x, weights),
        "constant": weights.sum(axis=1)[None],
    }
    return {
        (j, _rounded(total)): (source, row, j)
        for source, table in checksums.items()
        for (row, j), total in np.ndenumerate(table)
    }


def _without_common_shift(checksums: Floats, data: ChoiceData, weights: Floats) -> Floats:
    """Replace a column's checksums (J,) by an attribute's, if the two differ only by a number.

    The number must be the same in all alternatives, as between time and boxcox(time, 1).
    """
    totals = np.maximum(weights.sum(axis=1), 1e-300)
    for of_attribute in np.vecdot(data.x, weights):
        mean_differences = (checksums - of_attribute) / totals
        if np.ptp(mean_differences) < 1e-11 * np.abs(of_attribute / totals).max():
            return of_attribute
    return checksums
