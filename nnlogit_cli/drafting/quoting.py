"""Users' names and values as parts of expressions and of YAML."""

import math
import re

import yaml

from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.expression import parse
from nnlogit_cli.reading.numerals import literal_number


def reference(column: str) -> str:
    """A column in an expression."""
    return column if re.fullmatch(r"[\w.{}]+", column) and _reads(column, column) else f"`{column}`"


def can_refer_to(column: str) -> bool:
    return _reads(reference(column), column) and not re.search(r"\{(alt|code)\}", column)


def _reads(text: str, column: str) -> bool:
    try:
        return parse(text, "").columns == (column,)
    except InputError:
        return False


def literal(value: str) -> str:
    """A cell's value in an expression."""
    if math.isfinite(literal_number(value)) and not value.isalpha():
        return value
    return f"'{value}'" if '"' in value else f'"{value}"'


def scalar(text: str) -> str:
    """YAML that any reader takes for this text, also inside [ ] and { }."""
    plain = re.fullmatch(r"-?\w[\w./-]*|\.{0,2}/[\w./-]+|[^\W\d][\w.()=!<> -]*[\w)]", text)
    try:
        if plain and str(yaml.safe_load(text)) == text and text not in ("True", "False"):
            return text
    except ValueError:  # it looks like a date, and is none
        pass
    style = "'" if '"' in text and text.isprintable() else '"'
    return yaml.safe_dump(text, default_style=style, allow_unicode=True, width=math.inf).strip()


def remark(text: str) -> str:
    """Text that stays inside one comment."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
