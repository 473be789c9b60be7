"""The expressions of a spec: arithmetic on columns, from an allow-list. None runs code.

A missing value stays missing through every operation whose answer depends on it, so that it is
reported and never read as false.
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.rounding import as_marked
from nnlogit_cli.expressions.syntax import (
    ARITHMETIC,
    COMPARISONS,
    EXTREMES,
    ON_CODES,
    SEVERAL,
    SMOOTH,
    STEPS,
    read_tree,
)
from nnlogit_cli.expressions.trees import (
    function_of,
    items_of,
    number_of,
    operands_of,
    pairs_of,
    shown,
    text_of,
)
from nnlogit_cli.reading.column import MISSING_WORDS, Column
from nnlogit_cli.reading.dates import literal_day
from nnlogit_cli.text import fold

Lookup = Callable[[str], Column]


@dataclass(frozen=True)
class Expression:
    text: str
    tree: ast.expr
    is_category: bool = False

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_names(self.tree, into_steps=True)))

    @cached_property
    def smooth_columns(self) -> tuple[str, ...]:
        """The columns that it has a slope in: not those read only by comparisons and rounding."""
        return () if self.is_category else tuple(dict.fromkeys(_names(self.tree, into_steps=False)))

    @cached_property
    def amounts(self) -> tuple[str, ...]:
        """The columns whose size it takes on: not those that it only compares or reads as codes."""
        return () if self.is_category else tuple(dict.fromkeys(_amounts(self.tree)))

    @cached_property
    def texts(self) -> tuple[tuple[str, str], ...]:
        """Each column that is compared with a text or a date, and that text."""
        return tuple((name.id, text) for name, text in _compared_texts(self.tree))

    @cached_property
    def compared_with(self) -> set[str]:
        """The names after == or `in`, where a text may have lost its quotes."""
        return {item.id for _, item in _all_compared(self.tree) if isinstance(item, ast.Name)}

    @cached_property
    def date_columns(self) -> set[str]:
        return {name for name, text in self.texts if not np.isnan(literal_day(text))}

    @cached_property
    def number_columns(self) -> set[str]:
        """The columns that are read as numbers somewhere."""
        nodes = list(ast.walk(self.tree))
        others: set[ast.AST] = {name for name, _ in _compared_texts(self.tree)}
        others.update(operands_of(node)[0] for node in nodes if function_of(node) in ON_CODES)
        others.update([self.tree] if self.is_category else [])
        return {node.id for node in nodes if isinstance(node, ast.Name) and node not in others}

    @cached_property
    def maps(self) -> list[tuple["Expression", "Expression"]]:
        """Each map() in it, and the value that it looks up."""
        return [
            (Expression(self.text, node), Expression(self.text, node.args[0]))
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Call) and function_of(node) == "map"
        ]

    @cached_property
    def is_linear(self) -> bool:
        """No function or power bends it, and it is not divided by a column."""
        for node in ast.walk(self.tree):
            operator = getattr(node, "op", None)
            divided = isinstance(operator, ast.Div) and any(_names(operands_of(node)[1], False))
            if divided or isinstance(operator, ast.Pow) or function_of(node) in SMOOTH:
                return False
        return True

    def evaluate(self, lookup: Lookup, steps: Lookup | None = None) -> Column:
        """`steps` feeds comparisons and rounding, so that a nudged column cannot make them jump."""
        with np.errstate(all="ignore"):
            return _column(self.tree, lookup, steps or lookup)

    def magnitude(self, lookup: Lookup) -> Floats:
        """The size of the numbers behind each value. Its rounding error is in proportion."""
        with np.errstate(all="ignore"):
            return np.asarray(_magnitude(self.tree, lookup))

    def clauses(self) -> list["Expression"]:
        """The parts of `a and b and c`."""
        tree = self.tree
        if not (isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)):
            return [self]
        return [replace(self, tree=part) for part in tree.values]

    def joined(self, others: list["Expression"]) -> "Expression":
        """This expression `and` the others."""
        tree = ast.BoolOp(ast.And(), [self.tree, *(other.tree for other in others)])
        return Expression(shown(tree), tree)


def parse(text: str, where: str, placeholders: Mapping[str, str] | None = None) -> Expression:
    """`placeholders` fills in {alt} and {code}."""
    try:
        tree = read_tree(text, placeholders or {})
        is_category = function_of(tree) == "category"
        return Expression(text, single(operands_of(tree)[0] if is_category else tree), is_category)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


def single(tree: ast.expr) -> ast.expr:
    """The tree of an expression that must have one value. A `ValueError` says if it has not."""
    for name in map(function_of, ast.walk(tree)):
        if name in SEVERAL:
            raise ValueError(
                f"only attributes and characteristics take {name}(), as the whole expression or "
                "in a product."
            )
    return tree


def _all_compared(tree: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    comparisons = (node for node in ast.walk(tree) if isinstance(node, ast.Compare))
    for left, operator, right in chain.from_iterable(map(pairs_of, comparisons)):
        yield from ((left, item) for item in items_of(operator, right))


def _compared_texts(tree: ast.expr) -> Iterator[tuple[ast.Name, str]]:
    for sides in _all_compared(tree):
        for name, other in (sides, sides[::-1]):
            if isinstance(name, ast.Name) and (text := text_of(other)) is not None:
                yield name, text


def _is_step(node: ast.AST) -> bool:
    operator = getattr(node, "op", None)
    return (
        isinstance(node, ast.Compare | ast.BoolOp)
        or isinstance(operator, ast.Not | ast.FloorDiv | ast.Mod)
        or function_of(node) in (*STEPS, *ON_CODES)
    )


def _names(node: ast.expr, into_steps: bool) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif into_steps or not _is_step(node):
        skip_test = isinstance(node, ast.IfExp) and not into_steps
        for operand in operands_of(node)[skip_test:]:
            yield from _names(operand, into_steps)


def _amounts(node: ast.expr) -> Iterator[str]:
    rounds = function_of(node) in STEPS or isinstance(getattr(node, "op", None), ast.FloorDiv)
    if isinstance(node, ast.Name):
        yield node.id
    elif rounds or not _is_step(node):
        for operand in operands_of(node)[isinstance(node, ast.IfExp) :]:
            yield from _amounts(operand)


def _magnitude(node: ast.expr, lookup: Lookup) -> Any:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return _magnitude(left, lookup) + _magnitude(right, lookup)
        case ast.BinOp(left, ast.Mult(), right):
            first, second = (np.abs(_value(side, lookup, lookup)) for side in (left, right))
            return np.maximum(_magnitude(left, lookup) * second, _magnitude(right, lookup) * first)
        case ast.BinOp(left, ast.Div(), right):
            return _magnitude(left, lookup) / np.abs(_value(right, lookup, lookup))
        case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
            return _magnitude(operand, lookup)
        case ast.Call(args=[operand]) if function_of(node) == "abs":
            return _magnitude(operand, lookup)
    return np.abs(_value(node, lookup, lookup)) + (function_of(node) in ("log", "log10"))


def _value(node: ast.expr, lookup: Lookup, steps: Lookup) -> Any:
    if _is_step(node):
        lookup = steps
    match node:
        case ast.Name(id=name):
            return lookup(name).numbers
        case ast.Constant(value=float() as number):
            return np.float64(number)
        case ast.Compare():
            return _comparison(node, lookup)
        case ast.IfExp(test=test, body=body, orelse=other):
            truth = _truth(_value(test, steps, steps))
            chosen = np.where(truth, _value(body, lookup, steps), _value(other, lookup, steps))
            return np.where(np.isnan(truth), np.nan, chosen)
        case ast.Call(args=[argument]) if function_of(node) == "missing":
            return _column(argument, lookup, steps).missing.astype(float)
        case ast.Call(args=[argument, level]) if function_of(node) == "is_level":
            return _column(argument, lookup, steps).holds(str(text_of(level))).astype(float)
        case ast.Call(args=[argument, default, *table]) if function_of(node) == "map":
            column = _column(argument, lookup, steps)
            numbers = np.array([*map(number_of, [*table[1::2], default])])
            places = column.places([str(text_of(level)) for level in table[::2]])
            return np.where(column.missing, np.nan, numbers[places])
    values = [_value(operand, lookup, steps) for operand in operands_of(node)]
    match node:
        case ast.BinOp(op=operator):
            return as_marked(ARITHMETIC[type(operator)], node)(*values)
        case ast.BoolOp(op=operator):
            return reduce(_and if isinstance(operator, ast.And) else _or, map(_truth, values))
        case ast.UnaryOp(op=ast.Not()):
            return 1 - _truth(values[0])
        case ast.UnaryOp(op=operator):
            return -values[0] if isinstance(operator, ast.USub) else values[0]
    name = str(function_of(node))
    if name in EXTREMES:
        return reduce(EXTREMES[name], values)
    return as_marked((SMOOTH | STEPS)[name], node)(*values)


def _truth(value: Floats) -> Floats:
    return np.abs(np.sign(value))


def _and(left: Floats, right: Floats) -> Floats:
    return np.where((left == 0) | (right == 0), 0.0, left * right)


def _or(left: Floats, right: Floats) -> Floats:
    return 1 - _and(1 - left, 1 - right)


def _column(node: ast.expr, lookup: Lookup, steps: Lookup) -> Column:
    if isinstance(node, ast.Name):
        return lookup(node.id)
    if (text := text_of(node)) is not None:
        return Column.of_text(text, ())
    return Column(np.asarray(_value(node, lookup, steps), dtype=float))


def _comparison(node: ast.Compare, lookup: Lookup) -> Floats:
    """Each operand is worked out once, though `a < b < c` and `in` use one several times."""
    first, truths = _column(node.left, lookup, lookup), []
    for left, operator, right in pairs_of(node):
        is_list, found = isinstance(operator, ast.In | ast.NotIn), None
        for item in items_of(operator, right):
            second = _column(item, lookup, lookup)
            compare = np.equal if is_list else COMPARISONS[type(operator)]
            truth = _compare(first, compare, second, text_of(left), text_of(item))
            found = truth if found is None else _or(found, truth)
        assert found is not None
        truths.append(1 - found if isinstance(operator, ast.NotIn) else found)
        first = second
    return reduce(_and, truths)


def _compare(
    first: Column, compare: Any, second: Column, first_text: str | None, second_text: str | None
) -> Floats:
    column, text = (first, second_text) if first_text is None else (second, first_text)
    if text is not None and not np.isnan(literal_day(text)):
        values = first.days, second.days
    elif text is not None:
        same = column.holds(text) | (column.missing & (fold(text) in MISSING_WORDS))
        return np.where(column.missing & ~same, np.nan, compare(same, True))
    elif first.labels and second.labels and compare in (np.equal, np.not_equal):
        unknown = first.missing | second.missing
        return np.where(unknown, np.nan, compare(first.same_as(second), True))
    else:
        values = first.numbers, second.numbers
    return np.where(np.isnan(values[0]) | np.isnan(values[1]), np.nan, compare(*values))
