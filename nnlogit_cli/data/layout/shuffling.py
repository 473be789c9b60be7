"""Moves rows between the places of their case, which changes no probability.

Places are filled in sorted order, so none is a fair sample of the rows until they are shuffled.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import ChoiceData


def place_order(data: ChoiceData, priority: Floats) -> Ints:
    """(J, N): the row that each cell takes, so that places on offer rise in `priority` (J, N)."""
    order = np.indices(data.available.shape)[0]
    places = np.flatnonzero(data.is_slot)
    order[places] = places[np.where(data.available, priority, np.inf)[places].argsort(axis=0)]
    return order


def random_order(data: ChoiceData, random: np.random.Generator) -> Ints:
    """Each case gets the same one, in whatever order the file has them."""
    return place_order(
        data, random.random(data.available.shape)[:, np.argsort(data.content_order())]
    )


def shuffled(data: ChoiceData, random: np.random.Generator) -> ChoiceData:
    return reordered(data, random_order(data, random)) if data.is_slot.any() else data


def reordered(data: ChoiceData, order: Ints) -> ChoiceData:
    def moved(array: Any) -> Any:
        return array[..., order, np.arange(len(data))]

    return replace(
        data,
        x=moved(data.x),
        inputs={key: moved(own) if own.ndim == 3 else own for key, own in data.inputs.items()},
        available=moved(data.available),
        choice=np.where(data.choice < 0, -1, (order == data.choice).argmax(axis=0)),
        ranks=None if data.ranks is None else moved(data.ranks),
        **data.groupings(moved),
    )


def reordered_cases(cases: Cases, order: Ints) -> Cases:
    cells = order, np.arange(len(cases))
    columns = {name: column[cells] for name, column in cases.columns.items()}
    return replace(cases, columns=columns, lines=cases.lines[cells])
