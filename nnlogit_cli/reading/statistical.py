"""Reads Stata and SPSS files, with their value labels and dates."""

import codecs
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.numerals import format_number
from nnlogit_cli.reading.table import Table, Wanted, damaged, locate
from nnlogit_cli.reading.typed import from_frame

# A column's format, the moment that it counts from, and the seconds in a unit. pyreadstat knows
# only the commonest formats, and one date out of range stops it.
_CLOCKS = (
    (r"%-?t?d", "1960-01-01", 86_400),
    (r"%-?t[cC]", "1960-01-01", 0.001),
    (r"[AEJS]?DATE|YMDHMS|MOYR|QYR|WKYR|[DM]?TIME", "1582-10-14", 1),
)
_TIME_OF_DAY = re.compile(r"%-?t[cC][Hh][HhMmSs:._!aApP]*|[DM]?TIME[\d.]*")
_LONGEST = 4e11  # seconds; this is past the year 9999
_ICONV_NAMES = {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}


def read_statistical(path: Path, wanted: Wanted, encoding: str | None) -> Table:
    header = [title or "" for title in _read(path, encoding, metadataonly=True)[1].column_names]
    titles = {c: header[position] for c, position in locate(path.name, header, wanted).items()}
    used = list(set(titles.values()))
    frame, meta = _read(path, encoding, usecols=used, disable_datetime_conversion=True)
    for title in frame:
        form = meta.original_variable_types.get(title) or ""
        clocks = [clock for pattern, *clock in _CLOCKS if re.match(pattern, form)]
        if clocks and meta.readstat_variable_types[title] != "string":
            frame[title] = _moments(frame[title].to_numpy(float), form, *clocks[0])
        elif meta.readstat_variable_types[title] == "float":
            frame[title] = frame[title].astype("float32")
    labels = {c: named for c, t in titles.items() if (named := meta.variable_value_labels.get(t))}
    return replace(from_frame(path.name, frame, wanted), header=tuple(header), value_labels=labels)


def _read(path: Path, encoding: str | None, **options: Any) -> Any:
    import pyreadstat

    stata = path.suffix.lower() == ".dta"
    read: Any = pyreadstat.read_dta if stata else pyreadstat.read_sav
    codec = encoding and codecs.lookup(encoding).name
    try:
        return read(str(path), encoding=codec and _ICONV_NAMES.get(codec, codec), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise InputError(
                f"{path.name}: its text cannot be read as {encoding or 'the file declares'} "
                f"({error}). Name its encoding in data.encoding."
            ) from error
        raise damaged(path.name, "a Stata file" if stata else "an SPSS file", error) from error


def _moments(counts: np.ndarray, form: str, start: Any, unit: Any) -> np.ndarray:
    """Dates and times as text. A count that is no date says so, and is refused where needed."""
    distinct, rows = np.unique(counts, return_inverse=True)
    sound = np.abs(distinct) < _LONGEST / unit
    seconds = np.floor(np.round(np.where(sound, distinct, 0) * unit, 3)).astype(np.int64)
    if _TIME_OF_DAY.fullmatch(form):
        seconds = seconds % 86_400 if form.startswith("%") else seconds
        texts = [f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds.tolist()]
    else:
        elapsed = seconds.astype("timedelta64[s]")
        moments = np.datetime_as_string(np.datetime64(start, "s") + elapsed).tolist()
        texts = [moment.replace("T", " ").removesuffix(" 00:00:00") for moment in moments]
    cells = np.array(texts, dtype=object)
    cells[~sound] = [
        None if np.isnan(n) else f"{format_number(n)} (no date)" for n in distinct[~sound]
    ]
    return cells[rows]
