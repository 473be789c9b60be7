"""Chooses a monotone network's inputs from the training cases: their scaling and their steps.

The inputs are the attributes of each network in turn, and then the characteristics.
"""

from itertools import chain

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.networks.steps import FLAT, Step
from nnlogit_cli.spec.model_settings import MonotoneSettings
from nnlogit_cli.spec.selection import ModelRequest


def must_share_network(
    request: ModelRequest, data: ChoiceData, attributes: tuple[int, ...]
) -> bool:
    """Return whether all the alternatives must share one network, and have no constants.

    They must if a marginal utility is wanted of an attribute that differs only between
    alternatives, as a zone's size does. A constant or a network for each would hide its effect.
    That effect then takes in whatever else sets the alternatives apart, so the spec must have
    chosen to do without constants. Otherwise the attribute is refused, as collinear with them.
    """
    settings = request.settings_as(MonotoneSettings)
    if settings.rivals or settings.random or settings.ordered or data.is_slot.any():
        return False
    collinear = {
        data.attributes[a].variable
        for a in attributes
        if data.attributes[a].variable in request.reported_variables
        and data.attributes[a].level is None
        and _differs_only_between_alternatives(data, a)
    }
    return bool(collinear) and collinear <= set(request.without_constants)


def _differs_only_between_alternatives(data: ChoiceData, attribute: int) -> bool:
    pairs = zip(data.x[attribute], data.available, strict=True)
    by_alternative = [x[is_available] for x, is_available in pairs if is_available.any()]
    return not any(map(np.ptp, by_alternative)) and bool(np.ptp([x[0] for x in by_alternative]))


def observed_values(
    data: ChoiceData,
    groups: list[list[int]],
    attributes: tuple[int, ...],
    characteristics: tuple[int, ...],
) -> list[Floats]:
    """Return each input's values, or one 0 if it has none. `groups` each share a network."""
    inputs = [data.x[a, group][data.available[group]] for group in groups for a in attributes]
    inputs += list(data.z[list(characteristics)])
    return [values if len(values) else np.zeros(1) for values in inputs]


def input_scales(observed: list[Floats], signs: tuple[int, ...], networks: int) -> list[float]:
    """Return the factor that standardises each input, and turns a signed one so more is better.

    An attribute has the same factor in every network, since they share its linear coefficient.
    """
    attribute_inputs = networks * len(signs)
    attribute_scales = []
    for a, sign in enumerate(signs):
        deviation = max(map(_deviation, observed[a : attribute_inputs : len(signs)]))
        attribute_scales.append((sign or 1) / (deviation or 1.0))
    characteristic_scales = [1 / (2 * _deviation(z) or 1.0) for z in observed[attribute_inputs:]]
    return attribute_scales * networks + characteristic_scales


def _deviation(values: Floats) -> float:
    """Return the standard deviation or, for two values, half their distance however rare one is."""
    low, high = values.min(), values.max()
    is_binary = ((values == low) | (values == high)).all()
    return float((high - low) / 2 if is_binary else values.std())


def steps_by_network(
    steps_by_input: list[list[Step]], networks: int, attributes: int
) -> list[list[Step]]:
    """Return the steps that each network reads: those of its attributes and the characteristics."""
    of_characteristics = steps_by_input[networks * attributes :]
    return [
        list(chain(*steps_by_input[k * attributes : (k + 1) * attributes], *of_characteristics))
        for k in range(networks)
    ]


def padded(steps: list[list[Step]]) -> tuple[tuple[Step, ...], ...]:
    """Make the lists of steps equally long, with flat steps."""
    longest = max(map(len, steps))
    return tuple((*each, *[FLAT] * (longest - len(each))) for each in steps)
