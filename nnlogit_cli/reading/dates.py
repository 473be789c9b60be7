"""Dates in cells and in expressions, as day numbers. The time of day is ignored."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime

import numpy as np

from nnlogit_cli.arrays import Floats

ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"

_TIME = re.compile(r"[ T,]+\d\d?:\d\d.*")
_BREAKS = re.compile(r"[-/.,\s]+")
_OPEN = re.compile(r"\d\d-\d\d-\d\d")  # the year may come first or last
_PLAIN = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")


def literal_day(text: str) -> float:
    """A date in the spec, written 2024-03-31, or NaN."""
    with suppress(ValueError):
        if re.fullmatch(ISO_DATE, text):
            return date.fromisoformat(text).toordinal()
    return np.nan


def days(texts: Sequence[str]) -> Floats:
    """NaN where a cell is no date, or is like 01/02/2024 and no other cell shows the order."""
    distinct, rows = np.unique([_TIME.sub("", text)[:40] for text in texts], return_inverse=True)
    plain, day_first, month_first = (
        np.array([_day(text, formats) for text in distinct])
        for formats in (_PLAIN, _DAY_FIRST, _MONTH_FIRST)
    )
    shows_day = (np.isnan(month_first) & ~np.isnan(day_first)).any()
    shows_month = (np.isnan(day_first) & ~np.isnan(month_first)).any()
    if shows_day == shows_month:
        return np.where(day_first == month_first, day_first, plain)[rows]
    return np.fmax(plain, day_first if shows_day else month_first)[rows]


def _day(text: str, formats: Sequence[str]) -> float:
    if _OPEN.fullmatch(text):
        return np.nan
    for form in formats:
        with suppress(ValueError):
            return datetime.strptime(_BREAKS.sub(" ", text).strip(), form).toordinal()
    return np.nan
