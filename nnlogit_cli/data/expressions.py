"""The expressions of a spec: arithmetic on columns, from an allow-list. None runs code.

A missing value stays missing through every operation whose answer depends on it, so that it is
reported and never read as false.
"""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.column import Column
from nnlogit_cli.errors import InputError
from nnlogit_cli.text import suggest

Lookup = Callable[[str], Column]

_ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
    ast.FloorDiv: np.floor_divide,
}
_COMPARISONS: dict[type, Any] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_SMOOTH: dict[str, Any] = {
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
}
_STEPS: dict[str, Any] = {"floor": np.floor, "ceil": np.ceil, "round": np.round}
_EXTREMES = {"min": np.minimum, "max": np.maximum}
FUNCTIONS = (*_SMOOTH, *_STEPS, *_EXTREMES, "missing", "category")

_WORDS = {word: word for word in ("and", "or", "not", "in", "if", "else")}
_WORDS |= {"true": "1.0", "false": "0.0"}
_TOKEN = re.compile(
    r"""`(?P<quoted>[^`]+)`
      | (?P<text>"[^"]*"|'[^']*'|[“‘][^”’]*[”’])
      | (?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)
      | (?P<name>([^\W\d]|\{alt\}|\{code\})([\w.]|\{alt\}|\{code\})*)(?P<call>\s*\()?
      | (?P<operator>[-+*/%<>=!(),\[\]\s])
      | (?P<other>.)""",
    re.VERBOSE,
)
_INSTEAD = {"^": "**", "&": "and", "|": "or", "~": "not", "−": "-", "×": "*"}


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
    def is_linear(self) -> bool:
        """No function or power bends it, and it is not divided by a column."""
        for node in ast.walk(self.tree):
            operator = getattr(node, "op", None)
            divided = isinstance(operator, ast.Div) and any(_names(_operands(node)[1], False))
            if divided or isinstance(operator, ast.Pow) or _function(node) in _SMOOTH:
                return False
        return True

    def evaluate(self, lookup: Lookup, steps: Lookup | None = None) -> Column:
        """`steps` feeds comparisons and rounding, so that a nudged column cannot make them jump."""
        if isinstance(self.tree, ast.Name):
            return lookup(self.tree.id)
        if (text := _text(self.tree)) is not None:
            return Column.of_text(text, ())
        with np.errstate(all="ignore"):
            return Column(np.asarray(_value(self.tree, lookup, steps or lookup), dtype=float))

    def clauses(self) -> list["Expression"]:
        """The parts of `a and b and c`."""
        tree = self.tree
        if not (isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)):
            return [self]
        return [replace(self, tree=part) for part in tree.values]

    def joined(self, others: list["Expression"]) -> "Expression":
        """This expression `and` the others."""
        tree = ast.BoolOp(ast.And(), [self.tree, *(other.tree for other in others)])
        return Expression(re.sub(r"\.0\b", "", ast.unparse(tree)), tree)


def parse(text: str, where: str, placeholders: Mapping[str, str] | None = None) -> Expression:
    """`placeholders` fills in {alt} and {code}."""
    try:
        tree = _syntax_tree(text, placeholders or {})
        is_category = _function(tree) == "category"
        if is_category and isinstance(tree, ast.Call) and len(tree.args) == 1:
            tree = tree.args[0]
        if _text(tree) is None:
            _check(tree, depth=0)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    return Expression(text, tree, is_category)


def _syntax_tree(text: str, placeholders: Mapping[str, str]) -> ast.expr:
    """Python's parser sees only operators, numbers and stand-ins for the user's names and texts."""
    if len(text) > limits.EXPRESSION_LENGTH:
        raise ValueError(f"past the limit of {limits.EXPRESSION_LENGTH:,} characters. Shorten it.")
    originals: dict[str, str] = {}
    source = "".join(_translate(token, originals, placeholders) for token in _TOKEN.finditer(text))
    try:
        tree = ast.parse(source.strip(), mode="eval").body
    except (RecursionError, MemoryError):
        raise _too_deep() from None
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
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = originals.get(node.value, node.value)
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
        return f" {token[0]}.0 " if token[0].isdigit() else f" {token[0]} "
    if name.lower() in _WORDS:
        return f" {_WORDS[name.lower()]} {'(' if token['call'] else ''}"
    if token["call"]:
        if name.lower() not in FUNCTIONS:
            raise ValueError(f"there is no function {name}. {suggest(name, FUNCTIONS)}")
        return f" {name.lower()}("
    original = token["quoted"] or name or token["text"][1:-1]
    stand_in = f"_{len(originals)}"
    originals[stand_in] = re.sub(r"\{(alt|code)\}", lambda m: fill.get(m[1], m[0]), original)
    return f" '{stand_in}' " if token["text"] else f" {stand_in} "


def _too_deep() -> ValueError:
    return ValueError(
        f"past the limit of {limits.EXPRESSION_DEPTH} nested operations. Simplify it."
    )


