"""A formula's places, which tell whether another model is the same one under restrictions.

A place is known by its values in the data and not by its spelling, so `b * CAR_TT / 100` fills the
place of an attribute that is defined so. Values are compared by one random weighted sum of them.
"""

from collections.abc import Hashable

import numpy as np

from nnlogit_cli.arrays import Floats, blocks, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.parameters import ParameterTable
from nnlogit_cli.models.protocols import Restrictions, Utility


def formula_restrictions(utility: Utility, data: ChoiceData) -> Restrictions | None:
    """With its non-linear parameters at their starts, V is linear, and has a linear utility's
    places. Each of those parameters has one more, where it has no effect at its start."""
    table, linear = ParameterTable(utility.parameters), list(utility.linear_positions)
    weights = stream(0, "places").uniform(1, 2, len(data)) * data.available
    start = table.start.copy()
    start[linear] = 0
    offsets, columns = _sums(utility, start, data, weights)
    # A point that depends on the names alone, and so is the same in another formula.
    anywhere = np.array([stream(0, name).uniform(0.01, 0.02) for name in table.positions])
    anywhere = table.clip(start + np.where(np.isin(range(table.size), linear), anywhere, 0))
    slopes = _sums(utility, anywhere, data, weights)[1]
    known, offset = _variable_places(data, weights), tuple(map(_rounded, offsets))
    found: Restrictions = {}
    for name, p in table.positions.items():
        if p in linear:
            sums = _unshifted(columns[p], data, weights)
            own = [known.get(k := (j, _rounded(s)), k) for j, s in enumerate(sums.tolist()) if s]
        else:
            own = [(name, start[p], *map(_rounded, slopes[p]))]
        own = [(place, offset) if offsets.any() else place for place in own]
        if not own or not found.keys().isdisjoint(own):
            return None
        is_inside = table.lower[p] < start[p] < table.upper[p]  # on a bound, the test fails
        found |= dict.fromkeys(own, (name, start[p] if is_inside or p in linear else np.nan))
    return found


def _rounded(value: float) -> str:
    return f"{value:.9e}"


def _sums(
    utility: Utility, theta: Floats, data: ChoiceData, weights: Floats
) -> tuple[Floats, Floats]:
    """Over the cases: of V (J,), and of its derivatives (P, J)."""
    count = len(data.alternatives)
    values, slopes = np.zeros(count), np.zeros((utility.size + 1, count))
    for run in blocks(len(data), utility.width):
        inputs, own = utility.inputs(data[run]), weights[:, run]
        values += np.vecdot(utility.forward(theta[None], inputs)[0][0], own)
        design = utility.jacobian(theta, inputs)
        slopes[design.slots, np.arange(count)[:, None]] += np.matvec(design.columns, own)
    return values, slopes[:-1]


def _variable_places(data: ChoiceData, weights: Floats) -> dict[Hashable, Hashable]:
    """A linear utility's places, by their alternatives and sums."""
    sums = {
        "characteristic": data.z @ weights.T,
        "attribute": np.vecdot(data.x, weights),
        "constant": weights.sum(axis=1)[None],
    }
    return {
        (j, _rounded(total)): (source, row, j)
        for source, rows in sums.items()
        for (row, j), total in np.ndenumerate(rows)
    }


def _unshifted(sums: Floats, data: ChoiceData, weights: Floats) -> Floats:
    """Those of the attribute that differs from this column by one number in all alternatives, as
    time does from boxcox(time, 1), if there is one."""
    totals = np.maximum(weights.sum(axis=1), 1e-300)
    for own in np.vecdot(data.x, weights):
        if np.ptp((sums - own) / totals) < 1e-11 * np.abs(own / totals).max():
            return own
    return sums
