"""Back-propagation in small batches, with Adam's step sizes."""

import math
from collections.abc import Iterator

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.objective import Objective, score

_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.99
_SMALLEST_LAMBDA = 0.05


def train(
    objective: Objective,
    theta: Floats,
    size: int,
    rate: float,
    random: np.random.Generator,
    lower: Floats | None = None,
    steps: int | None = None,
) -> Iterator[Floats]:
    """Move theta (S, P), in float32 and in place. Yield its mean score after each epoch.

    With `steps`, the rate falls to 0 along a cosine over that many steps, and training ends.
    """
    model, cases = objective.model, len(objective.batch)
    total = float(objective.batch.chosen.sum())
    size = math.ceil(cases / math.ceil(cases / size))  # batches of nearly one size
    penalty = np.float32(size / cases) * np.asarray(objective.penalty, np.float32)
    penalised, free, lower = penalty.any(), model.free(), _floor(objective, lower)
    mean, square, step = np.zeros_like(theta), np.zeros_like(theta), 0
    while step != steps:
        shuffled, scored = objective.batch.take(random.permutation(cases)), np.zeros(len(theta))
        for start in range(0, cases, size):
            if step == steps:
                break
            value, gradient = score(model, theta, shuffled[start : start + size], objective.squared)
            scored += value
            if penalised:
                gradient -= penalty * theta
            if model.fixed:
                gradient *= free
            gradient += 1e-12  # keeps its square clear of denormal numbers, which are slow
            step += 1
            mean += (1 - _MEAN_DECAY) * (gradient - mean)
            square += (1 - _SQUARE_DECAY) * (gradient * gradient - square)
            length = rate * math.sqrt(1 - _SQUARE_DECAY**step) / (1 - _MEAN_DECAY**step)
            length *= 0.5 + 0.5 * math.cos(math.pi * step / steps) if steps else 1
            theta += length * mean / np.sqrt(square + 1e-12)
            if lower is not None:
                np.maximum(theta, lower, out=theta)
        yield scored / total


def _floor(objective: Objective, lower: Floats | None) -> Floats | None:
    model = objective.model
    if lower is None and not model.kernel.names:
        return None
    floor = np.full(model.size, -np.inf, np.float32)
    floor[model.lambdas] = np.minimum(_SMALLEST_LAMBDA, model.origin()[model.lambdas])
    if lower is not None:
        floor[: len(lower)] = lower
    return floor
