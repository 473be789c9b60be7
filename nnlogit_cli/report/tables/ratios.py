"""The tables of ratios, such as the value of time, and of the importance of attributes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.ratios.results import UNBOUNDED, RatioResult
from nnlogit_cli.report.table import (
    Column,
    Table,
    column,
    figure,
    interval,
    percent,
    pivot,
    tabulate,
)
from nnlogit_cli.text import listing


@dataclass(frozen=True)
class _Row:
    model: str
    ratio: RatioResult


def tables(models: list[ModelResult], order: Sequence[str] = ()) -> Iterator[Table]:
    """Ratios with one value, those that differ between cases or people, and importance.
    `order` is that of the spec's ratios."""
    rows = [_Row(model.label, ratio) for model in models for ratio in model.ratios]
    stems = list(dict.fromkeys([*(name.partition("[")[0] for name in order), *map(_stem, rows)]))
    rows.sort(key=lambda row: stems.index(_stem(row)))
    yield _ratios([row for row in rows if not row.ratio.over])
    yield _ratios([row for row in rows if row.ratio.over])
    yield _means([row for row in rows if row.ratio.mean is not None])
    yield _importance(models)


def _stem(row: _Row) -> str:
    return row.ratio.name.partition("[")[0]


def _ratios(rows: list[_Row]) -> Table:
    over = sorted({word for row in rows for word in (row.ratio.over or "").split()[::2]})
    columns: list[Column[_Row]] = [
        column("ratio", lambda row: row.ratio.name),
        column("model", lambda row: row.model),
        column("median" if over else "estimate", lambda row: row.ratio.estimate, figure),
        column("error", lambda row: row.ratio.se, figure, 3),
        ("95% interval", lambda row: _interval(row.ratio)),
        ("middle 90%", lambda row: interval(row.ratio.p05, row.ratio.p95, figure, 3)),
        column("wrong sign", lambda row: row.ratio.wrong_sign_share, percent),
    ]
    methods = {row.ratio.interval for row in rows if row.ratio.interval}
    notes = []
    if named := sorted(methods - {UNBOUNDED}):
        notes.append(f"Intervals{' are of the median' * bool(over)}: {listing(named)}.")
    if UNBOUNDED in methods:
        notes.append("Unbounded: the denominator may be 0, so no finite interval holds the ratio.")
    title = f"Ratios that differ between {' or '.join(over)}" if over else "Ratios"
    return tabulate("ratios", title, rows, columns, keys=2, notes=[" ".join(notes)] * bool(notes))


def _means(rows: list[_Row]) -> Table:
    columns: list[Column[_Row]] = [
        column("ratio", lambda row: row.ratio.name),
        column("model", lambda row: row.model),
        column("mean", lambda row: row.ratio.mean, figure),
        column("error", lambda row: row.ratio.mean_se, figure, 3),
    ]
    return tabulate("ratios", "Means of ratios over people", rows, columns, keys=2)


def _interval(ratio: RatioResult) -> str:
    return UNBOUNDED if ratio.interval == UNBOUNDED else interval(ratio.low, ratio.high, figure, 3)


def _importance(models: list[ModelResult]) -> Table:
    rows = [(model.label, found) for model in models for found in model.importance or ()]
    heads, cells = pivot(
        rows, lambda row: [row[1].name], lambda row: row[0], lambda row: percent(row[1].share)
    )
    note = (
        "The range of its part-worths over the values in the data, as a share of all ranges, "
        "taken for each person and then averaged."
    )
    return Table("importance", "Importance of each attribute", ["attribute", *heads], cells, [note])
