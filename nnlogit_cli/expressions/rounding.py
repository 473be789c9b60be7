"""Rounding, whole division and remainders that give what decimal arithmetic gives.

In binary floating point 0.2 is a little more than a fifth, so 1.0 // 0.2 would be 4, and a fare of
1.00 would fall into the band below its own. Here a value that lies within `TOLERANCE` of a
boundary counts as lying on it.
"""

import ast
from typing import Any

import numpy as np

# Finer than the decimals in data, and coarser than the rounding error of ordinary numbers.
DECIMALS = 9
TOLERANCE = 10.0**-DECIMALS


def floor(value: Any) -> Any:
    return np.floor(value + TOLERANCE)


def ceil(value: Any) -> Any:
    return np.ceil(value - TOLERANCE) + 0.0  # adding 0.0 turns -0.0 into 0.0


def round_half_to_even(value: Any) -> Any:
    is_half = np.abs(np.mod(value, 1) - 0.5) < TOLERANCE
    return np.where(is_half, 2 * np.round(value / 2), np.round(value))


def floor_divide(value: Any, divisor: Any) -> Any:
    """Return `value // divisor`.

    The tolerance shrinks with a large divisor, so that long whole numbers divide exactly.
    """
    return np.floor(value / divisor + TOLERANCE / np.maximum(np.abs(divisor), 1))


def remainder(value: Any, divisor: Any) -> Any:
    """Return `value % divisor`, rounded to `DECIMALS` places unless it is a whole number."""
    rest = value - divisor * floor_divide(value, divisor)
    return np.where(rest == np.floor(rest), rest, np.round(rest, DECIMALS)) + 0.0


# Fits that nnlogit 0.2.1 and earlier saved were estimated with these, and must predict with them.
_BINARY_VERSIONS = {
    floor: np.floor,
    ceil: np.ceil,
    round_half_to_even: np.round,
    floor_divide: np.floor_divide,
    remainder: np.mod,
}


def mark_as_binary(tree: ast.expr) -> None:
    """Mark a newly parsed tree to round in binary. Copies of its nodes keep the mark."""
    for node in ast.walk(tree):
        if isinstance(node, ast.expr):
            vars(node)["in_binary"] = True


def for_node(function: Any, node: ast.expr) -> Any:
    """Return the function to apply at a node: its binary version if the node is so marked."""
    if vars(node).get("in_binary"):
        return _BINARY_VERSIONS.get(function, function)
    return function
