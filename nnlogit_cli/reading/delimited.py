"""Reads CSV, TSV and space-separated text, wherever its header stands."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from nnlogit_cli import limits
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.header import HEADER_ROWS, extra_header_rows, find_header
from nnlogit_cli.reading.irregular import IrregularReader, csv_reader
from nnlogit_cli.reading.table import Table, Wanted, from_rows, locate
from nnlogit_cli.text import decode

_SEPARATORS = ",;\t| "
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_ENCODING_CHUNK = 2**16  # characters encoded at a time, so that they stay in the cache
# For estimates of the memory that a file needs:
_CELL_BYTES = 24  # Arrow's cell and its number
_STRING_BYTES = 60  # a cell or line in Python, where Arrow cannot read the file
_ROW_BYTES = 100  # a row's line, case, choice and weight


@dataclass(frozen=True)
class _Preview:
    """The first lines of a file, split at one candidate separator."""

    separator: str
    wanted_count: int  # how many of the wanted columns the header names
    table_width: int
    header: list[str]
    header_line: int  # the number of the line on which the header ends
    data_rows: list[list[str]]

    @property
    def mean_row_length(self) -> float:
        """The mean number of characters in a row, with its separators and line break."""
        rows = self.data_rows or [self.header]
        return float(np.mean([len(",".join(row)) + 1 for row in rows]))

    @property
    def plausibility(self) -> tuple[int, bool, int]:
        """A key that is greatest for the likeliest separator.

        Words in a title also split at spaces, so a space wins only if no other separator works.
        """
        splits_at_punctuation = self.table_width > 1 and self.separator != " "
        return self.wanted_count, splits_at_punctuation, self.table_width


@dataclass(frozen=True)
class _ArrowText:
    """A file's text, in memory that Arrow owns.

    Arrow's threads let go of their input a moment after the read. If that is Python's memory and
    Python is exiting by then, the process aborts.
    """

    utf8: pa.Buffer
    has_quotes: bool = False
    line_count: int = 0  # counted only if there are quotes, which may hide line breaks
    has_loose_quotes: bool = False  # a space precedes an opening quote, which Arrow reads as text

    @classmethod
    def encode(cls, text: str, separator: str) -> "_ArrowText":
        max_bytes_per_character = 1 if text.isascii() else 4
        buffer = pa.allocate_buffer(len(text) * max_bytes_per_character)
        writer = pa.FixedSizeBufferWriter(buffer)
        for start in range(0, len(text), _ENCODING_CHUNK):
            writer.write(text[start : start + _ENCODING_CHUNK].encode(errors="replace"))
        utf8 = buffer[: writer.tell()]
        if '"' not in text:
            return cls(utf8)
        line_count = text.count("\n")
        if not text.endswith("\n"):
            line_count += 1
        loose_quote = re.search(f' "(?<=[{separator}] ")', text)
        return cls(utf8, has_quotes=True, line_count=line_count, has_loose_quotes=bool(loose_quote))


def read_delimited(
    name: str,
    raw: bytes,
    wanted: Wanted,
    numeric: Collection[str] = (),
    encoding: str | None = None,
) -> Table:
    """Read a file's bytes as a table: with Arrow if its rows are regular, or else with `csv`.

    The `numeric` columns are not ids or codes, so the text of their numbers need not be kept.
    """
    text = decode(raw, name, encoding).removeprefix("\ufeff")
    del raw  # it is large
    preview = _best_preview(name, text, wanted)
    positions = locate(name, preview.header, wanted)
    estimated_rows = len(text) / preview.mean_row_length
    memory = len(text) + estimated_rows * (_ROW_BYTES + _CELL_BYTES * len(positions))
    limits.require_memory(memory, name, "Use fewer rows.")
    encoded = _ArrowText.encode(text, preview.separator)
    del text
    table = _read_regular(name, encoded, preview, positions, numeric)
    if table is None:
        memory += 2 * encoded.utf8.size + estimated_rows * _STRING_BYTES * (len(positions) + 2)
        limits.require_memory(memory, name, "Use fewer rows, or save it as plain CSV or Parquet.")
        used = positions.values() if wanted else ()
        lines = io.TextIOWrapper(io.BytesIO(encoded.utf8), "utf-8", newline="")
        reader = IrregularReader(name, preview.header, preview.header_line, preview.separator, used)
        table = from_rows(name, preview.header, reader.read(lines), wanted)
    return replace(table, separator=preview.separator)


def _best_preview(name: str, text: str, wanted: Wanted) -> _Preview:
    """Try each separator on the first lines, and return the split that best reveals a header.

    benchmarks/plumbing.py compares this with `csv.Sniffer`.
    """
    csv.field_size_limit(2**30)
    lines = [match[0] for match in islice(_LINE.finditer(text), HEADER_ROWS)]
    opening_text = "".join(lines)
    # The separators that do not occur all give the same single column, so only one is tried.
    absent = [sep for sep in _SEPARATORS if sep not in opening_text and sep != " "]
    candidates = [sep for sep in _SEPARATORS if sep not in absent[1:]]
    previews = (_preview(lines, separator, wanted or ()) for separator in candidates)
    best = max(previews, key=lambda preview: preview.plausibility)
    if not best.table_width:
        raise InputError(f"{name} is empty. Give a file with a header and rows of data.")
    if not best.wanted_count and "\0" in opening_text:
        raise InputError(
            f"{name} is not text. Unzip it, give it its ending (.xlsx, .parquet, .dta, .sav), or "
            "name its encoding in data.encoding."
        )
    return best


def _preview(lines: list[str], separator: str, wanted: Collection[str]) -> _Preview:
    reader = csv_reader(lines, separator, strict=False)
    records = [(cells, reader.line_num) for cells in reader] or [([], 0)]
    rows, end_lines = zip(*records, strict=True)
    header = find_header(rows, wanted)
    last_header_row = header.row + extra_header_rows(rows[header.row + 1 :])
    return _Preview(
        separator=separator,
        wanted_count=header.wanted_count,
        table_width=header.table_width,
        header=rows[header.row],
        header_line=end_lines[last_header_row],
        data_rows=list(rows[last_header_row + 1 :]),
    )


def _read_regular(
    name: str,
    text: _ArrowText,
    preview: _Preview,
    positions: dict[str, int],
    numeric: Collection[str],
) -> Table | None:
    """Read the table with Arrow. Return None unless each line is one row of the header's width."""
    if preview.separator == " " or not positions or text.has_loose_quotes:
        return None
    all_positions = set(positions.values())
    text_positions = {position for column, position in positions.items() if column not in numeric}
    mark, float_positions = _decimal_columns(preview, all_positions - text_positions)
    cells = _read_with_arrow(text, preview, all_positions, float_positions, mark)
    if cells is None and float_positions:  # one of them may hold text further down
        cells = _read_with_arrow(text, preview, all_positions, set(), mark)
    if cells is None:
        return None
    row_count = len(next(iter(cells.values())))
    last_line = preview.header_line + row_count
    if text.has_quotes and text.line_count != last_line:
        return None
    columns = {column: cells[position] for column, position in positions.items()}
    lines = np.arange(preview.header_line + 1, last_line + 1)
    proven_mark = mark if float_positions else None
    return Table(name, tuple(preview.header), columns, lines, proven_mark=proven_mark)


