"""The annealed gradient method: Eq. 8 of Nakayama, Takayama & Yamashita."""

import math

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.spec.model_settings import Annealing

_TRACE_POINTS = 60


def anneal(
    likelihood: Likelihood, theta: Floats, schedule: Annealing, random: np.random.Generator
) -> tuple[Floats, dict[int, Floats]]:
    """Return each chain's best point, and its mean penalised log-likelihood at some steps.

    The noise has variance T0 / ln m, so m starts at 2. That hardly cools, so the last point is no
    better than any other.
    """
    table = likelihood.model.parameters
    cases = likelihood.total_weight
    noise_scale = table.free.astype(float)
    noise_scale[table.scales] *= 0.1
    best = theta.copy()
    best_value = np.full(len(theta), -np.inf)
    trace = {}
    for step in range(schedule.steps):
        value, gradient = likelihood(theta)
        higher = value > best_value
        best[higher], best_value[higher] = theta[higher], value[higher]
        if step % math.ceil(schedule.steps / _TRACE_POINTS) == 0:
            trace[step] = value / cases
        deviation = math.sqrt(schedule.temperature / math.log(step + 2))
        theta = theta + np.clip(gradient * (schedule.rate / cases), -1, 1)
        theta += deviation * noise_scale * random.standard_normal(theta.shape)
        if table.is_bounded:
            np.clip(theta, *table.usual_bounds, out=theta)
    return best, trace