def _text(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _function(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def _operands(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return node.args
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _pairs(node: ast.Compare) -> Iterator[tuple[ast.expr, ast.cmpop, ast.expr]]:
    for (left, right), operator in zip(
        pairwise([node.left, *node.comparators]), node.ops, strict=True
    ):
        yield left, operator, right


def _check(node: ast.expr, depth: int) -> None:
    if depth > limits.EXPRESSION_DEPTH:
        raise _too_deep()
    operands = _operands(node)
    match node:
        case ast.Name() | ast.Constant(value=float()) | ast.BoolOp() | ast.IfExp():
            pass
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Not()):
            pass
        case ast.BinOp(op=operator) if type(operator) in _ARITHMETIC:
            pass
        case ast.Compare():
            operands = [part for pair in _pairs(node) for part in _compared(*pair)]
        case ast.Call():
            _check_call(node)
        case ast.Tuple():
            raise ValueError("a comma stands outside a function. Write decimals with a point.")
        case _:
            raise ValueError(
                f"{ast.unparse(node)[:60]} is not allowed here. Text goes after == or !=, and a "
                "list after `in`."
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
    return [side for side in (left, right) if not (takes_text and _text(side) is not None)]


def _check_call(node: ast.Call) -> None:
    name = _function(node)
    if name not in FUNCTIONS or node.keywords:
        raise ValueError("an operator is missing before a bracket, or = stands for ==.")
    if name == "category":
        raise ValueError("category() takes one value and must be the whole expression.")
    if (len(node.args) < 2) if name in _EXTREMES else (len(node.args) != 1):
        raise ValueError(
            f"{name}() takes {'two or more values' if name in _EXTREMES else 'one value'}."
        )


def _is_step(node: ast.AST) -> bool:
    operator = getattr(node, "op", None)
    return (
        isinstance(node, ast.Compare | ast.BoolOp)
        or isinstance(operator, ast.Not | ast.FloorDiv | ast.Mod)
        or _function(node) in (*_STEPS, "missing")
    )


def _names(node: ast.expr, into_steps: bool) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif into_steps or not _is_step(node):
        skip_test = isinstance(node, ast.IfExp) and not into_steps
        for operand in _operands(node)[skip_test:]:
            yield from _names(operand, into_steps)


def _value(node: ast.expr, lookup: Lookup, steps: Lookup) -> Any:
    if _is_step(node):
        lookup = steps
    match node:
        case ast.Name(id=name):
            return lookup(name).numbers
        case ast.Constant(value=float() as number):
            return np.float64(number)
        case ast.Compare():
            return reduce(_and, (_compare(*pair, lookup) for pair in _pairs(node)))
        case ast.IfExp(test=test, body=body, orelse=other):
            truth = _truth(_value(test, steps, steps))
            chosen = np.where(truth, _value(body, lookup, steps), _value(other, lookup, steps))
            return np.where(np.isnan(truth), np.nan, chosen)
        case ast.Call(args=[argument]) if _function(node) == "missing":
            return _column(argument, lookup).missing.astype(float)
    values = [_value(operand, lookup, steps) for operand in _operands(node)]
    match node:
        case ast.BinOp(op=operator):
            return _ARITHMETIC[type(operator)](*values)
        case ast.BoolOp(op=operator):
            return reduce(_and if isinstance(operator, ast.And) else _or, map(_truth, values))
        case ast.UnaryOp(op=ast.Not()):
            return 1 - _truth(values[0])
        case ast.UnaryOp(op=operator):
            return -values[0] if isinstance(operator, ast.USub) else values[0]
    name = str(_function(node))
    return (
        reduce(_EXTREMES[name], values) if name in _EXTREMES else (_SMOOTH | _STEPS)[name](*values)
    )


def _truth(value: Floats) -> Floats:
    return np.abs(np.sign(value))


def _and(left: Floats, right: Floats) -> Floats:
    return np.where((left == 0) | (right == 0), 0.0, left * right)


def _or(left: Floats, right: Floats) -> Floats:
    return 1 - _and(1 - left, 1 - right)


def _column(node: ast.expr, lookup: Lookup) -> Column:
    return Expression("", node).evaluate(lookup)


def _compare(left: ast.expr, operator: ast.cmpop, right: ast.expr, lookup: Lookup) -> Floats:
    if isinstance(operator, ast.In | ast.NotIn):
        found = reduce(_or, (_compare(left, ast.Eq(), item, lookup) for item in _operands(right)))
        return found if isinstance(operator, ast.In) else 1 - found
    if _text(left) is not None:
        left, right = right, left
    first, second, text = _column(left, lookup), _column(right, lookup), _text(right)
    if text is not None or (
        first.labels and second.labels and type(operator) in (ast.Eq, ast.NotEq)
    ):
        same = first.same_as(second) if text is None else first.holds(text)
        unknown = first.missing | second.missing if text is None else first.missing & ~same
        return np.where(unknown, np.nan, same == isinstance(operator, ast.Eq))
    unknown = np.isnan(first.numbers) | np.isnan(second.numbers)
    return np.where(unknown, np.nan, _COMPARISONS[type(operator)](first.numbers, second.numbers))
