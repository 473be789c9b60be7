"""Reads CSV, TSV and space-separated text, wherever its header stands."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from nnlogit_cli.data.table import HEADER_ROWS, Table, find_header, from_rows, locate
from nnlogit_cli.errors import InputError

_SEPARATORS = ",;\t| "


def read_delimited(name: str, raw: bytes, wanted: Collection[str] | None) -> Table:
    """`raw` is UTF-8."""
    csv.field_size_limit(2**30)
    top = list(islice(_lines(raw), HEADER_ROWS))
    guesses = {s: find_header([_split(line, s) for line in top], wanted or ()) for s in _SEPARATORS}
    # Words in a title also split at spaces, so a space must be the only separator that works.
    separator = max(
        guesses, key=lambda s: (guesses[s][0], guesses[s][1] > 1 and s != " ", guesses[s][1])
    )
    _, width, row = guesses[separator]
    if not width:
        raise InputError(f"{name} is empty. Give a file with a header and rows of data.")
    header = _split(top[row], separator)
    table = _read_regular(name, raw, separator, header, row, wanted) or from_rows(
        name, header, _irregular_rows(name, raw, separator, header, row), wanted
    )
    return replace(table, separator=separator)


def _lines(raw: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(raw), encoding="utf-8-sig", newline="")


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _split(line: str, separator: str) -> list[str]:
    return next(_reader([line], separator, strict=False), [])


def _read_regular(
    name: str,
    raw: bytes,
    separator: str,
    header: list[str],
    row: int,
    wanted: Collection[str] | None,
) -> Table | None:
    """With Arrow, if each line holds one row of the header's width."""
    positions = locate(name, header, wanted)
    if separator == " " or not positions or (b'"' in raw and f'{separator} "'.encode() in raw):
        return None
    keys = [str(position) for position in sorted(set(positions.values()))]
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(raw),
            arrow_csv.ReadOptions(skip_rows=row + 1, column_names=map(str, range(len(header)))),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                include_columns=keys,
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = np.arange(row + 2, row + 2 + cells.num_rows)
    if b'"' in raw and row + 1 + cells.num_rows != raw.count(b"\n") + (not raw.endswith(b"\n")):
        return None
    columns = {column: cells[str(position)] for column, position in positions.items()}
    return Table(name, tuple(header), columns, lines)


def _irregular_rows(
    name: str, raw: bytes, separator: str, header: list[str], row: int
) -> Iterator[tuple[int, list[str]]]:
    """Rows with their lines, past comments, line breaks inside quotes and trailing separators."""
    width = max(position for position, title in enumerate(header) if title.strip()) + 1
    lines = (line.rstrip(" \r\n") + "\n" for line in islice(_lines(raw), row + 1, None))
    reader = _reader(lines, separator, strict=True)
    line = row + 2
    try:
        for cells in reader:
            fits = len(cells) >= width and not "".join(cells[len(header) :]).strip()
            if not fits and "".join(cells).strip() and not cells[0].startswith("#"):
                raise InputError(
                    f"{name}: line {line} has {len(cells)} fields, and the header (line {row + 1}) "
                    f"has {len(header)}. Correct or remove the line; a value that holds the "
                    f"separator {separator!r} needs quotes."
                )
            yield line, cells if fits else []
            line = row + 2 + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{name}: line {line} has a quotation mark that is out of place or never closed. "
            "Close it, and double any that belongs to the text."
        ) from error
