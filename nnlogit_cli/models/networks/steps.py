"""Smooth steps between a variable's quantiles: tanh((u - middle) * steepness) - mean."""

from itertools import pairwise

import numpy as np

from nnlogit_cli.arrays import Floats, thinned

_QUANTILES = (1 - np.cos(np.linspace(0, np.pi, 11))) / 2  # closer together in the tails
_SAMPLE = 20_000
_SHARP, _GENTLE = 2.0, 1.2  # a step's steepness times its width

Step = tuple[int, float, float, float]  # its input, middle, steepness and mean

FLAT: Step = (0, 0.0, 0.0, 0.0)


def steps_of(row: int, values: Floats, is_sharp: bool = False) -> list[Step]:
    """Unless sharp, each overlaps its neighbours enough that their slopes leave no ripple."""
    values = thinned(np.sort(values), _SAMPLE)
    knots = np.unique(values[np.round(_QUANTILES * (len(values) - 1)).astype(int)].round(6))
    rise = _SHARP if is_sharp or len(knots) == 2 else _GENTLE
    shapes = [((low + high) / 2, rise / (high - low)) for low, high in pairwise(knots.tolist())]
    return [(row, m, k, float(np.tanh((values - m) * k).mean())) for m, k in shapes]


def falling(steps: list[Step]) -> list[Step]:
    return [(row, middle, -steepness, -mean) for row, middle, steepness, mean in steps]
