"""A formula's compiled program as a sum of coefficients times expressions."""

import ast
from collections.abc import Iterator, Sequence

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.expressions.expression import Expression
from nnlogit_cli.expressions.programs import VARIABLES, Program
from nnlogit_cli.expressions.trees import function_of, number_of, operands_of
from nnlogit_cli.expressions.writing import (
    constant,
    from_pattern,
    multiplied,
    spec_text,
    with_names_replaced,
)
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm, leaf, source_of
from nnlogit_cli.reading.column import Column

# The operations that are not written as a call, on the arguments a, b and c.
_OPERATORS = {
    "add": "a + b",
    "subtract": "a - b",
    "negative": "-a",
    "multiply": "a * b",
    "divide": "a / b",
    "power": "a ** b",
    "where": "b if a else c",
}


def formula_terms(
    program: Program, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
) -> Iterator[UtilityTerm]:
    """Yield the terms of alternative j's V, which this program gives.

    A term's coefficient may be a function of several parameters. A parameter that cannot be taken
    out of an expression, such as a power, stays in it as a number.
    """
    as_values = {f"parameter {p}": constant(value) for p, value in enumerate(beta)}
    as_names: dict[str, ast.expr] = {f"parameter {p}": ast.Name(n) for p, n in enumerate(names)}
    no_columns: dict[str, Column] = {}
    for coefficient, tree in _split_into_terms(_program_tree(program, j, data), constant(1)):
        if number_of(coefficient) == 0:
            continue
        value = Expression("", with_names_replaced(coefficient, as_values)).evaluate(
            no_columns.__getitem__
        )
        name = spec_text(with_names_replaced(coefficient, as_names), is_exact=False)
        yield UtilityTerm(name, float(value.numbers), with_names_replaced(tree, as_values))


def _program_tree(program: Program, j: int, data: ChoiceData) -> ast.expr:
    """Return alternative j's V as a tree, in which the parameters are leaves too."""
    positions = program.parameters[program.alternatives.index(j)]
    trees: list[ast.expr] = []
    for step in program.steps:
        operation = step.operation
        arguments = dict(zip("abc", (trees[i] for i in step.arguments), strict=False))
        if operation == "number":
            tree = constant(float(step.leaf))
        elif operation == "parameter":
            tree = leaf(operation, positions[int(step.leaf)])
        elif operation == "input":
            tree = leaf(operation, int(step.leaf))
        elif operation in VARIABLES:
            features = data.attributes if operation == "attribute" else data.characteristics
            tree = leaf(operation, features.index(Feature(str(step.leaf))))
        elif operation == "boxcox_of_log":
            assert function_of(arguments["a"]) == "log"
            tree = from_pattern("boxcox(a, b)", a=operands_of(arguments["a"])[0], b=arguments["b"])
        else:
            call = f"{operation}({', '.join(arguments)})"
            tree = from_pattern(_OPERATORS.get(operation, call), **arguments)
        trees.append(tree)
    return trees[-1]


def _split_into_terms(tree: ast.expr, scale: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Yield pairs whose products add up to `scale * tree`. The first of each reads no data."""
    match tree:
        case ast.BinOp(left, ast.Add(), right):
            yield from _split_into_terms(left, scale)
            yield from _split_into_terms(right, scale)
        case ast.BinOp(left, ast.Sub(), right):
            yield from _split_into_terms(left, scale)
            yield from _split_into_terms(right, from_pattern("-a", a=scale))
        case _ if _is_number(tree):
            yield multiplied([scale, tree]), constant(1)
        case ast.UnaryOp(ast.USub(), operand):
            yield from _split_into_terms(operand, from_pattern("-a", a=scale))
        case ast.BinOp(left, ast.Mult(), right) if _is_number(left) or _is_number(right):
            number, rest = (left, right) if _is_number(left) else (right, left)
            yield from _split_into_terms(rest, multiplied([scale, number]))
        case ast.BinOp(left, ast.Mult(), right) if _is_sum(left) != _is_sum(right):
            total, factor = (left, right) if _is_sum(left) else (right, left)
            for coefficient, rest in _split_into_terms(total, scale):
                yield coefficient, multiplied([factor, rest])
        case ast.BinOp(left, ast.Div(), right) if _is_number(right):
            yield from _split_into_terms(left, from_pattern("a / b", a=scale, b=right))
        case _:
            yield scale, tree


def _is_number(tree: ast.expr) -> bool:
    """Whether it reads no data: only parameters and numbers."""
    return all(source_of(name)[0] == "parameter" for name in Expression("", tree).columns)


def _is_sum(tree: ast.expr) -> bool:
    return isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add | ast.Sub)
