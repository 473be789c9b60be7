"""Moves rows between the slots of their case, which changes no probability.

Slots are filled in sorted order, so no slot is a fair sample of the rows until they are shuffled.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import ChoiceData


def slot_order(data: ChoiceData, priority: Floats) -> Ints:
    """Return the order (J, N) that sorts each case's slots by rising `priority` (J, N).

    It gives the old row that each cell takes. Unavailable slots go last, and named rows stay put.
    """
    order = np.indices(data.available.shape)[0]
    slots = np.flatnonzero(data.is_slot)
    slot_priority = np.where(data.available, priority, np.inf)[slots]
    order[slots] = slots[slot_priority.argsort(axis=0)]
    return order


def shuffled(data: ChoiceData, random: np.random.Generator) -> ChoiceData:
    """Shuffle each case's slots. A case gets the same shuffle wherever the file has it."""
    if not data.is_slot.any():
        return data
    priority = random.random(data.available.shape)[:, np.argsort(data.content_order())]
    return reordered(data, slot_order(data, priority))


def reordered(data: ChoiceData, order: Ints) -> ChoiceData:
    """Return the arrays with each case's rows in this order (J, N)."""

    def moved(array: Any) -> Any:
        return array[..., order, np.arange(len(data))]

    inputs = {
        model: moved(array) if array.ndim == 3 else array for model, array in data.inputs.items()
    }
    return replace(
        data,
        x=moved(data.x),
        inputs=inputs,
        available=moved(data.available),
        choice=np.where(data.choice < 0, -1, (order == data.choice).argmax(axis=0)),
        ranks=None if data.ranks is None else moved(data.ranks),
        **data.rearranged_groupings(moved),
    )


def reordered_cases(cases: Cases, order: Ints) -> Cases:
    """Return the file's columns with each case's rows in this order (J, N)."""
    cells = order, np.arange(len(cases))
    columns = {name: column[cells] for name, column in cases.columns.items()}
    return replace(cases, columns=columns, lines=cases.lines[cells])
