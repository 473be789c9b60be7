"""The allocation parameters (alphas) of a cross-nested logit, which sum to 1 for each alternative.

They are parametrised by stick-breaking. An alternative's first free alpha is a parameter, each
later one takes a share of what is left, and the last takes the rest. So bounds alone keep them all
valid. There are A alphas, F factors and L parameters.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.models.parameters import Parameter

_TINY = 1e-12  # added to each factor, so that an alpha of 0 has a logarithm


class _Factor(NamedTuple):
    """`offset + sign * theta[position]`, which is a factor of each of these alphas."""

    alphas: Sequence[str]
    offset: float = 0
    sign: int = 0
    position: int = 0


@dataclass(frozen=True)
class Allocation:
    """Each alpha is a product of factors, and the factors are `offsets + signs @ theta`."""

    names: tuple[str, ...]  # of the alphas
    parameters: tuple[Parameter, ...]
    has_factor: Floats  # (A, F): 1 where an alpha has the factor
    offsets: Floats  # (F,)
    signs: Floats  # (F, L)

    @classmethod
    def of(cls, groups: Sequence[Sequence[str]], fixed: Mapping[str, float]) -> "Allocation":
        """Parametrise the alphas. Each of `groups` has the names of one alternative's."""
        parameters: list[Parameter] = []
        factors: list[_Factor] = []
        for group in groups:
            for name in group:
                if name in fixed:
                    factors.append(_Factor([name], sign=1, position=len(parameters)))
                    parameters.append(Parameter(name, fixed[name]))
            free = [name for name in group if name not in fixed]
            remainder = max(1 - sum(fixed.get(name, 0) for name in group), 0)
            if len(free) == 1 or not remainder:
                factors.append(_Factor(free, offset=remainder))
                continue
            for k, name in enumerate(free[:-1]):
                upper = 1 if k else remainder
                position = len(parameters)
                factors.append(_Factor([name], sign=1, position=position))
                factors.append(_Factor(free[k + 1 :], offset=upper, sign=-1, position=position))
                label = f"share of the rest for {name}" if k else name
                parameters.append(Parameter(label, upper / (len(free) - k), lower=0, upper=upper))
        names = tuple(name for group in groups for name in group)
        positions = np.arange(len(parameters))
        return cls(
            names=names,
            parameters=tuple(parameters),
            has_factor=np.array([[name in f.alphas for f in factors] for name in names], float),
            offsets=np.array([f.offset for f in factors], float),
            signs=np.array([f.sign * (positions == f.position) for f in factors], float),
        )

    @property
    def start(self) -> Floats:
        """The theta at which each alternative's free alphas are equal."""
        return np.array([parameter.start for parameter in self.parameters])

    def _factors(self, theta: Floats) -> Floats:
        return np.maximum(self.offsets + theta @ self.signs.T, 0) + _TINY

    def alphas(self, theta: Floats) -> Floats:
        """Return the alphas (A,) at one theta (L,)."""
        return np.where(self.has_factor, self.offsets + self.signs @ theta, 1).prod(axis=1)

    def log_alphas(self, theta: Floats) -> Floats:
        """Return the logs of the alphas (..., A) at theta (..., L)."""
        return np.log(self._factors(theta)) @ self.has_factor.T

    def jacobian(self, theta: Floats) -> Floats:
        """Return the Jacobian (..., A, L) of `log_alphas`."""
        return self.has_factor @ (self.signs / self._factors(theta)[..., None])

    def hessian(self, theta: Floats, weights: Floats) -> Floats:
        """Return the Hessian (L, L) of the sum of `log_alphas` times these weights (A,)."""
        by_factor = weights @ self.has_factor / self._factors(theta) ** 2
        return -(self.signs.T * by_factor) @ self.signs
