"""Dates in cells and in expressions, as day numbers. The time of day is ignored."""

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
_YEAR_AT_EITHER_END = re.compile(r"(?<![\d-])\d\d-\d\d-\d\d(?!\d)")
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)  # a whole date takes nothing from either


def literal_day(text: str) -> float:
    """A date in the spec, written 2024-03-31, or NaN."""
    with suppress(ValueError):
        if re.fullmatch(ISO_DATE, text):
            return date.fromisoformat(text).toordinal()
    return np.nan


def days(texts: Sequence[str]) -> Floats:
    """NaN where a cell is no date, or is like 01/02/2024 and no other cell shows the order."""
    distinct, rows = np.unique([*map(_without_time, texts)], return_inverse=True)
    readings = [(_day(text, True), _day(text, False)) for text in distinct.tolist()]
    day_first, month_first = np.array(readings).T
    shows_day = (np.isnan(month_first) & ~np.isnan(day_first)).any()
    shows_month = (np.isnan(day_first) & ~np.isnan(month_first)).any()
    if shows_day == shows_month:
        return np.where(day_first == month_first, day_first, np.nan)[rows]
    return (day_first if shows_day else month_first)[rows]


def _without_time(text: str) -> str:
    """A time that stands between the month and the year, as Unix prints it, is left in."""
    text = _COMPACT.sub(r"\1-\2-\3", text)
    bare = _TIME_LAST.sub("", _TIME_FIRST.sub("", text))
    return (bare if len(re.findall(r"\d+", bare)) > 1 else text)[:60]


def _day(text: str, day_first: bool) -> float:
    """The date if its numbers stand in this order, or NaN. A month's name or a year that comes
    first settles the order, so such a text has the same reading under both.

    dateutil swaps the numbers that do not fit an order, so its answer is checked against the text.
    """
    numbers = re.findall(r"\d+", text)
    has_month_name = any(map(_parser().info.month, re.findall(r"[A-Za-z]+", text)))
    if len(numbers) < (2 if has_month_name else 3) or _YEAR_AT_EITHER_END.search(text):
        return np.nan
    is_year_first = len(numbers[0]) == 4
    found = _parsed(text, day_first and not (is_year_first or has_month_name))
    if found is None:
        return np.nan
    if is_year_first:
        expected = [found.year] if has_month_name else [found.year, found.month, found.day]
    elif has_month_name:
        expected = [found.day]
    else:
        expected = [found.day, found.month] if day_first else [found.month, found.day]
    is_as_written = [int(number) for number in numbers[: len(expected)]] == expected
    return found.toordinal() if is_as_written else np.nan


@lru_cache(100)
def _parsed(text: str, day_first: bool) -> date | None:
    """None unless the text gives the whole date: dateutil would fill in what it lacks."""
    try:
        first, second = (
            _parser().parse(text, default, ignoretz=True, dayfirst=day_first).date()
            for default in _DEFAULTS
        )
    except (ValueError, ArithmeticError):
        return None
    return first if first == second else None


@cache
def _parser() -> Any:
    from dateutil.parser import parser, parserinfo

    words = parserinfo()
    words.convertyear = _full_year
    return parser(words)


def _full_year(year: int, century_specified: bool = False) -> int:
    """By POSIX's rule. dateutil's own moves with the clock."""
    return year if century_specified or year > 99 else year + (1900 if year > 68 else 2000)
