"""Checking and normalising the arguments of category(), piecewise() and map().

These take lists, tables and keywords as well as numbers. Each normaliser takes a call that has just
been parsed and rewrites its arguments in place, or raises a `ValueError` that says what is wrong.
The first argument may be any expression, and is left for the caller to check.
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
    """Return the form in which levels are compared: 1 is 1.0, and Work is work."""
    number = literal_number(level)
    return fold(level) if math.isnan(number) else number


def _normalise_category(node: ast.Call) -> None:
    """Rewrite the call so that `base` and `coding` are text literals."""
    if len(node.args) != 1:
        raise ValueError("category() takes one value, as in category(job, base=1, coding=effects).")
    _normalise_keywords(node, "category", ("base", "coding"))
    for keyword in node.keywords:
        word = _read_level(keyword.value, f"{keyword.arg}=")
        if keyword.arg == "coding":
            word = word.lower()
            if word not in CODINGS:
                raise ValueError(f"there is no coding {word}. {suggest(word, CODINGS)}")
        keyword.value = ast.Constant(word)


def _normalise_piecewise(node: ast.Call) -> None:
    """Rewrite the call as piecewise(value, break, break...)."""
    match node:
        case ast.Call(args=[value, ast.List(items) | ast.Tuple(items)], keywords=[]) if items:
            breaks = [_read_number(item, "a break of piecewise()") for item in items]
        case _:
            raise ValueError(
                "piecewise() takes a value and a list of breaks, as in piecewise(time, [30, 60])."
            )
    if any(low >= high for low, high in pairwise(breaks)):
        raise ValueError("the breaks of piecewise() must rise. List each once, the lowest first.")
    if len(breaks) >= limits.CATEGORY_LEVELS:
        raise ValueError(f"past the limit of {limits.CATEGORY_LEVELS} stretches. Use fewer breaks.")
    node.args = [value, *map(ast.Constant, breaks)]


def _normalise_map(node: ast.Call) -> None:
    """Rewrite the call as map(value, default, level, number, level, number...).

    The default is NaN if the call has none.
    """
    match node.args:
        case [value, ast.Dict(keys, numbers)] if keys and None not in keys:
            levels = [_read_level(key, "a key of map()") for key in keys if key]
        case _:
            raise ValueError(
                "map() takes a value and a table, as in map(level, {1: 0.99, 2: 1.49})."
            )
    seen = set()
    for level in levels:
        if level_key(level) in seen:
            raise ValueError(f"map() has the key {level} twice. List it once.")
        seen.add(level_key(level))
    _normalise_keywords(node, "map", ("default",))
    default = _read_number(node.keywords[0].value, "default=") if node.keywords else math.nan
    node.keywords = []
    node.args = [value, ast.Constant(default)]
    for level, number in zip(levels, numbers, strict=True):
        node.args += [ast.Constant(level), ast.Constant(_read_number(number, "a value of map()"))]


def _normalise_keywords(node: ast.Call, function: str, known: tuple[str, ...]) -> None:
    """Put the call's keywords in lower case, and refuse one that is unknown or repeated."""
    seen = set()
    for keyword in node.keywords:
        keyword.arg = (keyword.arg or "**").lower()
        if keyword.arg not in known:
            raise ValueError(f"{function}() has no {keyword.arg}=. {suggest(keyword.arg, known)}")
        if keyword.arg in seen:
            raise ValueError(f"{function}() has {keyword.arg}= twice. Give it once.")
        seen.add(keyword.arg)


def _read_number(node: ast.expr, what: str) -> float:
    number = number_of(node)
    if number is None or not math.isfinite(number):
        raise ValueError(f"{what} must be a number, not {ast.unparse(node)[:40]}.")
    return number


def _read_level(node: ast.expr, what: str) -> str:
    """Return a level as text. It may be written as a number, a text in quotes or a bare word."""
    number = number_of(node)
    if number is not None:
        return format_number(number)
    text = node.id if isinstance(node, ast.Name) else text_of(node)
    if text is None:
        raise ValueError(f"{what} must be a number or a text. Put quotes round a text with signs.")
    return text


NORMALISERS = {
    "category": _normalise_category,
    "piecewise": _normalise_piecewise,
    "map": _normalise_map,
}
