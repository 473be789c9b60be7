"""Opens a data source of any kind as a `Table`."""

import gzip
import io
import math
import sys
import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli import limits
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.delimited import read_delimited
from nnlogit_cli.reading.numerals import format_number
from nnlogit_cli.reading.table import HEADER_ROWS, Table, find_header, from_rows, locate
from nnlogit_cli.text import as_utf8, fold, listing, suggest

Source = Any  # a Path, "-" for standard input, or a DataFrame
Wanted = Collection[str] | None

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_FILE_GROWTH = 4  # a file's bytes, its cells and their numbers are in memory together


def read_table(
    source: Source,
    wanted: Wanted,
    sheet: str | None = None,
    encoding: str | None = None,
    numeric: Collection[str] = (),
) -> Table:
    """The wanted columns that the source has (all, for None).

    `numeric` names those that are not ids or codes, which can be read straight into numbers.
    """
    if not isinstance(source, str | Path):
        return _from_frame("the DataFrame", source, wanted)
    if str(source) == "-":
        return _read_text("standard input", sys.stdin.buffer.read(), wanted, encoding, numeric)
    path = Path(source)
    suffix = path.suffix.lower()
    try:
        limits.require_memory(_FILE_GROWTH * path.stat().st_size, path.name, "Use fewer rows.")
        if suffix in _WORKBOOKS:
            return _read_workbook(path, wanted, sheet)
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path, wanted)
        if suffix in (".dta", ".sav", ".zsav"):
            return _read_statistical(path, wanted)
        return _read_text(path.name, path.read_bytes(), wanted, encoding, numeric)
    except OSError as error:
        raise InputError(
            f"{path}: cannot read the data ({error.strerror or error}). Check data.path, which is "
            "relative to the spec, or --data."
        ) from error


def _damaged(name: str, kind: str, error: Exception) -> InputError:
    return InputError(f"{name} is damaged or is not {kind} ({error}). Save it again.")


