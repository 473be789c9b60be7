"""Opens a data source of any kind as a `Table`."""

import gzip
import io
import sys
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from nnlogit_cli import limits
from nnlogit_cli.errors import InputError
from nnlogit_cli.paths import STDIN
from nnlogit_cli.reading.delimited import read_delimited
from nnlogit_cli.reading.statistical import read_statistical
from nnlogit_cli.reading.table import Table, Wanted, damaged_file_error
from nnlogit_cli.reading.typed import from_frame, read_parquet
from nnlogit_cli.reading.workbooks import read_workbook

Source = Any  # a Path, "-" for standard input, or a DataFrame

_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET_SUFFIXES = {".parquet", ".pq"}
_STATISTICAL_SUFFIXES = {".dta", ".sav", ".zsav"}
_MEMORY_PER_BYTE = 4  # a file's bytes, its cells and their numbers are in memory together


def read_table(
    source: Source,
    wanted: Wanted,
    sheet: str | None = None,
    encoding: str | None = None,
    numeric: Collection[str] = (),
) -> Table:
    """Read the wanted columns that the source has, with the reader for its format.

    `numeric` names the columns that are not ids or codes, which can be read straight into numbers.
    """
    if not isinstance(source, str | Path):
        return from_frame("the DataFrame", source, wanted)
    _check_encoding(encoding)
    if str(source) == STDIN:
        name = "standard input"
        return read_delimited(name, _read_bytes(name, sys.stdin.buffer), wanted, numeric, encoding)
    path = Path(source)
    suffix = path.suffix.lower()
    try:
        limits.require_memory(_MEMORY_PER_BYTE * path.stat().st_size, path.name, "Use fewer rows.")
        if suffix in _WORKBOOK_SUFFIXES:
            return read_workbook(path, wanted, sheet)
        if suffix in _PARQUET_SUFFIXES:
            return read_parquet(path, wanted)
        if suffix in _STATISTICAL_SUFFIXES:
            return read_statistical(path, wanted, encoding)
        with path.open("rb") as stream:
            return read_delimited(
                path.name, _read_bytes(path.name, stream), wanted, numeric, encoding
            )
    except OSError as error:
        raise InputError(
            f"{path}: cannot read the data ({error.strerror or error}). Check data.path, which is "
            "relative to the spec, or --data."
        ) from error


def is_text_file(path: str) -> bool:
    """Return whether a file of this name is taken to be plain text."""
    others = {".gz", *_WORKBOOK_SUFFIXES, *_PARQUET_SUFFIXES, *_STATISTICAL_SUFFIXES}
    return Path(path).suffix.lower() not in others


def _check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise InputError(
            f"data.encoding: {encoding} is not a known encoding. Give a name such as utf-8, "
            "cp1250 or shift_jis."
        ) from error


def _read_bytes(name: str, stream: BinaryIO) -> bytes:
    """Read a stream, and decompress it if it is gzip.

    Reading stops at the memory limit, however far a gzip would expand.
    """
    max_bytes = limits.memory() // _MEMORY_PER_BYTE
    raw = stream.read(max_bytes + 1)
    try:
        with suppress(gzip.BadGzipFile), gzip.open(io.BytesIO(raw)) as packed:
            raw = packed.read(max_bytes + 1)
    except (EOFError, zlib.error) as error:
        raise damaged_file_error(name, "gzip", error) from error
    if len(raw) > max_bytes:
        raise InputError(
            f"{name} would need more than the {limits.memory() / 1e9:,.1f} GB of memory that is "
            f"the limit here: it holds over {max_bytes / 1e9:,.1f} GB of text. Use fewer rows."
        )
    return raw
