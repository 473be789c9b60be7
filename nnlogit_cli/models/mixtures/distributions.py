"""The distribution of one random coefficient, in closed form."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from nnlogit_cli.arrays import Floats

LOG_SIGNS = {"lognormal": 1.0, "negative_lognormal": -1.0}
HALF_WIDTHS = {"triangular": math.sqrt(6), "uniform": math.sqrt(3)}  # in standard deviations
LARGEST_LOG = 50  # of a lognormal coefficient, so that it cannot overflow


@dataclass(frozen=True)
class Marginal:
    """The distribution of one coefficient over people."""

    shape: str
    mean: float
    sd: float
    median: float
    share_positive: float

    @classmethod
    def of(cls, shape: str, mean: float, sd: float) -> "Marginal":
        """Make it from its parameters. A lognormal's are the mean and deviation of its log."""
        if sign := LOG_SIGNS.get(shape):
            with np.errstate(over="ignore"):
                median = np.exp(mean)
                absolute_mean = np.exp(mean + sd**2 / 2)
                deviation = absolute_mean * np.sqrt(np.expm1(sd**2))
            return cls(shape, sign * absolute_mean, deviation, sign * median, float(sign > 0))
        share_positive = _standard_cdf(shape, mean / sd) if sd else float(mean > 0)
        return cls(shape, mean, sd, mean, share_positive)

    def density(self) -> tuple[Floats, Floats]:
        """Return values that span nearly all people, and the density at each. `sd` is above 0."""
        z = np.linspace(-3, 3, 301)
        if sign := LOG_SIGNS.get(self.shape):
            sd_of_log = math.sqrt(2 * math.log(self.mean / self.median))
            z = np.linspace(-3 - sd_of_log, max(3 - sd_of_log, 1), 301)
            values = self.median * np.exp(sd_of_log * z)
            return values, _normal_density(z) / (sign * values * sd_of_log)
        standard = _normal_density(z)
        if half_width := HALF_WIDTHS.get(self.shape):
            to_end = np.maximum(1 - np.abs(z) / half_width, 0)
            standard = (to_end if self.shape == "triangular" else (to_end > 0) / 2) / half_width
        return self.mean + self.sd * z, standard / self.sd


def _normal_density(z: Floats) -> Floats:
    return np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)


def _standard_cdf(shape: str, x: float) -> float:
    """Return the distribution function of a symmetric shape, with mean 0 and variance 1."""
    if shape not in HALF_WIDTHS:
        return NormalDist().cdf(x)
    distance_to_end = max(1 - abs(x) / HALF_WIDTHS[shape], 0)
    tail = (distance_to_end if shape == "uniform" else distance_to_end**2) / 2
    return 1 - tail if x > 0 else tail


def bounded_variates(shape: str, z: Floats) -> tuple[Floats, Floats]:
    """Map standard normal z to uniform or triangular variates with mean 0 and variance 1.

    Returns them, and their derivatives in z.
    """
    from scipy.special import ndtr

    half_width = HALF_WIDTHS[shape]
    both_tails = np.maximum(2 * ndtr(-np.abs(z)), np.finfo(z.dtype).tiny)
    density = _normal_density(z)
    if shape == "uniform":
        return half_width * np.sign(z) * (1 - both_tails), 2 * half_width * density
    root = np.sqrt(both_tails)
    return half_width * np.sign(z) * (1 - root), half_width * density / root
