"""Columns that go from the data to an output unchanged."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli.reading.column import Column, Labels
from nnlogit_cli.reading.numerals import all_as_shown
from nnlogit_cli.reading.table import Table

_CODE = r"^\s*0\d|^\s*\d{16}"  # as a number it would lose its leading zero, or its last digits
_NOT_A_NUMERAL = rf"{_CODE}|[^-+.\de]"


def with_spelling(table: Table, name: str, column: Column) -> Column:
    """Return the column with the file's own spelling as labels, if it has codes such as 007."""
    cells = table.cells[name]
    is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
    if not is_text:
        return column
    cells = all_as_shown(cells.combine_chunks())
    if not pc.any(pc.match_substring_regex(cells, _CODE)).as_py():
        return column
    words = np.where(column.missing, "", cells.fill_null("").to_numpy(zero_copy_only=False))
    texts, first_rows, codes = np.unique(words, return_index=True, return_inverse=True)
    labels = Labels(
        texts=(*(text.strip() for text in texts), ""),
        numbers=np.append(column.numbers[first_rows], np.nan),
        missing_words={""},
    )
    return Column(column.numbers, codes, labels)


def as_array(column: Column) -> pa.Array:
    """Convert a column to Arrow texts, integers or floats, with null where a cell is missing."""
    labels = column.labels
    missing = column.missing
    if labels and column.codes is not None:
        is_word = np.array([bool(re.search(_NOT_A_NUMERAL, text)) for text in labels.texts])
        if ((is_word | np.isnan(labels.numbers)) & ~labels.missing).any():
            return pa.array(labels.texts, pa.string()).take(pa.array(column.codes, mask=missing))
    numbers = np.where(missing, 0, column.numbers)
    is_whole = (numbers == np.round(numbers)).all() and np.abs(numbers).max(initial=0) < 2**53
    return pa.array(numbers.astype(int) if is_whole else numbers, mask=missing)
