"""Functions that write a number as the text of a table's cell."""

import math
from collections.abc import Callable
from typing import TypeGuard

BLANK = "-"  # a cell with no value


def is_finite(value: float | None) -> TypeGuard[float]:
    """Return whether a value can be shown. Any other is blank in a table, and null in JSON."""
    return value is not None and math.isfinite(value)


def fixed_point(value: float | None, decimals: int = 0) -> str:
    """Format a value to a number of decimals, or in scientific notation if it is huge."""
    if not is_finite(value):
        return BLANK
    return f"{value:z.{decimals}f}" if abs(value) < 1e12 else f"{value:.3e}"


def significant(value: float | None, digits: int = 4) -> str:
    """Format a value to a number of significant digits, which suits any units."""
    if not is_finite(value):
        return BLANK
    if not value:
        return "0"
    exponent = math.floor(math.log10(abs(value)))
    if -5 < exponent < 8:
        return fixed_point(value, max(digits - 1 - exponent, 0))
    return f"{value:.{digits - 1}e}"


def signed(value: float | None, decimals: int = 0) -> str:
    """Format a value to a number of decimals, with its sign even if that is +."""
    return f"{value:+z.{decimals}f}" if is_finite(value) else BLANK


def integer(value: float) -> str:
    """Format a value as a whole number with commas between the thousands."""
    return f"{value:,.0f}"


def p_value(value: float | None) -> str:
    """Format a p-value to four decimals, without ever rounding it to 0."""
    return "<0.0001" if is_finite(value) and value < 1e-4 else fixed_point(value, 4)


def percent(value: float | None, decimals: int = 1) -> str:
    """Format a share between 0 and 1 as a percentage."""
    return f"{100 * value:z.{decimals}f}%" if is_finite(value) else BLANK


def percentage_points(value: float | None, decimals: int = 1) -> str:
    """Format a difference of two shares in percentage points, with its sign."""
    return BLANK if value is None else signed(100 * value, decimals)


def interval(
    low: float | None, high: float | None, formatter: Callable[..., str], *arguments: int
) -> str:
    """Format an interval as "low to high", writing each end as `formatter(end, *arguments)`."""
    if not (is_finite(low) and is_finite(high)):
        return BLANK
    return f"{formatter(low, *arguments)} to {formatter(high, *arguments)}"
