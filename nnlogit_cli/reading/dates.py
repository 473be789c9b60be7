"""Reads the dates in cells and in expressions as day numbers. The time of day is ignored."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cache, lru_cache
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats

ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"

_TIME_FIRST = re.compile(r"^\D*\d\d?:\d\d[:.\d]*(\s*[ap]\.?m\b\.?)?", re.IGNORECASE)
_TIME_LAST = re.compile(r"[ T,@-]+\d\d?:\d\d.*")
_COMPACT = re.compile(r"^(\d{4})(\d\d)(\d\d)T.*")  # ISO 8601's basic format
_YEAR_AT_EITHER_END = re.compile(r"(?<![\d-])\d\d-\d\d-\d\d(?!\d)")  # such as 03-04-05
# dateutil fills in what a text lacks from a default date. These two differ in year, month and day,
# so only a complete date reads the same with both.
_DEFAULT_DATES = datetime(2000, 1, 1), datetime(2004, 3, 3)


def literal_day(text: str) -> float:
    """Return the day number of a date in the spec, written 2024-03-31, or NaN for other text."""
    with suppress(ValueError):
        if re.fullmatch(ISO_DATE, text):
            return date.fromisoformat(text).toordinal()
    return np.nan


def days(texts: Sequence[str]) -> Floats:
    """Return the day number of each of a column's texts, or NaN where it is not a date.

    A date such as 01/02/2024 is read in the order that the other texts prove, as 25/02/2024 does.
    It is NaN if they prove neither order, or both.
    """
    distinct, rows = np.unique([_without_time(text) for text in texts], return_inverse=True)
    readings = [
        (_day_number(text, day_first=True), _day_number(text, day_first=False))
        for text in distinct.tolist()
    ]
    day_first, month_first = np.array(readings).T
    proves_day_first = (np.isnan(month_first) & ~np.isnan(day_first)).any()
    proves_month_first = (np.isnan(day_first) & ~np.isnan(month_first)).any()
    if proves_day_first == proves_month_first:
        return np.where(day_first == month_first, day_first, np.nan)[rows]
    return (day_first if proves_day_first else month_first)[rows]


def _without_time(text: str) -> str:
    """Remove the time of day from either end of a text.

    A time that stands between the month and the year, as Unix prints it, is left in.
    """
    text = _COMPACT.sub(r"\1-\2-\3", text)
    date_part = _TIME_LAST.sub("", _TIME_FIRST.sub("", text))
    if len(re.findall(r"\d+", date_part)) > 1:  # both the day and the year are left
        text = date_part
    return text[:60]  # no date is longer


def _day_number(text: str, day_first: bool) -> float:
    """Read a date with its day before its month, or after it. Return NaN if it does not fit.

    A month's name or a year that comes first settles the order, and `day_first` is then ignored.
    """
    numbers = re.findall(r"\d+", text)
    has_month_name = any(map(_parser().info.month, re.findall(r"[A-Za-z]+", text)))
    numbers_needed = 2 if has_month_name else 3
    if len(numbers) < numbers_needed or _YEAR_AT_EITHER_END.search(text):
        return np.nan
    is_year_first = len(numbers[0]) == 4
    parsed = _complete_date(text, day_first and not (is_year_first or has_month_name))
    if parsed is None:
        return np.nan
    # dateutil swaps the numbers that do not fit an order, so check its answer against the text.
    if is_year_first:
        expected = [parsed.year] if has_month_name else [parsed.year, parsed.month, parsed.day]
    elif has_month_name:
        expected = [parsed.day]
    else:
        expected = [parsed.day, parsed.month] if day_first else [parsed.month, parsed.day]
    is_as_written = [int(number) for number in numbers[: len(expected)]] == expected
    return parsed.toordinal() if is_as_written else np.nan


@lru_cache(100)
def _complete_date(text: str, day_first: bool) -> date | None:
    """Parse a date with dateutil. Return None unless the text gives its year, month and day."""
    try:
        first, second = (
            _parser().parse(text, default, ignoretz=True, dayfirst=day_first).date()
            for default in _DEFAULT_DATES
        )
    except (ValueError, ArithmeticError):
        return None
    return first if first == second else None


@cache
def _parser() -> Any:
    from dateutil.parser import parser, parserinfo

    settings = parserinfo()
    settings.convertyear = _full_year
    return parser(settings)


def _full_year(year: int, century_specified: bool = False) -> int:
    """Expand a two-digit year by POSIX's rule. dateutil's own rule depends on today's date."""
    if century_specified or year > 99:
        return year
    return year + (1900 if year > 68 else 2000)
