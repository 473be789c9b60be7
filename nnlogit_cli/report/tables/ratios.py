"""The tables of ratios, such as the value of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.ratios.results import UNBOUNDED, RatioResult, ratios_of_classes
from nnlogit_cli.models.mixtures.class_names import class_of
from nnlogit_cli.report.number_formats import BLANK, interval, percent, significant
from nnlogit_cli.report.table import Column, Table, as_one_note, column, tabulate
from nnlogit_cli.report.tables.conjoint import importance_table, item_tables


@dataclass(frozen=True)
class _Row:
    model: str
    ratio: RatioResult


def ratio_tables(models: list[ModelResult], spec_order: Sequence[str] = ()) -> Iterator[Table]:
    """Yield the ratios by class, those with one value, those that vary, importance and items.

    The ratios that `spec_order` names come first, in that order.
    """
    yield from (_class_table(model) for model in models if model.classes)
    rows = []
    for model in models:  # the median over classes is left out, since it jumps between them
        of_classes = ratios_of_classes(model.ratios)
        rows += [
            _Row(model.label, r) for r in model.ratios if class_of(r.name)[0] not in of_classes
        ]
    names = [*spec_order, *(row.ratio.name for row in rows)]
    order = list(dict.fromkeys(map(_base_name, names)))
    rows.sort(key=lambda row: order.index(_base_name(row.ratio.name)))
    yield _ratios_table([row for row in rows if not row.ratio.over])
    yield _ratios_table([row for row in rows if row.ratio.over])
    yield _means_table([row for row in rows if row.ratio.mean is not None])
    yield importance_table(models)
    yield from item_tables(models)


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
        ("95% interval", lambda row: _mean_interval(row.ratio)),
    ]
    return tabulate("ratios", "Means of ratios over people", rows, columns, keys=2)


def _class_table(model: ModelResult) -> Table:
    """Return each class's own ratios beside their mean over people, with intervals under them."""
    by_name: dict[str, dict[int | None, RatioResult]] = {}
    for ratio in model.ratios:
        name, index = class_of(ratio.name)
        by_name.setdefault(name, {})[index] = ratio
    classes = model.classes or []
    rows = []
    for name, by_class in by_name.items():
        overall = by_class.pop(None, None)
        if not by_class:
            continue
        own = [by_class.get(index) for index in range(len(classes))]
        estimates = [significant(ratio.estimate if ratio else None) for ratio in own]
        intervals = [
            f"({_interval_cell(ratio)})" if ratio and ratio.interval else "" for ratio in own
        ]
        rows.append([name, *estimates, significant(overall.mean if overall else None)])
        rows.append(["", *intervals, _mean_interval(overall, "({})") if overall else ""])
    header = ["ratio", *(f"{c.name} ({percent(c.share, 0)})" for c in classes), "mean"]
    note = "In brackets: 95% intervals."
    if any(row[-1] == BLANK for row in rows):
        note += " A mean needs each class's ratio to be bounded, and the same in every case."
    return Table("ratios", f"{model.label}: ratios by class", header, rows, [note])


def _mean_interval(ratio: RatioResult, form: str = "{}") -> str:
    text = interval(ratio.mean_low, ratio.mean_high, significant, 3)
    return "" if text == BLANK else form.format(text)
