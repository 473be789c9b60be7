"""A result's lists of records as flat tables at full precision, for CSV and for DataFrames."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import is_dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from nnlogit_cli.analysis.fit_statistics import Success
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.records import Json, entries, record_lists, to_json
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.results.header import CommandResult

Frames = dict[str, Callable[[], pa.Table]]

_BULKY = ("settings", "network", "annealing_trace", "error_by_epoch")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)")


def frames(result: CommandResult) -> Frames:
    """The tables that this result has, each made when it is called: every list of records in it
    or in its models, and every Arrow table."""
    made: Frames = {name: partial(_table, rows) for name, rows in record_lists(result).items()}
    if isinstance(result, FitResult):
        made |= _model_frames(result)
    arrow = {key: value for key, value in entries(result).items() if isinstance(value, pa.Table)}
    return made | {name: partial(pa.table, table) for name, table in arrow.items()}


def _model_frames(result: FitResult) -> Frames:
    models = result.models
    marked = [
        entries(model) | ({"best": model.name == result.best} if result.verdict else {})
        for model in models
    ]
    names = dict.fromkeys(name for model in models for name in record_lists(model))
    made: Frames = {name: partial(_gathered, models, name) for name in names}
    return made | {
        "models": partial(_table, marked),
        "success": lambda: _table(list(_success(models))),
    }


def _owner(model: ModelResult) -> Json:
    return {"model": model.name} | ({"segment": model.segment} if model.segment else {})


def _gathered(models: list[ModelResult], name: str) -> pa.Table:
    return _table(
        [
            _owner(model) | entries(row)
            for model in models
            for row in record_lists(model).get(name, ())
        ]
    )


def _success(models: list[ModelResult]) -> Iterator[Json]:
    for model in models:
        held_out = model.held_out.success if model.held_out else None
        for rows, success in (("training", model.success), ("held out", held_out)):
            if success:
                heads = [f"predicted_as[{row.name}]" for row in success.alternatives]
                for k, row in enumerate(success.alternatives):
                    counts = (
                        dict(zip(heads, success.cells[k], strict=True)) if success.cells else {}
                    )
                    yield _owner(model) | {"rows": rows} | entries(row) | counts


def _flat(record: Any, prefix: str = "") -> Json:
    """Nested keys are joined by _, and lists are left out."""
    flat: Json = {}
    own = entries(record)
    for key, value in own.items():
        if isinstance(value, Success) and "tested_on" in own:
            flat |= {f"share_error[{row.name}]": row.share_error for row in value.alternatives}
        if isinstance(value, dict) or is_dataclass(value):
            flat |= {} if key in _BULKY else _flat(value, f"{prefix}{key}_")
        elif isinstance(value, str) or not isinstance(value, Sequence):
            flat[prefix + key] = value
    return flat


def _table(records: Sequence[Any]) -> pa.Table:
    rows = to_json([_flat(record) for record in records])
    keys = dict.fromkeys(key for row in rows for key in row if key not in ("held_out", "success"))
    return pa.table({key: [row.get(key) for row in rows] for key in keys})


def as_text(cell: str | None) -> str | None:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{cell}" if cell and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def csv_chunks(table: pa.Table) -> Iterable[bytes]:
    from pyarrow.csv import WriteOptions, write_csv

    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(as_text, table.column_names))
    yield header.getvalue().encode()
    columns, texts = [], []
    for column in table.combine_chunks().columns if len(table) else ():
        cells = (
            column.chunk(0).dictionary_encode()
            if pa.types.is_string(column.type)
            else column.chunk(0)
        )
        if pa.types.is_dictionary(cells.type) and pa.types.is_string(cells.type.value_type):
            safe = [as_text(text) for text in cells.dictionary.to_pylist()]
            cells = pa.DictionaryArray.from_arrays(cells.indices, pa.array(safe, pa.string()))
            texts.append("".join(filter(None, safe)))
        columns.append(cells)
    quoting = "needed" if re.search('[,"\r\n]', "".join(texts)) else "none"
    for batch in pa.table(columns, table.column_names).to_batches(200_000) if columns else ():
        sink = io.BytesIO()
        write_csv(batch, sink, WriteOptions(include_header=False, quoting_style=quoting))
        yield sink.getvalue()