def _read_text(
    name: str, raw: bytes, wanted: Wanted, encoding: str | None, numeric: Collection[str]
) -> Table:
    if raw.startswith(b"\x1f\x8b"):
        raw = _gunzip(name, raw)
    if raw.startswith((b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0", b"<stata_dta>", b"$FL")):
        raise InputError(
            f"{name} is not text. Unzip it, or give it its ending (.xlsx, .parquet, .dta, .sav)."
        )
    return read_delimited(name, as_utf8(raw, name, encoding), wanted, numeric)


def _gunzip(name: str, packed: bytes) -> bytes:
    raw = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(packed)) as file:
            while raw.write(file.read(2**24)):
                limits.require_memory(_FILE_GROWTH * raw.tell(), name, "Use fewer rows.")
    except (OSError, EOFError, zlib.error) as error:
        raise _damaged(name, "gzip", error) from error
    return raw.getvalue()


def _read_workbook(path: Path, wanted: Wanted, sheet: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        sheets = {
            title: book.get_sheet_by_name(title).to_python(skip_empty_area=False)
            for title in _sheet_titles(path, book.sheet_names, sheet)
        }
    except CalamineError as error:
        raise _damaged(path.name, "a workbook", error) from error
    headers = {
        title: find_header([list(map(str, row)) for row in rows[:HEADER_ROWS]], wanted or ())
        for title, rows in sheets.items()
        if rows
    }
    if not headers:
        raise InputError(f"{path.name} is empty. Give a sheet with a header and rows of data.")
    best = max(found for found, _, _ in headers.values())
    [title, *others] = [title for title, header in headers.items() if header[0] == best]
    if others:
        raise InputError(
            f"{path.name}: the data may be on sheet {listing([title, *others])}. "
            "Name one with data.sheet, or with --sheet in `init`."
        )
    top = headers[title][2]
    rows = ([_cell_text(cell) for cell in row] for row in sheets[title][top:])
    return replace(from_rows(path.name, next(rows), enumerate(rows, top + 2), wanted), unit="row")


def _cell_text(cell: Any) -> str:
    """A stored number has no decimal mark here (2.5 is 25e-1), so text beside it may use either."""
    if isinstance(cell, float) and math.isfinite(cell):
        if cell.is_integer():
            return format_number(cell)
        sign, digits, exponent = Decimal(str(cell)).as_tuple()
        return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)


def _sheet_titles(path: Path, titles: list[str], sheet: str | None) -> list[str]:
    if sheet is None:
        return titles
    named = [title for title in titles if fold(title) == fold(sheet)]
    numbered = [title for number, title in enumerate(titles, 1) if str(number) == sheet]
    if not named + numbered:
        raise InputError(f"data.sheet: {path.name} has no sheet {sheet}. {suggest(sheet, titles)}")
    return (named + numbered)[:1]


def _read_parquet(path: Path, wanted: Wanted) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(path)
        header, rows = file.schema_arrow.names, file.metadata.num_rows
        positions = locate(path.name, header, wanted)
        limits.require_memory(16 * rows * len(positions), path.name, "Use fewer rows.")
        cells = file.read(sorted({header[position] for position in positions.values()}))
        cells.validate(full=True)
    except (pa.ArrowException, UnicodeError) as error:
        raise _damaged(path.name, "Parquet", error) from error
    columns = {column: cells[header[position]] for column, position in positions.items()}
    return _from_typed(path.name, header, columns, rows)


def _read_statistical(path: Path, wanted: Wanted) -> Table:
    import pyreadstat

    stata = path.suffix.lower() == ".dta"
    read: Any = pyreadstat.read_dta if stata else pyreadstat.read_sav
    try:
        header = [title or "" for title in read(str(path), metadataonly=True)[1].column_names]
        titles = {c: header[position] for c, position in locate(path.name, header, wanted).items()}
        frame, meta = read(str(path), usecols=list(set(titles.values())))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise _damaged(path.name, "a Stata file" if stata else "an SPSS file", error) from error
    single = [title for title in frame if meta.readstat_variable_types[title] == "float"]
    table = _from_frame(path.name, frame.astype(dict.fromkeys(single, "float32")), wanted)
    labels = {c: named for c, t in titles.items() if (named := meta.variable_value_labels.get(t))}
    return replace(table, header=tuple(header), value_labels=labels)


def _from_frame(name: str, frame: Any, wanted: Wanted) -> Table:
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise InputError(f"data: give a pandas DataFrame or a path, not a {type(frame).__name__}.")
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)
    header = [str(title) for title in frame.columns]
    positions = locate(name, header, wanted)
    columns = {column: _from_series(frame.iloc[:, at]) for column, at in positions.items()}
    return _from_typed(name, header, columns, len(frame))


def _from_series(series: Any) -> pa.ChunkedArray:
    if series.dtype == object:
        series = series.map(_cell_text, na_action="ignore")
    if series.dtype.kind not in "biufM" or hasattr(series, "sparse"):
        series = series.astype("string")
    cells = pa.array(series)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _from_typed(
    name: str, header: list[str], columns: Mapping[str, pa.ChunkedArray], rows: int
) -> Table:
    cells = {column: _number_or_text(name, column, array) for column, array in columns.items()}
    return Table(name, tuple(header), cells, np.arange(1, rows + 1), unit="row")


def _number_or_text(name: str, column: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Single precision goes through text, so that 0.1 is the 0.1 of a CSV file."""
    if pa.types.is_integer(cells.type) or cells.type in (pa.float64(), pa.bool_()):
        return cells
    try:
        text = cells.cast(pa.string())
        if pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
            return text if getattr(cells.type, "scale", 1) == 0 else text.cast(pa.float64())
        if pa.types.is_timestamp(cells.type):
            return pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "")
        return text
    except pa.ArrowException as error:
        raise InputError(
            f"{name}: column {column} holds {cells.type}. Store numbers or text in it."
        ) from error
