"""Dates in cells and in expressions, as day numbers. The time of day is ignored."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime

import numpy as np

from nnlogit_cli.arrays import Floats

ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"

_TIME = re.compile(r"[ T,]+\d\d?:\d\d.*")
_YEAR_AT_EITHER_END = re.compile(r"\d\d-\d\d-\d\d|\d+")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.,\s]+(\d\d?)[-/.,\s]+\d+\.?")
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)  # a whole date takes nothing from either


def literal_day(text: str) -> float:
    """A date in the spec, written 2024-03-31, or NaN."""
    with suppress(ValueError):
        if re.fullmatch(ISO_DATE, text):
            return date.fromisoformat(text).toordinal()
    return np.nan


def days(texts: Sequence[str]) -> Floats:
    """NaN where a cell is no date, or is like 01/02/2024 and no other cell shows the order."""
    distinct, rows = np.unique([_TIME.sub("", text)[:40] for text in texts], return_inverse=True)
    day_first, month_first = (
        np.array([_day(str(text), order) for text in distinct]) for order in (True, False)
    )
    shows_day = (np.isnan(month_first) & ~np.isnan(day_first)).any()
    shows_month = (np.isnan(day_first) & ~np.isnan(month_first)).any()
    if shows_day == shows_month:
        return np.where(day_first == month_first, day_first, np.nan)[rows]
    return (day_first if shows_day else month_first)[rows]


def _day(text: str, day_first: bool) -> float:
    """dateutil fills in what a text lacks, and swaps what does not fit. Neither is a date here."""
    from dateutil.parser import parser, parserinfo

    year_last = _YEAR_LAST.fullmatch(text)
    words = parserinfo(dayfirst=day_first and bool(year_last))
    words.convertyear = _full_year
    try:
        day, other = (parser(words).parse(text, base, ignoretz=True) for base in _DEFAULTS)
    except (ValueError, ArithmeticError):
        return np.nan
    order = (day.day, day.month) if day_first else (day.month, day.day)
    is_swapped = year_last and order != tuple(map(int, year_last.groups()))
    is_open = day != other or _YEAR_AT_EITHER_END.fullmatch(text)
    return np.nan if is_swapped or is_open else day.toordinal()


def _full_year(year: int, century_specified: bool = False) -> int:
    """By POSIX's rule. dateutil's own moves with the clock."""
    return year if century_specified or year > 99 else year + (1900 if year > 68 else 2000)
