"""The text of an expression to a tree that holds only what the allow-list has."""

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
    """(value ** power - 1) / power, which is log(value) at a power of 0."""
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
SMOOTH: dict[str, Any] = {
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "boxcox": boxcox,
}
STEPS: dict[str, Any] = {
    "floor": rounding.floor,
    "ceil": rounding.ceil,
    "round": rounding.round_half_to_even,
}
EXTREMES = {"min": np.minimum, "max": np.maximum}
SEVERAL = ("category", "piecewise")  # each gives several variables
# These read their first argument as a code, not an amount. No spec can write is_level.
ON_CODES = ("missing", "map", "is_level")
FUNCTIONS = (*SMOOTH, *STEPS, *EXTREMES, "missing", "map", *SEVERAL)

_WORDS = {word: word for word in ("and", "or", "not", "in", "if", "else")}
_WORDS |= {"true": "1.0", "false": "0.0"}
_KEYWORD = rf"(?i:{'|'.join(_WORDS)})(?![\w.{{])"
_LETTERS = r"([\w.]|\{alt\}|\{code\})+"
_NAME = rf"{_KEYWORD}|(?![\d.]){_LETTERS}([ ]+(?!{_KEYWORD}){_LETTERS})*"
_TOKEN = re.compile(
    rf"""`(?P<quoted>[^`]+)`
      | (?P<text>"[^"]*"|'[^']*'|[“‘][^”’]*[”’]|{ISO_DATE}(?![\w.]))
      | (?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)
      | (?P<name>{_NAME})(?P<call>\s*\()?
      | (?P<operator>[-+*/%<>=!(),\[\]\s{{}}:])
      | (?P<other>.)""",
    re.VERBOSE,
)
_INSTEAD = {"^": "**", "&": "and", "|": "or", "~": "not", "−": "-", "×": "*"}


def read_tree(text: str, placeholders: Mapping[str, str], in_binary: bool = False) -> ast.expr:
    """The checked tree. A `ValueError` says why there is none. `in_binary` is for the spec of a
    saved fit that was estimated with binary rounding."""
    try:
        tree = _syntax_tree(text, placeholders)
        if text_of(tree) is None:
            _check(tree, depth=0)
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    if in_binary:
        rounding.mark_as_binary(tree)
    return tree


def quoted(column: str) -> str:
    """A column's name as an expression would hold it."""
    token = _TOKEN.fullmatch(column)
    is_bare = token and token["name"] == column and column.lower() not in _WORDS
    return column if is_bare and " " not in column else f"`{column}`"


def literal(value: str, others: Iterable[str] = ()) -> str:
    """A cell's value as an expression would hold it, given the `others` of its column.

    In a column such as 0, 1 and 2+, every value must be compared as a text. So must a word such as
    yes, which may label any number.
    """
    if all(math.isfinite(literal_number(v)) and not v.isalpha() for v in (value, *others)):
        return value
    return in_quotes(value)


def in_quotes(text: str) -> str:
    return f"'{text}'" if '"' in text else f'"{text}"'


def _syntax_tree(text: str, placeholders: Mapping[str, str]) -> ast.expr:
    """Python's parser sees only operators, numbers and stand-ins for the user's names and texts."""
    if len(text) > limits.EXPRESSION_LENGTH:
        raise ValueError(f"past the limit of {limits.EXPRESSION_LENGTH:,} characters. Shorten it.")
    originals: dict[str, str] = {}
    source = "".join(_translate(token, originals, placeholders) for token in _TOKEN.finditer(text))
    try:
        tree = ast.parse(source.strip(), mode="eval").body
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise _too_deep() from None
        raise ValueError(
            f"cannot read the expression {text[:80]}. Check its brackets, compare with ==, and put "
            "`backticks` round a column whose name holds spaces or signs."
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = originals.get(node.id, node.id)
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = originals.get(node.arg, node.arg)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            if node.value not in originals:
                raise ValueError("two texts stand side by side. Put an operator between them.")
            node.value = originals[node.value]
    return tree


def _translate(token: re.Match[str], originals: dict[str, str], fill: Mapping[str, str]) -> str:
    name, symbol = token["name"] or "", token["other"]
    if symbol:
        advice = (
            f"Write {_INSTEAD[symbol]}." if symbol in _INSTEAD else "Put `backticks` round a name."
        )
        raise ValueError(f"expressions have no {symbol}. {advice}")
    if token["operator"]:
        return " " if token[0].isspace() else token[0]
    if token["number"]:
        if token[0].isdigit() and float(token[0]) >= EXACT:
            raise ValueError(
                f"{token[0][:40]} has too many digits to be exact. Put an id in quotes, and write "
                "a large number as 1e18."
            )
        return f" {token[0]}.0 " if token[0].isdigit() else f" {token[0]} "
    if name.lower() in _WORDS:
        return f" {_WORDS[name.lower()]} {'(' if token['call'] else ''}"
    if token["call"]:
        if name.lower() not in FUNCTIONS:
            raise ValueError(
                f"there is no function {name}. {suggest(name, FUNCTIONS)} A column whose name "
                "holds brackets needs `backticks`."
            )
        return f" {name.lower()}("
    original = token["quoted"] or name or (token[0] if token[0][0].isdigit() else token[0][1:-1])
    stand_in = f"_{len(originals)}"
    originals[stand_in] = re.sub(r"\{(alt|code)\}", lambda m: fill.get(m[1], m[0]), original)
    return f" '{stand_in}' " if token["text"] else f" {stand_in} "


def _too_deep() -> ValueError:
    return ValueError(
        f"past the limit of {limits.EXPRESSION_DEPTH} nested operations. Simplify it."
    )


def _check(node: ast.expr, depth: int) -> None:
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
        case ast.Compare(ops=ops) if not any(isinstance(o, ast.In | ast.NotIn) for o in ops[:-1]):
            operands = list(dict.fromkeys(x for pair in pairs_of(node) for x in _compared(*pair)))
        case ast.Call():
            operands = _arguments(node)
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


def _compared(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> list[ast.expr]:
    """The operands of one comparison that must be numbers."""
    if isinstance(operator, ast.In | ast.NotIn):
        if not isinstance(right, ast.List | ast.Tuple) or not right.elts:
            raise ValueError("`in` takes a list, such as [1, 3].")
        return [part for item in right.elts for part in _compared(left, ast.Eq(), item)]
    takes_text = isinstance(operator, ast.Eq | ast.NotEq)
    return [
        side
        for side in (left, right)
        if (text := text_of(side)) is None or (not takes_text and np.isnan(literal_day(text)))
    ]


def _arguments(node: ast.Call) -> list[ast.expr]:
    """The arguments that must be numbers."""
    name = function_of(node)
    if name in NORMALISERS:
        NORMALISERS[name](node)
        is_text = name == "category" and text_of(node.args[0]) is not None
        return [] if is_text else node.args[:1]
    if name not in FUNCTIONS or node.keywords:
        raise ValueError("an operator is missing before a bracket, or = stands for ==.")
    if name == "boxcox" and len(node.args) != 2:
        raise ValueError("boxcox() takes a value and a power, as in boxcox(time, 0.5).")
    if name != "boxcox" and (len(node.args) < 2 if name in EXTREMES else len(node.args) != 1):
        raise ValueError(
            f"{name}() takes {'two or more values' if name in EXTREMES else 'one value'}."
        )
    return node.args
