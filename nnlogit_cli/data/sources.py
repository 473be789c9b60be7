"""Opens a data source of any kind as a `Table`."""

import gzip
import io
import sys
import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nnlogit_cli import limits
from nnlogit_cli.data.delimited import read_delimited
from nnlogit_cli.data.table import HEADER_ROWS, Table, find_header, from_rows, locate
from nnlogit_cli.errors import InputError
from nnlogit_cli.text import as_utf8, fold, listing, suggest

Source = Any  # a Path, "-" for standard input, or a DataFrame
Wanted = Collection[str] | None

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_FILE_GROWTH = 4  # a file's bytes, its cells and their numbers are in memory together


def read_table(
    source: Source, wanted: Wanted, sheet: str | None = None, encoding: str | None = None
) -> Table:
    """The wanted columns that the source has (all, for None)."""
    if not isinstance(source, str | Path):
        return _from_frame("the DataFrame", source, wanted)
    if str(source) == "-":
        return _read_text("standard input", sys.stdin.buffer.read(), wanted, encoding)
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
        return _read_text(path.name, path.read_bytes(), wanted, encoding)
    except OSError as error:
        raise InputError(
            f"{path}: cannot read the data ({error.strerror or error}). Check data.path, which is "
            "relative to the spec, or --data."
        ) from error


def _damaged(name: str, kind: str, error: Exception) -> InputError:
    return InputError(f"{name} is damaged or is not {kind} ({error}). Save it again.")


def _read_text(name: str, raw: bytes, wanted: Wanted, encoding: str | None) -> Table:
    if raw.startswith(b"\x1f\x8b"):
        raw = _gunzip(name, raw)
    if raw.startswith((b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name} is not text. Unzip it, or give it its ending (.xlsx, .parquet).")
    return read_delimited(name, as_utf8(raw, name, encoding), wanted)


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
    rows = ([str(cell) for cell in row] for row in sheets[title][top:])
    return replace(from_rows(path.name, next(rows), enumerate(rows, top + 2), wanted), unit="row")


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
    except pa.ArrowException as error:
        raise _damaged(path.name, "Parquet", error) from error
    columns = {column: cells[header[position]] for column, position in positions.items()}
    return _from_typed(path.name, header, columns, rows)


def _read_statistical(path: Path, wanted: Wanted) -> Table:
    import pyreadstat

    stata = path.suffix.lower() == ".dta"
    try:
        frame, meta = (pyreadstat.read_dta if stata else pyreadstat.read_sav)(str(path))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise _damaged(path.name, "a Stata file" if stata else "an SPSS file", error) from error
    table = _from_frame(path.name, frame, wanted)
    positions = locate(path.name, table.header, wanted)
    labels = {c: meta.variable_value_labels.get(table.header[p]) for c, p in positions.items()}
    return replace(table, value_labels={c: named for c, named in labels.items() if named})


def _from_frame(name: str, frame: Any, wanted: Wanted) -> Table:
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    header = [str(title) for title in frame.columns]
    columns = {}
    for column, position in locate(name, header, wanted).items():
        series = frame.iloc[:, position]
        cells = pa.array(series.astype("string") if series.dtype == object else series)
        columns[column] = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    return _from_typed(name, header, columns, len(frame))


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
        return cells.cast(pa.string())
    except pa.ArrowException as error:
        raise InputError(
            f"{name}: column {column} holds {cells.type}. Store numbers or text in it."
        ) from error
