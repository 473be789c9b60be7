"""The distribution of one random coefficient, in closed form."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from nnlogit_cli.arrays import Floats

LOG_SIGNS = {"lognormal": 1.0, "negative_lognormal": -1.0}
HALF_WIDTHS = {"triangular": math.sqrt(6), "uniform": math.sqrt(3)}  # in standard deviations


@dataclass(frozen=True)
class Marginal:
    shape: str
    mean: float
    sd: float
    median: float
    share_positive: float

    @classmethod
    def of(cls, shape: str, mean: float, sd: float) -> "Marginal":
        """From the mean and standard deviation: a lognormal's are those of its log."""
        if sign := LOG_SIGNS.get(shape):
            with np.errstate(over="ignore"):
                median, size = np.exp([mean, mean + sd**2 / 2])
                spread = size * np.sqrt(np.expm1(sd**2))
            return cls(shape, sign * size, spread, sign * median, float(sign > 0))
        return cls(shape, mean, sd, mean, _below(shape, mean / sd) if sd else float(mean > 0))


def _below(shape: str, x: float) -> float:
    """The distribution function, at mean 0 and variance 1."""
    if shape not in HALF_WIDTHS:
        return NormalDist().cdf(x)
    beyond = max(1 - abs(x) / HALF_WIDTHS[shape], 0)
    tail = (beyond if shape == "uniform" else beyond**2) / 2
    return 1 - tail if x > 0 else tail


def bounded_variates(shape: str, z: Floats) -> tuple[Floats, Floats]:
    """From standard normal z to values with mean 0 and variance 1, and their slopes in z."""
    from scipy.special import ndtr

    tails, width = np.maximum(2 * ndtr(-np.abs(z)), 1e-300), HALF_WIDTHS[shape]
    density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    if shape == "uniform":
        return width * np.sign(z) * (1 - tails), 2 * width * density
    return width * np.sign(z) * (1 - np.sqrt(tails)), width * density / np.sqrt(tails)
