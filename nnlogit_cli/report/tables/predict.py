"""The table of `predict`, for reading. CSV and JSON hold every case."""

from collections.abc import Iterator

import pyarrow as pa

from nnlogit_cli.data.groups import MANY
from nnlogit_cli.report.table import BLANK, Table, fixed, pivot
from nnlogit_cli.study.commands.predict import PredictResult

_SHOWN_CASES = 1000


def _row_by_row(table: pa.Table, size: int) -> Iterator[Table]:
    """Each model has `size` rows."""
    notes = [f"The first {_SHOWN_CASES:,} rows; CSV and JSON have all."] * (size > _SHOWN_CASES)
    heads = table.column_names[1:]
    for start in range(0, len(table), size):
        records = table.slice(start, min(size, _SHOWN_CASES)).to_pylist()
        rows = [[_cell(record[head]) for head in heads] for record in records]
        title = f"{records[0]['model']}: probabilities"
        yield Table("predictions", title, heads, rows, notes, heads.index("probability"))


def _cell(value: object) -> str:
    return fixed(value, 4) if isinstance(value, float) else BLANK if value is None else str(value)


def tables(result: PredictResult) -> Iterator[Table]:
    cases, count = result.header.data.cases, len(result.header.alternatives)
    table = result.predictions
    models = len(table["model"].chunk(0).dictionary)
    if count > MANY or len(table) != models * cases * count or table.num_columns > 4:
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
