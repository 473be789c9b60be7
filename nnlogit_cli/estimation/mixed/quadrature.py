"""Rules for integrals against the standard normal density, in any number of dimensions.

The nodes are randomly shifted lattices, mapped through the logistic distribution. Its tails are
heavier than any posterior's, so an integrand fades to 0 at the faces of the cube, and there lattice
rules converge fastest. A rule has two independent halves, whose difference shows its error.
"""

import math
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.models.mixtures.lattice import lattice

_LEAST_LEVEL = 1e-7  # how near to a face of the cube single precision can tell a point


@dataclass(frozen=True)
class QuadratureRules:
    """An independent rule for each respondent. Nodes are made on demand, to save memory."""

    points: Floats  # (K, R / 2): the lattice, in the unit cube
    shifts: Floats  # (G, K, 2): of each half

    @classmethod
    def drawn(
        cls, people: int, dimensions: int, count: int, random: np.random.Generator
    ) -> "QuadratureRules":
        half = (count + 1) // 2
        points = (lattice(dimensions, half) / half).astype(np.float32)
        return cls(points, random.random((people, dimensions, 2), np.float32))

    @property
    def count(self) -> int:
        return 2 * self.points.shape[1]

    def of(self, people: Ints) -> tuple[Floats, Floats]:
        """Return these respondents' nodes (G, K, R), and the logs of their weights (G, R).

        The integral of f over all z is the sum of f at each node times its weight.
        """
        dimensions = len(self.points)
        levels = self.shifts[people, ..., None] + self.points[:, None]
        levels -= np.floor(levels)
        np.maximum(levels, _LEAST_LEVEL, out=levels)
        logs = np.log(1 - levels), np.log(levels, out=levels)
        nodes = logs[1] - logs[0]
        nodes *= _logistic_scale(dimensions, self.count)
        log_weights = -logs[0].sum(axis=1) - logs[1].sum(axis=1)
        # Each half is scaled so that it integrates exp(-z^2 / 2) to exactly a half.
        normal = np.exp(log_weights - np.einsum("gkhr,gkhr->ghr", nodes, nodes) / 2, dtype=float)
        log_weights = log_weights - np.log(2 * normal.sum(axis=2, keepdims=True))
        nodes = nodes.reshape(len(people), dimensions, -1)
        return nodes, log_weights.reshape(len(people), -1)


def _logistic_scale(dimensions: int, count: int) -> float:
    """Return the scale of the logistic distribution. At 0.58 it is nearest to the normal.

    A wider one smooths the integrand further, at a cost that more nodes a dimension can pay.
    """
    return float(np.clip(0.5 + 0.2 * math.log2(count / 2) / dimensions, 0.6, 1.4))