def _decimal_columns(preview: _Preview, positions: set[int]) -> tuple[str, set[int]]:
    """Return the decimal mark, and the columns among these whose first rows prove that they use it.

    Arrow reads those columns straight into numbers; benchmarks/plumbing.py measures the gain.
    """
    rows = [row for row in preview.data_rows if len(row) == len(preview.header)]
    cells_by_position = {position: {row[position] for row in rows} for position in positions}
    for mark in ".,":
        # A thousands mark has exactly three digits after it, and does not follow a lone 0.
        proof = re.compile(rf"-?(\d*[{mark}](\d\d?|\d{{4,}})|0[{mark}]\d+)")
        proven = {
            position
            for position, cells in cells_by_position.items()
            if any(map(proof.fullmatch, cells))
        }
        if proven:
            return mark, proven
    return ".", set()


def _read_with_arrow(
    text: _ArrowText, preview: _Preview, positions: set[int], float_positions: set[int], mark: str
) -> dict[int, pa.ChunkedArray] | None:
    """Return the cells of the columns at `positions`, or None if Arrow cannot parse the text."""
    types = {
        str(position): pa.float64() if position in float_positions else pa.string()
        for position in sorted(positions)
    }
    try:
        columns = arrow_csv.read_csv(
            pa.BufferReader(text.utf8),
            arrow_csv.ReadOptions(
                skip_rows=preview.header_line, column_names=map(str, range(len(preview.header)))
            ),
            arrow_csv.ParseOptions(
                delimiter=preview.separator,
                quote_char='"' if text.has_quotes else False,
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
    """Replace the empty cells of a text column with nulls.

    Arrow's own option would also null NA, which in a column of text may be an alternative's code.
    """
    if cells.type != pa.string():
        return cells
    lengths = pc.binary_length(cells)
    if pc.min(lengths).as_py() != 0:
        return cells
    return pc.if_else(lengths.cast(pa.bool_()), cells, pa.nulls(len(cells), pa.string()))
