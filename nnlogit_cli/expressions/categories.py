"""What makes a variable more than an expression: earlier variables, category() and piecewise().

All of it ends as plain expressions on the file's columns. A `ValueError` says why it cannot.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from nnlogit_cli import limits
from nnlogit_cli.expressions.expression import Expression
from nnlogit_cli.expressions.syntax import SEVERAL
from nnlogit_cli.expressions.trees import (
    call,
    factors_of,
    function_of,
    number_of,
    operands_of,
    substituted,
    text_of,
)
from nnlogit_cli.reading.numerals import format_number


@dataclass(frozen=True)
class Coding:
    """How a category's levels become numbers."""

    base: str | None = None  # as the spec spells it
    is_effects: bool = False

    def base_among(self, levels: Sequence[str]) -> str | None:
        """A stated base is listed first. Effects coding must have one, and takes the last."""
        if not levels or not (self.base is not None or self.is_effects):
            return None
        return levels[-1 if self.base is None else 0]

    def subtracted(self, level: str, levels: Sequence[str]) -> str | None:
        """The level at which this level's variable is -1."""
        base = self.base_among(levels)
        return base if self.is_effects and level != base else None


@dataclass(frozen=True)
class Parts:
    """A variable as the product of a category's levels and one or more numbers."""

    category: ast.expr | None  # the value whose levels are taken
    coding: Coding | None
    numbers: dict[str | None, ast.expr]  # by stretch, or one under None; empty for a bare category

    @property
    def form(self) -> tuple[Coding | None, bool, bool]:
        """What must be the same for all of an attribute's alternatives."""
        return self.coding, bool(self.numbers), None in self.numbers


def inlined(tree: ast.expr, earlier: Mapping[str, ast.expr | None]) -> ast.expr | None:
    """The tree with these variables written out.

    None stands for an attribute that the alternative lacks. That counts as 0, but the alternative
    also lacks its multiples, and what is computed from it alone.
    """
    lacking = {name for name, other in earlier.items() if other is None}
    factors = (operands_of(f)[0] if function_of(f) in SEVERAL else f for f in factors_of(tree))
    is_multiple = any(isinstance(factor, ast.Name) and factor.id in lacking for factor in factors)
    if lacking and (is_multiple or lacking.issuperset(Expression("", tree).columns)):
        return None

    def written_out(node: ast.expr) -> ast.expr | None:
        if isinstance(node, ast.Name) and node.id in earlier:
            return earlier[node.id] or ast.Constant(0.0)
        return None

    tree = substituted(tree, written_out)
    _require_small(tree)
    return tree


def _require_small(tree: ast.expr) -> None:
    layer, size = [tree], 0
    for _ in range(limits.EXPRESSION_DEPTH + 2):
        size += len(layer)
        layer = [operand for node in layer for operand in operands_of(node)]
        if not layer:
            return
        if size + len(layer) > limits.EXPRESSION_LENGTH:
            break
    raise ValueError(
        f"with its earlier variables written out, it is past the limit of "
        f"{limits.EXPRESSION_LENGTH:,} terms or {limits.EXPRESSION_DEPTH} nested operations. "
        "Simplify it."
    )


def parts_of(tree: ast.expr) -> Parts:
    category = _factor(tree, "category")
    rest = _with(tree, category, ast.Constant(1.0)) if category else tree
    numbers: dict[str | None, ast.expr] = {} if tree is category else {None: rest}
    if _factor(tree, "piecewise") and (piecewise := _factor(rest, "piecewise")):
        numbers = {name: _with(rest, piecewise, part) for name, part in _stretches(piecewise)}
    if not category:
        return Parts(None, None, numbers)
    words = {keyword.arg: text_of(keyword.value) for keyword in category.keywords}
    return Parts(
        category.args[0], Coding(words.get("base"), words.get("coding") == "effects"), numbers
    )


def _factor(tree: ast.expr, function: str) -> ast.Call | None:
    """The one call of this function, which must be a factor of the whole."""
    calls = [n for n in ast.walk(tree) if isinstance(n, ast.Call) and function_of(n) == function]
    factors = factors_of(tree) if calls else []
    if any(found not in factors for found in calls):
        raise ValueError(
            f"{function}() gives several variables, so it, or a variable made with it, must be the "
            f"whole expression or be multiplied, as in income * {function}(...). Do any other "
            "arithmetic inside it."
        )
    if len(calls) > 1:
        raise ValueError(
            f"a product takes one {function}(). Write the other as comparisons, with a variable "
            f"for each: {function}(...) * ({'sex == 2' if function == 'category' else 'age > 40'})."
        )
    return calls[0] if calls else None


def _with(tree: ast.expr, old: ast.expr, new: ast.expr) -> ast.expr:
    return substituted(tree, lambda node: new if node is old else None)


def _stretches(piecewise: ast.Call) -> Iterator[tuple[str, ast.expr]]:
    """Each stretch's name, and how much of the value lies in it. They add up to the value."""
    value, breaks = piecewise.args[0], [number_of(node) or 0.0 for node in piecewise.args[1:]]

    def beyond(point: float) -> ast.expr:
        return call("max", ast.BinOp(value, ast.Sub(), ast.Constant(point)), 0.0)

    yield f"<{format_number(breaks[0])}", call("min", value, breaks[0])
    for low, high in pairwise(breaks):
        yield f"{format_number(low)}..{format_number(high)}", call("min", beyond(low), high - low)
    yield f">{format_number(breaks[-1])}", beyond(breaks[-1])


def at_level(number: Expression, category: Expression, level: str, less: str | None) -> Expression:
    """The number where the category has this level, and minus the number where it has `less`."""
    flag: ast.expr = call("is_level", category.tree, level)
    if less is not None:
        flag = ast.BinOp(flag, ast.Sub(), call("is_level", category.tree, less))
    return Expression(number.text, ast.BinOp(number.tree, ast.Mult(), flag))
