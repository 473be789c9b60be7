"""What the utilities have in common: choosing columns, z-scores and packing parameters."""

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
    variables = {feature.variable for feature in (*data.attributes, *data.characteristics)}
    constants = None if settings.ordered else constants  # the cuts stand in for them
    return columns_in_use(data, set(filter(settings.uses, variables)), every_level, constants)


def require_one_a_person(data: ChoiceData, row: int, where: str, reason: str) -> None:
    """Refuses a characteristic that varies within a respondent."""
    if data.respondent is not None:
        own = np.zeros(data.respondent.max() + 1)
        own[data.respondent] = data.z[row]
        if (own[data.respondent] != data.z[row]).any():
            raise InputError(
                f"{where}: {data.characteristics[row].variable} differs between one respondent's "
                f"cases, and {reason}"
            )


def with_constants(
    constants: bool | tuple[str, ...], alternatives: tuple[str, ...], base: int
) -> tuple[int, ...]:
    """The alternatives that have a constant."""
    if isinstance(constants, bool):
        return tuple(
            j
            for j in range(len(alternatives))
            if constants and j != base and not is_slot(alternatives[j])
        )
    return tuple(j for j, name in enumerate(alternatives) if name in constants)


@dataclass(frozen=True)
class Scaling:
    """The mean and standard deviation of each input on the training rows."""

    means: tuple[float, ...]
    deviations: tuple[float, ...]

    @classmethod
    def of(cls, inputs: Sequence[tuple[Floats, Floats]]) -> "Scaling":
        """From each input's values and their weights."""
        means, deviations = [], []
        for values, weights in inputs:
            total = weights.sum() or 1.0
            mean = float((values * weights).sum() / total)
            deviation = math.sqrt(((values - mean) ** 2 * weights).sum() / total)
            means.append(mean)
            deviations.append(deviation if deviation > 1e-12 * abs(mean) else abs(mean) or 1.0)
        return cls(tuple(means), tuple(deviations))

    def apply(self, values: Floats, dtype: Any) -> Floats:
        """`values` is (..., inputs, n)."""
        centred = values - np.array(self.means)[:, None]
        centred /= np.array(self.deviations)[:, None]
        return centred.astype(dtype, copy=False)


def with_ones(values: Floats) -> Floats:
    """(..., inputs, n) with one more input, which is 1 and carries the thresholds."""
    ones = np.ones((*values.shape[:-2], 1, values.shape[-1]), values.dtype)
    return np.concatenate([values, ones], axis=-2)


def count(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes))


def unpack(theta: Floats, shapes: Shapes) -> list[Floats]:
    """Views of theta (..., P), one (..., *shape) for each shape."""
    parts, start = [], 0
    for shape in shapes:
        stop = start + math.prod(shape)
        parts.append(theta[..., start:stop].reshape(theta.shape[:-1] + shape))
        start = stop
    return parts


def pack(*parts: Floats) -> Floats:
    """The inverse of `unpack`, for parts (S, ...)."""
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)


def spread(shapes: Shapes, *values: Any) -> Floats:
    """A vector (P,) with one value, or a row of values, for each shape."""
    pairs = zip(shapes, values, strict=True)
    return np.concatenate([np.full(shape, value, float).ravel() for shape, value in pairs])
