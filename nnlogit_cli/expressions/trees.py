"""Inspecting an expression's syntax tree, and building new trees. Nothing here changes a tree.

The trees are those of Python's `ast`, in which every number is a float, never an int.
"""

import ast
import copy
import re
from collections.abc import Callable, Iterator
from itertools import pairwise


def text_of(node: ast.AST) -> str | None:
    """Return the value of a text literal, or None for any other node."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def number_of(node: ast.AST) -> float | None:
    """Return the value of a number literal with any sign before it, or None for any other node."""
    match node:
        case ast.Constant(value=float() as number):
            return number
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, ast.Constant(value=float() as number)):
            return -number if isinstance(sign, ast.USub) else number
    return None


def function_of(node: ast.AST) -> str | None:
    """Return the name of the function that a node calls, or None if it is not a call."""
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def operands_of(node: ast.AST) -> list[ast.expr]:
    """Return a node's child expressions. Those of a call are its positional arguments."""
    if isinstance(node, ast.Call):
        return node.args
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def names_in(tree: ast.expr) -> tuple[str, ...]:
    """Return the names that a tree reads, each once, in order. Functions' names are left out."""
    return tuple(dict.fromkeys(_each_name(tree)))


def _each_name(node: ast.expr) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    else:
        for operand in operands_of(node):
            yield from _each_name(operand)


def pairs_of(node: ast.Compare) -> Iterator[tuple[ast.expr, ast.cmpop, ast.expr]]:
    """Yield (left, operator, right) for each link of a comparison such as `a < b < c`."""
    sides = pairwise([node.left, *node.comparators])
    for (left, right), operator in zip(sides, node.ops, strict=True):
        yield left, operator, right


def items_of(operator: ast.cmpop, right: ast.expr) -> list[ast.expr]:
    """Return what the left side is compared with: the items of an `in` list, or the right side."""
    return operands_of(right) if isinstance(operator, ast.In | ast.NotIn) else [right]


def factors_of(node: ast.expr) -> list[ast.expr]:
    """Return the parts that the whole is proportional to: a, b and c of `-a * b * c / d`."""
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            return factors_of(left) + factors_of(right)
        case ast.BinOp(operand, ast.Div(), _) | ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
            return factors_of(operand)
    return [node]


def message_text(node: ast.expr) -> str:
    """Return a tree as text for a message, with 1 for 1.0. It may not parse again."""
    return re.sub(r"\.0\b", "", ast.unparse(node))


def call(function: str, *arguments: ast.expr | float | str) -> ast.Call:
    """Build a call. An argument that is a number or a text becomes a literal."""
    nodes = [value if isinstance(value, ast.expr) else ast.Constant(value) for value in arguments]
    return ast.Call(ast.Name(function), nodes, [])


def substituted(node: ast.expr, swap: Callable[[ast.expr], ast.expr | None]) -> ast.expr:
    """Return a copy of a tree in which each node for which `swap` returns a tree is replaced.

    Nodes are visited from the root down, and a replacement is not searched further. Nor are a
    function's name and its keyword arguments.
    """
    replacement = swap(node)
    if replacement is not None:
        return replacement
    new_node = copy.copy(node)
    for field, value in ast.iter_fields(node):
        if isinstance(value, ast.expr) and field != "func":
            setattr(new_node, field, substituted(value, swap))
        elif isinstance(value, list) and field not in ("ops", "keywords"):
            setattr(new_node, field, [substituted(item, swap) for item in value])
    return new_node
