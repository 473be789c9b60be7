"""Rules for integrals against the standard normal density, in any number of dimensions.

The nodes are randomly shifted lattices, mapped through the logistic distribution. Its tails are
heavier than any posterior's, so an integrand fades to 0 at the faces of the cube, and there lattice
rules converge fastest. A rule has two independent halves, whose difference shows its error.
"""

import math
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.models.mixtures.lattice import lattice

_MOST_VALUES = 1_000_000  # in all the rules together; beyond it, respondents share rules
_FEWEST_RULES = 64  # that they share, so that the rules' errors still average out


@dataclass(frozen=True)
class QuadratureRules:
    """M independent rules. The integral of f over all z is the sum of f(node) exp(log_weight)."""

    nodes: Floats  # (M, K, R)
    log_weights: Floats  # (M, R)

    @classmethod
    def drawn(
        cls, people: int, dimensions: int, count: int, random: np.random.Generator
    ) -> "QuadratureRules":
        """Return a rule of `count` nodes for each person or, for very many, a pool of rules."""
        rules = min(people, max(_FEWEST_RULES, _MOST_VALUES // (dimensions * count)))
        half = (count + 1) // 2
        shifts = random.random((rules, 2, dimensions, 1))
        points = np.clip((lattice(dimensions, half) / half + shifts) % 1, 1e-12, 1 - 1e-12)
        nodes = _logistic_scale(dimensions, count) * np.log(points / (1 - points))
        log_weights = -np.log((points * (1 - points)).prod(axis=2))
        # Each half is scaled so that it integrates exp(-z^2 / 2) to exactly a half.
        normal = np.exp(log_weights - (nodes**2).sum(axis=2) / 2)
        log_weights -= np.log(2 * normal.sum(axis=2, keepdims=True))
        both_halves = np.concatenate([nodes[:, 0], nodes[:, 1]], axis=-1)
        return cls(both_halves, log_weights.reshape(rules, -1))


def _logistic_scale(dimensions: int, count: int) -> float:
    """Return the scale of the logistic distribution. At 0.58 it is nearest to the normal.

    A wider one smooths the integrand further, at a cost that more nodes a dimension can pay.
    """
    return float(np.clip(0.5 + 0.2 * math.log2(count / 2) / dimensions, 0.6, 1.4))
