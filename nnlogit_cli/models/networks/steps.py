"""Smooth steps between a variable's quantiles, which are the inputs of a monotone network."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats, thinned

_QUANTILES = (1 - np.cos(np.linspace(0, np.pi, 11))) / 2  # closer together in the tails
_MOST_VALUES = 20_000  # enough to place the steps
# A step's steepness times its width. Gentle steps overlap enough that their sum has no ripple.
_SHARP = 2.0
_GENTLE = 1.2


class Step(NamedTuple):
    """The function tanh((u - middle) * steepness) - mean of one input u."""

    row: int  # of u among the network's inputs
    middle: float
    steepness: float
    mean: float  # of the tanh, on the training cases


FLAT = Step(0, 0.0, 0.0, 0.0)  # it is 0 everywhere, and serves as padding


def steps_of(row: int, values: Floats, is_sharp: bool = False) -> list[Step]:
    """Return a rising step between each two neighbouring quantiles of an input's values."""
    values = thinned(np.sort(values), _MOST_VALUES)
    ranks = np.round(_QUANTILES * (len(values) - 1)).astype(int)
    knots = np.unique(values[ranks].round(6))
    sharpness = _SHARP if is_sharp or len(knots) == 2 else _GENTLE
    steps = []
    for low, high in pairwise(knots.tolist()):
        middle = (low + high) / 2
        steepness = sharpness / (high - low)
        mean = float(np.tanh((values - middle) * steepness).mean())
        steps.append(Step(row, middle, steepness, mean))
    return steps


def falling(steps: list[Step]) -> list[Step]:
    """Return the negatives of these steps."""
    return [step._replace(steepness=-step.steepness, mean=-step.mean) for step in steps]
