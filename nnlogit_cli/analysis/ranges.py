"""The range of each variable on the training rows, and the cases that leave it."""

import numpy as np

from nnlogit_cli.analysis import Record
from nnlogit_cli.arrays import Bools
from nnlogit_cli.data.changes import World
from nnlogit_cli.data.choice_data import ChoiceData


def ranges(data: ChoiceData) -> list[Record]:
    records = []
    for a, j in np.argwhere(data.defined & data.available.any(axis=1)).tolist():
        offered = data.available[j]
        values = data.x[a, j] if offered.all() else data.x[a, j, offered]
        place: Record = {"variable": data.attributes[a].name, "alternative": data.alternatives[j]}
        records.append(place | {"low": values.min(), "mean": values.mean(), "high": values.max()})
    for feature, values in zip(data.characteristics, data.z, strict=True):
        place = {"variable": feature.name, "alternative": None}
        records.append(place | {"low": values.min(), "mean": values.mean(), "high": values.max()})
    return records


def outside(world: World, trained: list[Record]) -> Bools:
    """The cases with a value beyond what the training rows had, for the same alternative."""
    data, found = world.data, np.zeros(len(world), dtype=bool)
    attributes = [feature.name for feature in data.attributes]
    characteristics = [feature.name for feature in data.characteristics]
    for record in trained:
        slack = 1e-9 * max(abs(record["low"]), abs(record["high"]))
        low, high = record["low"] - slack, record["high"] + slack
        if record["alternative"] is None:
            values = data.z[characteristics.index(record["variable"])]
            found |= (values < low) | (values > high)
            continue
        a, j = attributes.index(record["variable"]), data.alternatives.index(record["alternative"])
        for part in (data, *(copy for _, like, copy in world.added if like == j)):
            found |= ((part.x[a, j] < low) | (part.x[a, j] > high)) & part.available[j]
    return found
