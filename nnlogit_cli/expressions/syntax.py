"""Parsing the text of an expression into a tree that holds only what an allow-list permits.

The text is split into tokens, and the user's names and texts are swapped for dummy names, so that
Python's parser can read it. The originals are then put back and the tree is checked. Nothing is
ever run as Python. Every number in the tree is a float.
"""

import ast
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.expressions import rounding
from nnlogit_cli.expressions.arguments import NORMALISERS
from nnlogit_cli.expressions.trees import function_of, operands_of, pairs_of, text_of
from nnlogit_cli.reading.dates import ISO_DATE, literal_day
from nnlogit_cli.reading.numerals import EXACT, literal_number
from nnlogit_cli.text import suggest


def boxcox(value: Any, power: Any) -> Any:
    """Return the Box-Cox transform, (value ** power - 1) / power, or log(value) at power 0."""
    logarithm = np.log(value)
    return np.where(power == 0, logarithm, np.expm1(power * logarithm) / power)


ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: rounding.remainder,
    ast.FloorDiv: rounding.floor_divide,
}
COMPARISONS: dict[type, Any] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
SMOOTH_FUNCTIONS: dict[str, Any] = {
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "boxcox": boxcox,
}
ROUNDING_FUNCTIONS: dict[str, Any] = {
    "floor": rounding.floor,
    "ceil": rounding.ceil,
    "round": rounding.round_half_to_even,
}
MIN_MAX = {"min": np.minimum, "max": np.maximum}
MULTI_VARIABLE_FUNCTIONS = ("category", "piecewise")  # each gives several variables
# These read their first argument as a code, not an amount. No spec can write is_level.
CODE_FUNCTIONS = ("missing", "map", "is_level")
# The functions that a spec may call.
FUNCTIONS = (
    *SMOOTH_FUNCTIONS,
    *ROUNDING_FUNCTIONS,
    *MIN_MAX,
    "missing",
    "map",
    *MULTI_VARIABLE_FUNCTIONS,
)

# The language's keywords, in any letter case, and what Python's parser is given for each.
_KEYWORDS = {word: word for word in ("and", "or", "not", "in", "if", "else")}
_KEYWORDS |= {"true": "1.0", "false": "0.0"}
_KEYWORD = rf"(?i:{'|'.join(_KEYWORDS)})(?![\w.{{])"
_NAME_PART = r"([\w.]|\{alt\}|\{code\})+"
# A keyword, or else a name. That may have spaces, as in `travel time`, and ends before a keyword.
_NAME = rf"{_KEYWORD}|(?![\d.]){_NAME_PART}([ ]+(?!{_KEYWORD}){_NAME_PART})*"
_TOKEN = re.compile(
    rf"""`(?P<quoted>[^`]+)`
      | (?P<text>"[^"]*"|'[^']*'|[“‘][^”’]*[”’]|{ISO_DATE}(?![\w.]))
      | (?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)
      | (?P<name>{_NAME})(?P<call>\s*\()?
      | (?P<operator>[-+*/%<>=!(),\[\]\s{{}}:])
      | (?P<other>.)""",
    re.VERBOSE,
)
_PLACEHOLDER = re.compile(r"\{(alt|code)\}")
# What to write in place of symbols that come from other languages or from typeset text.
_SYMBOL_REPLACEMENTS = {"^": "**", "&": "and", "|": "or", "~": "not", "−": "-", "×": "*"}


def read_tree(text: str, placeholders: Mapping[str, str], in_binary: bool = False) -> ast.expr:
    """Parse and check an expression. A `ValueError` says what is wrong with it.

    `placeholders` fills in {alt} and {code}. `in_binary` is for the spec of a saved fit that was
    estimated with binary rounding.
    """
    try:
        tree = _parse_unchecked(text, placeholders)
        if text_of(tree) is None:  # a text alone is allowed
            _check(tree, depth=0)
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    if in_binary:
        rounding.mark_as_binary(tree)
    return tree


def quoted(column: str) -> str:
    """Return a column's name as it is written in an expression: in backticks, if it needs them."""
    token = _TOKEN.fullmatch(column)
    is_name = token is not None and token["name"] == column and column.lower() not in _KEYWORDS
    return column if is_name and " " not in column else f"`{column}`"


def literal(value: str, others: Iterable[str] = ()) -> str:
    """Return a cell's value as it is written in an expression, given its column's other values.

    It is put in quotes unless all are numbers. In a column such as 0, 1 and 2+, every value must be
    compared as a text. So must a word such as yes, which may label any number.
    """
    if all(map(_is_numeral, (value, *others))):
        return value
    return in_quotes(value)


def _is_numeral(text: str) -> bool:
    return math.isfinite(literal_number(text)) and not text.isalpha()


def in_quotes(text: str) -> str:
    return f"'{text}'" if '"' in text else f'"{text}"'


def _parse_unchecked(text: str, placeholders: Mapping[str, str]) -> ast.expr:
    """Parse with Python's parser, which sees only operators, numbers, functions and dummy names."""
    if len(text) > limits.EXPRESSION_LENGTH:
        raise ValueError(f"past the limit of {limits.EXPRESSION_LENGTH:,} characters. Shorten it.")
    originals: dict[str, str] = {}
    source = "".join(_as_python(token, originals, placeholders) for token in _TOKEN.finditer(text))
    try:
        tree = ast.parse(source.strip(), mode="eval").body
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise _too_deep() from None
        raise ValueError(
            f"cannot read the expression {text[:80]}. Check its brackets, compare with ==, and put "
            "`backticks` round a column whose name holds spaces or signs."
        ) from None
    _restore_originals(tree, originals)
    return tree


