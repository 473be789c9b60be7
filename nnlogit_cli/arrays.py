"""Array types, and small helpers that every layer uses. The case axis is always last."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # float64, or float32 inside a search
Ints = NDArray[Any]
Bools = Any  # NumPy types a reduction as an array or a scalar, which no caller could use

BLOCK_VALUES = 100_000  # the values in a block's working array: about what a core's cache holds
_SHORT_BLOCK = 512  # cases: a shorter block costs more in calls than it saves in cache misses


# glibc gives freed memory back to the system until it has seen one large block freed. Without
# this, each block's working arrays are paged in anew, which doubles the time of a small fit.
np.empty(30_000_000, np.uint8)


def inner(left: Floats, right: Floats) -> Floats:
    """Return left @ right.T. With few rows, dot products are quicker than a matrix product."""
    if left.shape[-2] >= 10:
        return left @ right.mT
    return np.vecdot(left[..., None, :], right[..., None, :, :])


def blocks(cases: int, width: int) -> Iterator[slice]:
    """Return cache-sized slices of the cases, for work that holds `width` values a case."""
    fitting = BLOCK_VALUES // max(width, 1)
    size = max(fitting, min(20 * fitting, _SHORT_BLOCK), 1)
    return (slice(start, start + size) for start in range(0, cases, size))


def dense_ranks(ids: Ints) -> Ints:
    """Renumber non-negative ids 0, 1, 2 and so on, in the same order."""
    return (np.cumsum(np.bincount(ids) > 0) - 1)[ids]


def run_starts(ids: Ints) -> Ints:
    """Return the index at which each run of equal, non-negative ids begins."""
    return np.flatnonzero(np.diff(ids, prepend=-1))


def thinned(values: Any, most: int) -> Any:
    """Return at most so many of the values, at equal steps in the order given.

    Cases thinned in the file's order will do for a probe whose answer does not depend on which are
    taken. For anything that reaches a result, use `ChoiceData.subsample`.
    """
    step = math.ceil(len(values) / most)
    return values[:: max(step, 1)]


def stream(seed: int, purpose: str, *index: int) -> np.random.Generator:
    """Return random numbers that depend on their purpose, not on who draws them or when."""
    return np.random.default_rng([seed, *purpose.encode(), *index])


def draw_rows(p: Floats, random: np.random.Generator) -> Ints:
    """Draw a row (n,) for each column of the probabilities (J, n), by inverse transform."""
    cumulative = p.cumsum(axis=0)
    levels = random.random(p.shape[1]) * cumulative[-1]
    return (cumulative > levels).argmax(axis=0)


def quantiles(values: Floats, weights: Floats, levels: list[float]) -> Floats:
    """Return weighted quantiles, each of which is one of the values."""
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def central_differences(
    function: Callable[[Floats], Floats], theta: Floats, steps: Floats | None = None
) -> Floats:
    """Return the derivatives (P, ...) at theta (P,) of a function of several thetas (S, P)."""
    steps = 1e-5 * np.maximum(np.abs(theta), 1) if steps is None else steps
    shifts = np.diag(steps)
    up, down = np.split(function(np.vstack([theta + shifts, theta - shifts])), 2)
    return ((up - down).T / (2 * steps)).T
