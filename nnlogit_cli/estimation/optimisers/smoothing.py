"""Chooses smoothing parameters by marginal likelihood, with Fellner-Schall updates.

A quadratic penalty is a normal prior on the coefficients, whose precision is the smoothing
parameter. Alternating this update with Newton steps finds the precision under which the data are
likeliest, in the Laplace approximation (Wood and Fasiolo, 2017).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Hyperprior:
    """A gamma prior on a smoothing parameter, which decides it where the data say little.

    It acts as so many further degrees of freedom, which have this roughness between them.
    """

    degrees_of_freedom: float
    roughness: float


def fellner_schall_update(degrees_of_freedom: Any, roughness: Any, prior: Hyperprior) -> Any:
    """Return new smoothing parameters: each one's effective degrees of freedom over its roughness.

    For a penalty matrix S, the roughness is theta' S theta. The degrees of freedom are its rank,
    less the smoothing parameter times the trace of S times the posterior covariance of theta.
    """
    degrees_of_freedom = np.maximum(degrees_of_freedom, 0)
    return (degrees_of_freedom + prior.degrees_of_freedom) / (roughness + prior.roughness)
