"""The range of each variable on the training rows, and the cases that leave it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.groups import MANY_ALTERNATIVES
from nnlogit_cli.records import record
from nnlogit_cli.spec.checks.unlabelled import ANY_ROW, display_name

_ROUNDING = 1e-9  # of a range's larger end: a value no further outside it counts as inside


@record
class Range:
    variable: str
    alternative: str | None  # None for a characteristic
    low: float
    mean: float
    high: float


def ranges(data: ChoiceData, apart: bool = False) -> list[Range]:
    """Return each variable's range, for each alternative, over the cases where that is available.

    Unlabelled alternatives share one range. So do very many alternatives, unless `apart` is set.
    """
    is_pooled = len(data.alternatives) > MANY_ALTERNATIVES and not apart
    is_ever_available = data.available.any(axis=1)
    summaries: defaultdict[tuple[str, str], list[Floats]] = defaultdict(list)
    for name, _, applies, values in _lazy_blocks(data):
        if applies.any():
            summaries[name, ANY_ROW].append(_summary(values, applies))
    for (name, j), values in _by_alternative(data).items():
        if is_ever_available[j]:
            alternative = ANY_ROW if is_pooled else display_name(data.alternatives[j])
            summaries[name, alternative].append(_summary(values, data.available[j]))
    of_attributes = [_range(*key, parts) for key, parts in summaries.items()]
    return of_attributes + [
        _range(feature.name, None, [_summary(values)])
        for feature, values in zip(data.characteristics, data.z, strict=True)
    ]


def _summary(values: Floats, applies: Bools = np.True_) -> Floats:
    """Return the minimum, maximum, sum and number of the values that apply."""
    if not applies.all():
        values = values[applies]
    return np.array([values.min(), values.max(), values.sum(), values.size])


def _range(variable: str, alternative: str | None, summaries: list[Floats]) -> Range:
    lows, highs, sums, counts = np.array(summaries).T
    return Range(
        variable=variable,
        alternative=alternative,
        low=float(lows.min()),
        mean=float(sums.sum() / counts.sum()),
        high=float(highs.max()),
    )


def _by_alternative(data: ChoiceData) -> dict[tuple[str, int], Floats]:
    """Return the values (N,) of the attributes and the formulas' inputs, by name and alternative.

    Lazy data give nothing here, and are read by `_lazy_blocks`.
    """
    if not data.is_in_memory:
        return {}
    values = {
        (data.attributes[a].name, j): data.x[a, j] for a, j in np.argwhere(data.defined).tolist()
    }
    for model, utilities in data.compiled_utilities.items():
        for j, names in enumerate(utilities.inputs):
            for row, name in enumerate(names):
                values[name, j] = data.inputs[model][row, j]
    return values


def _lazy_blocks(data: ChoiceData) -> Iterator[tuple[str, slice, Bools, Floats]]:
    """Yield the attributes and the formulas' inputs of lazy data, by blocks of n cases.

    Each item is a name, the cases, a mask (J, n) of where the variable applies, and its values.
    """
    if data.is_in_memory:
        return
    variables = [(f.name, data.x, a, data.defined[a]) for a, f in enumerate(data.attributes)]
    for model, utilities in data.compiled_utilities.items():
        rows_and_names = chain.from_iterable(enumerate(names) for names in utilities.inputs)
        for row, name in dict.fromkeys(rows_and_names):
            is_defined = np.array([names[row : row + 1] == (name,) for names in utilities.inputs])
            variables.append((name, data.inputs[model], row, is_defined))
    for name, array, row, is_defined in variables:
        for cases in data.blocks(len(is_defined)):
            applies = data.available[:, cases] & is_defined[:, None]
            yield name, cases, applies, array[..., cases][row]


def outside_ranges(scenario: ScenarioData, training_ranges: list[Range]) -> Bools:
    """Return a mask (N,) of the cases with a value outside its alternative's training range."""
    data = scenario.data
    bounds = _bounds(training_ranges)
    is_outside = np.zeros(len(scenario), dtype=bool)
    for feature, values in zip(data.characteristics, data.z, strict=True):
        is_outside |= _is_beyond(values, *bounds[feature.name, None])
    for name, cases, applies, values in _lazy_blocks(data):
        if ends := bounds.get((name, ANY_ROW)):
            is_outside[cases] |= (_is_beyond(values, *ends) & applies).any(axis=0)
    # An added alternative stands in a copy of the data, in the row of the one that it is like.
    added = [(new.row, new.data) for new in scenario.added]
    for only_row, part in [(None, data), *added]:
        for (name, j), values in _by_alternative(part).items():
            ends = bounds.get((name, data.alternatives[j])) or bounds.get((name, ANY_ROW))
            if only_row in (None, j) and ends:
                is_outside |= _is_beyond(values, *ends) & part.available[j]
    return is_outside


def _bounds(training_ranges: list[Range]) -> dict[tuple[str, str | None], tuple[float, float]]:
    """Return the ends of the ranges, by variable and alternative.

    Each attribute also gets its range over all alternatives, which serves for a new alternative.
    """
    bounds = {(r.variable, r.alternative): (r.low, r.high) for r in training_ranges}
    for variable in {r.variable for r in training_ranges if r.alternative}:
        parts = [r for r in training_ranges if r.variable == variable]
        overall = min(r.low for r in parts), max(r.high for r in parts)
        bounds.setdefault((variable, ANY_ROW), overall)
    return bounds


def _is_beyond(values: Floats, low: float, high: float) -> Bools:
    slack = _ROUNDING * max(abs(low), abs(high))
    return (values < low - slack) | (values > high + slack)
