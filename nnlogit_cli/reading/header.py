"""Finds a table's header among the first rows of a file, and where its data begin."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import NamedTuple

from nnlogit_cli.reading.column import MISSING_WORDS
from nnlogit_cli.text import fold, header_key

Rows = Sequence[Sequence[str]]

HEADER_ROWS = 100  # how far down a file the header may stand
_QUALTRICS_IMPORT_ID = '{"ImportId"'  # starts each cell of the last header row of its exports
_NUMBER = re.compile(r"\s*[-+−]?[.,]?\d[\d.,eE+-]*\s*")
_MIN_DATA_ROWS = 5  # fewer do not show what a column holds
_MIN_HEADER_FILL = 0.7  # a header fills more of the table's width than this; a title does not


class HeaderMatch(NamedTuple):
    """The row that is taken for the header."""

    wanted_count: int  # how many of the wanted columns it names
    table_width: int  # the commonest number of filled cells in a row; 0 if all rows are blank
    row: int


def find_header(rows: Rows, wanted: Collection[str]) -> HeaderMatch:
    """Find the header: the row that names the most wanted columns.

    Where no row names any, it is the first row about as wide as the table, which skips a title.
    """
    filled_counts = [sum(map(bool, map(str.strip, row))) for row in rows]
    rows_by_width = Counter(count for count in filled_counts if count)
    if not rows_by_width:
        return HeaderMatch(wanted_count=0, table_width=0, row=0)
    table_width = max(rows_by_width, key=lambda width: (rows_by_width[width], width))
    wanted_counts = _count_wanted_names(rows, wanted)
    if max(wanted_counts):
        row = max(range(len(rows)), key=lambda row: (wanted_counts[row], filled_counts[row]))
    else:
        too_narrow = _MIN_HEADER_FILL * table_width
        row = next(row for row, count in enumerate(filled_counts) if count > too_narrow)
    return HeaderMatch(wanted_counts[row], table_width, row)


def _count_wanted_names(rows: Rows, wanted: Collection[str]) -> list[int]:
    """Count the different wanted columns that each row names."""
    wanted_keys = {header_key(name) for name in wanted}
    cells = {cell for row in rows for cell in row}
    if not any(map(_NUMBER.fullmatch, wanted_keys)):
        # Most cells are numbers, and making keys of them would take a twentieth of a long read.
        cells = {cell for cell in cells if not _NUMBER.fullmatch(cell)}
    key_by_title = {cell: key for cell in cells if (key := header_key(cell)) in wanted_keys}
    return [len({key_by_title[title] for title in key_by_title.keys() & row}) for row in rows]


def extra_header_rows(below: Rows) -> int:
    """Count the rows below the header that a survey platform added, such as the questions."""
    for count, row in enumerate(below[:2], 1):
        if any(cell.startswith(_QUALTRICS_IMPORT_ID) for cell in row):
            return count
    if len(below) > _MIN_DATA_ROWS and _is_description_row(below[0], below[1:]):
        return 1
    return 0


def _is_description_row(row: Sequence[str], data: Rows) -> bool:
    """Tell whether a row describes the columns of `data`, and is not a row of data itself.

    It must hold no number, and no value that recurs in the column below it. It must also have two
    or more different texts above columns of numbers.
    """
    if any(map(_NUMBER.fullmatch, row)):
        return False
    texts_above_numbers = set()
    for cell, column in zip(row, zip_longest(*data, fillvalue=""), strict=False):
        values = set(map(fold, column)) - MISSING_WORDS
        if fold(cell) in values:
            return False
        if values and all(map(_NUMBER.fullmatch, values)):
            texts_above_numbers.add(fold(cell))
    return len(texts_above_numbers - MISSING_WORDS) > 1
