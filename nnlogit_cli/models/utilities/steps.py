"""Smooth steps between a variable's quantiles: tanh((u - middle) * steepness) - mean."""

from itertools import pairwise

import numpy as np

from nnlogit_cli.arrays import Floats

_SAMPLE = 20_000

Step = tuple[int, float, float, float]  # its input, middle, steepness and mean

FLAT: Step = (0, 0.0, 0.0, 0.0)


def steps_of(row: int, values: Floats, count: int = 10) -> list[Step]:
    """At most so many. Their quantiles are closer together in the tails."""
    values = np.sort(values)[:: len(values) // _SAMPLE + 1]
    levels = (1 - np.cos(np.linspace(0, np.pi, count + 1))) / 2
    knots = np.unique(values[np.round(levels * (len(values) - 1)).astype(int)].round(6))
    shapes = [((low + high) / 2, 2 / (high - low)) for low, high in pairwise(knots.tolist())]
    return [(row, m, k, float(np.tanh((values - m) * k).mean())) for m, k in shapes]


def falling(steps: list[Step]) -> list[Step]:
    return [(row, middle, -steepness, -mean) for row, middle, steepness, mean in steps]
