"""Evaluating an expression's tree on columns, with NumPy.

True is 1 and false is 0. A missing value is NaN, and stays missing through every operation whose
answer depends on it, so that it is reported and never read as false.

Columns come from two lookups: `step_lookup` serves the step functions (see `is_step`) and the
conditions of `if`, and `lookup` serves the rest. They differ when a column is perturbed to take a
derivative, which must not make a step function jump.
"""

import ast
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.expressions import rounding
from nnlogit_cli.expressions.syntax import (
    ARITHMETIC,
    CODE_FUNCTIONS,
    COMPARISONS,
    MIN_MAX,
    ROUNDING_FUNCTIONS,
    SMOOTH_FUNCTIONS,
)
from nnlogit_cli.expressions.trees import (
    function_of,
    items_of,
    number_of,
    operands_of,
    pairs_of,
    text_of,
)
from nnlogit_cli.reading.column import MISSING_WORDS, Column
from nnlogit_cli.reading.dates import literal_day
from nnlogit_cli.text import fold

Lookup = Callable[[str], Column]  # gives the column that has this name


def is_step(node: ast.AST) -> bool:
    """Return whether a node jumps: it compares, rounds, is logical or reads a code."""
    operator = getattr(node, "op", None)
    return (
        isinstance(node, ast.Compare | ast.BoolOp)
        or isinstance(operator, ast.Not | ast.FloorDiv | ast.Mod)
        or function_of(node) in (*ROUNDING_FUNCTIONS, *CODE_FUNCTIONS)
    )


def evaluate_column(node: ast.expr, lookup: Lookup, step_lookup: Lookup) -> Column:
    """Return a tree's value as a column. A bare name or a text keeps its labels."""
    if isinstance(node, ast.Name):
        return lookup(node.id)
    if (text := text_of(node)) is not None:
        return Column.of_text(text, ())
    return Column(np.asarray(_evaluate(node, lookup, step_lookup), dtype=float))


def evaluate_magnitude(node: ast.expr, lookup: Lookup) -> Any:
    """Return the scale of a tree's rounding error: its size if no terms had cancelled."""

    def size(part: ast.expr) -> Any:
        return np.abs(_evaluate(part, lookup, lookup))

    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return evaluate_magnitude(left, lookup) + evaluate_magnitude(right, lookup)
        case ast.BinOp(left, ast.Mult(), right):
            from_left = evaluate_magnitude(left, lookup) * size(right)
            from_right = evaluate_magnitude(right, lookup) * size(left)
            return np.maximum(from_left, from_right)
        case ast.BinOp(left, ast.Div(), right):
            return evaluate_magnitude(left, lookup) / size(right)
        case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
            return evaluate_magnitude(operand, lookup)
        case ast.Call(args=[operand]) if function_of(node) == "abs":
            return evaluate_magnitude(operand, lookup)
        case ast.Call() if function_of(node) in ("log", "log10"):
            return size(node) + 1  # a relative error in the argument is an absolute one in the log
    return size(node)


def _evaluate(node: ast.expr, lookup: Lookup, step_lookup: Lookup) -> Any:
    """Return a tree's value as an array of numbers, or as a scalar if it reads no column."""
    if is_step(node):
        lookup = step_lookup
    match node:
        case ast.Name(id=name):
            return lookup(name).numbers
        case ast.Constant(value=float() as number):
            return np.float64(number)
        case ast.Compare():
            return _evaluate_comparison(node, lookup)
        case ast.IfExp(test, body, orelse):
            truth = _truth(_evaluate(test, step_lookup, step_lookup))
            if_true = _evaluate(body, lookup, step_lookup)
            if_false = _evaluate(orelse, lookup, step_lookup)
            return np.where(np.isnan(truth), np.nan, np.where(truth, if_true, if_false))
        case ast.Call(args=[argument, *_]) if function_of(node) in CODE_FUNCTIONS:
            return _apply_to_codes(node, evaluate_column(argument, lookup, step_lookup))
    values = [_evaluate(operand, lookup, step_lookup) for operand in operands_of(node)]
    return _apply_to_numbers(node, values)


