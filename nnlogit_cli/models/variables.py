"""What the utilities have in common: choosing variables, z-scores, and packing parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.reference_levels import Rows, columns_in_use
from nnlogit_cli.errors import InputError
from nnlogit_cli.spec.checks.unlabelled import is_slot
from nnlogit_cli.spec.model_settings import ModelSettings

Shapes = Sequence[tuple[int, ...]]


def rows_in_use(
    data: ChoiceData,
    settings: ModelSettings,
    every_level: bool = False,
    constants: tuple[int, ...] | None = None,
) -> Rows:
    """Return the rows of `data.x` and of `data.z` that a model with these settings reads.

    Reference levels are left out unless `every_level`. Which they are depends on `constants`, the
    alternatives that have one.
    """
    variables = {feature.variable for feature in (*data.attributes, *data.characteristics)}
    if settings.ordered:
        constants = None  # the cuts take the place of constants
    return columns_in_use(data, set(filter(settings.uses, variables)), every_level, constants)


def require_constant_within_respondents(
    data: ChoiceData, row: int, where: str, reason: str
) -> None:
    """Refuse a characteristic that varies within a respondent. `reason` ends the message."""
    if data.respondent is None:
        return
    by_respondent = np.zeros(data.respondent.max() + 1)
    by_respondent[data.respondent] = data.z[row]
    if (by_respondent[data.respondent] != data.z[row]).any():
        raise InputError(
            f"{where}: {data.characteristics[row].variable} differs between one respondent's "
            f"cases, and {reason}"
        )


def alternatives_with_constants(
    constants: bool | tuple[str, ...], alternatives: tuple[str, ...], base: int
) -> tuple[int, ...]:
    """Return the alternatives that have a constant, given the setting `constants`."""
    if constants is False:
        return ()
    if constants is True:
        return tuple(j for j, name in enumerate(alternatives) if j != base and not is_slot(name))
    return tuple(j for j, name in enumerate(alternatives) if name in constants)


@dataclass(frozen=True)
class Scaling:
    """The mean and standard deviation of each input on the training rows."""

    means: tuple[float, ...]
    deviations: tuple[float, ...]

    @classmethod
    def of(cls, inputs: Sequence[tuple[Floats, Floats]]) -> "Scaling":
        """Measure each input, from its values and their weights."""
        means = []
        deviations = []
        for values, weights in inputs:
            total = weights.sum() or 1.0
            mean = float((values * weights).sum() / total)
            deviation = math.sqrt(((values - mean) ** 2 * weights).sum() / total)
            if not deviation > 1e-12 * abs(mean):  # it varies only by rounding, if at all
                deviation = abs(mean) or 1.0
            means.append(mean)
            deviations.append(deviation)
        return cls(tuple(means), tuple(deviations))

    def apply(self, values: Floats, dtype: Any) -> Floats:
        """Return the z-scores of values (..., inputs, n)."""
        centred = values - np.array(self.means)[:, None]
        centred /= np.array(self.deviations)[:, None]
        return centred.astype(dtype, copy=False)


def with_ones(values: Floats) -> Floats:
    """Append to values (..., inputs, n) an input of ones, whose weights are the biases."""
    ones = np.ones((*values.shape[:-2], 1, values.shape[-1]), values.dtype)
    return np.concatenate([values, ones], axis=-2)


def total_size(shapes: Shapes) -> int:
    """Return the number of values in arrays of these shapes."""
    return sum(map(math.prod, shapes))


def unpack(theta: Floats, shapes: Shapes) -> list[Floats]:
    """Cut theta (..., P) into views, one (..., *shape) for each shape."""
    parts = []
    start = 0
    for shape in shapes:
        stop = start + math.prod(shape)
        parts.append(theta[..., start:stop].reshape(theta.shape[:-1] + shape))
        start = stop
    return parts


def pack(*parts: Floats) -> Floats:
    """Join parts (S, ...) into theta (S, P). It is the inverse of `unpack`."""
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)


def filled(shapes: Shapes, *values: Any) -> Floats:
    """Return a vector (P,) in which each shape is filled with its value, or its row of values."""
    pairs = zip(shapes, values, strict=True)
    return np.concatenate([np.full(shape, value, float).ravel() for shape, value in pairs])
