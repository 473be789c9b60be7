"""An expression as a spreadsheet's formula. Users' text enters only as quoted literals."""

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

EPOCH = -date(1899, 12, 30).toordinal()  # from our number for a day to a spreadsheet's

# Excel's limits on a formula.
_MOST_CHARACTERS, _MOST_NESTED_FUNCTIONS, _MOST_ARGUMENTS, _LONGEST_TEXT = 8192, 64, 255, 255

_TOLERANCE = f"1E-{DECIMALS}"
_FLOOR_DIVIDE = f"INT(({{0}})/({{1}})+{_TOLERANCE}/MAX(ABS({{1}}),1))"
_SIGNS = {ast.Add: ("+", 1), ast.Sub: ("-", 1), ast.Mult: ("*", 2), ast.Div: ("/", 2)}
_COMPARISONS = {
    ast.Eq: "=",
    ast.NotEq: "<>",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_FORMS: dict[object, str] = {
    ast.Pow: "POWER({0},{1})",
    ast.Mod: f"ROUND(({{0}})-({{1}})*{_FLOOR_DIVIDE},{DECIMALS})",
    ast.FloorDiv: _FLOOR_DIVIDE,
    "log": "LN({0})",
    "log10": "LOG10({0})",
    "log1p": "LN(1+({0}))",
    "exp": "EXP(MIN({0},700))",  # beyond that it is an error, even in 1 / (1 + exp(x))
    "sqrt": "SQRT({0})",
    "abs": "ABS({0})",
    "boxcox": "IF(({1})=0,LN({0}),(POWER({0},{1})-1)/({1}))",
    "floor": f"INT({{0}}+{_TOLERANCE})",
    "ceil": f"(-INT({_TOLERANCE}-({{0}})))",
    "round": f"IF(ABS(MOD({{0}},1)-0.5)<{_TOLERANCE},2*ROUND(({{0}})/2,0),ROUND({{0}},0))",
}


@dataclass(frozen=True)
class Translator:
    addresses: Mapping[str, str]  # of each name
    columns: Mapping[str, Column]  # and its value, with the spellings that the file has
    dates: Collection[str]

    def value(self, node: ast.expr, binding: int = 0) -> str:
        """In brackets, unless it holds together as firmly as `binding` asks."""
        if (number := number_of(node)) is not None:
            return _number(number)
        match node:
            case ast.Name(id=name):
                return self.addresses[name]
            case ast.BinOp(left, operator, right) if type(operator) in _SIGNS:
                sign, own = _SIGNS[type(operator)]
                text = f"{self.value(left, own)}{sign}{self.value(right, own + 1)}"
                return f"({text})" if own < binding else text
            case ast.UnaryOp(ast.USub(), operand):
                return f"(-{self.value(operand, 3)})"
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.value(operand, binding)
            case ast.IfExp(test, body, other):
                return f"IF({self.test(test)},{self.value(body)},{self.value(other)})"
            case ast.Call(args=[argument, default, *table]) if function_of(node) == "map":
                return self._map(argument, default, table)
        kind = function_of(node) or type(getattr(node, "op", None))
        if kind in ("min", "max"):
            return _joined(kind.upper(), [*map(self.value, operands_of(node))])
        if kind in _FORMS:
            return _FORMS[kind].format(*map(self.value, operands_of(node)))
        return f"IF({self.test(node)},1,0)"

    def test(self, node: ast.expr) -> str:
        """As true or false."""
        match node:
            case ast.Compare():
                return _joined("AND", [self._comparison(*pair) for pair in pairs_of(node)])
            case ast.BoolOp(operator, values):
                return _lazily([*map(self.test, values)], isinstance(operator, ast.And))
            case ast.UnaryOp(ast.Not(), operand):
                return f"NOT({self.test(operand)})"
            case ast.Call(args=[argument]) if function_of(node) == "missing":
                blanks = [f'{self.addresses[name]}=""' for name in Expression("", argument).columns]
                return _joined("OR", [*blanks, f"ISERROR({self.value(argument)})"])
            case ast.Call(args=[argument, level]) if function_of(node) == "is_level":
                return self._holds(argument, str(text_of(level)))
        return f"{self.value(node)}<>0"

    def _comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> str:
        if isinstance(operator, ast.In | ast.NotIn):
            items = items_of(operator, right)
            found = _joined("OR", [self._comparison(left, ast.Eq(), item) for item in items])
            return found if isinstance(operator, ast.In) else f"NOT({found})"
        for side, other in ((left, right), (right, left)):
            if (text := text_of(other)) is not None and math.isnan(literal_day(text)):
                found = self._holds(side, text)
                return found if isinstance(operator, ast.Eq) else f"NOT({found})"
        first, second = (self._day(side) or self.value(side) for side in (left, right))
        return f"{first}{_COMPARISONS[type(operator)]}{second}"

    def _day(self, node: ast.expr) -> str | None:
        return None if (text := text_of(node)) is None else _number(literal_day(text) + EPOCH)

    def _holds(self, node: ast.expr, text: str) -> str:
        """As `Column.holds`. A cell holds a number where the file's text stands for one."""
        if (own := text_of(node)) is not None:
            return f"{int(fold(own) == fold(text))}=1"
        name, cell = node.id if isinstance(node, ast.Name) else "", self.value(node)
        if name in self.dates and not math.isnan(day := literal_day(text)):
            return f"{cell}={_number(day + EPOCH)}"
        meant = [(literal_number(text), text)]
        if (labels := self.columns[name].labels if name else None) is not None:
            spelt = np.flatnonzero(labels.keys == fold(text))
            meant = [(labels.numbers[k], labels.texts[k]) for k in spelt] or meant
        tests = [
            f"LOWER(TRIM({cell}))=LOWER(TRIM({_quoted(words)}))"
            if math.isnan(number)
            else f"{cell}={_number(number)}"
            for number, words in meant
        ]
        return _joined(
            "OR", [*dict.fromkeys(tests), *[f'{cell}=""'] * (fold(text) in MISSING_WORDS)]
        )

    def _map(self, argument: ast.expr, default: ast.expr, table: list[ast.expr]) -> str:
        tests = [self._holds(argument, str(text_of(level))) for level in table[::2]]
        terms = (f"IF({t},{self.value(n)},0)" for t, n in zip(tests, table[1::2], strict=True))
        return f"IF({_joined('OR', tests)},{'+'.join(terms)},{self.value(default)})"


def past_a_limit(formula: str) -> str | None:
    """Why a spreadsheet would not open this formula, if it would not."""
    if len(formula) > _MOST_CHARACTERS:
        return f"has more than {_MOST_CHARACTERS:,} characters"
    is_function: list[bool] = []  # of each bracket that is open
    for bracket in re.findall(r"\w?\(|\)", re.sub(r'"[^"]*"', "", formula)):
        if bracket == ")":
            is_function.pop()
        else:
            is_function.append(bracket != "(")
        if sum(is_function) > _MOST_NESTED_FUNCTIONS:
            return f"has more than {_MOST_NESTED_FUNCTIONS} functions inside one another"
    return None


def _joined(function: str, parts: list[str]) -> str:
    """AND, OR, MIN or MAX of any number of parts."""
    if len(parts) > _MOST_ARGUMENTS:
        starts = range(0, len(parts), _MOST_ARGUMENTS)
        parts = [_joined(function, parts[at : at + _MOST_ARGUMENTS]) for at in starts]
    return parts[0] if len(parts) == 1 else f"{function}({','.join(parts)})"


def _lazily(tests: list[str], needs_all: bool) -> str:
    """AND and OR would fail on an error in a part that does not matter, so IF stands for them.
    The tests are split in halves, which keeps a long list from nesting deeply."""
    if len(tests) == 1:
        return tests[0]
    middle = len(tests) // 2
    first, later = _lazily(tests[:middle], needs_all), _lazily(tests[middle:], needs_all)
    return f"IF({first},{later},FALSE)" if needs_all else f"IF({first},TRUE,{later})"


def _number(value: float) -> str:
    if math.isnan(value):
        return "NA()"
    return f"({format_number(value)})".upper() if value < 0 else format_number(value).upper()


def _quoted(text: str) -> str:
    """A control character cannot stand in a formula, nor a long text in one piece."""
    pieces = re.findall(rf"[\x00-\x1f]|[^\x00-\x1f]{{1,{_LONGEST_TEXT // 2}}}", text) or [""]
    return "&".join(
        f"CHAR({ord(piece)})" if piece and piece < " " else '"' + piece.replace('"', '""') + '"'
        for piece in pieces
    )
