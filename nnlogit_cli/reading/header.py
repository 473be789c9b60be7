"""Where a table's header stands among the first rows of a file, and where it ends."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import zip_longest

from nnlogit_cli.reading.column import MISSING_WORDS
from nnlogit_cli.text import fold, header_key

Rows = Sequence[Sequence[str]]

HEADER_ROWS = 100  # how far down a file the header may stand
_IMPORT_ID = '{"ImportId"'  # starts each cell of the last header row that Qualtrics writes
_NUMBER = re.compile(r"\s*[-+−]?[.,]?\d[\d.,eE+-]*\s*")
_FEWEST_ROWS = 5  # that show what a column holds


def find_header(rows: Rows, wanted: Collection[str]) -> tuple[int, int, int]:
    """How many wanted columns the header holds, the table's width, and the header's row.

    The header is the row that names the most wanted columns. Where none does, it is the first
    row about as wide as the table, which passes over a title.
    """
    keys = {header_key(name) for name in wanted}
    cells = {cell for row in rows for cell in row}
    titles = cells if any(map(_NUMBER.fullmatch, keys)) else _words(cells)
    named = {title: key for title in titles if (key := header_key(title)) in keys}
    found = [len({named[title] for title in named.keys() & row}) for row in rows]
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    widths = Counter(width for width in filled if width)
    if not widths:
        return 0, 0, 0
    width = max(widths, key=lambda size: (widths[size], size))
    if max(found):
        best = max(range(len(rows)), key=lambda row: (found[row], filled[row]))
        return found[best], width, best
    return 0, width, next(row for row, size in enumerate(filled) if size > 0.7 * width)


def _words(cells: Collection[str]) -> list[str]:
    """Most cells are numbers, and folding them all would take a twentieth of a long read."""
    return [cell for cell in cells if not _NUMBER.fullmatch(cell)]


def extra_header_rows(below: Rows) -> int:
    """How many of the rows below the names are a survey platform's, such as the questions."""
    for count, row in enumerate(below[:2], 1):
        if any(cell.startswith(_IMPORT_ID) for cell in row):
            return count
    return int(len(below) > _FEWEST_ROWS and _describes(below[0], below[1:]))


def _describes(row: Sequence[str], data: Rows) -> bool:
    """It holds no number, nothing that the data hold, and different words over their numbers."""
    if any(map(_NUMBER.fullmatch, row)):
        return False
    over_numbers = set()
    for cell, column in zip(row, zip_longest(*data, fillvalue=""), strict=False):
        values = set(map(fold, column)) - MISSING_WORDS
        if fold(cell) in values:
            return False
        if values and all(map(_NUMBER.fullmatch, values)):
            over_numbers.add(fold(cell))
    return len(over_numbers - MISSING_WORDS) > 1
