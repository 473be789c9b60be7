"""Translates expressions to spreadsheet formulas. Users' text enters only as quoted literals."""

import ast
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np

from nnlogit_cli.expressions.expression import Expression
from nnlogit_cli.expressions.rounding import DECIMALS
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
from nnlogit_cli.reading.numerals import format_number, literal_number
from nnlogit_cli.text import fold

# Add this to a date's ordinal, which is how we number days, to get a spreadsheet's serial number.
DATE_OFFSET = -date(1899, 12, 30).toordinal()

# Excel's limits on a formula.
_MAX_CHARACTERS = 8192
_MAX_NESTED_FUNCTIONS = 64
_MAX_ARGUMENTS = 255
_MAX_LITERAL_LENGTH = 255

# Rounding functions forgive the same floating-point error as they do in our own expressions.
_TOLERANCE = f"1E-{DECIMALS}"
_FLOOR_DIVIDE = f"INT(({{0}})/({{1}})+{_TOLERANCE}/MAX(ABS({{1}}),1))"
# Each operator's symbol and precedence.
_ARITHMETIC = {ast.Add: ("+", 1), ast.Sub: ("-", 1), ast.Mult: ("*", 2), ast.Div: ("/", 2)}
_NEGATION_PRECEDENCE = 3
_COMPARISONS = {
    ast.Eq: "=",
    ast.NotEq: "<>",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
# The formula for each other operator and function, with {0} and {1} for its operands.
_TEMPLATES: dict[object, str] = {
    ast.Pow: "POWER({0},{1})",
    ast.Mod: f"ROUND(({{0}})-({{1}})*{_FLOOR_DIVIDE},{DECIMALS})",
    ast.FloorDiv: _FLOOR_DIVIDE,
    "log": "LN({0})",
    "log10": "LOG10({0})",
    "log1p": "LN(1+({0}))",
    "exp": "EXP(MIN({0},700))",  # an overflow is an error, even in 1 / (1 + exp(x))
    "sqrt": "SQRT({0})",
    "abs": "ABS({0})",
    "boxcox": "IF(({1})=0,LN({0}),(POWER({0},{1})-1)/({1}))",
    "floor": f"INT({{0}}+{_TOLERANCE})",
    "ceil": f"(-INT({_TOLERANCE}-({{0}})))",
    "round": f"IF(ABS(MOD({{0}},1)-0.5)<{_TOLERANCE},2*ROUND(({{0}})/2,0),ROUND({{0}},0))",
}


@dataclass(frozen=True)
class Translator:
    """Writes syntax trees as formulas, in which each name stands for a cell of the workbook."""

    addresses: Mapping[str, str]  # each name's cell
    columns: Mapping[str, Column]  # each name's value, with the spellings that the data file has
    dates: Collection[str]  # the names whose cells hold dates

    def value(self, node: ast.expr, min_precedence: int = 0) -> str:
        """Return the formula for a node's value, in brackets if it binds below `min_precedence`."""
        if (number := number_of(node)) is not None:
            return _number_literal(number)
        match node:
            case ast.Name(id=name):
                return self.addresses[name]
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                symbol, precedence = _ARITHMETIC[type(operator)]
                text = f"{self.value(left, precedence)}{symbol}{self.value(right, precedence + 1)}"
                return f"({text})" if precedence < min_precedence else text
            case ast.UnaryOp(ast.USub(), operand):
                return f"(-{self.value(operand, _NEGATION_PRECEDENCE)})"
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.value(operand, min_precedence)
            case ast.IfExp(test, if_true, if_false):
                return f"IF({self.condition(test)},{self.value(if_true)},{self.value(if_false)})"
            case ast.Call(args=[argument, default, *table]) if function_of(node) == "map":
                return self._map(argument, default, table)
        operation = function_of(node) or type(getattr(node, "op", None))
        if operation in ("min", "max"):
            return _variadic(operation.upper(), [*map(self.value, operands_of(node))])
        if operation in _TEMPLATES:
            return _TEMPLATES[operation].format(*map(self.value, operands_of(node)))
        return f"IF({self.condition(node)},1,0)"

    def condition(self, node: ast.expr) -> str:
        """Return the formula for a node as TRUE or FALSE."""
        match node:
            case ast.Compare():
                return _variadic("AND", [self._comparison(*pair) for pair in pairs_of(node)])
            case ast.BoolOp(operator, values):
                conditions = [self.condition(value) for value in values]
                return _short_circuit(conditions, needs_all=isinstance(operator, ast.And))
            case ast.UnaryOp(ast.Not(), operand):
                return f"NOT({self.condition(operand)})"
            case ast.Call(args=[argument]) if function_of(node) == "missing":
                blanks = [f'{self.addresses[name]}=""' for name in Expression("", argument).columns]
                return _variadic("OR", [*blanks, f"ISERROR({self.value(argument)})"])
            case ast.Call(args=[argument, level]) if function_of(node) == "is_level":
                return self._equals_text(argument, str(text_of(level)))
        return f"{self.value(node)}<>0"

    def _comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> str:
        if isinstance(operator, ast.In | ast.NotIn):
            items = items_of(operator, right)
            is_member = _variadic("OR", [self._comparison(left, ast.Eq(), item) for item in items])
            return is_member if isinstance(operator, ast.In) else f"NOT({is_member})"
        for side, other_side in ((left, right), (right, left)):
            text = text_of(other_side)
            if text is not None and math.isnan(literal_day(text)):  # a text that is not a date
                is_equal = self._equals_text(side, text)
                return is_equal if isinstance(operator, ast.Eq) else f"NOT({is_equal})"
        symbol = _COMPARISONS[type(operator)]
        return f"{self._value_or_date(left)}{symbol}{self._value_or_date(right)}"

    def _value_or_date(self, node: ast.expr) -> str:
        """Return the formula for a node's value, reading a quoted text as a date."""
        text = text_of(node)
        if text is None:
            return self.value(node)
        return _number_literal(literal_day(text) + DATE_OFFSET)

    def _equals_text(self, node: ast.expr, text: str) -> str:
        """Return the condition that a node is this text, by the rules of `Column.equals`.

        Where a text in the data file stands for a number, the workbook's cell holds that number.
        """
        if (literal := text_of(node)) is not None:
            return "1=1" if fold(literal) == fold(text) else "0=1"
        name = node.id if isinstance(node, ast.Name) else ""
        cell = self.value(node)
        if name in self.dates:
            day = literal_day(text)
            if not math.isnan(day):
                return f"{cell}={_number_literal(day + DATE_OFFSET)}"
        conditions = []
        for number, spelling in self._meanings(name, text):
            if math.isnan(number):
                conditions.append(f"LOWER(TRIM({cell}))=LOWER(TRIM({_text_literal(spelling)}))")
            else:
                conditions.append(f"{cell}={_number_literal(number)}")
        conditions = list(dict.fromkeys(conditions))
        if fold(text) in MISSING_WORDS:
            conditions.append(f'{cell}=""')
        return _variadic("OR", conditions)

    def _meanings(self, name: str, text: str) -> list[tuple[float, str]]:
        """Return the number (NaN if none) and spelling of each label that a text matches.

        If it matches no label of the named column, the text stands for itself.
        """
        labels = self.columns[name].labels if name else None
        if labels is not None:
            matches = np.flatnonzero(labels.keys == fold(text))
            if len(matches):
                return [(labels.numbers[index], labels.texts[index]) for index in matches]
        return [(literal_number(text), text)]

    def _map(self, argument: ast.expr, default: ast.expr, table: list[ast.expr]) -> str:
        """Return the formula for a call of `map`, in whose table levels and values alternate."""
        conditions = [self._equals_text(argument, str(text_of(level))) for level in table[::2]]
        terms = [
            f"IF({condition},{self.value(value)},0)"
            for condition, value in zip(conditions, table[1::2], strict=True)
        ]
        return f"IF({_variadic('OR', conditions)},{'+'.join(terms)},{self.value(default)})"


def exceeded_limit(formula: str) -> str | None:
    """Say which of a spreadsheet's limits a formula exceeds, or return None if it fits."""
    if len(formula) > _MAX_CHARACTERS:
        return f"has more than {_MAX_CHARACTERS:,} characters"
    without_literals = re.sub(r'"[^"]*"', "", formula)
    is_function: list[bool] = []  # for each open bracket, whether it begins a function's arguments
    for bracket in re.findall(r"\w?\(|\)", without_literals):
        if bracket == ")":
            is_function.pop()
        else:
            is_function.append(bracket != "(")
        if sum(is_function) > _MAX_NESTED_FUNCTIONS:
            return f"has more than {_MAX_NESTED_FUNCTIONS} functions inside one another"
    return None


def _variadic(function: str, arguments: list[str]) -> str:
    """Return AND, OR, MIN or MAX of any number of arguments, nested if there are too many."""
    if len(arguments) > _MAX_ARGUMENTS:
        starts = range(0, len(arguments), _MAX_ARGUMENTS)
        arguments = [_variadic(function, arguments[i : i + _MAX_ARGUMENTS]) for i in starts]
    return arguments[0] if len(arguments) == 1 else f"{function}({','.join(arguments)})"


def _short_circuit(conditions: list[str], needs_all: bool) -> str:
    """Return a formula for whether all, or any, of the conditions hold.

    It uses IF, since AND and OR fail on an error in a condition that does not matter. The
    conditions are split in halves, which keeps a long list from nesting deeply.
    """
    if len(conditions) == 1:
        return conditions[0]
    middle = len(conditions) // 2
    first = _short_circuit(conditions[:middle], needs_all)
    second = _short_circuit(conditions[middle:], needs_all)
    return f"IF({first},{second},FALSE)" if needs_all else f"IF({first},TRUE,{second})"


def _number_literal(value: float) -> str:
    if math.isnan(value):
        return "NA()"
    text = format_number(value).upper()
    return f"({text})" if value < 0 else text


def _text_literal(text: str) -> str:
    """Quote a text, in pieces: a literal cannot be long, nor hold a control character."""
    longest_piece = _MAX_LITERAL_LENGTH // 2  # quotation marks in it are doubled
    pieces = re.findall(rf"[\x00-\x1f]|[^\x00-\x1f]{{1,{longest_piece}}}", text) or [""]
    literals = []
    for piece in pieces:
        if piece and piece < " ":
            literals.append(f"CHAR({ord(piece)})")
        else:
            literals.append('"' + piece.replace('"', '""') + '"')
    return "&".join(literals)
