"""Back-propagation in small batches, with Adam's step sizes."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.likelihood import Likelihood

_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.99


def batches(
    cases: int, size: int, random: np.random.Generator, people: Ints | None = None
) -> tuple[Ints, list[slice]]:
    """A random order of the cases, and runs of about `size` in it that split none of `people`."""
    starts = np.arange(0, cases, size)
    if people is None:
        order = random.permutation(cases)
    else:
        places = random.permutation(people.max() + 1)[people]
        order = np.argsort(places, kind="stable")
        starts = np.unique(np.searchsorted(places[order], places[order[starts]]))
    return order, [slice(*ends) for ends in pairwise([*starts.tolist(), cases])]


def train(
    likelihood: Likelihood,
    theta: Floats,
    size: int,
    rate: float,
    random: np.random.Generator,
    bounds: tuple[Floats, Floats] | None = None,
    steps: int | None = None,
    people: Ints | None = None,
) -> Iterator[Floats]:
    """Move theta (S, P), in float32 and in place. Yield its mean log-likelihood after each epoch.

    `bounds` replace the parameters' usual ones. With `steps`, the rate falls to 0 along a cosine
    over that many steps, and training ends. With `people`, a batch has whole respondents.
    """
    table, cases = likelihood.model.parameters, len(likelihood.data)
    size = math.ceil(cases / math.ceil(cases / size))  # batches of nearly one size
    floor, ceiling = (bound.astype(np.float32) for bound in bounds or table.usual)
    mean, square, step = np.zeros_like(theta), np.zeros_like(theta), 0
    while step != steps:
        order, runs = batches(cases, size, random, people)
        shuffled, scored = likelihood.cases[order], np.zeros(len(theta))
        for run in runs:
            if step == steps:
                break
            terms = shuffled[run].at(theta)
            value = terms.values().sum(axis=1)
            scored += value
            gradient = likelihood.penalised(theta, value, terms.gradient(), size / cases)[1]
            gradient += 1e-12  # keeps its square clear of denormal numbers, which are slow
            step += 1
            mean += (1 - _MEAN_DECAY) * (gradient - mean)
            square += (1 - _SQUARE_DECAY) * (gradient * gradient - square)
            length = rate * math.sqrt(1 - _SQUARE_DECAY**step) / (1 - _MEAN_DECAY**step)
            length *= 0.5 + 0.5 * math.cos(math.pi * step / steps) if steps else 1
            theta += length * mean / np.sqrt(square + 1e-12)
            if bounds or table.is_bounded:
                np.clip(theta, floor, ceiling, out=theta)
        yield scored / likelihood.total_weight
