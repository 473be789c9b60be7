"""Looking into an expression's tree, and making new trees from it. A tree is never changed."""

import ast
import copy
import re
from collections.abc import Callable, Iterator
from itertools import pairwise


def text_of(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def number_of(node: ast.AST) -> float | None:
    """The value of a number as it is written, with its sign."""
    match node:
        case ast.Constant(value=float() as number):
            return number
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, ast.Constant(value=float() as number)):
            return -number if isinstance(sign, ast.USub) else number
    return None


def function_of(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def operands_of(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return node.args
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def pairs_of(node: ast.Compare) -> Iterator[tuple[ast.expr, ast.cmpop, ast.expr]]:
    for (left, right), operator in zip(
        pairwise([node.left, *node.comparators]), node.ops, strict=True
    ):
        yield left, operator, right


def items_of(operator: ast.cmpop, right: ast.expr) -> list[ast.expr]:
    return operands_of(right) if isinstance(operator, ast.In | ast.NotIn) else [right]


def factors_of(node: ast.expr) -> list[ast.expr]:
    """The parts that the whole is in proportion to: a, b and c of `-a * b * c / d`."""
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            return factors_of(left) + factors_of(right)
        case ast.BinOp(operand, ast.Div(), _) | ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
            return factors_of(operand)
    return [node]


def shown(node: ast.expr) -> str:
    """For a message."""
    return re.sub(r"\.0\b", "", ast.unparse(node))


def call(function: str, *arguments: ast.expr | float | str) -> ast.Call:
    nodes = [a if isinstance(a, ast.expr) else ast.Constant(a) for a in arguments]
    return ast.Call(ast.Name(function), nodes, [])


def substituted(node: ast.expr, swap: Callable[[ast.expr], ast.expr | None]) -> ast.expr:
    """A copy of the tree, with each part for which `swap` gives another replaced by that."""
    if (other := swap(node)) is not None:
        return other
    new = copy.copy(node)
    for field, value in ast.iter_fields(node):
        if isinstance(value, ast.expr) and field != "func":
            setattr(new, field, substituted(value, swap))
        elif isinstance(value, list) and field not in ("ops", "keywords"):
            setattr(new, field, [substituted(item, swap) for item in value])
    return new
