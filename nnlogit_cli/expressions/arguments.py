"""The functions that take more than numbers: their arguments checked, and put in one form.

Each function here takes a call as it was parsed and rewrites its arguments. A `ValueError` says
what is wrong. The first argument, which may be any expression, is left to the caller.
"""

import ast
import math
from itertools import pairwise

from nnlogit_cli import limits
from nnlogit_cli.expressions.trees import number_of, text_of
from nnlogit_cli.reading.numerals import format_number, literal_number
from nnlogit_cli.text import fold, suggest

CODINGS = ("dummy", "effects")


def level_key(level: str) -> float | str:
    """1 and 1.0 are one level, and so are Work and work."""
    number = literal_number(level)
    return fold(level) if math.isnan(number) else number


def _category(node: ast.Call) -> None:
    """category(value), with `base` and `coding` as texts."""
    if len(node.args) != 1:
        raise ValueError("category() takes one value, as in category(job, base=1, coding=effects).")
    for keyword in _keywords(node, "category", ("base", "coding")):
        word = _level(keyword.value, f"{keyword.arg}=")
        if keyword.arg == "coding" and (word := word.lower()) not in CODINGS:
            raise ValueError(f"there is no coding {word}. {suggest(word, CODINGS)}")
        keyword.value = ast.Constant(word)


def _piecewise(node: ast.Call) -> None:
    """piecewise(value, break, break...)"""
    match node:
        case ast.Call(args=[value, ast.List(items) | ast.Tuple(items)], keywords=[]) if items:
            breaks = [_number(item, "a break of piecewise()") for item in items]
        case _:
            raise ValueError(
                "piecewise() takes a value and a list of breaks, as in piecewise(time, [30, 60])."
            )
    if any(low >= high for low, high in pairwise(breaks)):
        raise ValueError("the breaks of piecewise() must rise. List each once, the lowest first.")
    if len(breaks) >= limits.CATEGORY_LEVELS:
        raise ValueError(f"past the limit of {limits.CATEGORY_LEVELS} stretches. Use fewer breaks.")
    node.args = [value, *map(ast.Constant, breaks)]


def _map(node: ast.Call) -> None:
    """map(value, default, level, number, level, number...), with NaN for no default."""
    match node.args:
        case [value, ast.Dict(keys, numbers)] if keys and None not in keys:
            levels = [_level(key, "a key of map()") for key in keys if key]
        case _:
            raise ValueError(
                "map() takes a value and a table, as in map(level, {1: 0.99, 2: 1.49})."
            )
    seen = set()
    for level in levels:
        if level_key(level) in seen:
            raise ValueError(f"map() has the key {level} twice. List it once.")
        seen.add(level_key(level))
    default = [_number(k.value, "default=") for k in _keywords(node, "map", ("default",))]
    node.args, node.keywords = [value, ast.Constant(default[0] if default else math.nan)], []
    for level, number in zip(levels, numbers, strict=True):
        node.args += [ast.Constant(level), ast.Constant(_number(number, "a value of map()"))]


def _keywords(node: ast.Call, function: str, known: tuple[str, ...]) -> list[ast.keyword]:
    seen = set()
    for keyword in node.keywords:
        keyword.arg = (keyword.arg or "**").lower()
        if keyword.arg not in known:
            raise ValueError(f"{function}() has no {keyword.arg}=. {suggest(keyword.arg, known)}")
        if keyword.arg in seen:
            raise ValueError(f"{function}() has {keyword.arg}= twice. Give it once.")
        seen.add(keyword.arg)
    return node.keywords


def _number(node: ast.expr, what: str) -> float:
    number = number_of(node)
    if number is None or not math.isfinite(number):
        raise ValueError(f"{what} must be a number, not {ast.unparse(node)[:40]}.")
    return number


def _level(node: ast.expr, what: str) -> str:
    """A number, a text, or a word without its quotes."""
    if (number := number_of(node)) is not None:
        return format_number(number)
    if (text := node.id if isinstance(node, ast.Name) else text_of(node)) is None:
        raise ValueError(f"{what} must be a number or a text. Put quotes round a text with signs.")
    return text


NORMALISERS = {"category": _category, "piecewise": _piecewise, "map": _map}
