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

Frames = dict[str, Callable[[], pa.Table]]  # for each table's name, a function that builds it

# Nested fields that are too large to flatten into columns.
_BULKY_FIELDS = ("settings", "network", "annealing_trace", "error_by_epoch")
# Nested records that may be None, and should then leave no empty column of their own name.
_OPTIONAL_RECORDS = ("held_out", "success")
_ROWS_PER_CHUNK = 200_000  # bounds the CSV text that is in memory at once
_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)")


def frames(result: CommandResult) -> Frames:
    """Return a builder for each of a result's tables, by name.

    The tables are the lists of records in the result or in its models, and its Arrow tables.
    """
    builders: Frames = {
        name: partial(_flat_table, records) for name, records in record_lists(result).items()
    }
    if isinstance(result, FitResult):
        builders |= _model_frames(result)
    for name, value in entries(result).items():
        if isinstance(value, pa.Table):
            builders[name] = partial(pa.table, value)
    return builders


def _model_frames(result: FitResult) -> Frames:
    models = result.models
    if result.verdict:
        model_rows = [entries(model) | {"best": model.name == result.best} for model in models]
    else:
        model_rows = [entries(model) for model in models]
    names = dict.fromkeys(name for model in models for name in record_lists(model))
    builders: Frames = {name: partial(_stack_models, models, name) for name in names}
    builders["models"] = partial(_flat_table, model_rows)
    builders["success"] = lambda: _flat_table(list(_success_rows(models)))
    if any(model.importance for model in models):
        builders["part_worths"] = lambda: _flat_table(list(_part_worth_rows(models)))
    return builders


def _part_worth_rows(models: list[ModelResult]) -> Iterator[Json]:
    for model in models:
        for attribute in [*(model.importance or ()), *(model.class_importance or ())]:
            keys = _model_keys(model) | {"attribute": attribute.name}
            if model.class_importance:
                keys["latent_class"] = attribute.latent_class
            yield from (keys | entries(worth) for worth in attribute.part_worths)


def _model_keys(model: ModelResult) -> Json:
    """Return the leading columns that say which model a row belongs to."""
    if model.segment:
        return {"model": model.name, "segment": model.segment}
    return {"model": model.name}


def _stack_models(models: list[ModelResult], name: str) -> pa.Table:
    """Stack the list of records that has this name in each model into one table."""
    rows = []
    for model in models:
        records = record_lists(model).get(name, ())
        rows += [_model_keys(model) | entries(record) for record in records]
    return _flat_table(rows)


def _success_rows(models: list[ModelResult]) -> Iterator[Json]:
    """Yield the prediction success tables: a row for each model, sample and chosen alternative."""
    for model in models:
        held_out = model.held_out.success if model.held_out else None
        for sample, success in (("training", model.success), ("held out", held_out)):
            if not success:
                continue
            headings = [f"predicted_as[{row.name}]" for row in success.alternatives]
            for index, alternative in enumerate(success.alternatives):
                row = _model_keys(model) | {"rows": sample} | entries(alternative)
                if success.cells:
                    row |= dict(zip(headings, success.cells[index], strict=True))
                yield row


def _flatten(record: Any, prefix: str = "") -> Json:
    """Return a record's fields, with the keys of nested ones joined by _, and without lists."""
    flat: Json = {}
    fields = entries(record)
    for key, value in fields.items():
        if isinstance(value, Success) and "tested_on" in fields:  # a row of `transfer`
            flat |= {f"share_error[{row.name}]": row.share_error for row in value.alternatives}
        if isinstance(value, dict) or is_dataclass(value):
            if key not in _BULKY_FIELDS:
                flat |= _flatten(value, f"{prefix}{key}_")
        elif isinstance(value, str) or not isinstance(value, Sequence):
            flat[prefix + key] = value
    return flat


def _flat_table(records: Sequence[Any]) -> pa.Table:
    rows = to_json([_flatten(record) for record in records])
    keys = dict.fromkeys(key for row in rows for key in row if key not in _OPTIONAL_RECORDS)
    return pa.table({key: [row.get(key) for row in rows] for key in keys})


def csv_chunks(table: pa.Table) -> Iterable[bytes]:
    """Yield a table as UTF-8 CSV, in pieces, with no text that a spreadsheet would run."""
    return delimited_chunks(table, ",", _escape_formula)


def delimited_chunks(
    table: pa.Table, separator: str, escape: Callable[[str | None], str | None] | None = None
) -> Iterable[bytes]:
    """Yield a table as delimited UTF-8 text, in pieces. Any `escape` is applied to each text."""
    from pyarrow.csv import WriteOptions, write_csv

    header = io.StringIO()
    titles = map(escape, table.column_names) if escape else table.column_names
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(titles)
    yield header.getvalue().encode()
    if not len(table):
        return
    columns = []
    needs_quotes = False
    for column in table.combine_chunks().columns:
        cells = column.chunk(0)
        if pa.types.is_string(cells.type):
            cells = cells.dictionary_encode()  # so that each distinct text is looked at once
        if pa.types.is_dictionary(cells.type) and pa.types.is_string(cells.type.value_type):
            texts = cells.dictionary.to_pylist()
            if escape:
                texts = list(map(escape, texts))
                cells = pa.DictionaryArray.from_arrays(cells.indices, pa.array(texts, pa.string()))
            if re.search(f'[{separator}"\r\n]', "".join(filter(None, texts))):
                needs_quotes = True
        columns.append(cells)
    # Arrow quotes either every text or none.
    quoting = "needed" if needs_quotes else "none"
    options = WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
    for batch in pa.table(columns, table.column_names).to_batches(_ROWS_PER_CHUNK):
        sink = io.BytesIO()
        write_csv(batch, sink, options)
        yield sink.getvalue()


def _escape_formula(cell: str | None) -> str | None:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    if cell and _FORMULA_START.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
