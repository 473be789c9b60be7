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
    found, is_offered = [], data.available.any(axis=1)
    for (name, j), values in _by_alternative(data).items():
        if is_offered[j]:
            offered = data.available[j]
            own = values if offered.all() else values[offered]
            found.append(_range(name, data.alternatives[j], own))
    listed = zip(data.characteristics, data.z, strict=True)
    return found + [_range(feature.name, None, values) for feature, values in listed]


def _by_alternative(data: ChoiceData) -> dict[tuple[str, int], Floats]:
    """The values of each attribute, and of each expression that only a formula reads."""
    found = {
        (data.attributes[a].name, j): data.x[a, j] for a, j in np.argwhere(data.defined).tolist()
    }
    return found | {
        (words, j): data.inputs[model][row, j]
        for model, written in data.written.items()
        for j, listed in enumerate(written.inputs)
        for row, words in enumerate(listed)
    }


def _range(variable: str, alternative: str | None, values: Floats) -> Range:
    low, mean, high = float(values.min()), float(values.mean()), float(values.max())
    return Range(variable=variable, alternative=alternative, low=low, mean=mean, high=high)


def outside(world: World, trained: list[Range]) -> Bools:
    """The cases with a value beyond what the training rows had, for the same alternative."""
    data, found = world.data, np.zeros(len(world), dtype=bool)
    parts = [(None, data), *((like, copy) for _, like, copy in world.added)]
    tables = [(like, part.available, _by_alternative(part)) for like, part in parts]
    places = {name: j for j, name in enumerate(data.alternatives)}
    characteristics = [feature.name for feature in data.characteristics]
    for seen in trained:
        slack = 1e-9 * max(abs(seen.low), abs(seen.high))
        low, high = seen.low - slack, seen.high + slack
        if seen.alternative is None:
            values = data.z[characteristics.index(seen.variable)]
            found |= (values < low) | (values > high)
            continue
        key = (seen.variable, j := places[seen.alternative])
        for like, available, table in tables:
            if like in (None, j) and key in table:  # a saved formula may not be in use
                found |= ((table[key] < low) | (table[key] > high)) & available[j]
    return found
