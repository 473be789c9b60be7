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

_POOL_VALUES = 1_000_000
_FEWEST_RULES = 64


@dataclass(frozen=True)
class QuadratureRules:
    """M independent rules. The integral of f over all z is the sum of f(node) exp(log_weight)."""

    nodes: Floats  # (M, K, R)
    log_weights: Floats  # (M, R)

    @classmethod
    def drawn(
        cls, people: int, dimensions: int, count: int, random: np.random.Generator
    ) -> "QuadratureRules":
        """One for each person or, for very many, a pool that they share."""
        rules = min(people, max(_FEWEST_RULES, _POOL_VALUES // (dimensions * count)))
        half = (count + 1) // 2
        points = lattice(dimensions, half) / half + random.random((rules, 2, dimensions, 1))
        points = np.clip(points % 1, 1e-12, 1 - 1e-12)
        nodes = _scale(dimensions, count) * np.log(points / (1 - points))
        log_weights = -np.log((points * (1 - points)).prod(axis=2))
        # Each half gets the normal density's own integral right, and leaves out its constant.
        normal = np.exp(log_weights - (nodes**2).sum(axis=2) / 2)
        log_weights -= np.log(2 * normal.sum(axis=2, keepdims=True))
        return cls(np.concatenate(nodes.swapaxes(0, 1), axis=-1), log_weights.reshape(rules, -1))


def _scale(dimensions: int, count: int) -> float:
    """At 0.58 the logistic is nearest to the normal. A wider one smooths the integrand further, at
    a cost that more nodes for each dimension can pay."""
    return float(np.clip(0.5 + 0.2 * math.log2(count / 2) / dimensions, 0.6, 1.4))
