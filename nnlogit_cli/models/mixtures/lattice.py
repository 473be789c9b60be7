"""Rank-1 lattices: points spread evenly over the unit cube, for numerical integrals."""

from functools import cache

import numpy as np

from nnlogit_cli.arrays import Ints

_CANDIDATES = 200  # steps that are tried for each dimension
_IMPORTANCE = 0.1  # of an interaction of two dimensions, beside either alone


@cache
def lattice(dimensions: int, count: int) -> Ints:
    """Return integers (dimensions, count). Each row takes 0 to count - 1 once.

    The steps are chosen one at a time, for the least worst-case error on smooth periodic functions
    (Sloan & Reztsov's component-by-component construction). No step serves twice, since two
    dimensions would then move together. Where steps run out, a row is in a random order, as in a
    Latin hypercube.
    """
    index = np.arange(count)
    steps = np.flatnonzero(np.gcd(index[: count // 2 + 1], count) == 1)
    steps = steps[np.linspace(0, len(steps) - 1, min(len(steps), _CANDIDATES)).astype(int)]
    rows = steps[:, None] * index % count
    factors = 1 + _IMPORTANCE * 2 * np.pi**2 * ((rows / count) ** 2 - rows / count + 1 / 6)
    chosen = [0]
    product = factors[0]
    for _ in range(1, min(dimensions, len(steps))):
        errors = (factors @ product).round(9)
        errors[chosen] = np.inf
        chosen.append(int(errors.argmin()))
        product = product * factors[chosen[-1]]
    others = np.tile(index, (dimensions - len(chosen), 1))
    return np.vstack([rows[chosen], np.random.default_rng(0).permuted(others, axis=1)])
