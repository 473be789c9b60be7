"""How a cross-nested logit shares each alternative among its nests: alphas that sum to 1.

An alternative's first free alpha is a parameter. Each later one takes a share of what is left, and
the last takes the rest, so that bounds alone keep them all valid.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.models.parameters import Parameter

_TINY = 1e-12  # added to each factor, so that an alpha of 0 has a logarithm


@dataclass(frozen=True)
class Allocation:
    """Each alpha is a product of factors, and each factor is `offsets + slopes @ theta`."""

    names: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    uses: Floats  # (alphas, F): 1 where an alpha has the factor
    offsets: Floats  # (F,)
    slopes: Floats  # (F, parameters)

    @classmethod
    def of(cls, groups: Sequence[Sequence[str]], fixed: Mapping[str, float]) -> "Allocation":
        """`groups` are the names of each alternative's alphas."""
        rows: list[Parameter] = []
        factors: list[tuple[Sequence[str], float, int, int]] = []  # alphas, offset, sign, position
        for group in groups:
            for name in filter(fixed.__contains__, group):
                factors.append(([name], 0, 1, len(rows)))
                rows.append(Parameter(name, fixed[name]))
            free = [name for name in group if name not in fixed]
            left = max(1 - sum(fixed.get(name, 0) for name in group), 0)
            if len(free) == 1 or not left:
                factors.append((free, left, 0, 0))
                continue
            for k, name in enumerate(free[:-1]):
                whole = 1 if k else left
                factors += [([name], 0, 1, len(rows)), (free[k + 1 :], whole, -1, len(rows))]
                own = f"share of the rest for {name}" if k else name
                rows.append(Parameter(own, whole / (len(free) - k), 0, whole))
        names = tuple(name for group in groups for name in group)
        uses = np.array([[name in factor[0] for factor in factors] for name in names], dtype=float)
        slopes = [sign * (np.arange(len(rows)) == p) for _, _, sign, p in factors]
        offsets = np.array([factor[1] for factor in factors], dtype=float)
        return cls(names, tuple(rows), uses, offsets, np.array(slopes, dtype=float))

    def factors(self, theta: Floats) -> Floats:
        return np.maximum(self.offsets + theta @ self.slopes.T, 0) + _TINY

    def alphas(self, theta: Floats) -> Floats:
        return np.where(self.uses, self.offsets + self.slopes @ theta, 1).prod(axis=1)

    def logs(self, theta: Floats) -> Floats:
        """(..., alphas)"""
        return np.log(self.factors(theta)) @ self.uses.T

    def jacobian(self, theta: Floats) -> Floats:
        """(..., alphas, parameters), of `logs`."""
        return self.uses @ (self.slopes / self.factors(theta)[..., None])

    def hessian(self, theta: Floats, weights: Floats) -> Floats:
        """Of `logs` times these weights (alphas,)."""
        return -(self.slopes.T * (weights @ self.uses / self.factors(theta) ** 2)) @ self.slopes
