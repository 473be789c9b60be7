"""Chooses smoothing parameters by marginal likelihood, with Fellner-Schall updates.

A quadratic penalty is a normal prior on the coefficients, whose precision is the smoothing
parameter. Alternating this update with Newton steps finds the precision under which the data are
likeliest, in the Laplace approximation (Wood and Fasiolo, 2017).
"""

from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats


@dataclass(frozen=True)
class Hyperprior:
    """A gamma prior on a smoothing parameter, which decides it where the data say little.

    It acts as so many further degrees of freedom, which have this roughness between them.
    """

    degrees_of_freedom: float
    roughness: float


def fellner_schall_update(
    smoothing: Floats | float,
    ranks: Floats | int,
    roughness: Floats,
    traces: Floats,
    prior: Hyperprior,
) -> Floats:
    """Return new smoothing parameters: each one's effective degrees of freedom over its roughness.

    For a penalty matrix S, `ranks` has its rank, `roughness` has theta' S theta, and `traces` has
    the trace of S times the posterior covariance of theta.
    """
    degrees_of_freedom = np.maximum(ranks - smoothing * traces, 0)
    return (degrees_of_freedom + prior.degrees_of_freedom) / (roughness + prior.roughness)
