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
from nnlogit_cli.reading.numerals import format_without_mark
from nnlogit_cli.reading.table import Table, Wanted, damaged_file_error, locate

_PANDAS_TYPES = ("period", "interval")  # stored as bare numbers, which only pandas can name


def read_parquet(path: Path, wanted: Wanted) -> Table:
    """Read the wanted columns of a Parquet file. A named pandas index counts as a column."""
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(path)
        pandas_metadata = file.schema_arrow.pandas_metadata or {}
        row_count = file.metadata.num_rows
        stored_titles = file.schema_arrow.names
        range_indexes = _range_indexes(pandas_metadata, stored_titles, row_count)
        header = [*stored_titles, *range_indexes]
        positions = locate(path.name, header, wanted)
        titles = {column: header[position] for column, position in positions.items()}
        limits.require_memory(16 * row_count * len(titles), path.name, "Use fewer rows.")
        titles_to_read = sorted(set(titles.values()) - range_indexes.keys())
        stored_cells = _read_stored_columns(file, titles_to_read, pandas_metadata)
    except (pa.ArrowException, ValueError, KeyError) as error:
        raise damaged_file_error(path.name, "Parquet", error) from error
    columns = {
        column: stored_cells[title] if title in stored_cells else _from_range(range_indexes[title])
        for column, title in titles.items()
    }
    return _from_typed(path.name, header, columns, row_count, wanted)


def _read_stored_columns(
    file: Any, titles: list[str], pandas_metadata: Mapping[str, Any]
) -> dict[str, pa.ChunkedArray]:
    """Read columns of a Parquet file with Arrow, and through pandas if their type needs it."""
    stored = file.read(titles)
    stored.validate(full=True)
    columns = {title: stored[title] for title in titles}
    for entry in pandas_metadata.get("columns", ()):
        title = entry["field_name"]
        if title in columns and str(entry.get("numpy_type")).startswith(_PANDAS_TYPES):
            frame = stored.select([title]).to_pandas().reset_index()
            columns[title] = _from_series(frame[title])
    return columns


def _range_indexes(
    pandas_metadata: Mapping[str, Any], stored_titles: list[str], row_count: int
) -> dict[str, range]:
    """Return the named indexes of evenly spaced numbers, which pandas stores only as metadata."""
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in pandas_metadata.get("index_columns", ())
        if isinstance(index, dict) and index["name"] not in (None, *stored_titles)
    }
    return {title: values for title, values in ranges.items() if len(values) == row_count}


def _from_range(values: range) -> pa.ChunkedArray:
    return pa.chunked_array([np.arange(values.start, values.stop, values.step)])


def from_frame(name: str, frame: Any, wanted: Wanted) -> Table:
    """Read the wanted columns of a DataFrame. A named level of its index counts as a column."""
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise InputError(f"data: give a pandas DataFrame or a path, not a {type(frame).__name__}.")
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)
    header = [str(title) for title in frame.columns]
    positions = locate(name, header, wanted)
    columns = {
        column: _from_series(frame.iloc[:, position]) for column, position in positions.items()
    }
    return _from_typed(name, header, columns, len(frame), wanted)


def cell_text(cell: Any) -> str:
    """Write a Python value as the text of a cell, for a column that may mix types."""
    if isinstance(cell, float):
        return format_without_mark(cell)
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def _from_series(series: Any) -> pa.ChunkedArray:
    if series.dtype == object:
        series = series.map(cell_text, na_action="ignore")
    is_number_or_date = series.dtype.kind in "biufM"
    if not is_number_or_date or hasattr(series, "sparse"):
        series = series.astype("string")
    cells = pa.array(series)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _from_typed(
    name: str,
    header: list[str],
    columns: Mapping[str, pa.ChunkedArray],
    row_count: int,
    wanted: Wanted,
) -> Table:
    """Make a table of typed columns.

    A column that is neither numbers nor text, such as one of lists, is refused if it was asked for
    by name, and is left blank otherwise.
    """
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
            cells[column] = pa.chunked_array([pa.nulls(row_count, pa.float64())])
    return Table(name, tuple(header), cells, np.arange(1, row_count + 1), unit="row")


def _number_or_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert a column to a type that a `Table` holds: integers, booleans, doubles or text."""
    if pa.types.is_integer(cells.type) or cells.type in (pa.float64(), pa.bool_()):
        return cells
    if pa.types.is_duration(cells.type):
        raise pa.ArrowTypeError("a cast would drop the unit")
    text = cells.cast(pa.string())
    if pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
        if getattr(cells.type, "scale", None) == 0:  # whole decimals may be too long for a float
            return text
        return text.cast(pa.float64())  # through text, so that 0.1 is the 0.1 of a CSV file
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "")
    return text
