"""Trees from short patterns, and a tree as the text of an expression again."""

import ast
import math
from collections.abc import Collection, Iterable, Mapping
from functools import cache, reduce

from nnlogit_cli.expressions.syntax import in_quotes, literal, quoted, read_tree
from nnlogit_cli.expressions.trees import function_of, number_of, substituted, text_of
from nnlogit_cli.reading.numerals import format_number


def constant(value: float) -> ast.expr:
    size = ast.Constant(abs(float(value)))
    return ast.UnaryOp(ast.USub(), size) if value < 0 else size


def filled(tree: ast.expr, names: Mapping[str, ast.expr]) -> ast.expr:
    """With these names replaced."""
    return substituted(tree, lambda n: names.get(n.id) if isinstance(n, ast.Name) else None)


@cache
def _pattern(text: str) -> ast.expr:
    return read_tree(text, {})


def formed(pattern: str, **parts: ast.expr | float) -> ast.expr:
    """formed("log(x + shift)", x=tree, shift=1)"""
    trees = {name: p if isinstance(p, ast.expr) else constant(p) for name, p in parts.items()}
    return filled(_pattern(pattern), trees)


def added(parts: Iterable[ast.expr]) -> ast.expr:
    first, *rest = [*parts] or [constant(0)]
    return reduce(lambda left, right: ast.BinOp(left, ast.Add(), right), rest, first)


def multiplied(parts: Iterable[ast.expr]) -> ast.expr:
    first, *rest = [part for part in parts if number_of(part) != 1] or [constant(1)]
    return reduce(lambda left, right: ast.BinOp(left, ast.Mult(), right), rest, first)


def written(tree: ast.expr, is_exact: bool = True, text_columns: Collection[str] = ()) -> str:
    """As a spec would hold it. Unless `is_exact`, it is for reading only, with bare names.

    `text_columns` have some cells that are no numbers, so all their levels are written in quotes.
    """

    def level(node: ast.expr) -> ast.expr:
        return ast.Name(literal(str(text_of(node))))

    def spelt(node: ast.expr) -> ast.expr | None:
        match node:
            case ast.Name(id=name):
                return ast.Name(quoted(name) if is_exact else name)
            case ast.Constant(value=float() as number):
                return ast.Name(format_number(number if is_exact else float(f"{number:.4g}")))
            case ast.Constant(value=str() as text):
                return ast.Name(in_quotes(text))
            case ast.Call(args=[value, code]) if function_of(node) == "is_level":
                is_text = isinstance(value, ast.Name) and value.id in text_columns
                return ast.Compare(
                    walked(value), [ast.Eq()], [(walked if is_text else level)(code)]
                )
            case ast.Call(args=[value, default, *table]) if function_of(node) == "map":
                keys: list[ast.expr | None] = [level(key) for key in table[::2]]
                entries = ast.Dict(keys, [*map(walked, table[1::2])])
                rest = [ast.keyword("default", walked(default))]
                has_default = not math.isnan(number_of(default) or 0)
                return ast.Call(node.func, [walked(value), entries], rest * has_default)
        return None

    def walked(node: ast.expr) -> ast.expr:
        return substituted(node, spelt)

    return ast.unparse(walked(tree))
