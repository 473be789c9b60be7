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
    readings = [(_day(text, True), _day(text, False)) for text in distinct.tolist()]
    day_first, month_first = np.array(readings).T
    shows_day = (np.isnan(month_first) & ~np.isnan(day_first)).any()
    shows_month = (np.isnan(day_first) & ~np.isnan(month_first)).any()
    if shows_day == shows_month:
        return np.where(day_first == month_first, day_first, np.nan)[rows]
    return (day_first if shows_day else month_first)[rows]


@lru_cache(100)
def _day(text: str, day_first: bool) -> float:
    """dateutil fills in what a text lacks, and swaps what does not fit. Neither is a date here."""
    year_last = _YEAR_LAST.fullmatch(text)
    if day_first and not year_last:
        return _day(text, False)
    try:
        [day] = {
            _parser().parse(text, default, ignoretz=True, dayfirst=day_first)
            for default in (_DEFAULTS[:1] if year_last else _DEFAULTS)
        }
    except (ValueError, ArithmeticError):
        return np.nan
    order = (day.day, day.month) if day_first else (day.month, day.day)
    is_swapped = year_last and order != tuple(map(int, year_last.groups()))
    return np.nan if is_swapped or _YEAR_AT_EITHER_END.fullmatch(text) else day.toordinal()


@cache
def _parser() -> Any:
    from dateutil.parser import parser, parserinfo

    words = parserinfo()
    words.convertyear = _full_year
    return parser(words)


def _full_year(year: int, century_specified: bool = False) -> int:
    """By POSIX's rule. dateutil's own moves with the clock."""
    return year if century_specified or year > 99 else year + (1900 if year > 68 else 2000)
