"""The tables of ratios, such as the value of time, and of the importance of attributes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.ratios.results import UNBOUNDED, RatioResult
from nnlogit_cli.report.number_formats import interval, percent, significant
from nnlogit_cli.report.table import Column, Table, as_one_note, column, pivot, tabulate


@dataclass(frozen=True)
class _Row:
    model: str
    ratio: RatioResult


def ratio_tables(models: list[ModelResult], spec_order: Sequence[str] = ()) -> Iterator[Table]:
    """Yield the ratios that have one value, those that vary, their means, and importance.

    The ratios that `spec_order` names come first, in that order.
    """
    rows = [_Row(model.label, ratio) for model in models for ratio in model.ratios]
    names = [*spec_order, *(row.ratio.name for row in rows)]
    order = list(dict.fromkeys(map(_base_name, names)))
    rows.sort(key=lambda row: order.index(_base_name(row.ratio.name)))
    yield _ratios_table([row for row in rows if not row.ratio.over])
    yield _ratios_table([row for row in rows if row.ratio.over])
    yield _means_table([row for row in rows if row.ratio.mean is not None])
    yield _importance_table(models)


def _base_name(name: str) -> str:
    """Return a ratio's name without any alternative, level or class in brackets."""
    return name.partition("[")[0]


def _ratios_table(rows: list[_Row]) -> Table:
    units = set()  # what the ratios vary over: "cases", "people", both or neither
    for row in rows:
        if row.ratio.over:
            units.update(row.ratio.over.split(" and "))
    columns: list[Column[_Row]] = [
        column("ratio", lambda row: row.ratio.name),
        column("model", lambda row: row.model),
        column("median" if units else "estimate", lambda row: row.ratio.estimate, significant),
        column("error", lambda row: row.ratio.se, significant, 3),
        ("95% interval", lambda row: _interval_cell(row.ratio)),
        ("middle 90%", lambda row: interval(row.ratio.p05, row.ratio.p95, significant, 3)),
        column("wrong sign", lambda row: row.ratio.wrong_sign_share, percent),
    ]
    methods = {row.ratio.interval for row in rows if row.ratio.interval}
    notes = []
    if bounded_methods := sorted(methods - {UNBOUNDED}):
        label = "Intervals are of the median" if units else "Intervals"
        notes.append(f"{label}: {'; '.join(bounded_methods)}.")
    if UNBOUNDED in methods:
        notes.append("Unbounded: the denominator may be 0, so no finite interval holds the ratio.")
    title = f"Ratios that differ between {' or '.join(sorted(units))}" if units else "Ratios"
    return tabulate("ratios", title, rows, columns, keys=2, notes=as_one_note(notes))


def _interval_cell(ratio: RatioResult) -> str:
    if ratio.interval == UNBOUNDED:
        return UNBOUNDED
    return interval(ratio.low, ratio.high, significant, 3)


def _means_table(rows: list[_Row]) -> Table:
    columns: list[Column[_Row]] = [
        column("ratio", lambda row: row.ratio.name),
        column("model", lambda row: row.model),
        column("mean", lambda row: row.ratio.mean, significant),
        column("error", lambda row: row.ratio.mean_se, significant, 3),
    ]
    return tabulate("ratios", "Means of ratios over people", rows, columns, keys=2)


def _importance_table(models: list[ModelResult]) -> Table:
    pairs = [(model.label, attribute) for model in models for attribute in model.importance or ()]
    labels, rows = pivot(
        pairs,
        row_keys=lambda pair: [pair[1].name],
        heading=lambda pair: pair[0],
        cell=lambda pair: percent(pair[1].share),
    )
    note = (
        "The range of its part-worths over the values in the data, as a share of all ranges, "
        "taken for each person and then averaged."
    )
    return Table("importance", "Importance of each attribute", ["attribute", *labels], rows, [note])
