"""Building trees from short patterns, and writing a tree as the text of an expression."""

import ast
import math
from collections.abc import Collection, Iterable, Mapping
from functools import cache, reduce

from nnlogit_cli.expressions.syntax import in_quotes, literal, quoted, read_tree
from nnlogit_cli.expressions.trees import function_of, number_of, substituted, text_of
from nnlogit_cli.reading.numerals import format_number


def constant(value: float) -> ast.expr:
    """Return the tree of a number. A negative one is a minus sign before a literal, as parsed."""
    size = ast.Constant(abs(float(value)))
    return ast.UnaryOp(ast.USub(), size) if value < 0 else size


def with_names_replaced(tree: ast.expr, names: Mapping[str, ast.expr]) -> ast.expr:
    """Return the tree with each of these names replaced by its tree."""
    return substituted(
        tree, lambda node: names.get(node.id) if isinstance(node, ast.Name) else None
    )


@cache
def _parse_pattern(text: str) -> ast.expr:
    return read_tree(text, placeholders={})


def from_pattern(pattern: str, **parts: ast.expr | float) -> ast.expr:
    """Build a tree from a pattern such as "log(x + shift)", with a tree or number for each name."""
    trees = {
        name: part if isinstance(part, ast.expr) else constant(part) for name, part in parts.items()
    }
    return with_names_replaced(_parse_pattern(pattern), trees)


def added(parts: Iterable[ast.expr]) -> ast.expr:
    """Return the sum of the trees, or 0 if there are none."""
    terms = list(parts)
    if not terms:
        return constant(0)
    return reduce(lambda left, right: ast.BinOp(left, ast.Add(), right), terms)


def multiplied(parts: Iterable[ast.expr]) -> ast.expr:
    """Return the product of the trees, without factors of 1, or 1 if none is left."""
    factors = [part for part in parts if number_of(part) != 1]
    if not factors:
        return constant(1)
    return reduce(lambda left, right: ast.BinOp(left, ast.Mult(), right), factors)


def spec_text(tree: ast.expr, is_exact: bool = True, text_columns: Collection[str] = ()) -> str:
    """Return a tree as the text that a spec would hold.

    Unless `is_exact`, the text is only for reading: names have no backticks, and numbers have four
    significant digits. `text_columns` have some cells that are not numbers, so a level of theirs
    is always compared as a text, in quotes.
    """
    # `ast.unparse` writes a name as it stands, so each leaf becomes a name that holds its text.

    def spell(node: ast.expr) -> ast.expr:
        return substituted(node, spell_node)

    def spell_level(level: ast.expr) -> ast.expr:
        """A tree holds every level as a text. Write it bare if it is a number, else in quotes."""
        return ast.Name(literal(str(text_of(level))))

    def spell_node(node: ast.expr) -> ast.expr | None:
        match node:
            case ast.Name(id=name):
                return ast.Name(quoted(name) if is_exact else name)
            case ast.Constant(value=float() as number):
                return ast.Name(format_number(number if is_exact else float(f"{number:.4g}")))
            case ast.Constant(value=str() as text):
                return ast.Name(in_quotes(text))
            case ast.Call(args=[value, level]) if function_of(node) == "is_level":
                # This call is written as `value == level`.
                is_text = isinstance(value, ast.Name) and value.id in text_columns
                right = spell(level) if is_text else spell_level(level)
                return ast.Compare(spell(value), [ast.Eq()], [right])
            case ast.Call(args=[value, default, *table]) if function_of(node) == "map":
                # The table alternates levels and numbers. The default is NaN if none was stated.
                levels: list[ast.expr | None] = [spell_level(level) for level in table[::2]]
                numbers = [spell(number) for number in table[1::2]]
                has_default = not math.isnan(number_of(default) or 0)
                keywords = [ast.keyword("default", spell(default))] if has_default else []
                return ast.Call(node.func, [spell(value), ast.Dict(levels, numbers)], keywords)
        return None

    return ast.unparse(spell(tree))
