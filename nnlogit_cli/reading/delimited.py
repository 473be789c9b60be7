"""Reads CSV, TSV and space-separated text, wherever its header stands."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from nnlogit_cli import limits
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.header import HEADER_ROWS, extra_header_rows, find_header
from nnlogit_cli.reading.irregular import IrregularRows, csv_reader
from nnlogit_cli.reading.table import Table, Wanted, from_rows, locate
from nnlogit_cli.text import decode

_SEPARATORS = ",;\t| "
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_PIECE = 2**16  # characters encoded at a time, so that they stay in the cache
_CELL_BYTES = 24  # Arrow's cell and its number
_STRING_BYTES = 60  # a cell or line in Python, where Arrow cannot read the file
_ROW_BYTES = 100  # its line, case, choice and weight


@dataclass(frozen=True)
class _Top:
    """The top of a file, read with one separator."""

    separator: str
    found: int  # how many wanted columns the header holds
    width: int
    header: list[str]
    line: int  # on which the header ends
    sample: list[list[str]]  # the rows below it

    @property
    def row_length(self) -> float:
        return float(np.mean([len(",".join(row)) + 1 for row in self.sample or [self.header]]))

    @property
    def merit(self) -> tuple[int, bool, int]:
        """Words in a title also split at spaces, so a space must be the only one that works."""
        return self.found, self.width > 1 and self.separator != " ", self.width


@dataclass(frozen=True)
class _Text:
    """A file's text, in memory of Arrow's own.

    Arrow's threads let go of their input a moment after the read. If that is Python's memory and
    Python is exiting by then, the process aborts.
    """

    utf8: pa.Buffer
    quoted_lines: int | None  # how many lines there are, if there is a quotation mark
    has_loose_quotes: bool  # a space stands before an opening quote, which Arrow reads as text

    @classmethod
    def of(cls, text: str, separator: str) -> "_Text":
        buffer = pa.allocate_buffer(len(text) * (1 if text.isascii() else 4))
        writer = pa.FixedSizeBufferWriter(buffer)
        for start in range(0, len(text), _PIECE):
            writer.write(text[start : start + _PIECE].encode(errors="replace"))
        if '"' not in text:
            return cls(buffer[: writer.tell()], None, False)
        lines = text.count("\n") + (not text.endswith("\n"))
        return cls(buffer[: writer.tell()], lines, bool(re.search(f' "(?<=[{separator}] ")', text)))


def read_delimited(
    name: str,
    raw: bytes,
    wanted: Wanted,
    numeric: Collection[str] = (),
    encoding: str | None = None,
) -> Table:
    """The text of the `numeric` columns is not needed where they hold numbers."""
    text = decode(raw, name, encoding).removeprefix("\ufeff")
    del raw  # it is large
    top = _best_top(name, text, wanted)
    positions = locate(name, top.header, wanted)
    rows = len(text) / top.row_length
    needed = len(text) + rows * (_ROW_BYTES + _CELL_BYTES * len(positions))
    limits.require_memory(needed, name, "Use fewer rows.")
    file = _Text.of(text, top.separator)
    del text
    table = _read_regular(name, file, top, positions, numeric)
    if table is None:
        needed += 2 * file.utf8.size + rows * _STRING_BYTES * (len(positions) + 2)
        limits.require_memory(needed, name, "Use fewer rows, or save it as plain CSV or Parquet.")
        used = positions.values() if wanted else ()
        lines = io.TextIOWrapper(io.BytesIO(file.utf8), "utf-8", newline="")
        irregular = IrregularRows(name, top.header, top.line, top.separator, used)
        table = from_rows(name, top.header, irregular.read(lines), wanted)
    return replace(table, separator=top.separator)


def _best_top(name: str, text: str, wanted: Wanted) -> _Top:
    """The separator that reveals the header. benchmarks/plumbing.py compares `csv.Sniffer`."""
    csv.field_size_limit(2**30)
    lines = list(islice(_lines(text), HEADER_ROWS))
    seen = "".join(lines)
    absent = [s for s in _SEPARATORS if s not in seen and s != " "]  # all give the same one column
    tried = (s for s in _SEPARATORS if s not in absent[1:])
    top = max((_top(lines, s, wanted or ()) for s in tried), key=lambda top: top.merit)
    if not top.width:
        raise InputError(f"{name} is empty. Give a file with a header and rows of data.")
    if not top.found and any("\0" in line for line in lines):
        raise InputError(
            f"{name} is not text. Unzip it, give it its ending (.xlsx, .parquet, .dta, .sav), or "
            "name its encoding in data.encoding."
        )
    return top


def _top(lines: list[str], separator: str, wanted: Collection[str]) -> _Top:
    reader = csv_reader(lines, separator, strict=False)
    records = [(cells, reader.line_num) for cells in reader] or [([], 0)]
    rows = [cells for cells, _ in records]
    found, width, row = find_header(rows, wanted)
    last = row + extra_header_rows(rows[row + 1 :])
    return _Top(separator, found, width, rows[row], records[last][1], rows[last + 1 :])


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _read_regular(
    name: str, text: _Text, top: _Top, positions: dict[str, int], numeric: Collection[str]
) -> Table | None:
    """With Arrow, if each line holds one row of the header's width."""
    if top.separator == " " or not positions or text.has_loose_quotes:
        return None
    words = {position for column, position in positions.items() if column not in numeric}
    mark, decimals = _decimal_columns(top, set(positions.values()) - words)
    cells = _with_arrow(text, top, set(positions.values()), decimals, mark)
    if cells is None and decimals:
        cells = _with_arrow(text, top, set(positions.values()), set(), mark)
    if cells is None:
        return None
    last = top.line + len(next(iter(cells.values())))
    if text.quoted_lines not in (None, last):
        return None
    columns = {column: cells[position] for column, position in positions.items()}
    lines = np.arange(top.line + 1, last + 1)
    return Table(name, tuple(top.header), columns, lines, shown_mark=mark if decimals else None)


