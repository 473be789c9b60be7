"""Stochastic gradient ascent on small batches, with Adam's step sizes (Kingma & Ba, 2015)."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Protocol, Self

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.contributions import Contributions
from nnlogit_cli.estimation.likelihood import Likelihood

_MEAN_DECAY = 0.9  # of the moving average of the gradient
_SQUARE_DECAY = 0.99  # and of its square


class TrainingCases(Protocol):
    """Cases that can be shuffled, cut into batches, and evaluated at several thetas."""

    def __getitem__(self, cases: slice | Ints) -> Self: ...

    def at(self, theta: Floats) -> Contributions: ...


def batches(
    cases: int, size: int, random: np.random.Generator, people: Ints | None = None
) -> tuple[Ints, list[slice]]:
    """Return a random order of the cases, and slices of about `size` cases in that order.

    Given each case's respondent in `people`, a respondent's cases stay together in one slice.
    """
    starts = np.arange(0, cases, size)
    if people is None:
        order = random.permutation(cases)
    else:
        ranks = random.permutation(people.max() + 1)[people]
        order = np.argsort(ranks, kind="stable")
        starts = np.unique(np.searchsorted(ranks[order], ranks[order[starts]]))
    return order, [slice(start, stop) for start, stop in pairwise([*starts.tolist(), cases])]


def train(
    likelihood: Likelihood,
    theta: Floats,
    size: int,
    rate: float,
    random: np.random.Generator,
    bounds: tuple[Floats, Floats] | None = None,
    steps: int | None = None,
    people: Ints | None = None,
    cases: TrainingCases | None = None,
) -> Iterator[Floats]:
    """Move theta (S, P), in float32 and in place. Yield its mean log-likelihood after each epoch.

    `size` is that of a batch, and `bounds` replace the parameters' usual ones. With `steps`, the
    rate falls to 0 along a cosine over that many steps, and training ends. With `people`, a batch
    has whole respondents, and `cases` may then replace the likelihood's independent ones.
    """
    table = likelihood.model.parameters
    cases = cases or likelihood.cases
    case_count = len(likelihood.data)
    size = math.ceil(case_count / math.ceil(case_count / size))  # batches of nearly one size
    lower, upper = (bound.astype(np.float32) for bound in bounds or table.usual_bounds)
    mean = np.zeros_like(theta)
    mean_square = np.zeros_like(theta)
    step = 0
    while step != steps:
        order, slices = batches(case_count, size, random, people)
        shuffled = cases[order]
        epoch_value = np.zeros(len(theta))
        for batch in slices:
            if step == steps:
                break
            step += 1
            contributions = shuffled[batch].at(theta)
            value = contributions.values().sum(axis=1)
            epoch_value += value
            share = size / case_count
            _, gradient = likelihood.penalised(theta, value, contributions.gradient(), share)
            gradient += 1e-12  # keeps its square clear of subnormal numbers, which are slow
            mean += (1 - _MEAN_DECAY) * (gradient - mean)
            mean_square += (1 - _SQUARE_DECAY) * (gradient * gradient - mean_square)
            length = rate * math.sqrt(1 - _SQUARE_DECAY**step) / (1 - _MEAN_DECAY**step)
            if steps:
                length *= 0.5 + 0.5 * math.cos(math.pi * step / steps)
            theta += length * mean / np.sqrt(mean_square + 1e-12)
            if bounds or table.is_bounded:
                np.clip(theta, lower, upper, out=theta)
        yield epoch_value / likelihood.total_weight
