"""Completes a file of cases with what is known of the respondents who are to face them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli.reading.table import Table

EVERYONE = "*"  # the respondent's id in a case that names none


def with_supplied_columns(
    table: Table, supplied: Mapping[str, pa.Array], respondent: str | None
) -> Table:
    """Give each row that is not blank the one value of each supplied column.

    Such a row has `EVERYONE` as its respondent, unless it names one.
    """
    is_blank = table.blank_rows()
    first_cell = pa.array(np.zeros(len(is_blank), dtype=int), mask=is_blank)
    cells = {name: pa.chunked_array([value.take(first_cell)]) for name, value in supplied.items()}
    cells |= table.cells
    if respondent:
        ids = pa.array([EVERYONE]).take(first_cell)
        if respondent in table.cells:
            named = table.ids(respondent)
            ids = pc.coalesce(named.texts.take(pa.array(named.codes, mask=named.codes < 0)), ids)
        cells[respondent] = pa.chunked_array([ids])
    return replace(table, cells=cells, supplied=frozenset(supplied))