def _decimal_columns(top: _Top, positions: set[int]) -> tuple[str, set[int]]:
    """The decimal mark, and the columns whose first rows prove that they use it.

    Arrow reads those straight into numbers; benchmarks/plumbing.py measures the gain.
    """
    rows = [row for row in top.sample if len(row) == len(top.header)]
    columns = {at: {row[at] for row in rows} for at in positions}
    for mark in ".,":
        proof = re.compile(rf"-?(\d*[{mark}](\d\d?|\d{{4,}})|0[{mark}]\d+)")
        if proved := {at for at in positions if any(map(proof.fullmatch, columns[at]))}:
            return mark, proved
    return ".", set()


def _with_arrow(
    text: _Text, top: _Top, positions: set[int], decimals: set[int], mark: str
) -> dict[int, pa.ChunkedArray] | None:
    types = {str(at): pa.float64() if at in decimals else pa.string() for at in sorted(positions)}
    try:
        columns = arrow_csv.read_csv(
            pa.BufferReader(text.utf8),
            arrow_csv.ReadOptions(
                skip_rows=top.line, column_names=map(str, range(len(top.header)))
            ),
            arrow_csv.ParseOptions(
                delimiter=top.separator,
                quote_char='"' if text.quoted_lines else False,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                include_columns=list(types),
                column_types=types,
                null_values=["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "."],
                decimal_point=mark,
            ),
        ).columns
    except pa.ArrowInvalid:
        return None
    return {int(key): _blanks_as_nulls(cells) for key, cells in zip(types, columns, strict=True)}


def _blanks_as_nulls(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow would also null NA, which in a column of text may be an alternative's code."""
    if cells.type != pa.string() or pc.min(lengths := pc.binary_length(cells)).as_py() != 0:
        return cells
    return pc.if_else(lengths.cast(pa.bool_()), cells, pa.nulls(len(cells), pa.string()))