def _restore_originals(tree: ast.expr, originals: Mapping[str, str]) -> None:
    """Replace the tree's dummy names, in place, with the user's names and texts."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = originals.get(node.id, node.id)
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = originals.get(node.arg, node.arg)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            if node.value not in originals:  # Python has joined two adjacent texts
                raise ValueError("two texts stand side by side. Put an operator between them.")
            node.value = originals[node.value]


def _as_python(
    token: re.Match[str], originals: dict[str, str], placeholders: Mapping[str, str]
) -> str:
    """Return a token as Python source.

    A name or a text becomes a dummy name, under which the original is added to `originals`.
    """
    if symbol := token["other"]:
        replacement = _SYMBOL_REPLACEMENTS.get(symbol)
        advice = f"Write {replacement}." if replacement else "Put `backticks` round a name."
        raise ValueError(f"expressions have no {symbol}. {advice}")
    if operator := token["operator"]:
        return " " if operator.isspace() else operator
    if number := token["number"]:
        return f" {_as_float_literal(number)} "
    name = token["name"] or ""
    if name.lower() in _KEYWORDS:
        bracket = "(" if token["call"] else ""
        return f" {_KEYWORDS[name.lower()]} {bracket}"
    if token["call"]:
        if name.lower() not in FUNCTIONS:
            raise ValueError(
                f"there is no function {name}. {suggest(name, FUNCTIONS)} A column whose name "
                "holds brackets needs `backticks`."
            )
        return f" {name.lower()}("

    dummy = f"_{len(originals)}"
    if text := token["text"]:
        is_bare_date = text[0].isdigit()
        originals[dummy] = _fill_in(text if is_bare_date else text[1:-1], placeholders)
        return f" '{dummy}' "
    originals[dummy] = _fill_in(token["quoted"] or name, placeholders)
    return f" {dummy} "


def _as_float_literal(number: str) -> str:
    if not number.isdigit():
        return number
    if float(number) >= EXACT:
        raise ValueError(
            f"{number[:40]} has too many digits to be exact. Put an id in quotes, and write "
            "a large number as 1e18."
        )
    return f"{number}.0"


def _fill_in(text: str, placeholders: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: placeholders.get(match[1], match[0]), text)


def _too_deep() -> ValueError:
    return ValueError(
        f"past the limit of {limits.EXPRESSION_DEPTH} nested operations. Simplify it."
    )


def _check(node: ast.expr, depth: int) -> None:
    """Raise a `ValueError` unless the node and all below it are allowed and give numbers."""
    if depth > limits.EXPRESSION_DEPTH:
        raise _too_deep()
    operands = operands_of(node)
    match node:
        case ast.Name() | ast.Constant(value=float()) | ast.BoolOp() | ast.IfExp():
            pass
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Not()):
            pass
        case ast.BinOp(op=operator) if type(operator) in ARITHMETIC:
            pass
        case ast.Compare(ops=operators) if not any(map(_is_in, operators[:-1])):  # `in` comes last
            sides = [side for pair in pairs_of(node) for side in _numeric_sides(*pair)]
            operands = list(dict.fromkeys(sides))
        case ast.Call():
            operands = _numeric_arguments(node)
        case ast.Dict() | ast.Set() | ast.NamedExpr():
            raise ValueError(
                "braces stand only in {alt}, {code} and the table of map(). Put `backticks` round "
                "a name that holds them."
            )
        case ast.Tuple():
            raise ValueError("a comma stands outside a function. Write decimals with a point.")
        case _:
            raise ValueError(
                f"{ast.unparse(node)[:60]} is not allowed here. Text goes after == or !=, a date "
                "such as 2024-03-31 after any comparison, and a list after `in`."
            )
    for operand in operands:
        _check(operand, depth + 1)


def _is_in(operator: ast.cmpop) -> bool:
    return isinstance(operator, ast.In | ast.NotIn)


def _numeric_sides(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> list[ast.expr]:
    """Return the operands of one comparison that must be numbers.

    A text may be tested for equality, and a date may stand in any comparison.
    """
    if _is_in(operator):
        if not isinstance(right, ast.List | ast.Tuple) or not right.elts:
            raise ValueError("`in` takes a list, such as [1, 3].")
        return [side for item in right.elts for side in _numeric_sides(left, ast.Eq(), item)]

    def is_allowed_text(side: ast.expr) -> bool:
        text = text_of(side)
        if text is None:
            return False
        return isinstance(operator, ast.Eq | ast.NotEq) or not np.isnan(literal_day(text))

    return [side for side in (left, right) if not is_allowed_text(side)]


def _numeric_arguments(node: ast.Call) -> list[ast.expr]:
    """Check and normalise a call's arguments, and return those that must be numbers."""
    name = function_of(node)
    if name in NORMALISERS:
        NORMALISERS[name](node)
        is_text = name == "category" and text_of(node.args[0]) is not None
        return [] if is_text else node.args[:1]
    if name not in FUNCTIONS or node.keywords:
        raise ValueError("an operator is missing before a bracket, or = stands for ==.")
    if name == "boxcox":
        if len(node.args) != 2:
            raise ValueError("boxcox() takes a value and a power, as in boxcox(time, 0.5).")
    elif name in MIN_MAX:
        if len(node.args) < 2:
            raise ValueError(f"{name}() takes two or more values.")
    elif len(node.args) != 1:
        raise ValueError(f"{name}() takes one value.")
    return node.args
