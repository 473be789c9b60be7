"""Rank-1 lattices: points spread evenly over the unit cube, for numerical integrals."""

from functools import cache

import numpy as np

from nnlogit_cli.arrays import Ints

_CANDIDATES = 200  # steps that are tried for each dimension
_IMPORTANCE = 0.1  # of an interaction of two dimensions, beside either alone


@cache
def lattice(dimensions: int, count: int) -> Ints:
    """Return integers (dimensions, count). Each row takes 0 to count - 1 once, by its own step.

    The steps are chosen one at a time, for the least worst-case error on smooth periodic functions
    (Sloan & Reztsov's component-by-component construction).
    """
    index = np.arange(count)
    steps = np.flatnonzero(np.gcd(index[: count // 2 + 1], count) == 1)
    steps = steps[np.linspace(0, len(steps) - 1, min(len(steps), _CANDIDATES)).astype(int)]
    rows = steps[:, None] * index % count
    factors = 1 + _IMPORTANCE * 2 * np.pi**2 * ((rows / count) ** 2 - rows / count + 1 / 6)
    chosen = [0]
    product = factors[0]
    for _ in range(1, dimensions):
        chosen.append(int((factors @ product).round(9).argmin()))
        product = product * factors[chosen[-1]]
    return rows[chosen]
