"""Reads numbers as people write them: with decimal commas, thousands marks, or as yes and no.

A "mark" is a point or a comma in a number. A "symbol" is a currency or percent sign.
"""

import math
import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli.arrays import Floats

BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
EXACT = 2.0**53  # a whole number from here up loses digits as a float, so it is read as text

_FIRST_CELLS = 200  # these are tried before the whole column, since they usually settle a question

# 1,234 and 1.234 read either way. Any other number with a mark in it proves which is the decimal.
_AMBIGUOUS = r"^\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*$"
# A template for the numbers that have this decimal mark, or that repeat this thousands mark.
_USES_MARKS = (
    r"^\s*[-+−]?("
    r"[\d'\pZ{thousands}]*{decimal}\d+([eE][-+]?\d+)?"
    r"|[1-9]\d{{0,2}}({thousands}\d{{3}}){{2,}}"
    r")\s*$"
)
_SYMBOL = r"[A-Z]{0,2}\p{Sc}|%"  # such as €, US$ or %
_AMOUNT = r"[-+−]?[.,]?\d[\d.,'\pZ]*"
_WITHOUT_MARK = r"^-?[1-9]\d*e-[1-9]\d*$"  # as `format_without_mark` writes a fraction


def to_numpy(array: pa.Array | pa.ChunkedArray, blank: float = np.nan) -> np.ndarray:
    """Convert an Arrow array of numbers or booleans to NumPy, with `blank` in place of a null.

    Arrow's own conversion would import pandas.
    """
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if not len(array):
        return np.empty(0, {pa.bool_(): bool, pa.float64(): float}.get(array.type, int))
    if array.null_count:
        without_nulls = pa.Array.from_buffers(
            array.type, len(array), [None, array.buffers()[1]], offset=array.offset
        )
        return np.where(to_numpy(array.is_null()), blank, to_numpy(without_nulls))
    if pa.types.is_boolean(array.type):
        return np.from_dlpack(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def proven_decimal_mark(text: pa.ChunkedArray) -> str | None:
    """Return the decimal mark that some cell proves, as 1,5 does and 1,500 does not, or None."""
    patterns = {
        ".": _USES_MARKS.format(decimal="[.]", thousands=","),
        ",": _USES_MARKS.format(decimal="[,]", thousands=r"\."),
    }
    for cells in (text[:_FIRST_CELLS], text):
        for mark, pattern in patterns.items():
            matches = cells.filter(pc.match_substring_regex(cells, pattern))
            if len(matches) and not pc.all(pc.match_substring_regex(matches, _AMBIGUOUS)).as_py():
                return mark
    return None


def first_ambiguous_row(text: pa.ChunkedArray, mark: str) -> int | None:
    """Return the row of the first cell like 1,234 that has this mark, or None."""
    rows = pc.indices_nonzero(pc.match_substring_regex(text, _AMBIGUOUS.replace(".,", mark)))
    return rows[0].as_py() if len(rows) else None


def has_one_symbol(text: pa.Array) -> bool:
    """Tell whether there are amounts such as $2.50 or 15%, and all have the same symbol."""
    with_symbol = rf"^\s*([-+−]?({_SYMBOL})\pZ*{_AMOUNT}|{_AMOUNT}({_SYMBOL}))\s*$"
    amounts = text.filter(pc.match_substring_regex(text, with_symbol))
    symbols = pc.extract_regex(amounts, f"(?P<symbol>{_SYMBOL})").field(0)
    return len(symbols.unique()) == 1


def without_symbol(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Remove the first currency or percent sign of each cell, with the spaces around it."""
    return pc.replace_substring_regex(text, rf"\pZ*({_SYMBOL})\pZ*", "", max_replacements=1)


def plain_numbers(cells: pa.ChunkedArray) -> Floats | None:
    """Convert a column by Arrow's cast, which is the fast path.

    Return None unless every cell is blank or is a number as a program would write it, and none
    would lose digits as a float.
    """
    if cells.type == pa.float64():
        return to_numpy(cells)
    try:
        cells[:_FIRST_CELLS].cast(pa.float64(), safe=False)  # Arrow is slow to fail on a long one
        numbers = to_numpy(cells.cast(pa.float64(), safe=False))
    except pa.ArrowInvalid:
        return None
    return None if (np.abs(numbers) >= EXACT).any() else numbers


def parse_numbers(text: pa.Array, mark: str) -> Floats:
    """Parse cells that have this decimal mark, and perhaps thousands marks.

    The result is NaN where a cell is not a number, or is an integer too long for a float.
    """
    text = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC")))
    text = pc.replace_substring(text, "−", "-")
    text = pc.replace_substring_regex(text, r"^\+", "")

    thousands = "[,' ]" if mark == "." else "[.' ]"
    with_thousands = rf"^-?[1-9]\d{{0,2}}({thousands}\d{{3}})+([{mark}]\d*)?$"
    has_thousands = pc.match_substring_regex(text, with_thousands)
    text = pc.if_else(has_thousands, pc.replace_substring_regex(text, thousands, ""), text)

    is_number = pc.match_substring_regex(text, rf"^-?(\d+([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?$")
    with_points = pc.replace_substring(text.filter(is_number), ",", ".")
    numbers = np.full(len(text), np.nan)
    numbers[to_numpy(is_number)] = to_numpy(with_points.cast(pa.float64()))
    numbers[(np.abs(numbers) >= EXACT) & to_numpy(pc.ascii_is_decimal(text))] = np.nan
    return numbers


def literal_number(text: str) -> float:
    """Return the number that a code in the spec stands for (yes is 1), or NaN if it is text."""
    try:
        number = float(text.replace("_", "?"))  # Python would read 1_2 as 12
    except ValueError:
        return BOOLEANS.get(text.lower(), np.nan)
    return np.nan if number >= EXACT and text.isdecimal() else number


def format_number(value: float) -> str:
    """Write a number in its shortest exact form, without a final `.0`."""
    return repr(float(value) + 0.0).removesuffix(".0")  # adding 0.0 turns -0.0 into 0.0


def format_without_mark(value: float) -> str:
    """Write a stored number as text with no decimal mark: 2.5 is 25e-1.

    It then reads the same whichever mark the text cells of its column use.
    """
    if value.is_integer() or not math.isfinite(value):
        return format_number(value)
    is_negative, digits, exponent = Decimal(str(value)).as_tuple()
    sign = "-" if is_negative else ""
    return f"{sign}{''.join(map(str, digits))}e{exponent}"


def restore_mark(text: str) -> str:
    """Undo `format_without_mark`, for a cell that is read as a name or an id."""
    return format_number(float(text)) if re.match(_WITHOUT_MARK, text) else text


def all_as_shown(texts: pa.Array) -> pa.Array:
    """Apply `restore_mark` to every cell that is not null."""
    if not pc.any(pc.match_substring_regex(texts, _WITHOUT_MARK)).as_py():
        return texts
    restored = [None if text is None else restore_mark(text) for text in texts.to_pylist()]
    return pa.array(restored, pa.string())
