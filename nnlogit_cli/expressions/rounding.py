"""Rounding, whole division and remainders that give what decimal arithmetic gives.

In binary floating point 0.2 is a little more than a fifth, so 1.0 // 0.2 would be 4, and a fare of
1.00 would fall into the band below its own. Here a value that lies within `TOLERANCE` of a
boundary counts as lying on it.
"""

import ast
from typing import Any

import numpy as np

DECIMALS = 9
TOLERANCE = 10.0**-DECIMALS


def floor(value: Any) -> Any:
    return np.floor(value + TOLERANCE)


def ceil(value: Any) -> Any:
    return np.ceil(value - TOLERANCE) + 0.0


def round_half_to_even(value: Any) -> Any:
    is_half = np.abs(np.mod(value, 1) - 0.5) < TOLERANCE
    return np.where(is_half, 2 * np.round(value / 2), np.round(value))


def floor_divide(value: Any, divisor: Any) -> Any:
    """The tolerance shrinks with a large divisor, so that long whole numbers divide exactly."""
    return np.floor(value / divisor + TOLERANCE / np.maximum(np.abs(divisor), 1))


def remainder(value: Any, divisor: Any) -> Any:
    rest = value - divisor * floor_divide(value, divisor)
    return np.where(rest == np.floor(rest), rest, np.round(rest, DECIMALS)) + 0.0


# Fits that nnlogit 0.2.1 and earlier saved were estimated with these, and must predict with them.
_IN_BINARY = {
    floor: np.floor,
    ceil: np.ceil,
    round_half_to_even: np.round,
    floor_divide: np.floor_divide,
    remainder: np.mod,
}


def mark_as_binary(tree: ast.expr) -> None:
    """Marks the nodes of a tree that has just been read. Copies of a node keep its mark."""
    for node in ast.walk(tree):
        if isinstance(node, ast.expr):
            vars(node)["in_binary"] = True


def as_marked(function: Any, node: ast.expr) -> Any:
    """The function to apply at this node: its binary counterpart, if the node is so marked."""
    return _IN_BINARY.get(function, function) if vars(node).get("in_binary") else function
