"""A parsed expression of a spec: the columns that it reads, how it reads them, and its value."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.evaluation import Lookup, evaluate_column, evaluate_magnitude, is_step
from nnlogit_cli.expressions.syntax import (
    CODE_FUNCTIONS,
    MULTI_VARIABLE_FUNCTIONS,
    ROUNDING_FUNCTIONS,
    SMOOTH_FUNCTIONS,
    read_tree,
)
from nnlogit_cli.expressions.trees import (
    function_of,
    items_of,
    message_text,
    names_in,
    operands_of,
    pairs_of,
    text_of,
)
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.dates import literal_day


@dataclass(frozen=True)
class Expression:
    """Arithmetic on columns. Its tree holds only what the allow-list permits, and runs no code."""

    text: str  # as the user wrote it, for messages
    tree: ast.expr
    is_category: bool = False  # its values are the levels of a category, not amounts

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """All the columns that it reads, in order."""
        return names_in(self.tree)

    @cached_property
    def smooth_columns(self) -> tuple[str, ...]:
        """The columns that it has a derivative in: not those that it only compares or rounds."""
        return () if self.is_category else tuple(dict.fromkeys(_smooth_names(self.tree)))

    @cached_property
    def amounts(self) -> tuple[str, ...]:
        """The columns that it reads as amounts, rounded or not, and not just as codes or tests."""
        return () if self.is_category else tuple(dict.fromkeys(_amount_names(self.tree)))

    @cached_property
    def texts(self) -> tuple[tuple[str, str], ...]:
        """A pair (column, text) for each comparison of a column with a text or a date."""
        return tuple((name.id, text) for name, text in _compared_texts(self.tree))

    @cached_property
    def compared_with(self) -> set[str]:
        """The names on the right of a comparison, which may be texts that lack their quotes."""
        return {right.id for _, right in _compared_pairs(self.tree) if isinstance(right, ast.Name)}

    @cached_property
    def date_columns(self) -> set[str]:
        """The columns that are compared with a date."""
        return {name for name, text in self.texts if not np.isnan(literal_day(text))}

    @cached_property
    def number_columns(self) -> set[str]:
        """The columns that are read as numbers at least once."""
        nodes = list(ast.walk(self.tree))
        read_as_codes: set[ast.AST] = {name for name, _ in _compared_texts(self.tree)}
        for node in nodes:
            if function_of(node) in CODE_FUNCTIONS:
                read_as_codes.add(operands_of(node)[0])
        if self.is_category:
            read_as_codes.add(self.tree)
        names = [node for node in nodes if isinstance(node, ast.Name)]
        return {name.id for name in names if name not in read_as_codes}

    @cached_property
    def maps(self) -> list[tuple["Expression", "Expression"]]:
        """Each call of map() in it, with the value that the call looks up."""
        return [
            (Expression(self.text, node), Expression(self.text, node.args[0]))
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Call) and function_of(node) == "map"
        ]

    @cached_property
    def is_linear(self) -> bool:
        """Whether it has no power, no smooth function such as log, and no division by a column."""
        for node in ast.walk(self.tree):
            match node:
                case ast.BinOp(op=ast.Pow()):
                    return False
                case ast.BinOp(op=ast.Div(), right=divisor) if any(_smooth_names(divisor)):
                    return False
                case ast.Call() if function_of(node) in SMOOTH_FUNCTIONS:
                    return False
        return True

    def evaluate(self, lookup: Lookup, step_lookup: Lookup | None = None) -> Column:
        """Return its value on the columns that `lookup` gives.

        Comparisons and rounding read `step_lookup` instead, if it is given, so that a column which
        is perturbed for a derivative cannot make them jump.
        """
        with np.errstate(all="ignore"):
            return evaluate_column(self.tree, lookup, step_lookup or lookup)

    def magnitude(self, lookup: Lookup) -> Floats:
        """Return the size of the terms behind each value, which sets its rounding error."""
        with np.errstate(all="ignore"):
            return np.asarray(evaluate_magnitude(self.tree, lookup))

    def clauses(self) -> list["Expression"]:
        """Return the parts of `a and b and c`. Any other expression is its own only part."""
        tree = self.tree
        if not (isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)):
            return [self]
        return [replace(self, tree=part) for part in tree.values]

    def joined(self, others: list["Expression"]) -> "Expression":
        """Return this expression and the others, joined by `and`."""
        tree = ast.BoolOp(ast.And(), [self.tree, *(other.tree for other in others)])
        return Expression(message_text(tree), tree)


def parse(text: str, where: str, placeholders: Mapping[str, str] | None = None) -> Expression:
    """Parse an expression with one value, or a bare category(). An error begins with `where`.

    `placeholders` fills in {alt} and {code}.
    """
    try:
        tree = read_tree(text, placeholders or {})
        is_category = function_of(tree) == "category"
        if is_category:
            tree = operands_of(tree)[0]
        require_single_value(tree)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    return Expression(text, tree, is_category)


def require_single_value(tree: ast.expr) -> None:
    """Raise a `ValueError` if the tree calls a function that gives several variables."""
    for name in map(function_of, ast.walk(tree)):
        if name in MULTI_VARIABLE_FUNCTIONS:
            raise ValueError(
                f"only attributes and characteristics take {name}(), as the whole expression or "
                "in a product."
            )


def _compared_pairs(tree: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Yield the two sides of every comparison. An `in` gives a pair for each item of its list."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            for left, operator, right in pairs_of(node):
                for item in items_of(operator, right):
                    yield left, item


def _compared_texts(tree: ast.expr) -> Iterator[tuple[ast.Name, str]]:
    """Yield each name that is compared with a text, on either side, and that text."""
    for left, right in _compared_pairs(tree):
        for name, other in ((left, right), (right, left)):
            if isinstance(name, ast.Name) and (text := text_of(other)) is not None:
                yield name, text


def _value_operands(node: ast.expr) -> list[ast.expr]:
    """Return a node's operands, without the condition of an `if`."""
    return [node.body, node.orelse] if isinstance(node, ast.IfExp) else operands_of(node)


def _smooth_names(node: ast.expr) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif not is_step(node):
        for operand in _value_operands(node):
            yield from _smooth_names(operand)


def _amount_names(node: ast.expr) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif _is_rounding(node) or not is_step(node):
        for operand in _value_operands(node):
            yield from _amount_names(operand)


def _is_rounding(node: ast.expr) -> bool:
    is_floor_division = isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv)
    return is_floor_division or function_of(node) in ROUNDING_FUNCTIONS
