"""Array types, and small helpers that every layer uses. The case axis is always last."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # float64, or float32 inside a network's search
Ints = NDArray[Any]
Bools = Any  # NumPy types a reduction as an array or a scalar, which no caller could use

BLOCK_VALUES = 100_000  # the values in a block's working array: about what a core's cache holds


def blocks(cases: int, width: int) -> Iterator[slice]:
    """Cache-sized runs of cases, for work that holds `width` values a case."""
    fitting = BLOCK_VALUES // max(width, 1)
    size = max(fitting, min(20 * fitting, 512), 1)  # very short runs cost more than cache misses
    return (slice(start, start + size) for start in range(0, cases, size))


def dense_ranks(ids: Ints) -> Ints:
    """Non-negative ids renumbered 0, 1, 2... in the same order."""
    return (np.cumsum(np.bincount(ids) > 0) - 1)[ids]


def stream(seed: int, purpose: str, *index: int) -> np.random.Generator:
    """Random numbers that depend on what they are for, not on who draws them or when."""
    return np.random.default_rng([seed, *purpose.encode(), *index])


def quantiles(values: Floats, weights: Floats, levels: list[float]) -> Floats:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")
