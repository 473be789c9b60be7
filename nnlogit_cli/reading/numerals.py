"""Numbers as people write them: decimal commas, thousands marks, yes and no."""

import math
import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli.arrays import Floats

BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
EXACT = 2.0**53  # a whole number from here up loses digits as a float, so it is read as text

# 1,234 and 1.234 read either way. Any other number with a mark in it shows which is the decimal.
_OPEN = r"^\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*$"
_SHOWS = r"^\s*[-+−]?([\d'\pZ{g}]*{d}\d+([eE][-+]?\d+)?|[1-9]\d{{0,2}}({g}\d{{3}}){{2,}})\s*$"
_SIGN = r"[A-Z]{0,2}\p{Sc}|%"
_WITHOUT_MARK = r"^-?[1-9]\d*e-[1-9]\d*$"  # as `without_mark` writes a fraction
_AMOUNT = r"[-+−]?[.,]?\d[\d.,'\pZ]*"


def to_numpy(array: pa.Array | pa.ChunkedArray, blank: float = np.nan) -> np.ndarray:
    """Numbers or booleans, with `blank` for a null. Arrow's own conversion imports pandas."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if not len(array):
        return np.empty(0, {pa.bool_(): bool, pa.float64(): float}.get(array.type, int))
    if array.null_count:
        values = pa.Array.from_buffers(
            array.type, len(array), [None, array.buffers()[1]], offset=array.offset
        )
        return np.where(to_numpy(array.is_null()), blank, to_numpy(values))
    if pa.types.is_boolean(array.type):
        return np.from_dlpack(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def shown_mark(text: pa.ChunkedArray) -> str | None:
    """The decimal mark that these cells prove, if any do."""
    for part in (text[:200], text):
        for mark, group in (".,", ",."):
            pattern = _SHOWS.format(d=f"[{mark}]", g=group if group == "," else r"\.")
            shows = part.filter(pc.match_substring_regex(part, pattern))
            if len(shows) and not pc.all(pc.match_substring_regex(shows, _OPEN)).as_py():
                return mark
    return None


def first_open(text: pa.ChunkedArray, marks: str) -> int | None:
    """The first cell such as 1,234 whose mark is one of `marks`."""
    rows = pc.indices_nonzero(pc.match_substring_regex(text, _OPEN.replace(".,", marks)))
    return rows[0].as_py() if len(rows) else None


def has_one_sign(text: pa.Array) -> bool:
    """Whether there are amounts such as $2.50 or 15%, all with the same sign."""
    signed = rf"^\s*([-+−]?({_SIGN})\pZ*{_AMOUNT}|{_AMOUNT}({_SIGN}))\s*$"
    amounts = text.filter(pc.match_substring_regex(text, signed))
    return len(pc.extract_regex(amounts, f"(?P<sign>{_SIGN})").field(0).unique()) == 1


def without_sign(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.replace_substring_regex(text, rf"\pZ*({_SIGN})\pZ*", "", max_replacements=1)


def plain_numbers(cells: pa.ChunkedArray) -> Floats | None:
    """The fast path: every cell is blank or a number as a program would write it."""
    if cells.type == pa.float64():
        return to_numpy(cells)
    try:
        cells[:200].cast(pa.float64(), safe=False)  # Arrow is slow to give up on a long column
        numbers = to_numpy(cells.cast(pa.float64(), safe=False))
    except pa.ArrowInvalid:
        return None
    return None if (np.abs(numbers) >= EXACT).any() else numbers


def parse_numbers(text: pa.Array, mark: str) -> Floats:
    """NaN where a cell is not a number."""
    group = "[,' ]" if mark == "." else "[.' ]"
    text = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC")))
    text = pc.replace_substring_regex(pc.replace_substring(text, "−", "-"), r"^\+", "")
    grouped = pc.match_substring_regex(text, rf"^-?[1-9]\d{{0,2}}({group}\d{{3}})+([{mark}]\d*)?$")
    text = pc.if_else(grouped, pc.replace_substring_regex(text, group, ""), text)
    valid = pc.match_substring_regex(text, rf"^-?(\d+([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?$")
    numbers = np.full(len(text), np.nan)
    digits = pc.replace_substring(text.filter(valid), ",", ".")
    numbers[to_numpy(valid)] = to_numpy(digits.cast(pa.float64()))
    numbers[(np.abs(numbers) >= EXACT) & to_numpy(pc.ascii_is_decimal(text))] = np.nan
    return numbers


def literal_number(text: str) -> float:
    """A code in the spec as a number, or NaN."""
    try:
        number = float(text.replace("_", "?"))
    except ValueError:
        return BOOLEANS.get(text.lower(), np.nan)
    return np.nan if number >= EXACT and text.isdecimal() else number


def format_number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def without_mark(value: float) -> str:
    """A stored number as text with no decimal mark (2.5 is 25e-1), so that the typed cells of its
    column may use either mark."""
    if value.is_integer() or not math.isfinite(value):
        return format_number(value)
    sign, digits, exponent = Decimal(str(value)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"


def as_shown(text: str) -> str:
    """The inverse of `without_mark`, for a cell that is read as a name or an id."""
    return format_number(float(text)) if re.match(_WITHOUT_MARK, text) else text


def all_as_shown(texts: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring_regex(texts, _WITHOUT_MARK)).as_py():
        return texts
    return pa.array([text and as_shown(text) for text in texts.to_pylist()], pa.string())
