"""The table of `predict`, for reading. CSV and JSON hold every case."""

from collections.abc import Iterator

import pyarrow as pa

from nnlogit_cli.data.grouping import MANY
from nnlogit_cli.report.table import Table, fixed, pivot
from nnlogit_cli.study.predicting import PredictResult

_SHOWN_CASES = 1000


def _row_by_row(table: pa.Table, size: int) -> Iterator[Table]:
    """Each model has `size` rows."""
    notes = [f"The first {_SHOWN_CASES:,} rows; CSV and JSON have all."] * (size > _SHOWN_CASES)
    keys = table.column_names[1:-1]
    for start in range(0, len(table), size):
        records = table.slice(start, min(size, _SHOWN_CASES)).to_pylist()
        rows = [[*(str(r[key]) for key in keys), fixed(r["probability"], 4)] for r in records]
        title = f"{records[0]['model']}: probabilities"
        yield Table("predictions", title, [*keys, "probability"], rows, notes, len(keys))


def tables(result: PredictResult) -> Iterator[Table]:
    cases, count = result.header.data.cases, len(result.header.alternatives)
    table = result.predictions
    models = len(table["model"].chunk(0).dictionary)
    if count > MANY or len(table) != models * cases * count or "group" in table.column_names:
        yield from _row_by_row(table, len(table) // models)
        return
    notes = [f"The first {_SHOWN_CASES:,} cases; CSV and JSON have all."] * (cases > _SHOWN_CASES)
    for start in range(0, len(table), cases * count):
        records = table.slice(start, min(cases, _SHOWN_CASES) * count).to_pylist()
        heads, rows = pivot(
            records,
            lambda r: [str(r["case"])],
            lambda r: r["alternative"],
            lambda r: fixed(r["probability"], 4),
        )
        yield Table(
            "predictions", f"{records[0]['model']}: probabilities", ["case", *heads], rows, notes
        )
