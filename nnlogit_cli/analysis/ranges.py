"""The range of each variable on the training rows, and the cases that leave it."""

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes import World
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.records import record


@record
class Range:
    variable: str
    alternative: str | None  # None for a characteristic
    low: float
    mean: float
    high: float


def ranges(data: ChoiceData) -> list[Range]:
    found = []
    for a, j in np.argwhere(data.defined & data.available.any(axis=1)).tolist():
        offered = data.available[j]
        values = data.x[a, j] if offered.all() else data.x[a, j, offered]
        found.append(_range(data.attributes[a].name, data.alternatives[j], values))
    own = zip(data.characteristics, data.z, strict=True)
    return found + [_range(feature.name, None, values) for feature, values in own]


def _range(variable: str, alternative: str | None, values: Floats) -> Range:
    low, mean, high = float(values.min()), float(values.mean()), float(values.max())
    return Range(variable=variable, alternative=alternative, low=low, mean=mean, high=high)


def outside(world: World, trained: list[Range]) -> Bools:
    """The cases with a value beyond what the training rows had, for the same alternative."""
    data, found = world.data, np.zeros(len(world), dtype=bool)
    attributes = [feature.name for feature in data.attributes]
    characteristics = [feature.name for feature in data.characteristics]
    for seen in trained:
        slack = 1e-9 * max(abs(seen.low), abs(seen.high))
        low, high = seen.low - slack, seen.high + slack
        if seen.alternative is None:
            values = data.z[characteristics.index(seen.variable)]
            found |= (values < low) | (values > high)
            continue
        a, j = attributes.index(seen.variable), data.alternatives.index(seen.alternative)
        for part in (data, *(copy for _, like, copy in world.added if like == j)):
            found |= ((part.x[a, j] < low) | (part.x[a, j] > high)) & part.available[j]
    return found
