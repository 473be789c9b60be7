"""Reads sources whose columns have types: Parquet files and DataFrames."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli import limits
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.numerals import without_mark
from nnlogit_cli.reading.table import Table, Wanted, damaged, locate

_PANDAS_TYPES = ("period", "interval")  # stored as bare numbers, which only pandas can name


def read_parquet(path: Path, wanted: Wanted) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(path)
        notes, rows = file.schema_arrow.pandas_metadata or {}, file.metadata.num_rows
        stored = file.schema_arrow.names
        ranges = _range_indexes(notes, stored, rows)
        header = [*stored, *ranges]
        titles = {c: header[at] for c, at in locate(path.name, header, wanted).items()}
        limits.require_memory(16 * rows * len(titles), path.name, "Use fewer rows.")
        cells = file.read(sorted(set(titles.values()) - ranges.keys()))
        cells.validate(full=True)
        found = {title: cells[title] for title in titles.values() if title not in ranges}
        for note in notes.get("columns", ()):
            if (title := note["field_name"]) in found and _needs_pandas(note):
                found[title] = _from_series(cells.select([title]).to_pandas().reset_index()[title])
    except (pa.ArrowException, ValueError, KeyError) as error:
        raise damaged(path.name, "Parquet", error) from error
    columns = {c: found[t] if t in found else _counted(ranges[t]) for c, t in titles.items()}
    return _from_typed(path.name, header, columns, rows, wanted)


def _needs_pandas(note: Mapping[str, Any]) -> bool:
    return str(note.get("numpy_type")).startswith(_PANDAS_TYPES)


def _range_indexes(notes: Mapping[str, Any], stored: list[str], rows: int) -> dict[str, range]:
    """pandas stores an index of evenly spaced numbers as a note, not as a column."""
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in notes.get("index_columns", ())
        if isinstance(index, dict) and index["name"] not in (None, *stored)
    }
    return {title: values for title, values in ranges.items() if len(values) == rows}


def _counted(values: range) -> pa.ChunkedArray:
    return pa.chunked_array([np.arange(values.start, values.stop, values.step)])


def from_frame(name: str, frame: Any, wanted: Wanted) -> Table:
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise InputError(f"data: give a pandas DataFrame or a path, not a {type(frame).__name__}.")
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)
    header = [str(title) for title in frame.columns]
    positions = locate(name, header, wanted)
    columns = {column: _from_series(frame.iloc[:, at]) for column, at in positions.items()}
    return _from_typed(name, header, columns, len(frame), wanted)


def cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return without_mark(cell)
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)


def _from_series(series: Any) -> pa.ChunkedArray:
    if series.dtype == object:
        series = series.map(cell_text, na_action="ignore")
    if series.dtype.kind not in "biufM" or hasattr(series, "sparse"):
        series = series.astype("string")
    cells = pa.array(series)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _from_typed(
    name: str, header: list[str], columns: Mapping[str, pa.ChunkedArray], rows: int, wanted: Wanted
) -> Table:
    """A column of lists or the like is refused only if it was asked for by name."""
    cells = {}
    for column, array in columns.items():
        try:
            cells[column] = _number_or_text(array)
        except pa.ArrowException as error:
            if wanted is not None:
                kind = "durations" if pa.types.is_duration(array.type) else array.type
                raise InputError(
                    f"{name}: column {column} holds {kind}. Store text in it, or numbers in the "
                    "unit that you want, such as minutes."
                ) from error
            cells[column] = pa.chunked_array([pa.nulls(rows, pa.float64())])
    return Table(name, tuple(header), cells, np.arange(1, rows + 1), unit="row")


def _number_or_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Single precision goes through text, so that 0.1 is the 0.1 of a CSV file."""
    if pa.types.is_integer(cells.type) or cells.type in (pa.float64(), pa.bool_()):
        return cells
    if pa.types.is_duration(cells.type):
        raise pa.ArrowTypeError("a cast would drop the unit")
    text = cells.cast(pa.string())
    if pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
        return text if getattr(cells.type, "scale", 1) == 0 else text.cast(pa.float64())
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "")
    return text
