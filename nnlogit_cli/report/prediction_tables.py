"""The table of `predict`, for reading. CSV and JSON hold every case."""

from collections.abc import Iterator

from nnlogit_cli.report.table import Table, fixed, pivot
from nnlogit_cli.study.predicting import PredictResult

_SHOWN_CASES = 1000


def tables(result: PredictResult) -> Iterator[Table]:
    cases, count = result.header.data.cases, len(result.header.alternatives)
    table = result.predictions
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
