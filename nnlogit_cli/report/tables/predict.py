"""The tables of `predict`, for reading. CSV and JSON hold every case."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli.data.groups import MANY_ALTERNATIVES
from nnlogit_cli.report.number_formats import BLANK, fixed_point
from nnlogit_cli.report.table import Table, pivot
from nnlogit_cli.study.commands.predict import PredictResult

_MAX_ROWS_SHOWN = 1000  # for each model; nobody reads more
_BASIC_COLUMNS = ("model", "case", "alternative", "probability")


def tables(result: PredictResult) -> Iterator[Table]:
    """Yield each model's probabilities: as a grid of cases by alternatives, if that holds all."""
    predictions = result.predictions
    if result.header.by:
        yield from _segment_tables(predictions)
        return
    cases = result.header.data.cases
    alternatives = len(result.header.alternatives)
    models = len(predictions["model"].chunk(0).dictionary)
    is_full_grid = len(predictions) == models * cases * alternatives
    has_extra_columns = predictions.num_columns > len(_BASIC_COLUMNS)
    if is_full_grid and alternatives <= MANY_ALTERNATIVES and not has_extra_columns:
        yield from _wide_tables(predictions, cases, alternatives)
    else:
        yield from _long_tables(predictions, len(predictions) // models)


def _segment_tables(predictions: pa.Table) -> Iterator[Table]:
    """Yield a table for each model, with a column of probabilities for all and for each segment."""
    keys = predictions.column_names[2 : predictions.column_names.index("probability")]
    segments = len(predictions["segment"].unique())
    for model in predictions["model"].unique().to_pylist():
        of_model = predictions.filter(pc.field("model") == model)
        shown = of_model["case"].slice(0, _MAX_ROWS_SHOWN // segments + 1).unique()
        records = of_model.filter(pc.field("case").isin(shown.dictionary_decode())).to_pylist()
        names, rows = pivot(
            records,
            row_keys=lambda record: [str(record[key]) for key in keys],
            heading=lambda record: record["segment"],
            cell=lambda record: fixed_point(record["probability"], 4),
        )
        notes = ["The first cases; CSV and JSON have all."] if len(records) < len(of_model) else []
        title = f"{model}: probabilities by segment"
        yield Table("predictions", title, [*keys, *names], rows, notes, keys=len(keys))


def _wide_tables(predictions: pa.Table, cases: int, alternatives: int) -> Iterator[Table]:
    """Yield a table for each model, with a row for each case and a column for each alternative."""
    notes = []
    if cases > _MAX_ROWS_SHOWN:
        notes.append(f"The first {_MAX_ROWS_SHOWN:,} cases; CSV and JSON have all.")
    for start in range(0, len(predictions), cases * alternatives):
        records = predictions.slice(start, min(cases, _MAX_ROWS_SHOWN) * alternatives).to_pylist()
        names, rows = pivot(
            records,
            row_keys=lambda record: [str(record["case"])],
            heading=lambda record: record["alternative"],
            cell=lambda record: fixed_point(record["probability"], 4),
        )
        title = f"{records[0]['model']}: probabilities"
        yield Table("predictions", title, ["case", *names], rows, notes)


def _long_tables(predictions: pa.Table, rows_per_model: int) -> Iterator[Table]:
    """Yield a table for each model, with a row for each alternative of each case."""
    notes = []
    if rows_per_model > _MAX_ROWS_SHOWN:
        notes.append(f"The first {_MAX_ROWS_SHOWN:,} rows; CSV and JSON have all.")
    header = predictions.column_names[1:]  # the title names the model
    for start in range(0, len(predictions), rows_per_model):
        records = predictions.slice(start, min(rows_per_model, _MAX_ROWS_SHOWN)).to_pylist()
        rows = [[_format_cell(record[name]) for name in header] for record in records]
        title = f"{records[0]['model']}: probabilities"
        yield Table("predictions", title, header, rows, notes, keys=header.index("probability"))


def _format_cell(value: object) -> str:
    if value is None:
        return BLANK
    return fixed_point(value, 4) if isinstance(value, float) else str(value)