def _apply_to_codes(node: ast.Call, column: Column) -> Floats:
    """Apply missing(), is_level() or map() to the column that is its first argument."""
    name = function_of(node)
    if name == "missing":
        return column.missing.astype(float)
    if name == "is_level":
        return column.equals(str(text_of(node.args[1]))).astype(float)
    _, default, *table = node.args
    levels = [str(text_of(level)) for level in table[::2]]
    # The default comes last, as a cell with none of the levels has the index -1.
    numbers = np.array([number_of(number) for number in (*table[1::2], default)])
    return np.where(column.missing, np.nan, numbers[column.level_indices(levels)])


def _apply_to_numbers(node: ast.expr, values: list[Any]) -> Any:
    """Apply a node's operator or function to the values of its operands."""
    match node:
        case ast.BinOp(op=operator):
            return rounding.for_node(ARITHMETIC[type(operator)], node)(*values)
        case ast.BoolOp(op=operator):
            return reduce(_and if isinstance(operator, ast.And) else _or, map(_truth, values))
        case ast.UnaryOp(op=ast.Not()):
            return 1 - _truth(values[0])
        case ast.UnaryOp(op=operator):
            return -values[0] if isinstance(operator, ast.USub) else values[0]
    name = str(function_of(node))
    if name in MIN_MAX:
        return reduce(MIN_MAX[name], values)
    if name in ROUNDING_FUNCTIONS:
        return rounding.for_node(ROUNDING_FUNCTIONS[name], node)(*values)
    return SMOOTH_FUNCTIONS[name](*values)


def _truth(value: Floats) -> Floats:
    """Return 0 for zero, 1 for any other number, and NaN for a missing value."""
    return np.abs(np.sign(value))


def _and(left: Floats, right: Floats) -> Floats:
    """Return the `and` of three-valued logic: false if either is, even if the other is missing."""
    return np.where((left == 0) | (right == 0), 0.0, left * right)


def _or(left: Floats, right: Floats) -> Floats:
    return 1 - _and(1 - left, 1 - right)


def _evaluate_comparison(node: ast.Compare, lookup: Lookup) -> Floats:
    """Evaluate a comparison, and each operand only once, though `a < b < c` and `in` reuse one."""
    truths = []
    left_column = evaluate_column(node.left, lookup, lookup)
    for left, operator, right in pairs_of(node):
        is_list = isinstance(operator, ast.In | ast.NotIn)
        compare = np.equal if is_list else COMPARISONS[type(operator)]
        any_true = None
        for item in items_of(operator, right):
            right_column = evaluate_column(item, lookup, lookup)
            truth = _compare(left_column, compare, right_column, text_of(left), text_of(item))
            any_true = truth if any_true is None else _or(any_true, truth)
        assert any_true is not None
        truths.append(1 - any_true if isinstance(operator, ast.NotIn) else any_true)
        left_column = right_column
    return reduce(_and, truths)


def _compare(
    left: Column, compare: Any, right: Column, left_text: str | None, right_text: str | None
) -> Floats:
    """Compare two columns as dates, texts or numbers. A side that is a literal has its text too."""
    column, text = (left, right_text) if left_text is None else (right, left_text)
    if text is not None:
        if not np.isnan(literal_day(text)):
            return _compare_numbers(left.days, compare, right.days)
        # A missing cell does equal a word for a missing value, as in `x == "NA"`.
        same = column.equals(text) | (column.missing & (fold(text) in MISSING_WORDS))
        return np.where(column.missing & ~same, np.nan, compare(same, True))
    if left.labels and right.labels and compare in (np.equal, np.not_equal):
        return np.where(left.missing | right.missing, np.nan, compare(left.same_as(right), True))
    return _compare_numbers(left.numbers, compare, right.numbers)


def _compare_numbers(left: Floats, compare: Any, right: Floats) -> Floats:
    return np.where(np.isnan(left) | np.isnan(right), np.nan, compare(left, right))
