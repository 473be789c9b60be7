"""What the score test of a nest needs, for a logit that has none."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.models.kernels.nested import Nested

Nest = tuple[int, ...]  # its alternatives

_MOST_ALTERNATIVES_FOR_ALL_NESTS = 5  # among more, only pairs are tried
_LEAST_LAMBDA = 0.1  # a smaller one is taken to be on its way to 0


def possible_nests(alternatives: int) -> list[Nest]:
    has_few = alternatives <= _MOST_ALTERNATIVES_FOR_ALL_NESTS
    sizes = range(2, alternatives) if has_few else [2]
    return [nest for size in sizes for nest in combinations(range(alternatives), size)]


def artificial_variable(p: Floats, nest: Nest) -> Floats:
    """Return the variable (J, n) that acts as a rise in lambda from 1, less its mean in each case.

    It is -log P(j | nest) inside the nest, and 0 outside (McFadden, 1987).
    """
    p_in_nest = p[nest,] + 1e-30
    x = np.zeros_like(p)
    x[nest,] = np.log(p_in_nest.sum(axis=0) / p_in_nest)
    return x - (x * p).sum(axis=0)


def kernel_with(nest: Nest, names: Sequence[str]) -> Nested:
    """Return the kernel that has this one nest, named after its members."""
    return Nested(len(names), {"_".join(names[j] for j in nest): nest}, "rum", False)


def is_plausible_lambda(value: float) -> bool:
    return bool(_LEAST_LAMBDA < value < 1)
