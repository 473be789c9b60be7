"""A result's lists of records as flat tables at full precision, for CSV and for DataFrames."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pyarrow as pa

from nnlogit_cli.analysis import Record

_MODEL_LISTS = ("coefficients", "ratios", "tastes", "conditional_means")
_LISTS = (
    "elasticities",
    "transfers",
    "scenarios",
    "welfare",
    "extrapolation",
    "likelihood_ratios",
    "bends",
    "curves",
    "counts",
    "ranges",
)
_BULKY = ("settings", "network", "annealing_trace", "error_by_epoch")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)")


def frames(result: Record) -> dict[str, Callable[[], pa.Table]]:
    """The tables that this result has, each made when it is called."""
    lists: dict[str, list[Record]] = {name: result[name] for name in _LISTS if name in result}
    if models := result.get("models"):
        best = {"best": result["verdict"]["best"]} if "verdict" in result else {}
        lists["models"] = [
            model | {key: model["name"] == name for key, name in best.items()} for model in models
        ]
        for name in filter(lambda name: any(name in model for model in models), _MODEL_LISTS):
            lists[name] = [
                _owner(model) | record for model in models for record in model.get(name, ())
            ]
        if result["command"] != "check":
            lists["success"] = list(_success(models))
    made: dict[str, Callable[[], pa.Table]] = {
        name: partial(_table, records) for name, records in lists.items()
    }
    if "predictions" in result:
        made["predictions"] = lambda: result["predictions"]
    return made


def _owner(model: Record) -> Record:
    return {"model": model["name"]} | ({"segment": model["segment"]} if "segment" in model else {})


def _success(models: list[Record]) -> Iterator[Record]:
    for model in models:
        for rows, figures in (("training", model), ("held out", model["held_out"] or {})):
            if success := figures.get("success"):
                heads = [f"predicted_as[{row['name']}]" for row in success["alternatives"]]
                for row, cells in zip(success["alternatives"], success["cells"], strict=True):
                    yield (
                        _owner(model) | {"rows": rows} | row | dict(zip(heads, cells, strict=True))
                    )


def _flat(record: Record, prefix: str = "") -> Record:
    flat: Record = {}
    for key, value in record.items():
        if key == "success" and "tested_on" in record:
            flat |= {
                f"share_error[{row['name']}]": row["share_error"] for row in value["alternatives"]
            }
        if isinstance(value, dict) and key not in _BULKY:
            flat |= _flat(value, f"{prefix}{key}_")
        elif not isinstance(value, dict | list):
            flat[prefix + key] = value
    return flat


def _table(records: list[Record]) -> pa.Table:
    rows = [_flat(record) for record in records]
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
