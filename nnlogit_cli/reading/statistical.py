"""Reads Stata and SPSS files, with their value labels and dates."""

import codecs
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.numerals import format_number
from nnlogit_cli.reading.table import Table, Wanted, damaged_file_error, locate
from nnlogit_cli.reading.typed import from_frame


class _Clock(NamedTuple):
    """How a column of dates or times stores them: as a count of units since an epoch."""

    formats: str  # a pattern for the display formats of such columns
    epoch: str
    seconds_per_unit: float


_SECONDS_PER_DAY = 86_400
# We convert dates ourselves: pyreadstat knows only the commonest formats, and one date out of range
# stops it. Stata's formats start with %, and the others are those of SPSS.
_CLOCKS = (
    _Clock(r"%-?t?d", "1960-01-01", _SECONDS_PER_DAY),
    _Clock(r"%-?t[cC]", "1960-01-01", 0.001),
    _Clock(r"[AEJS]?DATE|YMDHMS|MOYR|QYR|WKYR|[DM]?TIME", "1582-10-14", 1),
)
_TIME_OF_DAY = re.compile(r"%-?t[cC][Hh][HhMmSs:._!aApP]*|[DM]?TIME[\d.]*")
_MAX_SECONDS = 4e11  # from any epoch, this is past the year 9999
_ICONV_NAMES = {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}  # where Python's name differs


def read_statistical(path: Path, wanted: Wanted, encoding: str | None) -> Table:
    """Read the wanted columns of a Stata or SPSS file. Dates and times become text."""
    _, metadata = _read(path, encoding, metadataonly=True)
    header = [title or "" for title in metadata.column_names]
    positions = locate(path.name, header, wanted)
    # A wanted column's name may differ in case and spacing from its title in the file.
    titles = {column: header[position] for column, position in positions.items()}
    used = list(set(titles.values()))
    frame, metadata = _read(path, encoding, usecols=used, disable_datetime_conversion=True)
    for title in frame:
        display_format = metadata.original_variable_types.get(title) or ""
        stored_type = metadata.readstat_variable_types[title]
        clock = next((clock for clock in _CLOCKS if re.match(clock.formats, display_format)), None)
        if clock and stored_type != "string":
            frame[title] = _dates_as_text(frame[title].to_numpy(float), display_format, clock)
        elif stored_type == "float":  # single precision, which pyreadstat has widened to double
            frame[title] = frame[title].astype("float32")
    value_labels = {
        column: labels
        for column, title in titles.items()
        if (labels := metadata.variable_value_labels.get(title))
    }
    table = from_frame(path.name, frame, wanted)
    return replace(table, header=tuple(header), value_labels=value_labels)


def _read(path: Path, encoding: str | None, **options: Any) -> Any:
    """Return pyreadstat's DataFrame and metadata, and turn its errors into ours."""
    import pyreadstat

    is_stata = path.suffix.lower() == ".dta"
    read: Any = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
    iconv_name = None
    if encoding:
        python_name = codecs.lookup(encoding).name
        iconv_name = _ICONV_NAMES.get(python_name, python_name)
    try:
        return read(str(path), encoding=iconv_name, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise InputError(
                f"{path.name}: its text cannot be read as {encoding or 'the file declares'} "
                f"({error}). Name its encoding in data.encoding."
            ) from error
        raise damaged_file_error(
            path.name, "a Stata file" if is_stata else "an SPSS file", error
        ) from error


def _dates_as_text(counts: np.ndarray, display_format: str, clock: _Clock) -> np.ndarray:
    """Write stored dates or times as text, with None for a missing one.

    A count that is out of range becomes "N (no date)", which is refused if a date is needed.
    """
    distinct, index_in_distinct = np.unique(counts, return_inverse=True)
    in_range = np.abs(distinct) < _MAX_SECONDS / clock.seconds_per_unit
    exact_seconds = np.where(in_range, distinct, 0) * clock.seconds_per_unit
    # Round to milliseconds first, so that a float just short of a whole second does not lose it.
    seconds = np.floor(np.round(exact_seconds, 3)).astype(np.int64)
    if _TIME_OF_DAY.fullmatch(display_format):
        if display_format.startswith("%"):  # Stata stores a date too; SPSS stores a duration
            seconds = seconds % _SECONDS_PER_DAY
        texts = [f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds.tolist()]
    else:
        moments = np.datetime64(clock.epoch, "s") + seconds.astype("timedelta64[s]")
        iso_texts = np.datetime_as_string(moments).tolist()
        texts = [text.replace("T", " ").removesuffix(" 00:00:00") for text in iso_texts]
    cells = np.array(texts, dtype=object)
    cells[~in_range] = [
        None if np.isnan(count) else f"{format_number(count)} (no date)"
        for count in distinct[~in_range]
    ]
    return cells[index_in_distinct]
