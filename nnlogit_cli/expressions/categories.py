"""Expanding a variable into plain expressions on the data's columns.

A variable may name earlier variables, which are substituted. It may also have category() and
piecewise() as factors, which make it several variables: one for each level, and one for each
stretch between breaks. A `ValueError` says why a variable cannot be expanded.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from nnlogit_cli import limits
from nnlogit_cli.expressions.expression import Expression
from nnlogit_cli.expressions.syntax import MULTI_VARIABLE_FUNCTIONS
from nnlogit_cli.expressions.trees import (
    call,
    factors_of,
    function_of,
    names_in,
    number_of,
    operands_of,
    substituted,
    text_of,
)
from nnlogit_cli.reading.numerals import format_number


@dataclass(frozen=True)
class Coding:
    """How a category's levels become numbers: by dummy coding or by effects coding."""

    base: str | None = None  # the reference level, as the spec spells it
    is_effects: bool = False

    def base_among(self, levels: Sequence[str]) -> str | None:
        """Return the reference level, or None if the coding does not fix one.

        A stated base has been put first in `levels`, which may spell it differently. Effects
        coding needs a base, and by default takes the last level.
        """
        if not levels:
            return None
        if self.base is not None:
            return levels[0]
        return levels[-1] if self.is_effects else None

    def negative_level(self, level: str, levels: Sequence[str]) -> str | None:
        """Return the level at which the variable of `level` is -1. Only effects coding has one."""
        base = self.base_among(levels)
        return base if self.is_effects and level != base else None


@dataclass(frozen=True)
class VariableParts:
    """A variable as the product of a category, if it has one, and a numeric part."""

    category: ast.expr | None  # the argument of category()
    coding: Coding | None
    # The numeric part: a tree for each stretch of a piecewise(), or else one under None. A bare
    # category has none.
    numbers: dict[str | None, ast.expr]

    @property
    def form(self) -> tuple[Coding | None, bool, bool]:
        """What all of an attribute's alternatives must share: the coding, and the kind of parts."""
        has_numeric_part = bool(self.numbers)
        has_numeric_part_in_one_piece = None in self.numbers
        return self.coding, has_numeric_part, has_numeric_part_in_one_piece


def inline_variables(tree: ast.expr, variables: Mapping[str, ast.expr | None]) -> ast.expr | None:
    """Return the tree with each of these variables' names replaced by its tree.

    `variables` has only names that the tree reads, with their trees for one alternative. None
    stands for an attribute that this alternative lacks, and counts as 0. But if the tree is a
    multiple of such an attribute, or reads nothing else, it is lacking too, and None is returned.
    """
    lacking = {name for name, variable in variables.items() if variable is None}
    if lacking and (_is_multiple_of(tree, lacking) or lacking.issuperset(names_in(tree))):
        return None

    def definition(node: ast.expr) -> ast.expr | None:
        if isinstance(node, ast.Name) and node.id in variables:
            return variables[node.id] or ast.Constant(0.0)
        return None

    tree = substituted(tree, definition)
    _require_within_limits(tree)
    return tree


def _is_multiple_of(tree: ast.expr, names: set[str]) -> bool:
    """Return whether one of the names is a factor, bare or in category() or piecewise()."""
    for factor in factors_of(tree):
        if function_of(factor) in MULTI_VARIABLE_FUNCTIONS:
            factor = operands_of(factor)[0]
        if isinstance(factor, ast.Name) and factor.id in names:
            return True
    return False


def _require_within_limits(tree: ast.expr) -> None:
    """Count nodes a layer at a time, so as to stop early on a tree that has grown exponentially."""
    layer = [tree]
    size = 0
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


def split_variable(tree: ast.expr) -> VariableParts:
    """Split a variable's tree into its category and its numeric part."""
    category = _find_factor(tree, "category")
    numeric = _replace_node(tree, category, ast.Constant(1.0)) if category else tree
    numbers: dict[str | None, ast.expr] = {} if tree is category else {None: numeric}
    _find_factor(tree, "piecewise")  # only to refuse one inside the category, which `numeric` lacks
    if piecewise := _find_factor(numeric, "piecewise"):
        numbers = {
            name: _replace_node(numeric, piecewise, amount)
            for name, amount in _stretches(piecewise)
        }
    if not category:
        return VariableParts(None, None, numbers)
    options = {keyword.arg: text_of(keyword.value) for keyword in category.keywords}
    coding = Coding(base=options.get("base"), is_effects=options.get("coding") == "effects")
    return VariableParts(category.args[0], coding, numbers)


def _find_factor(tree: ast.expr, function: str) -> ast.Call | None:
    """Return the tree's call of this function, if any. Refuse two, or one that is no factor."""
    calls = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and function_of(node) == function
    ]
    if not calls:
        return None
    factors = factors_of(tree)
    if any(node not in factors for node in calls):
        raise ValueError(
            f"{function}() gives several variables, so it, or a variable made with it, must be the "
            f"whole expression or be multiplied, as in income * {function}(...). Do any other "
            "arithmetic inside it."
        )
    if len(calls) > 1:
        example = "sex == 2" if function == "category" else "age > 40"
        raise ValueError(
            f"a product takes one {function}(). Write the other as comparisons, with a variable "
            f"for each: {function}(...) * ({example})."
        )
    return calls[0]


def _replace_node(tree: ast.expr, old: ast.expr, new: ast.expr) -> ast.expr:
    return substituted(tree, lambda node: new if node is old else None)


def _stretches(piecewise: ast.Call) -> Iterator[tuple[str, ast.expr]]:
    """Yield each stretch's name, and a tree for how much of the value lies in that stretch.

    These amounts add up to the value.
    """
    value, *break_nodes = piecewise.args
    breaks = [number_of(node) or 0.0 for node in break_nodes]

    def beyond(point: float) -> ast.expr:
        return call("max", ast.BinOp(value, ast.Sub(), ast.Constant(point)), 0.0)

    yield f"<{format_number(breaks[0])}", call("min", value, breaks[0])
    for low, high in pairwise(breaks):
        yield f"{format_number(low)}..{format_number(high)}", call("min", beyond(low), high - low)
    yield f">{format_number(breaks[-1])}", beyond(breaks[-1])


def at_level(
    number: Expression, category: Expression, level: str, negative_level: str | None
) -> Expression:
    """Return `number` times the category's code: 1 at `level`, -1 at `negative_level`, else 0."""
    code: ast.expr = call("is_level", category.tree, level)
    if negative_level is not None:
        code = ast.BinOp(code, ast.Sub(), call("is_level", category.tree, negative_level))
    return Expression(number.text, ast.BinOp(number.tree, ast.Mult(), code))
